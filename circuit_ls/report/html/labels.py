"""This module finds room for labels beside the points of a chart."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from circuit_ls.report.html.markup import Markup, together
from circuit_ls.report.html.plot import BOTTOM, CHARACTER_WIDTH, LEFT, RIGHT, TOP, Point, line, text

_LINE_HEIGHT = 14
_LINE_STEP = 4
_DISTANCES = (6, 18, 32, 48, 66, 86, 108)
# These are degrees clockwise from the right. Under a roofline there is most room below and to the right.
_DIRECTIONS = (20, 55, 0, 90, 200, 125, 235, 180, 270)


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, point: Point, radius: float) -> "Box":
        x, y = point
        return cls(x - radius, y - radius, x + radius, y + radius)

    def meets(self, other: "Box") -> bool:
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )

    @property
    def is_in_plot(self) -> bool:
        return self.left > LEFT and self.right <= RIGHT and self.top >= TOP and self.bottom < BOTTOM


class Labels:
    """This class places labels one by one, clear of each other and of the drawing. One with no room is left out."""

    def __init__(self) -> None:
        self._drawn: list[Box] = []
        self._labels: list[Box] = []

    def avoid_dot(self, centre: Point, radius: float) -> None:
        self._drawn.append(Box.around(centre, radius))

    def avoid_line(self, points: Iterable[Point]) -> None:
        for start, end in pairwise(points):
            self._drawn += _along(start, end)

    def at_first_free(self, label: str, corners: Iterable[Point], style: str) -> Markup:
        """Places a label with its bottom right corner at the first of `corners` that has room."""
        boxes = (Box(x - len(label) * CHARACTER_WIDTH, y - _LINE_HEIGHT, x, y) for x, y in corners)
        box = next(filter(self._is_free, boxes), None)
        if box is None:
            return Markup()
        self._labels.append(box)
        return text(label, box.right, box.bottom - 3, f"end {style}")

    def beside(self, label: str, centre: Point, radius: float) -> Markup:
        """Places a label near a dot, and joins the two with a thin line."""
        for start, end, box, alignment in _places_around(centre, radius, len(label) * CHARACTER_WIDTH):
            leader = _along(start, end)
            if self._is_free(box) and not any(step.meets(other) for step in leader for other in self._labels):
                self._labels.append(box)
                self._drawn += leader
                x = {"start": box.left, "middle": end[0], "end": box.right}[alignment]
                return together(line([start, end], "leader"), text(label, x, box.bottom - 3, alignment))
        return Markup()

    def _is_free(self, box: Box) -> bool:
        return box.is_in_plot and not any(map(box.meets, self._labels + self._drawn))


def _places_around(centre: Point, radius: float, width: float) -> Iterator[tuple[Point, Point, Box, str]]:
    """Yields the possible leader lines, each with its label's box and alignment, starting with the nearest."""
    for distance in _DISTANCES:
        for degrees in _DIRECTIONS:
            across, down = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
            start = (centre[0] + across * radius, centre[1] + down * radius)
            x, y = end = (start[0] + across * distance, start[1] + down * distance)
            if degrees in (90, 270):
                alignment, left, top = "middle", x - width / 2, y if down > 0 else y - _LINE_HEIGHT
            else:
                alignment, left = ("start", x + 2) if across > 0 else ("end", x - 2 - width)
                top = y - _LINE_HEIGHT / 2
            yield start, end, Box(left, top, left + width, top + _LINE_HEIGHT), alignment


def _along(start: Point, end: Point) -> list[Box]:
    """Returns small boxes that cover a line, for collision tests."""
    steps = max(1, int(math.dist(start, end) / _LINE_STEP))
    (x, y), across, down = start, end[0] - start[0], end[1] - start[1]
    return [Box.around((x + across * step / steps, y + down * step / steps), 1) for step in range(steps + 1)]
