"""This module finds gaps. A gap is work that would make a step faster, or let the engine run it.

Each gap has a cause, which says what to change, and its saving is that of this change. For a setting or a refused rule,
the saving comes from planning with the change.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.formats.records import LegacyPath, Rule
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.vocabulary import CLASS_DEFAULTS
from circuit_ls.planner.assessment import Load, context_of
from circuit_ls.planner.blockers import missing_instructions
from circuit_ls.planner.cost.expected import ExpectedTime, is_off_tensor_cores, rows_of_a_launch
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.selection import Outcome, serves
from circuit_ls.planner.fusion.verdicts import PROGRESS, verdict
from circuit_ls.planner.places import legacy_path_place, rule_place, setting_place

_LEAST_SAVING_US = 0.5
_LEAST_FUSION_SHARE = 0.01
_NEAR_OUTCOMES = (Outcome.SETTING, Outcome.LEVER, Outcome.KERNEL, Outcome.RIVAL, Outcome.REFUSED)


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
    detail: str = ""  # This is the setting's better value, or the reason why a better rule is not used.
    needs_rule: bool = False  # This is true if the sites under a legacy path also lack a batched rule.
    origin: str = ""  # This says why a setting that no file states has the value that it has.


class Gap(NamedTuple):
    """A gap is one kind of work on one op, or on a chain of ops that is joined by ` + `."""

    kind: GapKind
    op: str
    sites: tuple[str, ...]
    rules: tuple[str, ...]  # These serve the sites today.
    time_us: float  # This is the saving. For sites with no rule it is their whole time, which no rule would save.
    cause: Cause
    share: float = 0.0  # This is `time_us` over the expected time of the step.
    to_fuse: tuple[str, ...] = ()  # A fusion's kernel must run all these sites, at the place where it saves most.

    @property
    def is_saving(self) -> bool:
        return self.kind is not GapKind.UNCOVERED

    @property
    def key(self) -> object:
        """Gaps with one key are the same work. A setting or a refused rule is one change, whatever it helps."""
        kind, name, detail = self.cause[:3]
        if kind in (CauseKind.SETTING, CauseKind.REFUSED_RULE):
            return self.is_saving, kind, name, detail if kind is CauseKind.SETTING else None
        return self.kind, self.op, self.cause.kind


def gaps_under(deployment: Deployment, load: Load) -> list[Gap]:
    """Returns the gaps of the slowest rank in the load's main run, the largest first."""
    run, context = next(iter(load.step_runs)), context_of(deployment, load)
    rank = max(deployment.distinct_ranks, key=lambda each: each.cost(each.plan(run), context).expected.time_us)
    return [naming_unused_rule(gap, rank.plan(run)) for gap in gaps_of(rank, rank.plan(run), context)]


def gaps_of(deployment: Deployment, plan: Plan, context: int | None = None) -> list[Gap]:
    """Returns the plan's gaps, the largest first."""
    expected = deployment.cost(plan, context).expected
    left, found = [*_shortfalls(plan, expected), *_fusions(expected)], list[Gap]()
    trials, timed = list(_trials(deployment, plan, left)), list[tuple[Cause, Plan, ExpectedTime]]()
    for cause, changed, after in sorted(trials, key=lambda trial: trial.plan.placeholder_count):
        newly_covered = plan.uncovered_sites - after.uncovered_sites
        # A placeholder has no real time, so no saving can be worked out for a change that covers a site.
        if covered := [gap for gap in left if not gap.is_saving and gap.sites[0] in newly_covered]:
            found.append(_merged(covered)._replace(cause=cause))
            left = [gap for gap in left if gap not in covered]
        elif not newly_covered:
            with suppress(UserError):  # The model may have no cost under that setting.
                if (time := changed.cost(after, context).expected).time_us <= expected.time_us - _LEAST_SAVING_US:
                    timed.append((cause, after, time))
    for cause, after, time in sorted(timed, key=lambda each: each[2].time_us):
        if closed := _closed_in(after, time, left):
            found.append(_merged(closed)._replace(cause=cause, time_us=expected.time_us - time.time_us))
            left = [gap for gap in left if gap not in closed]
    by_key = defaultdict[object, list[Gap]](list)
    for gap in (*found, *(_blaming_refusal(gap, plan) for gap in left)):
        by_key[gap.key].append(gap)
    gaps = (gap._replace(share=gap.time_us / expected.time_us) for gap in map(_merged, by_key.values()))
    return sorted(filter(_is_worth_naming, gaps), key=lambda gap: (-gap.time_us, gap.op, gap.kind))


def naming_unused_rule(gap: Gap, plan: Plan) -> Gap:
    """Says what stops a rule that matches the gap's sites, so that nobody is told to write it again."""
    fitting = plan.selection.fitting if gap.cause.kind is CauseKind.NO_RULE else ()
    rules = (rule for rule in fitting if serves(rule, plan.run) and any(_closed_by(rule, plan, [gap])))
    stops = [(rule, each) for rule in rules if (each := verdict(rule, plan)).outcome in _NEAR_OUTCOMES]
    if not stops:
        return gap
    rule, stop = max(stops, key=lambda pair: PROGRESS[pair[1].outcome])
    return gap._replace(cause=gap.cause._replace(detail=f"`{rule.id}` matches, but {stop.reason}"))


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
    """A trial is the deployment and its plan after one change."""

    cause: Cause
    deployment: Deployment
    plan: Plan


def _shortfalls(plan: Plan, expected: ExpectedTime) -> Iterator[Gap]:
    """Yields a gap for each kind of group, as if only its own rule or legacy path could be the cause."""
    paths: dict[str, LegacyPath] = {shape.site: path for shape, path in plan.legacy_loops.items()}
    for group in (each for each in expected.groups if each.rule is None or each.loops or each.on_cuda_cores):
        op, rules = " + ".join(group.ops), tuple(filter(None, [group.rule]))
        own = Cause(CauseKind.RULE, group.rule) if group.rule else Cause(CauseKind.NO_RULE)
        path = next((paths[site] for site in group.sites if site in paths), None) if group.loops else None
        needs_rule = group.rule is None or plan.selection.by_id[group.rule].repeat != "once"
        of_loop = Cause(CauseKind.LEGACY_PATH, path.cite, needs_rule=needs_rule) if path else own
        if group.rule is None:
            yield Gap(GapKind.UNCOVERED, op, group.sites, rules, group.time_us, of_loop)
        elif group.batched_us < group.time_us:
            yield Gap(GapKind.PER_ROW, op, group.sites, rules, group.time_us - group.batched_us, of_loop)
        if group.tensor_core_us < group.time_us:
            yield Gap(GapKind.CUDA_CORES, op, group.sites, rules, group.time_us - group.tensor_core_us, own)


def _fusions(expected: ExpectedTime) -> Iterator[Gap]:
    for each in expected.handoffs:
        rules = tuple(filter(None, each.rules))
        if not each.both_multiply and len(rules) == len(each.rules):
            op, cause = " + ".join(each.ops), Cause(CauseKind.NO_RULE)
            yield Gap(GapKind.FUSION, op, each.sites, rules, each.saves_us, cause, to_fuse=each.all_sites)


def _changes(plan: Plan, gaps: list[Gap]) -> Iterator[Cause]:
    """Yields each change that could close a gap with a rule that the class has already."""
    selection, settings = plan.selection, dict[tuple[str, str], None]()
    for rule in selection.fitting:
        wanted = rule.when.items() - selection.settings.items()
        could_help = len(wanted) == 1 and serves(rule, plan.run) and any(_closed_by(rule, plan, gaps))
        if could_help and all(each.outcome is Outcome.SETTING for each in selection.unmet_conditions(rule)):
            settings[wanted.pop()] = None
    yield from (Cause(CauseKind.SETTING, name, value) for name, value in settings)
    for refusal in plan.refusals:
        if any(_closed_by(selection.by_id[refusal.rule], plan, gaps)):
            yield Cause(CauseKind.REFUSED_RULE, refusal.rule, refusal.reason)


def _closed_by(rule: Rule, plan: Plan, gaps: list[Gap]) -> Iterator[Gap]:
    """Yields the gaps that the rule matches and does not have itself. Only a trial can tell what it would save."""
    sites = set(_sites_of(rule, plan))
    for gap in (gap for gap in gaps if not sites.isdisjoint(gap.sites)):
        if gap.kind is GapKind.FUSION:
            is_better = len(rule.pattern) > 1 and sites.issuperset(gap.sites[:2])
        elif gap.kind is GapKind.PER_ROW:
            is_better = rows_of_a_launch(rule, plan.run.rows) == plan.run.rows
        else:
            is_better = gap.kind is GapKind.UNCOVERED or not is_off_tensor_cores(rule, plan)
        if is_better:
            yield gap


def _trials(before: Deployment, plan: Plan, gaps: list[Gap]) -> Iterator[_Trial]:
    """Yields a trial of each change, unless it fails, changes no group, or gives the engine a new reason to refuse."""
    causes = list(_changes(plan, gaps))
    with suppress(UserError):
        refused = _refused_sites(before, plan) if causes else set()
        for cause in causes:
            name, is_setting = str(cause.name), cause.kind is CauseKind.SETTING
            changed = before.with_settings({name: cause.detail}) if is_setting else before.trusting(name)
            with suppress(UserError):
                after = changed.plan(plan.run)
                if after.grouping is not plan.grouping and _refused_sites(before, after) <= refused:
                    is_derived = is_setting and name not in CLASS_DEFAULTS
                    origin = before.model.origins.get(name, "") if is_derived else ""
                    yield _Trial(cause._replace(origin=origin), changed, after)


def _closed_in(after: Plan, expected: ExpectedTime, gaps: list[Gap]) -> list[Gap]:
    """Returns the gaps that the changed plan does not have."""
    shortfalls = {(gap.kind, site) for gap in _shortfalls(after, expected) for site in gap.sites}
    groups = [set(group.sites) for group in expected.groups]
    return [
        gap
        for gap in gaps
        if (
            any(map(set(gap.sites).issubset, groups))
            if gap.kind is GapKind.FUSION
            else (gap.kind, gap.sites[0]) not in shortfalls
        )
    ]


def _refused_sites(deployment: Deployment, plan: Plan) -> set[str]:
    audit = deployment.audit(plan)
    violations = (each.site for each in audit.violations) if audit else ()
    return {
        *plan.uncovered_sites,
        *violations,
        *(s for each in missing_instructions(deployment, plan) for s in each.sites),
    }


def _blaming_refusal(gap: Gap, plan: Plan) -> Gap:
    """Names a refused rule as the cause of an uncovered site, since no trial can plan a rule refused for a format."""
    for refusal in plan.refusals if gap.cause.kind is CauseKind.NO_RULE and not gap.is_saving else ():
        if gap.sites[0] in _sites_of(plan.selection.by_id[refusal.rule], plan):
            return gap._replace(cause=Cause(CauseKind.REFUSED_RULE, refusal.rule, refusal.reason))
    return gap


def _sites_of(rule: Rule, plan: Plan) -> list[str]:
    return [site for site, _ in plan.selection.matchers[rule.id].alone.matches.nodes_by_site]


def _merged(gaps: list[Gap]) -> Gap:
    """Adds the gaps up into one, which takes the kind, the op and the cause of the largest."""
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
