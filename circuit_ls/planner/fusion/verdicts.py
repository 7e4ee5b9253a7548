"""This module says what became of a rule in a plan: it was chosen, or something stopped it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from circuit_ls.formats.records import Rule
from circuit_ls.planner.fusion.grouping import Grouping, is_placeholder
from circuit_ls.planner.fusion.matching import Matcher, precedence
from circuit_ls.planner.fusion.near_misses import CHAIN_FORMS
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.selection import ONE_SHOT_LIMIT, Outcome, Selection, UnmetCondition, unserved_runs
from circuit_ls.planner.runs import Run

PROGRESS = {outcome: rank for rank, outcome in enumerate(Outcome)}


class Verdict(NamedTuple):
    outcome: Outcome
    reason: str  # This is a clause without a full stop. It is empty for a rule that the primary plan chooses.
    groups: int = 0
    rivals: tuple[str, ...] = ()
    nearness: int = 0  # This is how close the rule's pattern comes to the model, as in `NearMiss`.


class CriticalPair(NamedTuple):
    """A critical pair is two rules that could take the same nodes of a plan, so that priority alone decides."""

    winner: str
    loser: str
    sites: tuple[str, ...]


def verdict(rule: Rule, plan: Plan) -> Verdict:
    """Returns the furthest that a rule of the plan's class gets, in the primary plan or in one of its arms."""
    if stop := verdict_outside(rule, plan.run, plan.selection):
        return stop
    best = _verdict_in(rule, plan)
    for arm in plan.arms:
        in_arm = _verdict_in(rule, arm)
        if arm.route and PROGRESS[in_arm.outcome] > PROGRESS[best.outcome]:
            clauses = f"in the arm of the route `{arm.route.id}`", in_arm.reason
            best = in_arm._replace(reason=", ".join(filter(None, clauses)))
    return best


def verdict_outside(rule: Rule, run: Run, selection: Selection) -> Verdict | None:
    """Returns the verdict on a rule whose modes or rows leave the run out, and None for any other rule."""
    if run.mode not in rule.modes:
        outcome, reason = Outcome.MODE, f"its `modes` are {', '.join(rule.modes)}"
    elif not rule.rows.holds(run.rows):
        outcome, reason = Outcome.ROWS, f"its `rows` are {rule.rows.lo} to {rule.rows.hi}"
    else:
        return None
    return Verdict(outcome, reason, nearness=selection.fuser.near_miss(selection.matchers[rule.id]).nearness)


def critical_pairs(plan: Plan) -> Iterator[CriticalPair]:
    """Yields the plan's critical pairs. A rule that the checks would refuse does not lose by priority, so it
    has none.
    """
    grouping, refused = plan.grouping, {refusal.rule for refusal in plan.refusals}
    fuser, inputs = plan.selection.fuser, plan.fusion.inputs
    for rule, matcher, families in inputs.candidates:
        has_lost_chains = grouping.counts.get(rule.id, 0) < len(matcher.alone.matches.chains)
        if has_lost_chains and rule.id not in refused and (winners := _rivals(rule, matcher, grouping)):
            matches = matcher.take(0)
            checked = fuser.check(rule, matches, grouping.rewrites_read_by(matches), families, inputs.policy)
            if not any(each.failure for each in checked):
                yield from (CriticalPair(winner.id, rule.id, sites) for winner, sites in winners.items())


def _verdict_in(rule: Rule, plan: Plan) -> Verdict:
    if groups := plan.grouping.counts.get(rule.id):
        return Verdict(Outcome.CHOSEN, "", groups, nearness=CHAIN_FORMS)
    for refusal in plan.refusals:
        if refusal.rule == rule.id:
            reason = f"the {refusal.kind} check refuses it: {refusal.reason}"
            return Verdict(Outcome.REFUSED, reason, nearness=CHAIN_FORMS)
    selection, matcher = plan.selection, plan.selection.matchers[rule.id]
    miss = selection.fuser.near_miss(matcher)
    unmet = [*unserved_runs(rule, plan.run.table), *selection.unmet_conditions(rule)]
    if miss.reason:
        unmet.append(UnmetCondition(Outcome.PATTERN, miss.reason))
    elif rule.path == "one_shot" and not selection.one_shot_matcher(rule, plan.run).alone.matches.chains:
        limit = selection.settings.get(ONE_SHOT_LIMIT)
        need = f"a payload within `{ONE_SHOT_LIMIT}={limit}`" if limit else f"the setting `{ONE_SHOT_LIMIT}`"
        unmet.append(UnmetCondition(Outcome.SETTING, f"its `path` needs {need}"))
    if not unmet:
        return _lost_to_rivals(rule, _rivals(rule, matcher, plan.grouping))
    unmet.sort(key=lambda each: PROGRESS[each.outcome])
    return Verdict(unmet[0].outcome, "; ".join(each.reason for each in unmet), nearness=miss.nearness)


def _lost_to_rivals(rule: Rule, rivals: dict[Rule, tuple[str, ...]]) -> Verdict:
    tie = f"as both have priority {rule.priority} and its id sorts earlier"
    clauses = [
        f"`{rival.id}` takes `{'`, `'.join(sites)}` first, "
        + (f"by priority {rival.priority} over {rule.priority}" if rival.priority > rule.priority else tie)
        for rival, sites in rivals.items()
    ]
    return Verdict(Outcome.RIVAL, "; ".join(clauses), 0, tuple(rival.id for rival in rivals), CHAIN_FORMS)


def _rivals(rule: Rule, matcher: Matcher, grouping: Grouping) -> dict[Rule, tuple[str, ...]]:
    """Returns the earlier rules that hold nodes of the rule's chains, with the sites. The largest loss comes first."""
    wanted = matcher.alone.matches
    earlier = [
        (other, matches.nodes)
        for other, matches in grouping.taken
        if matches.nodes & wanted.nodes and not is_placeholder(other) and precedence(other) < precedence(rule)
    ]
    lost = Counter[tuple[Rule, str]]()
    for site, nodes in wanted.nodes_by_site:
        for other, held in earlier:
            if nodes & held:
                lost[other, site] += (nodes & held).bit_count()
    sites: dict[Rule, tuple[str, ...]] = {}
    for (other, site), _ in lost.most_common():
        sites[other] = (*sites.get(other, ()), site)
    return sites
