"""This module works out what a rule saves, by comparing a step's expected time with and without it."""

from collections import Counter
from collections.abc import Iterable

from circuit_ls.errors import UserError
from circuit_ls.formats.schema.wording import listed
from circuit_ls.ide.plans.wording import duration, share_text
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.plan import SiteGroups
from circuit_ls.planner.report import CostedPlan

_ROUGH = "which is rough: the time of a single site is often off by half"
_MOST_SITES = 3
_SMALLEST_US = 0.05


def saving(deployment: Deployment, result: CostedPlan, rule: str) -> str:
    """Returns a clause on what a rule saves. Times are compared only if the same nodes have a rule either way."""
    others = deployment.without(rules=[rule])
    try:
        plan = others.plan(result.run)
        uncovered, without = _uncovered(result.plan.sites), _uncovered(plan.sites)
        if lost := without - uncovered:
            return f"without it no rule covers {listed(sorted(lost), 'and', _MOST_SITES)}"
        if gained := uncovered - without:
            return f"only without it does a rule cover {listed(sorted(gained), 'and', _MOST_SITES)}"
        without_us = others.cost(plan).expected.time_us
    except UserError:
        return "there is no plan without it"
    saved = without_us - result.expected.time_us
    if abs(saved) < _SMALLEST_US:
        return "it saves no expected time"
    share = share_text(abs(saved) / without_us)
    return f"it {'saves' if saved > 0 else 'costs'} an expected {duration(abs(saved))} a step ({share}), {_ROUGH}"


def _uncovered(rows: Iterable[SiteGroups]) -> Counter[str]:
    """Returns the number of placeholders at each site."""
    return sum((Counter(dict.fromkeys(row.sites, row.groups)) for row in rows if is_placeholder(row.rule)), Counter())
