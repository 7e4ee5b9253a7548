"""This module drafts one rule that fuses several neighbouring sites, whether or not they have rules today."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.fusions.patterns import element_from
from circuit_ls.formats.records import Kernel, Range
from circuit_ls.formats.schema.wording import listed
from circuit_ls.ide.drafting.candidates import (
    USUAL_PRIORITY,
    Outline,
    RuleProposal,
    candidates,
    newly_refused,
    policy_notes,
)
from circuit_ls.ide.drafting.chains import patterns_of
from circuit_ls.ide.drafting.insertions import Draft
from circuit_ls.ide.edits import with_changes
from circuit_ls.planner.compare.uncovered import SiteGap, Uncovered, usual_plans
from circuit_ls.planner.deployment import Deployment, deploy
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.matches import Matches
from circuit_ls.planner.fusion.matching import Matcher
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.selection import Outcome
from circuit_ls.planner.fusion.verdicts import verdict
from circuit_ls.planner.kernels.required_pipeline import required_pipeline
from circuit_ls.planner.runs import Run

_Pattern = list[dict[str, Any]]
_MOST_RUNS_LISTED = 4


def draft_fusion(deployment: Deployment, sites: Sequence[str], kernel: Kernel, run: Run | None) -> Draft:
    """Drafts a rule with the formats of the first run that has the sites. It serves the other runs where it can."""
    plans = usual_plans(deployment, run)
    first, patterns = next(((plan, found) for plan in plans if (found := patterns_of(plan, sites))), (None, []))
    if first is None:
        raise RefusedError(f"no one run of {deployment.model.label} has {listed(sites, 'and')}")
    pattern = _as_the_kernel_runs(patterns[0], kernel, deployment)
    plans = [first, *(plan for plan in plans if plan is not first and _matches(plan, pattern).chains)]
    if not _matches(first, pattern).chains:
        reason = first.selection.fuser.near_miss(_matcher(first, pattern)).reason
        raise RefusedError(f"no rule can fuse {listed(sites, 'and')}: {reason}")
    draft = _chosen_draft(_Fusion(deployment, pattern, kernel), plans)
    others = ["In some layers the sites have other formats or readers, and those keep their rules."] * (
        len(patterns) > 1
    )
    return draft.noting(*others)


def _as_the_kernel_runs(pattern: _Pattern, kernel: Kernel, deployment: Deployment) -> _Pattern:
    """Adds to the pattern the precisions of an existing rule that fuses the same ops with the kernel, if any."""
    ops = [element["op"] for element in pattern]
    for rule in deployment.rules:
        if rule.kernels == (kernel,) and [element.op for element in rule.pattern] == ops:
            stated = ({"holds": each.holds, "steps": dict(each.steps), "stored": each.stored} for each in rule.pattern)
            return [
                element | {key: value for key, value in own.items() if value}
                for element, own in zip(pattern, stated, strict=True)
            ]
    return pattern


def _matcher(plan: Plan, pattern: _Pattern) -> Matcher:
    return Matcher(plan.shapes, plan.run.section, list(map(element_from, pattern)), ())


def _matches(plan: Plan, pattern: _Pattern) -> Matches:
    return _matcher(plan, pattern).take(0)


class _Fusion:
    def __init__(self, deployment: Deployment, pattern: _Pattern, kernel: Kernel) -> None:
        self.deployment, self.pattern, self.kernel = deployment, pattern, kernel

    def candidates(self, plans: Sequence[Plan]) -> list[RuleProposal]:
        runs, gaps = [plan.run for plan in plans], self._gaps(plans[0])
        rows = Range(min(run.rows for run in runs), max(run.rows for run in runs))
        # It has to be tried before every rule that holds one of its nodes today.
        priority = max([USUAL_PRIORITY, *(each + 1 for plan in plans for each in self._rival_priorities(plan))])
        return list(candidates(Outline(gaps, self.pattern, runs, rows, priority), self.kernel))

    def _rival_priorities(self, plan: Plan) -> Iterator[int]:
        nodes = _matches(plan, self.pattern).nodes
        for rule, matches in (each for arm in plan.with_arms for each in arm.grouping.taken):
            if matches.nodes & nodes and not is_placeholder(rule):
                yield rule.priority

    def _gaps(self, plan: Plan) -> list[SiteGap]:
        """Returns what the kernel has to run, with one gap for each op and its formats."""
        matches, edges = _matches(plan, self.pattern), plan.graph.edges
        rewrites = (each for rewrites in plan.grouping.rewrites_read_by(matches) for each in rewrites)
        upstream = frozenset(
            (edge, format) for edge, format in rewrites if not matches.nodes >> edges[edge].producer & 1
        )
        by_formats: dict[object, list[Uncovered]] = {}
        for variant in sorted(matches.variants((upstream,)), key=lambda each: -len(each.chains)):
            for element, member in zip(matches.pattern, variant.members, strict=True):
                with self.deployment.naming_errors(plan.run):
                    required = (
                        required_pipeline(member, element, plan.settings, plan.run.rows)
                        if plan.kernels.has_pipelines
                        else None
                    )
                nodes = Uncovered(plan.run, member.shape, len(variant.chains), required)
                by_formats.setdefault(nodes.formats, []).append(nodes)
        return [SiteGap(self.deployment, nodes) for nodes in by_formats.values()]


class _FusionTrial:
    """A trial plans the project as it would be with a candidate."""

    def __init__(self, deployment: Deployment, candidate: RuleProposal) -> None:
        self.draft = candidate.draft
        self.project = with_changes(deployment.project, self.draft.changes)
        self.deployment = deploy(self.project, deployment.model, deployment.device.id).ranks[0]
        self.rule = next(each for each in self.deployment.rules if each.id == self.draft.name)

    def lost_sites(self, before: Plan) -> frozenset[str]:
        """Returns the sites that lose their rule, as happens when a fusion takes only part of a larger group."""
        return self.deployment.plan(before.run).uncovered_sites - before.uncovered_sites

    def is_chosen(self, run: Run) -> bool:
        with suppress(UserError):
            return self.rule.id in self.deployment.plan(run).rules
        return False


def _chosen_draft(fusion: _Fusion, plans: Sequence[Plan]) -> Draft:
    deployment, first, reasons = fusion.deployment, plans[0], list[str]()
    for position, candidate in enumerate(fusion.candidates(plans)):
        try:
            trial = _FusionTrial(deployment, candidate)
            outcome, reason, *_ = verdict(trial.rule, trial.deployment.plan(first.run))
        except PlanError as error:
            advice = "if another site runs between them, name it too"
            raise RefusedError(f"no rule can fuse just these sites: {error.cause}; {advice}") from None
        except RefusedError as error:
            reasons.append(str(error))
            continue
        if outcome is Outcome.KERNEL:
            return trial.draft.noting(f"It is not chosen yet: {reason}.")
        if not trial.is_chosen(first.run):
            reasons.append(reason)
        elif candidate.may_harm and (
            broken := newly_refused(deployment.project, trial.project, deployment.device.id, trial.rule.id)
        ):
            reasons.append(f"to declare its pipeline would break the rule `{broken}`")
        else:
            served = _served(trial, plans)
            if len(served) < len(plans):
                trial = _FusionTrial(deployment, fusion.candidates(served)[position])
            return trial.draft.noting(*_notes(trial, served, plans))
    raise RefusedError(f"`{fusion.kernel}` cannot run these sites: {reasons[0]}; name another kernel, or a new one")


def _served(trial: _FusionTrial, plans: Sequence[Plan]) -> list[Plan]:
    """Returns plans whose modes and range of rows take in no run that refuses the rule or loses more by it."""
    accepted = trial.lost_sites(plans[0])
    unfit = [plan.run for plan in plans if not (trial.is_chosen(plan.run) and trial.lost_sites(plan) <= accepted)]
    served = [plans[0]]
    for plan in sorted(plans[1:], key=lambda each: each.run.rows):
        runs = [each.run for each in (*served, plan)]
        modes, rows = {run.mode for run in runs}, [run.rows for run in runs]
        if not any(run.mode in modes and min(rows) <= run.rows <= max(rows) for run in unfit):
            served.append(plan)
    return served


def _notes(trial: _FusionTrial, served: Sequence[Plan], plans: Sequence[Plan]) -> Iterator[str]:
    if left_out := [plan.run for plan in plans if plan not in served]:
        where = listed(left_out, "and", _MOST_RUNS_LISTED)
        yield f"It leaves out {where}, where it would be refused or cost a site its rule; `--mode` drafts for those."
    if lost := sorted({site for plan in served for site in trial.lost_sites(plan)}):
        yield f"It breaks up a larger group, so {listed(lost, 'and')} would have no rule; add that to `--site`."
    yield from policy_notes(trial.deployment, [plan.run for plan in served], trial.rule.id)
    yield "It takes these sites in other models too; `circuit-ls diff` shows what that does."
