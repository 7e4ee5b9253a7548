"""This module says how one plan differs between two versions of a project, and whether that is harm."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from circuit_ls.planner.compare.moves import Move, moves_between
from circuit_ls.planner.fusion.audit import OffTensorCores
from circuit_ls.planner.fusion.group_checks import Refusal
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.plan import SiteGroups
from circuit_ls.planner.runs import Job

# Two sums of the same times in another order differ by less than this.
_LEAST_CHANGE_US = 1e-6


class PlanFigures(NamedTuple):
    """An offline plan has no times. An arm, and a plan of a class without a policy, have no counts of the audit."""

    time_us: float | None  # This is the roofline time.
    materialized_bytes: int
    launches: int
    copies: int
    on_tensor_cores: int | None
    covered: int | None
    violations: int | None
    uncovered_share: float
    expected_us: float | None


class PlanFacts(NamedTuple):
    """This is all that is compared of a plan, apart from its digest."""

    figures: PlanFigures
    sites: tuple[SiteGroups, ...]
    refusals: tuple[Refusal, ...]
    expected: Sequence[tuple[tuple[str, ...], float]]  # This has the sites and the time of each kind of group.
    violations: tuple[OffTensorCores, ...]


class NumericsChange(NamedTuple):
    """The rule runs some site with other numerics than the site had."""

    rule: str
    before: str
    after: str


class PlanChange(NamedTuple):
    job: Job
    route: str | None  # This names the arm, if it changed in another way than the primary plan.
    before: PlanFigures
    after: PlanFigures
    moves: Mapping[Move, frozenset[str]]
    refusals: tuple[Refusal, ...]  # These refusals are new.
    measured: bool
    lost_sites: Mapping[str, tuple[str, ...]]  # These have no rule any more. Each comes with the rules that it had.
    gained_sites: frozenset[str]  # These had no rule, and have one now.
    new_violations: tuple[OffTensorCores, ...]
    # This leaves out the lost and the gained sites. It is below 0 if the plan is faster and has lost none.
    slower_us: float
    numerics: tuple[NumericsChange, ...]

    @property
    def size(self) -> tuple[bool, bool, float, float, int, int]:
        """Returns a key that ranks changes by their harm first, and then by their time."""
        before, after = self.before, self.after
        coverage = abs(after.uncovered_share - before.uncovered_share) if self.lost_sites or self.gained_sites else 0
        return (
            bool(self.lost_sites),
            bool(self.new_violations),
            round(coverage, 9),
            round(abs(self.slower_us), 6),
            abs(after.materialized_bytes - before.materialized_bytes),
            abs(after.launches - before.launches),
        )


def plan_change(job: Job, route: str | None, old: PlanFacts, new: PlanFacts, measured: bool) -> PlanChange:
    was, now = _site_counts(old), _site_counts(new)
    lost, gained = _uncovered_anew(was, now), _uncovered_anew(now, was) & now.covered.keys()
    apart = _with_their_groups(lost | gained, old, new)
    slower_us = _time_apart_from(new, apart) - _time_apart_from(old, apart)
    known_refusals, known_violations = {each.rule for each in old.refusals}, set(map(_where, old.violations))
    return PlanChange(
        job=job,
        route=route,
        before=old.figures,
        after=new.figures,
        moves=moves_between(old.sites, new.sites),
        refusals=tuple(refusal for refusal in new.refusals if refusal.rule not in known_refusals),
        measured=measured,
        lost_sites={site: tuple(_rules_at(old, site)) for site in sorted(lost)},
        gained_sites=frozenset(gained),
        new_violations=tuple(dict.fromkeys(each for each in new.violations if _where(each) not in known_violations)),
        slower_us=0.0 if abs(slower_us) < _LEAST_CHANGE_US or (lost and slower_us < 0) else slower_us,
        numerics=tuple(dict.fromkeys(_numerics_changes(old, new))),
    )


class _SiteCounts(NamedTuple):
    """This counts the groups at each site."""

    covered: dict[str, int]
    uncovered: dict[str, int]


def _site_counts(plan: PlanFacts) -> _SiteCounts:
    counts = _SiteCounts({}, {})
    for row in plan.sites:
        groups = counts.uncovered if is_placeholder(row.rule) else counts.covered
        for site in row.sites:
            groups[site] = groups.get(site, 0) + row.groups
    return counts


def _uncovered_anew(old: _SiteCounts, new: _SiteCounts) -> set[str]:
    """Returns the sites that lost a rule. A partly covered site counts only if fewer of its layers have one."""
    return {
        site
        for site, groups in new.uncovered.items()
        if site not in old.uncovered
        or (groups > old.uncovered[site] and new.covered.get(site, 0) < old.covered.get(site, 0))
    }


def _rules_at(plan: PlanFacts, site: str) -> Iterator[str]:
    return iter(dict.fromkeys(row.rule.id for row in plan.sites if site in row.sites and not is_placeholder(row.rule)))


def _numerics_changes(old: PlanFacts, new: PlanFacts) -> Iterator[NumericsChange]:
    """Yields changes of numerics. A change of rule counts only if one of the two `differs`, as all others give the same
    bits.
    """
    earlier = {row.rule.id: row.rule.numerics for row in old.sites}
    at_site: dict[str, set[str]] = {}
    for row in (row for row in old.sites if not is_placeholder(row.rule)):
        for site in row.sites:
            at_site.setdefault(site, set()).add(row.rule.numerics)
    for row in (row for row in new.sites if not is_placeholder(row.rule)):
        rule, now = row.rule.id, row.rule.numerics
        was = {earlier[rule]} if rule in earlier else {each for site in row.sites for each in at_site.get(site, ())}
        yield from (
            NumericsChange(rule, each, now)
            for each in sorted(was - {now})
            if rule in earlier or "differs" in (each, now)
        )


def _with_their_groups(sites: set[str], old: PlanFacts, new: PlanFacts) -> set[str]:
    """Adds the sites that either plan fuses with these, so that both sides leave out the same work."""
    groups = [own for plan in (old, new) for own, _ in plan.expected] if sites else []
    while more := {site for own in groups if not sites.isdisjoint(own) for site in own} - sites:
        sites = sites | more
    return sites


def _time_apart_from(plan: PlanFacts, sites: set[str]) -> float:
    """Returns the plan's time without these sites, so that a placeholder is never compared with a real kernel."""
    return math.fsum(time_us for own_sites, time_us in plan.expected if sites.isdisjoint(own_sites))


def _where(violation: OffTensorCores) -> object:
    """Identifies a violation without its rule, so that renaming a rule brings no new violation."""
    return violation.site, violation.kernels, violation.weight
