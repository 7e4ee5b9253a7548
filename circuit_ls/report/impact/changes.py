"""This module writes the section of one change: the sites that moved between rules, and the figures of their plans."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from circuit_ls.formats.schema.wording import counted
from circuit_ls.planner.compare.changes import PlanChange, PlanFigures
from circuit_ls.planner.compare.moves import Move, Runner
from circuit_ls.report.document import Block, Bullets, CodeSpan, Inline, Ref, Section, paragraph, prose, table
from circuit_ls.report.figures import mark, uncovered
from circuit_ls.report.impact.wording import MOST_ITEMS, SEE_JSON, arrow, capped, duration, names, spans


def _size(size: float) -> str:
    unit, name = next(pair for pair in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (0, "B")) if size >= pair[0])
    return f"{size / unit:.2f} {name}" if unit else f"{size:.0f} B"


class _Measure(NamedTuple):
    title: str
    of: Callable[[PlanFigures], float | None]
    shown: Callable[[float], str] = str

    def difference(self, change: PlanChange) -> float:
        return (self.of(change.after) or 0) - (self.of(change.before) or 0)

    def signed(self, difference: float) -> str:
        return f"{'-' if difference < 0 else '+'}{self.shown(abs(difference))}"

    def cell(self, change: PlanChange) -> str:
        before, after = self.of(change.before), self.of(change.after)
        text = arrow(*("none" if value is None else self.shown(value) for value in (before, after)))
        if before is None or after is None or before == after:
            return text
        return f"{text} ({self.signed(after - before)})"

    def spread(self, group: Sequence[PlanChange]) -> str:
        differences = list(map(self.difference, group))
        ends = dict.fromkeys(map(self.signed, (min(differences), max(differences))))
        return f"{self.title} {' to '.join(ends) if any(differences) else 'unchanged'}"


_UNCOVERED = _Measure("uncovered share", lambda figures: figures.uncovered_share, uncovered)
_EXPECTED = _Measure("expected time", lambda figures: figures.expected_us, duration)
_ROOFLINE = _Measure("roofline time", lambda figures: figures.time_us, duration)
_BYTES = _Measure("materialized bytes", lambda figures: figures.materialized_bytes, _size)
_LAUNCHES = _Measure("launches", lambda figures: figures.launches)
_COPIES = _Measure("copies", lambda figures: figures.copies)
_VIOLATIONS = _Measure("tensor-core violations", lambda figures: figures.violations)


def sites_moved(group: Sequence[PlanChange]) -> dict[Move, list[str]]:
    return {move: sorted({site for change in group for site in change.moves[move]}) for move in sorted(group[0].moves)}


def change_section(number: int, group: list[PlanChange]) -> Section:
    moves = sites_moved(group)
    items = capped(
        [_move(move, sites) for move, sites in moves.items()],
    )
    refusals = {refusal.rule: refusal for change in reversed(group) for refusal in change.refusals}
    items += [
        [Ref("rule", rule, code=True), f" is now refused by the {kind} check: ", *prose(reason)]
        for rule, kind, reason in list(refusals.values())[:MOST_ITEMS]
    ]
    items += [
        ["The numerics go from ", CodeSpan(before), " to ", CodeSpan(after), " under ", Ref("rule", rule, code=True)]
        for rule, before, after in list(dict.fromkeys(each for change in group for each in change.numerics))[
            :MOST_ITEMS
        ]
    ]
    measures, remark = _measures(group)
    spreads = [measure.spread(group) for measure in measures]
    items.append([f"In each plan: {'; '.join(spreads)}.{remark}"])
    title = f"{number}. {_headline(list(moves), group[0])} ({counted(len(group), 'plan')})"
    return Section(f"change-{number}", title, [Bullets(items), *_plans(group, measures)])


def _measures(group: list[PlanChange]) -> tuple[list[_Measure], str]:
    """Returns the figures to compare for a change, and a remark on them.

    A placeholder launches nothing and has an ideal time, so times and launches would show a lost rule as a saving.
    """

    def changed(*measures: _Measure) -> list[_Measure]:
        return [measure for measure in measures if any(map(measure.difference, group))]

    slower = max(change.slower_us for change in group)
    remark = f" The other sites are slower by up to {duration(slower)}." if slower > 0 else ""
    if any(change.lost_sites for change in group):
        return [
            _UNCOVERED
        ], f" The engine cannot run these plans, so their times and launches are not compared.{remark}"
    if any(change.gained_sites for change in group):
        return [_UNCOVERED, *changed(_VIOLATIONS)], f" A placeholder has no real time to compare with.{remark}"
    return [_EXPECTED, *changed(_ROOFLINE), _BYTES, _LAUNCHES, *changed(_COPIES, _VIOLATIONS)], ""


def _headline(moves: list[Move], first: PlanChange) -> str:
    if not moves and first.numerics:
        return f"{names((each.rule for each in first.numerics), 3)}: other numerics"
    if not moves:
        return "Same rules and figures, another digest" if first.before == first.after else "Same rules, other figures"
    before, after = (
        list(dict.fromkeys(runner.rule or "no rule" for move in moves for runner in move[side])) for side in (0, 1)
    )
    if before == after:
        return f"{names(before, 3)}: other {'launches' if all(old == new for old, new in moves) else 'kernels'}"
    return arrow(*(names(rules, 3) or "nothing" for rules in (before, after)))


def _move(move: Move, sites: list[str]) -> Inline:
    where = [*spans(map(CodeSpan, sites)), ": "]
    if move.before == move.after:
        return [*where, *_runners(move.before), " launches another number of times"]
    return [*where, *_runners(move.before), " → ", *_runners(move.after)]


def _runners(runners: Sequence[Runner]) -> Inline:
    words: Inline = []
    for rule, runs_on in runners:
        words += [" and ", Ref("rule", rule, code=True), " (", CodeSpan(runs_on), ")"] if rule else [" and ", "no rule"]
    return words[1:] or ["no such site"]


def _plans(group: list[PlanChange], measures: list[_Measure]) -> Iterator[Block]:
    """Yields the table of plans. Devices with equal cells share a row, and every model's first row has priority."""
    measures = [measure for measure in measures if any(map(measure.difference, group))]
    shows_tensor_cores = not any(change.lost_sites for change in group) and any(
        _tensor_cores(change.before) != _tensor_cores(change.after) for change in group
    )
    devices: dict[tuple[str, ...], list[str]] = {}
    for change in group:
        cells = [measure.cell(change) + mark(change.measured or measure is not _ROOFLINE) for measure in measures]
        cells += [arrow(_tensor_cores(change.before), _tensor_cores(change.after))] * shows_tensor_cores
        run = f"{change.job.run}, route {change.route}" if change.route else str(change.job.run)
        run += "" if change.job.rank is None else f", rank {change.job.rank}"
        devices.setdefault((change.job.model.title, run, *cells), []).append(change.job.device or "offline")
    firsts = {row[0]: row for row in reversed(devices)}
    shown = set(sorted(devices, key=lambda row: firsts[row[0]] != row)[:MOST_ITEMS])
    titles = [f"{measure.title}:" for measure in measures] + ["nodes on tensor cores:"] * shows_tensor_cores
    rows = [[row[0], ", ".join(alike), *row[1:]] for row, alike in devices.items() if row in shown]
    yield table(" | ".join(["model", "devices", "run", *titles]), rows, key_columns=3)
    if hidden := sum(len(alike) for row, alike in devices.items() if row not in shown):
        yield paragraph(f"And {counted(hidden, 'more plan')}", *SEE_JSON)


def _tensor_cores(figures: PlanFigures) -> str:
    return "no policy" if figures.covered is None else f"{figures.on_tensor_cores} of {figures.covered}"
