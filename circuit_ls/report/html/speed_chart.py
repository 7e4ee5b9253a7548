"""This module charts throughput against one user's speed, with a line for each device and a dot for each load."""

import math
from collections.abc import Iterable, Sequence
from itertools import cycle

from circuit_ls.planner.assessment import Assessment
from circuit_ls.report.html import plot
from circuit_ls.report.html.markup import Markup, tag, together
from circuit_ls.report.serving import short_verdict

_COLOURS = ("blue", "amber", "green", "purple", "teal", "brown", "grey", "pink", "olive")
_MARGIN = 0.12  # The margin is in powers of ten.
_DOT_RADIUS, _CHOSEN_RADIUS = 2.5, 4.5
# Dots that are nearer than this would hide each other, so the lower one grows by a ring.
_NEAR, _RING = 4, 2.5
_NOTE = (
    "Concurrency grows to the left, and the large dot is the chosen one. The engine refuses a hollow dot, and a device "
    "with a dashed line cannot serve the chosen load. Devices of equal speed are drawn as rings around each other."
)

_Curve = list[tuple[Assessment, plot.Point]]


def speed_chart(rows: Sequence[Assessment], device: str, concurrency: int) -> Markup:
    """Returns the chart. The `rows` of each device must be ordered by concurrency."""
    x = _scale((row.tokens_per_second_per_user for row in rows), plot.LEFT, plot.RIGHT)
    y = _scale((row.tokens_per_second for row in rows), plot.BOTTOM, plot.TOP)
    curves: dict[str, _Curve] = {}
    for row in rows:
        point = x(math.log10(row.tokens_per_second_per_user)), y(math.log10(row.tokens_per_second))
        curves.setdefault(row.device.id, []).append((row, point))
    colours = dict(zip(curves, cycle(_COLOURS), strict=False))
    at_load = {row.device.id: row for row in rows if row.concurrency == concurrency}
    # The chosen device is drawn last, on top of the others.
    order = sorted(curves, key=lambda name: name == device)
    lines, dots = [], []
    for index, name in enumerate(order, 1):
        above = [point for other in order[index:] for _, point in curves[other]]
        style = f"curve {colours[name]}" + ("" if at_load[name].servable else " dashed")
        lines.append(plot.line((point for _, point in curves[name]), style))
        for row, point in curves[name]:
            rings = sum(math.dist(point, other) < _NEAR for other in above)
            dots.append(_dot(row, point, rings, concurrency, colours[name]))
    axes = plot.axes(plot.logarithmic_ticks(x), "tok/s for one user", plot.logarithmic_ticks(y), "tok/s in all")
    names = plot.legend((colours[name], _legend_entry(at_load[name], name == device)) for name in curves)
    description = "Expected throughput against the speed for one user, on every device"
    notes = names, tag("p", _NOTE, class_="note")
    return plot.chart("Expected throughput against speed for one user", description, [axes, *lines, *dots], *notes)


def _scale(values: Iterable[float], start: float, end: float) -> plot.Scale:
    powers = list(map(math.log10, values))
    return plot.Scale(min(powers) - _MARGIN, max(powers) + _MARGIN, start, end)


def _dot(row: Assessment, point: plot.Point, rings: int, concurrency: int, colour: str) -> Markup:
    speeds = f"{row.tokens_per_second:.0f} tok/s, {row.tokens_per_second_per_user:.1f} for one user"
    tip = tag("title", f"{row.device.id} at C={row.concurrency}: {speeds}; {short_verdict(row.blockers)}")
    radius = (_CHOSEN_RADIUS if row.concurrency == concurrency else _DOT_RADIUS) + _RING * rings
    return tag("circle", tip, cx=point[0], cy=point[1], r=radius, class_=colour if row.servable else f"hollow {colour}")


def _legend_entry(row: Assessment, is_chosen: bool) -> Markup:
    name = tag("b", row.device.id) if is_chosen else row.device.id
    return together(name, "" if row.servable else tag("span", f" ({short_verdict(row.blockers)})", class_="bad"))
