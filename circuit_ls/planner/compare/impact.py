"""This module works out an impact, which is what differs between the plans of two versions of a project."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from circuit_ls.errors import Lines, RefusedError, UserError
from circuit_ls.formats.layout import DEVICES_PATH
from circuit_ls.formats.schema.wording import quote
from circuit_ls.model.catalog import list_models
from circuit_ls.model.model import ModelRef
from circuit_ls.planner.blockers import missing_instructions
from circuit_ls.planner.capacity import Capacity, capacity_of
from circuit_ls.planner.compare.changes import PlanChange, PlanFacts, PlanFigures, plan_change
from circuit_ls.planner.compare.plan_set import PlanSet, project_plans
from circuit_ls.planner.compare.side_errors import SideErrors, SideFindings, newer_in_edits
from circuit_ls.planner.deployment import Deployment, ModelOnClass
from circuit_ls.planner.errors import BlockedError, cause_of
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.prefill import prefill_note
from circuit_ls.planner.preflight import stop_at
from circuit_ls.planner.runs import PREFILL_MODES, Job
from circuit_ls.project.files import Files
from circuit_ls.project.launch_rows import oversized_launches
from circuit_ls.project.snapshot import Project


class FitChange(NamedTuple):
    model: ModelRef
    device: str
    before: Capacity
    after: Capacity

    @property
    def no_longer_fits(self) -> bool:
        return self.before.holds_one and not self.after.holds_one

    @property
    def holds_fewer(self) -> bool:
        pairs = zip(self.before.most_sequences.values(), self.after.most_sequences.values(), strict=True)
        return any(after is not None and (before is None or after < before) for before, after in pairs)


class OneSided(NamedTuple):
    """This is a plan that only one side has. With no job, it is a new model that does not load."""

    model: str
    job: Job | None
    is_gained: bool
    reason: str | None  # This says why the other side cannot plan it. It is None if that side does not list it.
    is_refused: bool = False  # This is true of a gained plan that the engine would not run.

    @property
    def now_fails(self) -> bool:
        return not self.is_gained and self.reason is not None


@dataclass
class Impact:
    compared: int = 0
    unplanned: int = 0  # This counts the plans, and the whole models, that fail on both sides.
    changes: list[PlanChange] = field(default_factory=list)
    fits: list[FitChange] = field(default_factory=list)
    one_sided: list[OneSided] = field(default_factory=list)
    errors: SideErrors = field(default_factory=SideErrors)  # These are of the working tree.
    base_errors: SideErrors = field(default_factory=SideErrors)
    left_out: list[str] = field(default_factory=list)  # This names what is newer than circuit-ls in the edited entries.
    hints: list[str] = field(default_factory=list)  # Each names a doubtful rule that the base does not have.
    notes: list[str] = field(default_factory=list)

    def grouped(self) -> list[list[PlanChange]]:
        """Groups the plans by their moves. The largest change comes first, within a group and among them."""
        groups: dict[object, list[PlanChange]] = {}
        for change in sorted(self.changes, key=lambda change: change.size, reverse=True):
            groups.setdefault(frozenset(change.moves) or change.before == change.after, []).append(change)
        return list(groups.values())

    @property
    def harms(self) -> dict[str, int]:
        """Counts the plans that have each kind of harm. `memory` counts pairs of a model and a device."""

        def plans(has_harm: Callable[[PlanChange], object]) -> int:
            return len({change.job for change in self.changes if has_harm(change)})

        return {
            "uncovered": plans(lambda change: change.lost_sites),
            "failed": sum(each.now_fails for each in self.one_sided),
            "violation": plans(lambda change: change.new_violations),
            "memory": sum(fit.holds_fewer for fit in self.fits),
            "slower": plans(lambda change: change.slower_us > 0),
        }


def compare_with_base(
    project: Project, base_files: Files, revision: str, on_model: Callable[[int, int, str], None]
) -> Impact:
    """Compares the project with its base. `on_model` is told how many models are done, of how many, and which
    is next.
    """
    # The base shares what is worked out before the branch, wherever its files are the same.
    new = _Side(project)
    base = Project(base_files, project.branch(), project.severities)
    if not base.exists(DEVICES_PATH):
        raise UserError(f"there is no {DEVICES_PATH} at {quote(revision)}, so there are no plans to compare with")
    old = _Side(base)
    left_out = newer_in_edits(old.findings, new.findings, revision)
    impact = Impact(errors=new.findings.errors, base_errors=old.findings.errors, left_out=left_out)
    impact.hints += _new_hints(base, project)
    models = list(dict.fromkeys((*list_models(project), *list_models(base))))
    for done, model in enumerate(models):
        on_model(done, len(models), model.id)
        _compare_model(model, old, new, impact)
    if not impact.compared:
        stop_at(project, impact.errors.findings, "nothing can be compared")
        try:
            stop_at(base, impact.base_errors.findings, f"at {quote(revision)}, nothing can be planned")
        except BlockedError as error:
            # The error's places are dropped, because they are not those of the working tree.
            raise RefusedError(Lines(str(error))) from None
    if not models:
        raise RefusedError("the project has no model, so there are no plans to compare")
    if any(change.job.run.mode in PREFILL_MODES for change in impact.changes):
        impact.notes += filter(None, [prefill_note(project)])
    return impact


def _new_hints(base: Project, project: Project) -> list[str]:
    """Names each rule that newly gives one launch too many rows, which can make a plan look faster than it
    could run.
    """
    known = {each for name in base.classes for each in oversized_launches(base, name)}
    now = (each for name in project.classes for each in oversized_launches(project, name))
    return [str(each) for each in dict.fromkeys(now) if each not in known]


class _Side:
    """A side is one version of the project."""

    def __init__(self, project: Project) -> None:
        plans = project_plans(project)
        self.findings = SideFindings(project, plans.models.values())
        self.unloaded = plans.unloaded
        self.jobs: dict[ModelRef, dict[Job, None]] = {}
        self._deployments: dict[tuple[ModelRef, str | None, int | None], ModelOnClass | str] = {}
        for job in plans.jobs:
            self.jobs.setdefault(job.model, {})[job] = None
            if (key := (job.model, job.device, job.rank)) not in self._deployments:
                self._deployments[key] = _deployment(plans, job)

    def deployment(self, job: Job) -> ModelOnClass | str | None:
        """Returns the deployment, or the reason why it cannot be made, or None if this side does not list the job.

        An edit of `rows` moves the buckets of prefill, so the buckets of either side are planned on both.
        """
        is_listed = job in self.jobs.get(job.model, ()) or job.run.mode in PREFILL_MODES
        deployment = self._deployments.get((job.model, job.device, job.rank)) if is_listed else None
        return deployment or self.unloaded.get(job.model)


def _deployment(plans: PlanSet, job: Job) -> ModelOnClass | str:
    try:
        return plans.deployment(job)
    except UserError as error:
        return cause_of(error)


def _compare_model(model: ModelRef, old: _Side, new: _Side, impact: Impact) -> None:
    jobs = new.jobs.get(model, {}) | old.jobs.get(model, {})
    if not jobs and model in new.unloaded and model not in old.unloaded:
        impact.one_sided.append(OneSided(model.id, None, False, new.unloaded[model]))
    elif not jobs:
        impact.unplanned += 1
    pairs: dict[tuple[ModelOnClass | str | None, ...], _Pair] = {}
    for job in jobs:
        sides = old.deployment(job), new.deployment(job)
        if sides not in pairs:
            pairs[sides] = _Pair(*sides)
            impact.fits += pairs[sides].fit_changes() if job.rank is None else ()
        pairs[sides].compare(job, impact)


class _Pair:
    """A pair is one model on one device, in both versions of the project."""

    def __init__(self, old: ModelOnClass | str | None, new: ModelOnClass | str | None) -> None:
        self._old, self._new = old, new
        self._is_unchanged = self._differs_only_in_rules = False
        if isinstance(old, ModelOnClass) and isinstance(new, ModelOnClass):
            self._differs_only_in_rules = old.has_same_inputs(new, but_for_rules=True)
            self._is_unchanged = old.has_same_inputs(new)

    def compare(self, job: Job, impact: Impact) -> None:
        if self._is_unchanged:
            impact.compared += 1
            return
        was, now = _planned(self._old, job), _planned(self._new, job)
        if isinstance(was, _Planned) and isinstance(now, _Planned) and self._must_be_equal(was, now):
            impact.compared += 1
            return
        before, after = _compared(was), _compared(now)
        if isinstance(after, dict) and (cause := _newly_missing(now, was)):
            after = cause
        elif isinstance(before, dict) and isinstance(after, dict) and not _refusal_causes(now):
            before = _newly_missing(was, now) or before
        if isinstance(before, dict) and isinstance(after, dict):
            impact.compared += 1
            impact.changes += _changes(job, before, after, _is_measured(self._old) and _is_measured(self._new))
        elif isinstance(after, dict):
            is_refused = any(plan.placeholder_count or facts.violations for plan, facts in after.values())
            reason = None if isinstance(before, dict) else before
            impact.one_sided.append(OneSided(job.model.id, job, True, reason, is_refused))
        elif isinstance(before, dict) or before is None:
            impact.one_sided.append(OneSided(job.model.id, job, False, after))
        else:
            impact.unplanned += 1

    def fit_changes(self) -> Iterator[FitChange]:
        old, new = self._old, self._new
        if isinstance(old, Deployment) and isinstance(new, Deployment) and not self._differs_only_in_rules:
            with suppress(UserError):
                was, now = capacity_of(old), capacity_of(new)
                if was != now:
                    yield FitChange(old.model.ref, old.device.id, was, now)

    def _must_be_equal(self, was: "_Planned", now: "_Planned") -> bool:
        """Returns true if only the rules differ, and they give the same groups and FP4 kernels, and so the same
        figures.
        """
        return self._differs_only_in_rules and was.identity() == now.identity()


class _Planned(NamedTuple):
    deployment: ModelOnClass
    plan: Plan

    def identity(self) -> object:
        executions = self.deployment.executions if isinstance(self.deployment, Deployment) else None
        arms = [(each.route, each.settings, each.grouping, each.refusals) for each in self.plan.with_arms]
        return arms, self.plan.missing_settings, executions


_Arms = dict[str | None, tuple[Plan, PlanFacts]]  # The key is a route. The primary plan comes first, under None.


def _planned(deployment: ModelOnClass | str | None, job: Job) -> _Planned | str | None:
    """Returns the plan, or the reason why it cannot be made."""
    if not isinstance(deployment, ModelOnClass):
        return deployment
    try:
        return _Planned(deployment, deployment.plan(job.run))
    except UserError as error:
        return cause_of(error)


def _compared(planned: _Planned | str | None) -> _Arms | str | None:
    """Returns the facts of the plan and of its arms, or the reason why they have none."""
    if not isinstance(planned, _Planned):
        return planned
    deployment, plan = planned
    try:
        return {each.route.id if each.route else None: (each, _facts(deployment, each)) for each in plan.with_arms}
    except UserError as error:
        return cause_of(error)


def _refusal_causes(planned: _Planned | str | None) -> dict[object, str]:
    """Returns why the engine refuses a plan that has no placeholder to show it: a setting, or an instruction."""
    if not isinstance(planned, _Planned):
        return {}
    deployment, plan = planned
    causes: dict[object, str] = {each.name: each.cause for each in plan.missing_settings}
    for blocker in missing_instructions(deployment, plan) if isinstance(deployment, Deployment) else ():
        causes |= {(blocker.kind, site): blocker.message for site in blocker.sites}
    return causes


def _newly_missing(planned: _Planned | str | None, other: _Planned | str | None) -> str | None:
    """Returns why the engine refuses the plan, if the other side does not have that cause."""
    known = _refusal_causes(other)
    return next((cause for key, cause in _refusal_causes(planned).items() if key not in known), None)


def _is_measured(deployment: ModelOnClass | str | None) -> bool:
    return not isinstance(deployment, Deployment) or deployment.rates.is_measured


def _facts(deployment: ModelOnClass, plan: Plan) -> PlanFacts:
    audit = deployment.audit(plan) if isinstance(deployment, Deployment) and not plan.route else None
    cost = deployment.cost(plan) if isinstance(deployment, Deployment) else None
    expected = cost.expected.by_sites if cost else []
    figures = PlanFigures(
        time_us=cost.roofline.time_us if cost else None,
        materialized_bytes=plan.materialized_bytes,
        launches=plan.launch_count,
        copies=plan.copy_count,
        on_tensor_cores=audit.on_tensor_cores if audit else None,
        covered=audit.covered if audit else None,
        violations=len(audit.violations) if audit else None,
        uncovered_share=cost.roofline.uncovered_share if cost else 0.0,
        expected_us=math.fsum(time_us for _, time_us in expected) if cost else None,
    )
    return PlanFacts(figures, plan.sites, plan.refusals, expected, audit.violations if audit else ())


def _changes(job: Job, before: _Arms, after: _Arms, measured: bool) -> Iterator[PlanChange]:
    shown = []
    for route in after | before:
        (old_plan, old), (new_plan, new) = _arm(before, route), _arm(after, route)
        change = plan_change(job, route, old, new, measured)
        differs = (
            change.moves or change.numerics or change.refusals or change.new_violations or old.figures != new.figures
        )
        if (differs or old_plan.differs_from(new_plan)) and change.moves.keys() not in shown:
            shown.append(change.moves.keys())
            yield change


def _arm(arms: _Arms, route: str | None) -> tuple[Plan, PlanFacts]:
    """Returns the route's arm with its facts, or the primary plan if the route has no arm of its own."""
    plan, facts = arms[None]
    figures = facts.figures._replace(on_tensor_cores=None, covered=None, violations=None)
    return arms.get(route) or (plan, facts._replace(figures=figures, violations=()))
