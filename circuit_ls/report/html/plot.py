"""This module holds what the charts share: a canvas, scales, axes and legends. Sizes are in the canvas's own units."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from circuit_ls.planner.kernels.classification import GapClass
from circuit_ls.report.html.markup import Markup, tag, together

WIDTH, HEIGHT = 380, 280
LEFT, RIGHT, TOP, BOTTOM = 48, WIDTH - 10, 8, HEIGHT - 38
MOST_TICKS = 7
# Fonts differ between machines, so this is the width of a wide one.
CHARACTER_WIDTH = 6.7
# A colour is the name of a class in `report.css`.
GAP_COLOURS: dict[str, str] = {
    GapClass.SHARED: "green",
    GapClass.UNMEASURED: "blue",
    GapClass.POLICY_VARIANT: "purple",
    GapClass.PARAMETERIZATION: "amber",
    GapClass.NOVEL: "red",
}

Point = tuple[float, float]
Tick = tuple[float, str]  # A tick is a position and a label.


class Scale(NamedTuple):
    """A scale maps `low`..`high` onto `start`..`end`. A logarithmic axis passes it logarithms."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)


def chart(title: str, description: str, drawing: Iterable[Markup], *notes: str) -> Markup:
    canvas = tag("svg", *drawing, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=description)
    return tag("figure", tag("figcaption", title), canvas, *notes)


def axes(x_ticks: list[Tick], x_title: str, y_ticks: list[Tick], y_title: str) -> Markup:
    return together(
        *(line([(x, TOP), (x, BOTTOM)], "grid") for x, _ in x_ticks),
        *(line([(LEFT, y), (RIGHT, y)], "grid") for y, _ in y_ticks),
        line([(LEFT, TOP), (LEFT, BOTTOM), (RIGHT, BOTTOM)], "axis"),
        *(text(label, x, BOTTOM + 15, "quiet middle") for x, label in x_ticks),
        *(text(label, LEFT - 6, y + 4, "quiet end") for y, label in y_ticks),
        text(x_title, (LEFT + RIGHT) / 2, HEIGHT - 5, "quiet middle"),
        tag("g", text(y_title, -(TOP + BOTTOM) / 2, 11, "quiet middle"), transform="rotate(-90)"),
    )


def decade_ticks(scale: Scale) -> list[Tick]:
    first, last = math.ceil(scale.low), math.floor(scale.high)
    stride = max(1, math.ceil((last - first + 1) / MOST_TICKS))
    return [(scale(power), _power_of_ten(power)) for power in range(first, last + 1, stride)]


def logarithmic_ticks(scale: Scale) -> list[Tick]:
    """Returns the ticks of a logarithmic scale, which may span less than a power of ten."""
    powers = range(math.floor(scale.low), math.ceil(scale.high) + 1)
    for factors in ((1, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1, 3)):
        values = [factor * 10.0**power for power in powers for factor in factors]
        inside = [value for value in values if scale.low <= math.log10(value) <= scale.high]
        if len(inside) <= MOST_TICKS:
            return [(scale(math.log10(value)), _short(value)) for value in inside]
    return decade_ticks(scale)


def round_ticks(scale: Scale) -> list[Tick]:
    """Returns ticks at round numbers, for a linear scale that starts at zero."""
    unit = 10.0 ** math.floor(math.log10(scale.high / MOST_TICKS))
    stride = next(unit * factor for factor in (1, 2, 5, 10, 20) if scale.high / (unit * factor) < MOST_TICKS)
    return [(scale(index * stride), f"{index * stride:g}") for index in range(int(scale.high / stride) + 1)]


def line(points: Iterable[Point], style: str) -> Markup:
    return tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), class_=style)


def text(content: str, x: float, y: float, style: str | None = None) -> Markup:
    return tag("text", content, x=x, y=y, class_=style)


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def _short(value: float) -> str:
    if 1e3 <= value < 1e6:
        return f"{value / 1e3:g}k"
    return f"{value:g}" if 0.01 <= value < 1e3 else f"{value:.1e}".replace(".0e", "e")


def _power_of_ten(power: int) -> str:
    return f"{10.0**power:g}" if -2 <= power <= 3 else "10k" if power == 4 else f"1e{power}"


def swatch(colour: str) -> Markup:
    return tag("i", class_=f"swatch {colour}")


def legend(entries: Iterable[tuple[str, str]]) -> Markup:
    """Returns a legend, in which each entry is a colour and its meaning."""
    return tag("ul", *(tag("li", swatch(colour), meaning) for colour, meaning in entries), class_="legend")
