"""What differs between the plans of two versions of a project."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.layout import DEVICES_PATH
from circuit_ls.formats.schema.wording import quote
from circuit_ls.model.catalog import list_models
from circuit_ls.model.model import ModelRef
from circuit_ls.planner.class_planner import Planned
from circuit_ls.planner.compare.changes import Figures, PlanChange, PlanFacts, plan_change
from circuit_ls.planner.compare.faults import Errors, Faults, newer_in_edits
from circuit_ls.planner.errors import BlockedError, cause_of
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.model_planner import ModelPlanner
from circuit_ls.planner.plan_set import plan_set
from circuit_ls.planner.planner import Planner
from circuit_ls.planner.prefill import prefill_note
from circuit_ls.planner.preflight import stop_at
from circuit_ls.planner.results import FIT_CONTEXTS, MemoryFit
from circuit_ls.planner.runs import PREFILL_MODES, Job, Run
from circuit_ls.project.files import Files
from circuit_ls.project.snapshot import Project

_Arms = dict[str | None, tuple[Plan, PlanFacts]]  # by route; the primary plan comes first, under None


class FitChange(NamedTuple):
    model: str
    device: str
    before: MemoryFit
    after: MemoryFit

    @property
    def no_longer_fits(self) -> bool:
        return self.before.fits(1, FIT_CONTEXTS[0]) and not self.after.fits(1, FIT_CONTEXTS[0])

    @property
    def holds_fewer(self) -> bool:
        before, after = (fit.capacity(FIT_CONTEXTS[0]) for fit in (self.before, self.after))
        return after is not None and (before is None or after < before)


class OneSided(NamedTuple):
    """A plan that only one side has. With no job, a new model that does not load."""

    model: str
    job: Job | None
    is_gained: bool
    reason: str | None  # why the other side cannot plan it; None if it does not list it

    @property
    def now_fails(self) -> bool:
        return not self.is_gained and self.reason is not None


@dataclass
class Impact:
    compared: int = 0
    unplanned: int = 0  # plans, or whole models, that fail on both sides
    changes: list[PlanChange] = field(default_factory=list)
    fits: list[FitChange] = field(default_factory=list)
    one_sided: list[OneSided] = field(default_factory=list)
    errors: Errors = field(default_factory=Errors)  # of the working tree
    base_errors: Errors = field(default_factory=Errors)
    left_out: list[str] = field(default_factory=list)  # what is newer than circuit-ls in the edited entries
    notes: list[str] = field(default_factory=list)  # whole sentences

    def grouped(self) -> list[list[PlanChange]]:
        """Plans with the same moves stand together. The largest change comes first, within a group and among them."""
        groups: dict[object, list[PlanChange]] = {}
        for change in sorted(self.changes, key=lambda change: change.size, reverse=True):
            groups.setdefault(frozenset(change.moves) or change.before == change.after, []).append(change)
        return list(groups.values())

    @property
    def harms(self) -> dict[str, int]:
        """How many plans have each kind of harm. `memory` counts pairs of a model and a device."""

        def plans(has_harm: Callable[[PlanChange], object]) -> int:
            return len({change.job for change in self.changes if has_harm(change)})

        return {
            "uncovered": plans(lambda change: change.lost_sites),
            "failed": sum(each.now_fails for each in self.one_sided),
            "violation": plans(lambda change: change.new_violations),
            "memory": sum(fit.no_longer_fits for fit in self.fits),
            "slower": plans(lambda change: change.slower_us > 0),
        }


def compare_with_base(
    after: Planner, base_files: Files, revision: str, on_model: Callable[[int, int, str], None]
) -> Impact:
    """`on_model` is told how many models are done, how many there are, and which comes next."""
    faults, current = Faults(after), list_models(after.project)
    # What is worked out before the branch is shared with the base, wherever its files are the same.
    sides = {model[:2]: _Side(after, model) for model in current}
    before = Planner(
        Project(base_files, after.project.branch(), after.project.severities), check_cancelled=after.check_cancelled
    )
    if not before.project.exists(DEVICES_PATH):
        raise UserError(f"there is no {DEVICES_PATH} at {quote(revision)}, so there are no plans to compare with")
    base_faults = Faults(before)
    left_out = newer_in_edits(base_faults, faults, revision)
    impact = Impact(errors=faults.errors, base_errors=base_faults.errors, left_out=left_out)
    models = list({ref[:2]: ref for ref in (*current, *list_models(before.project))}.values())
    for done, model in enumerate(models):
        on_model(done, len(models), model.id)
        _compare_model(_Side(before, model), sides.get(model[:2]) or _Side(after, model), impact)
    if not impact.compared:
        stop_at(after.project, impact.errors.findings, "nothing can be compared")
        try:
            stop_at(before.project, impact.base_errors.findings, f"at {quote(revision)}, nothing can be planned")
        except BlockedError as error:
            raise RefusedError(str(error)) from None  # Its places are not those of the working tree.
    if not models:
        raise RefusedError("the project has no model, so there are no plans to compare")
    if any(change.job.run.mode in PREFILL_MODES for change in impact.changes):
        impact.notes += filter(None, [prefill_note(after.project)])
    return impact


class _Side:
    """One model in one version of the project."""

    def __init__(self, planner: Planner, model: ModelRef) -> None:
        self.planner, self.model = planner, model
        is_listed = any(ref[:2] == model[:2] for ref in list_models(planner.project))
        found = plan_set(planner, [model] * is_listed)
        self.jobs = dict.fromkeys(found.jobs)
        self.fault = found.unplanned[0][1] if found.unplanned else None
        self.plannings: dict[tuple[str | None, int | None], ModelPlanner | str] = {}  # by device and rank
        for key, job in {(job.device, job.rank): job for job in found.jobs}.items():
            try:
                self.plannings[key] = planner.planning_of(job)
            except UserError as error:
                self.plannings[key] = cause_of(error)

    def planning(self, job: Job) -> ModelPlanner | str | None:
        """Or why there is none. None for a plan that is not in the set.

        An edit of `rows` moves the buckets of prefill, so those of either side are planned on both.
        """
        is_listed = job in self.jobs or job.run.mode in PREFILL_MODES
        return self.plannings.get((job.device, job.rank), self.fault) if is_listed else self.fault

    def fit(self, device: str) -> MemoryFit | None:
        with suppress(UserError):
            return self.planner.memory(self.planner.model(self.model), device) if self.jobs else None
        return None


def _compare_model(old: _Side, new: _Side, impact: Impact) -> None:
    jobs = list(dict.fromkeys([*new.jobs, *old.jobs]))
    if not jobs and new.fault is not None and old.fault is None:
        impact.one_sided.append(OneSided(new.model.id, None, False, new.fault))
    elif not jobs:
        impact.unplanned += 1
    edited: dict[str | None, None] = {}
    for job in jobs:
        before, after = old.planning(job), new.planning(job)
        if isinstance(before, ModelPlanner) and isinstance(after, ModelPlanner):
            if before.setup is after.setup:
                impact.compared += 1
                continue
            edited[job.device] = None
            if _have_equal_results(before, after, job.run):
                impact.compared += 1
                continue
        was, now = _outcome(before, job.run), _outcome(after, job.run)
        if isinstance(now, dict) and (cause := _newly_missing(after, before, job.run)):
            now = cause
        elif isinstance(was, dict) and isinstance(now, dict) and not _missing_settings(after, job.run):
            was = _newly_missing(before, after, job.run) or was
        if isinstance(was, dict) and isinstance(now, dict):
            impact.compared += 1
            impact.changes += _changes(job, was, now, _is_measured(before) and _is_measured(after))
        elif isinstance(now, dict):
            impact.one_sided.append(OneSided(job.model.id, job, True, None if isinstance(was, dict) else was))
        elif isinstance(was, dict) or was is None:
            impact.one_sided.append(OneSided(job.model.id, job, False, now))
        else:
            impact.unplanned += 1
    impact.fits += _fit_changes(old, new, filter(None, edited))


def _have_equal_results(before: ModelPlanner, after: ModelPlanner, run: Run) -> bool:
    with suppress(UserError):
        return before.key(run) == after.key(run)
    return False


def _missing_settings(planning: ModelPlanner | str | None, run: Run) -> dict[str, str]:
    with suppress(UserError):
        if isinstance(planning, ModelPlanner):
            return {each.name: each.cause for each in planning.missing_settings(run)}
    return {}


def _newly_missing(planning: ModelPlanner | str | None, other: ModelPlanner | str | None, run: Run) -> str | None:
    """Returns why the engine refuses the run, if that is for a setting which the other side does not lack."""
    known = _missing_settings(other, run)
    return next((cause for name, cause in _missing_settings(planning, run).items() if name not in known), None)


def _is_measured(planning: ModelPlanner | str | None) -> bool:
    basis = planning.setup.basis if isinstance(planning, ModelPlanner) else None
    return basis is None or basis.measured is not None


def _outcome(planning: ModelPlanner | str | None, run: Run) -> _Arms | str | None:
    """The plans of a run, or why there are none."""
    if not isinstance(planning, ModelPlanner):
        return planning
    try:
        return {
            each.route.id if each.route else None: (each.plan, _facts(planning, each)) for each in planning.plans(run)
        }
    except UserError as error:
        return cause_of(error)


def _facts(planning: ModelPlanner, planned: Planned) -> PlanFacts:
    plan, setup = planned.plan, planning.setup
    audit = None if planned.route else planning.audit(plan.run)
    step = planning.step(planned) if setup.device else None
    expected = step.expected_by_sites if step else []
    figures = Figures(
        time_us=step.time_us if step else None,
        materialized_bytes=plan.materialized_bytes,
        launches=plan.launch_count,
        copies=plan.copy_count,
        on_tensor_cores=audit.on_tensor_cores if audit else None,
        covered=audit.covered if audit else None,
        violations=len(audit.violations) if audit else None,
        uncovered_share=step.uncovered_share if step else 0.0,
        expected_us=math.fsum(time_us for _, time_us in expected) if step else None,
    )
    return PlanFacts(figures, plan.sites, plan.fusion.refusals, expected, audit.violations if audit else ())


def _fit_changes(old: _Side, new: _Side, devices: Iterable[str]) -> Iterator[FitChange]:
    for device in devices:
        was, now = old.fit(device), new.fit(device)
        if was and now and was != now:
            yield FitChange(old.model.id, device, was, now)


def _changes(job: Job, before: _Arms, after: _Arms, measured: bool) -> Iterator[PlanChange]:
    shown = []
    for route in after | before:
        (old_plan, old), (new_plan, new) = _arm(before, route), _arm(after, route)
        change = plan_change(job, route, old, new, measured)
        differs = change.moves or change.refusals or change.new_violations or old.figures != new.figures
        if (differs or old_plan.differs_from(new_plan)) and change.moves.keys() not in shown:
            shown.append(change.moves.keys())
            yield change


def _arm(arms: _Arms, route: str | None) -> tuple[Plan, PlanFacts]:
    """A route without an arm of its own runs the primary plan."""
    plan, facts = arms[None]
    figures = facts.figures._replace(on_tensor_cores=None, covered=None, violations=None)
    return arms.get(route) or (plan, facts._replace(figures=figures, violations=()))
