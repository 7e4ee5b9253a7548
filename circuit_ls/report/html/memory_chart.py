"""This module charts memory against concurrency for each context length, under the device's limit."""

import math
from collections.abc import Iterable

from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.capacity import Capacity, fullest_rank
from circuit_ls.planner.cost.memory import FIT_CONTEXTS, FIT_SEQUENCES, MemoryFit
from circuit_ls.planner.deployment import Deployment
from circuit_ls.report.figures import gigabytes
from circuit_ls.report.html import plot
from circuit_ls.report.html.labels import Labels
from circuit_ls.report.html.markup import Markup, tag, together, tracked
from circuit_ls.report.html.plot import legend

_GB = 1e9
_COLOURS = dict(zip(FIT_CONTEXTS, ("teal", "brown"), strict=True))
_HEADROOM = 1.35
_CURVE_STEPS = 70
_DOT_RADIUS = 3.5
# These are the offsets from a level line to the foot of its label.
_ABOVE, _BELOW = (-2, -10), (16, 22)


def memory_chart(deployment: Deployment, capacity: Capacity) -> Markup:
    """Returns the memory chart, which shows the true sizes of the fullest rank."""
    memory = capacity.fullest
    x = plot.Scale(0, math.log2(FIT_SEQUENCES[-1]), plot.LEFT + 12, plot.RIGHT - 8)
    # The limit is what matters: a line that climbs far past it leaves the chart instead of flattening the rest.
    y = plot.Scale(0, _HEADROOM * max(memory.usable, memory.need(1, FIT_CONTEXTS[-1])) / _GB, plot.BOTTOM, plot.TOP)
    limit = y(memory.usable / _GB)
    labels = Labels()
    drawing = [
        tag("rect", x=plot.LEFT, y=plot.TOP, width=plot.RIGHT - plot.LEFT, height=limit - plot.TOP, class_="over"),
        plot.axes(
            [(x(math.log2(count)), str(count)) for count in FIT_SEQUENCES],
            "concurrent sequences (C)",
            plot.round_ticks(y),
            "GB",
        ),
        *(
            mark
            for context in FIT_CONTEXTS
            for mark in _curve(fullest_rank(deployment, context), context, x, y, labels)
        ),
        _level(f"usable {gigabytes(memory.usable)} GB", limit, "limit", _ABOVE + _BELOW, labels),
        _level(f"weights {gigabytes(memory.weights)} GB", y(memory.weights / _GB), "floor", _BELOW + _ABOVE, labels),
    ]
    fits = legend((_COLOURS[context], _verdict(capacity, context)) for context in FIT_CONTEXTS)
    title = "Memory against concurrency" + (", on the fullest rank" if capacity.ranks > 1 else "")
    return plot.chart(title, "Memory needed by concurrency, and the limit", drawing, fits)


def _curve(memory: MemoryFit, context: int, x: plot.Scale, y: plot.Scale, labels: Labels) -> Iterable[Markup]:
    per_sequence = memory.need(1, context) - memory.weights
    room = y.high * _GB - memory.weights
    last = min(x.high, math.log2(room / per_sequence)) if per_sequence > 0 else x.high
    powers = [last * step / _CURVE_STEPS for step in range(_CURVE_STEPS + 1)]
    points = [(x(power), y((memory.weights + 2**power * per_sequence) / _GB)) for power in powers]
    labels.avoid_line(points)
    yield plot.line(points, f"curve {_COLOURS[context]}")
    for count in (count for count in FIT_SEQUENCES if math.log2(count) <= last):
        need = memory.need(count, context)
        centre = (x(math.log2(count)), y(need / _GB))
        labels.avoid_dot(centre, _DOT_RADIUS)
        tip = tag("title", f"C={count} at {tokens_text(context)}: {gigabytes(need)} GB")
        style = f"{'fits' if memory.fits(count, context) else 'hollow'} {_COLOURS[context]}"
        yield tag("circle", tip, cx=centre[0], cy=centre[1], r=_DOT_RADIUS, class_=style)


def _level(label: str, height: float, style: str, shifts: tuple[int, ...], labels: Labels) -> Markup:
    ends = [(plot.LEFT, height), (plot.RIGHT, height)]
    labels.avoid_line(ends)
    corners = [(x, height + shift) for shift in shifts for x in range(plot.LEFT + 120, plot.RIGHT + 1, 20)]
    return together(plot.line(ends, style), labels.at_first_free(label, corners, style))


def _verdict(capacity: Capacity, context: int) -> Markup:
    most = capacity.most_sequences[context]
    name = tokens_text(context)
    return together(
        f"{name} context: ", tracked(f"fit {name}", "does not fit" if most == 0 else f"fits C={most or 'any'}")
    )
