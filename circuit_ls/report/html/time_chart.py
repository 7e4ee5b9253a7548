"""This module charts where a step's expected time goes, with a bar for each of the slowest groups."""

from collections.abc import Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.planner.cost.expected import GroupTime
from circuit_ls.report.figures import case_name, milliseconds, percent
from circuit_ls.report.html import plot
from circuit_ls.report.html.markup import Markup, tag, together, tracked
from circuit_ls.report.layer_kinds import PlanByLayer

_MOST_BARS = 11
_BAR_PITCH = 22
_BAR_HEIGHT = 15
_FIRST_BAR = 38
_BARS_END = plot.WIDTH - 48
_NAME_CHARACTERS = 26
_WHOLE = "whole step"
# A share below this prints as 0.0%.
_LEAST_SHARE = 0.0005
_MEANINGS = {"red": "no rule", "amber": "loops over rows", "purple": "on CUDA cores", "blue": "the rest"}


def time_chart(planned: PlanByLayer) -> Markup:
    groups, step_us = planned.groups, _time_us(planned.groups)
    bars = _bars(groups, step_us)
    characters = min(max(map(len, [_WHOLE, *(name for name, _ in bars)])), _NAME_CHARACTERS)
    longest = max(_time_us(rows) for _, rows in bars)
    scale = plot.Scale(0, longest, characters * plot.CHARACTER_WIDTH + 12, _BARS_END)
    drawing = [
        plot.text(_WHOLE, scale.start - 8, plot.TOP + _BAR_HEIGHT - 3, "quiet end"),
        _stack(groups, plot.Scale(0, step_us, scale.start, plot.WIDTH), plot.TOP),
        plot.line([(0, _FIRST_BAR - 7), (plot.WIDTH, _FIRST_BAR - 7)], "grid"),
        *(_bar(*bar, step_us, scale, _FIRST_BAR + index * _BAR_PITCH) for index, bar in enumerate(bars)),
    ]
    shares = plot.legend(
        (colour, together(f"{_MEANINGS[colour]} ", tracked(f"share {_MEANINGS[colour]}", percent(time_us / step_us))))
        for colour, time_us in _times_by_colour(groups).items()
    )
    title = f"Where the expected time goes at {case_name(planned.plan.run)}"
    return plot.chart(title, "The share of each fused group in the expected time", drawing, shares)


def _bars(groups: Sequence[GroupTime], step_us: float) -> list[tuple[str, list[GroupTime]]]:
    """Groups that have the same sites in different formats share a bar, and so do all the small ones."""
    by_sites: dict[tuple[str, ...], list[GroupTime]] = {}
    for group in groups:
        by_sites.setdefault(group.sites, []).append(group)
    slowest = sorted(by_sites.values(), key=_time_us, reverse=True)
    named = [rows for rows in slowest[: _MOST_BARS - 1] if _time_us(rows) >= _LEAST_SHARE * step_us]
    bars, rest = [(_name(rows[0]), rows) for rows in named], slowest[len(named) :]
    return [*bars, (counted(len(rest), "other"), [group for rows in rest for group in rows])] if rest else bars


def _name(group: GroupTime) -> str:
    """Names a group by its first node that is not a quantizer, and by the number of its other nodes."""
    pairs = zip(group.sites, group.ops, strict=True)
    site = next((site for site, op in pairs if not op.startswith("act_quant")), group.sites[0])
    return f"{site} +{len(group.sites) - 1}" if len(group.sites) > 1 else site


def _bar(name: str, rows: Sequence[GroupTime], step_us: float, scale: plot.Scale, top: float) -> Markup:
    baseline, time_us, slowest = top + _BAR_HEIGHT - 3, _time_us(rows), rows[0]
    is_named = all(row.sites == slowest.sites for row in rows)
    style = "end no-rule" if is_named and slowest.rule is None else "end"
    label = plot.text(plot.shortened(name, _NAME_CHARACTERS), scale.start - 8, baseline, style)
    tip = f"{' + '.join(slowest.sites) if is_named else name}: {milliseconds(time_us)} ms"
    if is_named and slowest.rule:
        label, tip = tag("a", label, data_kind="rule", data_name=slowest.rule), f"{tip}, rule {slowest.rule}"
    share = plot.text(percent(time_us / step_us), scale(time_us) + 5, baseline, "quiet")
    return tag("g", tag("title", tip), label, _stack(rows, scale, top), share, class_="bar")


def _stack(rows: Sequence[GroupTime], scale: plot.Scale, top: float) -> Markup:
    pieces, done = [], 0.0
    for colour, time_us in _times_by_colour(rows).items():
        left, width = scale(done), scale(done + time_us) - scale(done)
        pieces.append(tag("rect", x=left, y=top, width=width, height=_BAR_HEIGHT, class_=colour))
        done += time_us
    return together(*pieces)


def _times_by_colour(rows: Sequence[GroupTime]) -> dict[str, float]:
    times = {colour: _time_us([row for row in rows if _colour(row) == colour]) for colour in _MEANINGS}
    return {colour: time_us for colour, time_us in times.items() if time_us}


def _colour(group: GroupTime) -> str:
    return "red" if group.rule is None else "amber" if group.loops else "purple" if group.on_cuda_cores else "blue"


def _time_us(rows: Sequence[GroupTime]) -> float:
    return sum(row.time_us for row in rows)
