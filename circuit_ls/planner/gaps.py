"""A gap is work that would make a step faster, or let the engine run it. Each has a cause, which says what to change.

A saving is that of the named change. For a setting or a refused rule, it comes from planning with that change.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.formats.records import LegacyPath, Rule
from circuit_ls.formats.schema.findings import Place
from circuit_ls.planner.assessment import Load, context_of
from circuit_ls.planner.blockers import missing_instructions
from circuit_ls.planner.cost.expected import ExpectedTime
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.selection import Outcome, serves
from circuit_ls.planner.places import legacy_path_place, rule_place, setting_place

_LEAST_SAVING_US = 0.5
_LEAST_FUSION_SHARE = 0.01


class GapKind(StrEnum):
    UNCOVERED = "uncovered"
    PER_ROW = "per_row"
    CUDA_CORES = "cuda_cores"
    FUSION = "fusion"


class CauseKind(StrEnum):
    SETTING = "setting"
    REFUSED_RULE = "refused_rule"
    LEGACY_PATH = "legacy_path"
    RULE = "rule"
    NO_RULE = "no_rule"


class Cause(NamedTuple):
    kind: CauseKind
    name: str | None = None  # This is the setting, the rule's id, or the legacy path's citation.
    detail: str = ""  # This is the setting's better value, or the reason why the rule is refused.
    needs_rule: bool = False  # This is true if the sites under a legacy path also lack a batched rule.


class Gap(NamedTuple):
    """A gap is one kind of work on one op, or on a chain of ops that is joined by ` + `."""

    kind: GapKind
    op: str
    sites: tuple[str, ...]
    rules: tuple[str, ...]  # These serve the sites today.
    time_us: float  # This is the saving. For sites with no rule it is their whole time, which no rule would save.
    cause: Cause
    share: float = 0.0  # This is `time_us` over the expected time of the step.

    @property
    def is_saving(self) -> bool:
        return self.kind is not GapKind.UNCOVERED

    @property
    def key(self) -> object:
        """Gaps with one key are the same work. A setting or a refused rule is one change, whatever it helps."""
        if self.cause.kind in (CauseKind.SETTING, CauseKind.REFUSED_RULE):
            return self.kind is GapKind.UNCOVERED, self.cause[:2]
        return self.kind, self.op, self.cause.kind


def gaps_under(deployment: Deployment, load: Load) -> list[Gap]:
    """Returns the gaps of the slowest rank in the load's main run, the largest first."""
    run, context = next(iter(load.step_runs)), context_of(deployment, load)
    rank = max(deployment.distinct_ranks, key=lambda each: each.cost(each.plan(run), context).expected.time_us)
    return gaps_of(rank, rank.plan(run), context)


def gaps_of(deployment: Deployment, plan: Plan, context: int | None = None) -> list[Gap]:
    """Returns the largest first."""
    expected = deployment.cost(plan, context).expected
    left, found = list(_shortfalls(plan, expected)), list[Gap]()
    trials = [
        each
        for cause, changed in _changes(deployment, plan, left)
        for each in _tried(cause, changed, deployment, plan, context)
    ]
    for trial in sorted(trials, key=lambda trial: trial.expected.time_us):
        saving_us = expected.time_us - trial.expected.time_us
        closed = [gap for gap in left if not any((gap.kind, site) in trial.shortfalls for site in gap.sites[:1])]
        covered = [gap for gap in closed if gap.kind is GapKind.UNCOVERED]
        if covered:
            # A placeholder has no real time, so no saving can be told.
            found.append(_merged(covered)._replace(cause=trial.cause))
        elif closed and saving_us >= _LEAST_SAVING_US:
            found.append(_merged(closed)._replace(cause=trial.cause, time_us=saving_us))
        else:
            continue
        left = [gap for gap in left if gap not in (covered or closed)]
    by_key = defaultdict[object, list[Gap]](list)
    for gap in (*found, *(_blaming_refusal(gap, plan) for gap in left)):
        by_key[gap.key].append(gap)
    gaps = (gap._replace(share=gap.time_us / expected.time_us) for gap in map(_merged, by_key.values()))
    return sorted(filter(_is_worth_naming, gaps), key=lambda gap: (-gap.time_us, gap.op, gap.kind))


def cause_place(deployment: Deployment, cause: Cause) -> Place | None:
    project, class_name = deployment.project, deployment.class_name
    if cause.name is None:
        return None
    if cause.kind is CauseKind.SETTING:
        return setting_place(project, deployment.model, class_name, cause.name)
    if cause.kind is CauseKind.LEGACY_PATH:
        return legacy_path_place(project, class_name, deployment.graph.arch, cause.name)
    return rule_place(project, class_name, cause.name)


class _Trial(NamedTuple):
    """A trial is the plan's cost after one change, with the kind and site of each shortfall that is left."""

    cause: Cause
    expected: ExpectedTime
    shortfalls: set[tuple[GapKind, str]]


def _shortfalls(plan: Plan, expected: ExpectedTime) -> Iterator[Gap]:
    """Yields a gap for each kind of group, as if only its own rule or legacy path could be the cause."""
    paths: dict[str, LegacyPath] = {shape.site: path for shape, path in plan.legacy_loops.items()}
    for group in expected.groups:
        op, rules = " + ".join(group.ops), tuple(filter(None, [group.rule]))
        own = Cause(CauseKind.RULE, group.rule) if group.rule else Cause(CauseKind.NO_RULE)
        path = next((paths[site] for site in group.sites if site in paths), None) if group.loops else None
        needs_rule = group.rule is None or plan.rules[group.rule].repeat != "once"
        of_loop = Cause(CauseKind.LEGACY_PATH, path.cite, needs_rule=needs_rule) if path else own
        if group.rule is None:
            yield Gap(GapKind.UNCOVERED, op, group.sites, rules, group.time_us, of_loop)
        elif group.batched_us < group.time_us:
            yield Gap(GapKind.PER_ROW, op, group.sites, rules, group.time_us - group.batched_us, of_loop)
        if group.tensor_core_us < group.time_us:
            yield Gap(GapKind.CUDA_CORES, op, group.sites, rules, group.time_us - group.tensor_core_us, own)
    for each in expected.handoffs:
        rules = tuple(filter(None, each.rules))
        if not each.both_multiply and len(rules) == len(each.rules):
            yield Gap(GapKind.FUSION, " + ".join(each.ops), each.sites, rules, each.saves_us, Cause(CauseKind.NO_RULE))


def _changes(deployment: Deployment, plan: Plan, gaps: list[Gap]) -> Iterator[tuple[Cause, Deployment]]:
    """Yields each change that could give a slow or uncovered site another rule that the class has already."""
    selection, sites = plan.selection, {site for gap in gaps if gap.kind is not GapKind.FUSION for site in gap.sites}
    settings = dict[tuple[str, str], None]()
    for rule in selection.fitting:
        wanted = rule.when.items() - selection.settings.items()
        could_help = len(wanted) == 1 and serves(rule, plan.run) and not sites.isdisjoint(_sites_of(rule, plan))
        if could_help and all(each.outcome is Outcome.SETTING for each in selection.unmet_conditions(rule)):
            settings[wanted.pop()] = None
    for name, value in settings:
        try:
            yield Cause(CauseKind.SETTING, name, value), deployment.with_settings({name: value})
        except UserError:
            continue  # The model cannot be costed with that value.
    for refusal in plan.refusals:
        if not sites.isdisjoint(_sites_of(selection.by_id[refusal.rule], plan)):
            yield Cause(CauseKind.REFUSED_RULE, refusal.rule, refusal.reason), deployment.trusting(refusal.rule)


def _tried(cause: Cause, changed: Deployment, before: Deployment, plan: Plan, context: int | None) -> Iterator[_Trial]:
    """Yields nothing if the change fails, or gives the engine a new reason to refuse the plan."""
    try:
        after = changed.plan(plan.run)
        if _refused_sites(changed, after) <= _refused_sites(before, plan):
            expected = changed.cost(after, context).expected
            yield _Trial(
                cause, expected, {(gap.kind, site) for gap in _shortfalls(after, expected) for site in gap.sites}
            )
    except UserError:
        return


def _refused_sites(deployment: Deployment, plan: Plan) -> set[str]:
    audit = deployment.audit(plan)
    violations = (each.site for each in audit.violations) if audit else ()
    return {
        *plan.uncovered_sites,
        *violations,
        *(s for each in missing_instructions(deployment, plan) for s in each.sites),
    }


def _blaming_refusal(gap: Gap, plan: Plan) -> Gap:
    """A site with no rule may have one that is refused for a format, which no trial can plan."""
    for refusal in plan.refusals if gap.cause.kind is CauseKind.NO_RULE and not gap.is_saving else ():
        if gap.sites[0] in _sites_of(plan.selection.by_id[refusal.rule], plan):
            return gap._replace(cause=Cause(CauseKind.REFUSED_RULE, refusal.rule, refusal.reason))
    return gap


def _sites_of(rule: Rule, plan: Plan) -> list[str]:
    return [site for site, _ in plan.selection.matchers[rule.id].alone.matches.nodes_by_site]


def _merged(gaps: list[Gap]) -> Gap:
    """The largest gives the kind, the op and the cause."""
    gaps = sorted(gaps, key=lambda gap: -gap.time_us)
    return gaps[0]._replace(
        sites=tuple(dict.fromkeys(site for gap in gaps for site in gap.sites)),
        rules=tuple(dict.fromkeys(rule for gap in gaps for rule in gap.rules)),
        time_us=sum(gap.time_us for gap in gaps),
    )


def _is_worth_naming(gap: Gap) -> bool:
    if gap.kind is GapKind.FUSION:
        return gap.share >= _LEAST_FUSION_SHARE
    return gap.kind is GapKind.UNCOVERED or gap.time_us >= _LEAST_SAVING_US
