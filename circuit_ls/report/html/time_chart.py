"""This module charts where one step's time goes, with a bar for each of the slowest sites, coloured by gap class."""

from collections import Counter
from collections.abc import Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.planner.cost.gap_report import GapRow
from circuit_ls.planner.kernels.classification import GapClass
from circuit_ls.planner.report import CostedPlan
from circuit_ls.report.figures import milliseconds, percent
from circuit_ls.report.html import plot
from circuit_ls.report.html.markup import Markup, tag, together, tracked
from circuit_ls.report.html.plot import GAP_COLOURS, legend

_MOST_BARS = 11
_BAR_PITCH = 22
_BAR_HEIGHT = 15
_FIRST_BAR = 38
_BARS_END = plot.WIDTH - 48
_NAME_CHARACTERS = 26
_WHOLE = "whole step"
# A share below this prints as 0.0%.
_LEAST_SHARE = 0.0005


def time_chart(step: CostedPlan, case: str) -> Markup:
    bars = _bars(step.gaps)
    longest = max((_share(rows) for _, rows in bars), default=0) or 1
    characters = min(max(map(len, [_WHOLE, *(name for name, _ in bars)])), _NAME_CHARACTERS)
    scale = plot.Scale(0, longest, characters * plot.CHARACTER_WIDTH + 12, _BARS_END)
    drawing = [
        plot.text(_WHOLE, scale.start - 8, plot.TOP + _BAR_HEIGHT - 3, "quiet end"),
        _stack(step.gaps, plot.Scale(0, 1, scale.start, plot.WIDTH), plot.TOP),
        plot.line([(0, _FIRST_BAR - 7), (plot.WIDTH, _FIRST_BAR - 7)], "grid"),
        *(_bar(name, rows, scale, _FIRST_BAR + index * _BAR_PITCH) for index, (name, rows) in enumerate(bars)),
    ]
    classes = legend(
        (GAP_COLOURS[gap_class], together(f"{gap_class} ", tracked(f"{case} {gap_class}", percent(share))))
        for gap_class, share in _class_shares(step.gaps).items()
    )
    note = [tag("p", "A site named in red has no rule.", class_="note")] if step.plan.placeholder_count else []
    return plot.chart("Where the step's time goes", f"Share of {case} by site and gap class", drawing, classes, *note)


def _bars(rows: Sequence[GapRow]) -> list[tuple[str, Sequence[GapRow]]]:
    named = [row for row in rows[: _MOST_BARS - 1] if row.share >= _LEAST_SHARE]
    rest = rows[len(named) :]
    uses = Counter(row.site for row in named)
    bars: list[tuple[str, Sequence[GapRow]]] = [
        (f"{row.site} {row.formats[0].partition('/')[0]}" if row.formats and uses[row.site] > 1 else row.site, [row])
        for row in named
    ]
    return [*bars, (counted(len(rest), "other"), rest)] if rest else bars


def _bar(name: str, rows: Sequence[GapRow], scale: plot.Scale, top: float) -> Markup:
    baseline = top + _BAR_HEIGHT - 3
    style = "end no-rule" if len(rows) == 1 and not rows[0].rule else "end"
    label = plot.text(plot.shortened(name, _NAME_CHARACTERS), scale.start - 8, baseline, style)
    tip = f"{name}: {milliseconds(sum(row.time_us for row in rows))} ms"
    if len(rows) == 1:
        tip += f", {rows[0].gap_class}" + (f", rule {rows[0].rule.id}" if rows[0].rule else ", no rule")
        label = tag("a", label, data_kind="rule", data_name=rows[0].rule.id) if rows[0].rule else label
    share = plot.text(percent(_share(rows)), scale(_share(rows)) + 5, baseline, "quiet")
    return tag("g", tag("title", tip), label, _stack(rows, scale, top), share, class_="bar")


def _stack(rows: Sequence[GapRow], scale: plot.Scale, top: float) -> Markup:
    pieces, done = [], 0.0
    for gap_class, share in _class_shares(rows).items():
        left, width = scale(done), scale(done + share) - scale(done)
        pieces.append(tag("rect", x=left, y=top, width=width, height=_BAR_HEIGHT, class_=GAP_COLOURS[gap_class]))
        done += share
    return together(*pieces)


def _class_shares(rows: Sequence[GapRow]) -> dict[GapClass, float]:
    present = {row.gap_class for row in rows}
    return {each: _share([row for row in rows if row.gap_class is each]) for each in GapClass if each in present}


def _share(rows: Sequence[GapRow]) -> float:
    return sum(row.share for row in rows)
