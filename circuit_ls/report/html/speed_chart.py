"""This module charts throughput against one user's speed, with a line for each device and a dot for each
concurrency.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, groupby

from circuit_ls.planner.assessment import Assessment
from circuit_ls.report.figures import uncovered
from circuit_ls.report.html import plot
from circuit_ls.report.html.markup import Markup, tag
from circuit_ls.report.html.plot import legend

_COLOURS = ("blue", "amber", "green", "purple", "teal", "red", "brown", "grey", "pink", "olive")
_MARGIN = 0.08  # The margin is in powers of ten.
_DOT_RADIUS, _CHOSEN_RADIUS = 2.5, 4.5
_NOTE = (
    "Concurrency grows to the left, and the large dot is the chosen one. A hollow dot does not fit in memory; "
    "a dashed line has sites with no rule. Devices of equal speed cover each other."
)


def speed_chart(rows: Sequence[Assessment], device: str, concurrency: int) -> Markup:
    """Returns the chart. `rows` must be ordered by device, and then by concurrency."""
    x = _scale((row.tokens_per_second_per_user for row in rows), plot.LEFT, plot.RIGHT)
    y = _scale((row.tokens_per_second for row in rows), plot.BOTTOM, plot.TOP)
    curves = {name: list(points) for name, points in groupby(rows, lambda row: row.device.id)}
    colours = dict(zip(curves, cycle(_COLOURS), strict=False))
    drawing = [plot.axes(plot.logarithmic_ticks(x), "tok/s for one user", plot.logarithmic_ticks(y), "tok/s in all")]
    # The chosen device is drawn last, on top of the others.
    for name in sorted(curves, key=lambda name: name == device):
        style = f"{colours[name]} {'chosen' if name == device else 'other'}"
        drawing.append(tag("g", *_curve(curves[name], x, y, concurrency), class_=style))
    names = legend((colours[name], tag("b", name) if name == device else name) for name in curves)
    description = "Expected throughput against the speed for one user, on every device"
    return plot.chart(
        "Throughput against speed for one user", description, drawing, names, tag("p", _NOTE, class_="note")
    )


def _scale(values: Iterable[float], start: float, end: float) -> plot.Scale:
    powers = list(map(math.log10, values))
    return plot.Scale(min(powers) - _MARGIN, max(powers) + _MARGIN, start, end)


def _curve(rows: Sequence[Assessment], x: plot.Scale, y: plot.Scale, concurrency: int) -> Iterator[Markup]:
    points = [(x(math.log10(row.tokens_per_second_per_user)), y(math.log10(row.tokens_per_second))) for row in rows]
    yield plot.line(points, "curve uncovered" if any(row.uncovered_sites for row in rows) else "curve")
    for row, (across, down) in zip(rows, points, strict=True):
        radius = _CHOSEN_RADIUS if row.concurrency == concurrency else _DOT_RADIUS
        tip = tag("title", _tip(row))
        yield tag("circle", tip, cx=across, cy=down, r=radius, class_="fits" if row.fits else "overflows")


def _tip(row: Assessment) -> str:
    speeds = f"{row.tokens_per_second:.0f} tok/s, {row.tokens_per_second_per_user:.1f} for one user"
    gap = "" if not row.uncovered_sites else f"; {uncovered(row.uncovered_share, True)} has no rule"
    return f"{row.device.id} at C={row.concurrency}: {speeds}{gap}{'' if row.fits else '; does not fit'}"
