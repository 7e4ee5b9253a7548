"""This module writes the one line that a comparison opens with."""

from collections.abc import Iterator, Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.planner.compare.changes import PlanChange
from circuit_ls.planner.compare.impact import Impact
from circuit_ls.report.document import CodeSpan, Inline
from circuit_ls.report.figures import uncovered
from circuit_ls.report.impact.wording import arrow


def verdict_word(impact: Impact) -> str:
    """Returns the worst of `harmful`, `slower`, `better`, `changed` and `unchanged` that applies."""
    harms = impact.harms
    if impact.errors.findings:
        return "harmful"
    if any(count for kind, count in harms.items() if kind != "slower"):
        return "harmful"
    if harms["slower"]:
        return "slower"
    is_lost = any(not each.is_gained for each in impact.one_sided)
    if not is_lost and any(change.gained_sites or change.slower_us for change in impact.changes):
        return "better"
    return "changed" if impact.changes or impact.fits or impact.one_sided else "unchanged"


def verdict(impact: Impact, base: str) -> Inline:
    word = verdict_word(impact)
    if word == "unchanged":
        return [
            "No plan changes against ",
            CodeSpan(base),
            f" ({counted(impact.compared, 'plan')} compared{unplanned_clause(impact)}).{_unseen(impact)}",
        ]
    clauses = "; ".join([*_harms(impact), *_others(impact)]) or "coverage and expected time stay the same"
    return [
        f"{word.capitalize()} {'than' if word in ('slower', 'better') else 'against'} ",
        CodeSpan(base),
        f": {clauses}.{_unseen(impact)}",
    ]


def unplanned_clause(impact: Impact) -> str:
    return f"; {impact.unplanned} cannot be planned on either side" if impact.unplanned else ""


def _unseen(impact: Impact) -> str:
    newer = " The edits touch what is newer than circuit-ls, and plans leave that out." if impact.left_out else ""
    if not impact.hints:
        return newer
    others = f", and so for {len(impact.hints) - 1} more" if len(impact.hints) > 1 else ""
    return f"{newer} Doubt these figures: {impact.hints[0].replace('`', '')}{others}."


def _harms(impact: Impact) -> Iterator[str]:
    harms, changes = impact.harms, impact.changes
    if impact.errors.findings:
        yield f"the registries have {counted(len(impact.errors.findings), 'error')}"
    if lost := [change for change in changes if change.lost_sites]:
        sites = {site for change in lost for site in change.lost_sites}
        lose = f"{counted(len(sites), 'site')} lost {'its' if len(sites) == 1 else 'their'} rule"
        yield f"lost coverage, as {lose} in {_plans(lost)} ({_coverage(lost)})"
    if harms["failed"]:
        yield f"{counted(harms['failed'], 'plan')} can no longer be made"
    if harms["violation"]:
        yield f"new tensor-core violations in {counted(harms['violation'], 'plan')}"
    if unfit := sum(fit.no_longer_fits for fit in impact.fits):
        yield f"a model no longer fits its device in {counted(unfit, 'case')}"
    if fewer := harms["memory"] - unfit:
        yield f"fewer sequences fit in {counted(fewer, 'case')}"
    if slower := [change for change in changes if change.slower_us > 0]:
        yield f"{_plans(slower)} slower, {_time(slower)}"


def _others(impact: Impact) -> Iterator[str]:
    if gained := [change for change in impact.changes if change.gained_sites and not change.lost_sites]:
        sites = {site for change in gained for site in change.gained_sites}
        yield f"more coverage, as {counted(len(sites), 'site')} gained a rule in {_plans(gained)} ({_coverage(gained)})"
    if faster := [change for change in impact.changes if change.slower_us < 0 and not change.gained_sites]:
        yield f"{_plans(faster)} faster, {_time(faster)}"
    for rule, before, after in list(dict.fromkeys(each for change in impact.changes for each in change.numerics))[:3]:
        yield f"numerics go from {before} to {after} under the rule {rule}"
    if gone := sum(not each.is_gained and not each.now_fails for each in impact.one_sided):
        yield f"{counted(gone, 'plan')} gone"
    if new := sum(each.is_gained for each in impact.one_sided):
        refused = sum(each.is_refused for each in impact.one_sided)
        yield f"{counted(new, 'plan')} gained" + (f", of which the engine refuses {refused}" if refused else "")


def _plans(changes: Sequence[PlanChange]) -> str:
    return counted(len({change.job for change in changes}), "plan")


def _coverage(changes: Sequence[PlanChange]) -> str:
    most = max(changes, key=lambda change: abs(change.after.uncovered_share - change.before.uncovered_share))
    before, after = (uncovered(figures.uncovered_share) for figures in (most.before, most.after))
    return f"uncovered share {arrow(before, after)} in the most affected"


def _time(changes: Sequence[PlanChange]) -> str:
    share = max(abs(change.slower_us) / (change.before.expected_us or 1) for change in changes)
    return f"by up to {uncovered(share)} of the expected time"
