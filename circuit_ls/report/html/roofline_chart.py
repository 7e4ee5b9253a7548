"""This module charts a device's roofline with one step's sites. Values are base-ten logarithms until scaled."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from circuit_ls.formats.records import Roofline
from circuit_ls.planner.cost.gap_report import GapRow
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.report import CostedPlan, Report
from circuit_ls.report.figures import percent
from circuit_ls.report.html import plot
from circuit_ls.report.html.labels import Labels
from circuit_ls.report.html.markup import Markup, tag, together
from circuit_ls.report.html.plot import GAP_COLOURS

_OVERLAP_DISTANCE = 9
_MOST_LABELS = 7
_NAME_CHARACTERS = 24


class _Dot(NamedTuple):
    """A dot holds the sites that would cover each other, slowest first, as projections in one format usually do."""

    centre: plot.Point
    rows: list[GapRow]

    @property
    def share(self) -> float:
        return sum(row.share for row in self.rows)

    @property
    def radius(self) -> float:
        return 3 + 8 * math.sqrt(self.share)

    @property
    def name(self) -> str:
        others = len(self.rows) - 1
        return plot.shortened(self.rows[0].site, _NAME_CHARACTERS) + (f" +{others}" if others else "")


def roofline_chart(report: Report, step: CostedPlan, case: str) -> Markup:
    deployment = report.deployment
    # Every step of the report gets the same axes, so that switching between them shows the sites move.
    x, y = _scales(deployment, [row for each in report.runs for row in each.gaps if _is_drawn(row)])
    dots = _dots(filter(_is_drawn, step.gaps), x, y)
    labels = Labels()
    for dot in dots:
        labels.avoid_dot(dot.centre, dot.radius)
    drawing = [
        plot.axes(plot.decade_ticks(x), "FLOP/byte", plot.decade_ticks(y), "TFLOPS"),
        *_roofs(deployment, x, y, labels),
        *map(_circle, dots),
        *(labels.beside(dot.name, dot.centre, dot.radius) for dot in dots[:_MOST_LABELS]),
    ]
    classes = plot.legend(dict.fromkeys((GAP_COLOURS[dot.rows[0].gap_class], dot.rows[0].gap_class) for dot in dots))
    description = f"Roofline of {deployment.device.name} with the sites of {case}"
    return plot.chart(
        f"Roofline ceiling at {case}", description, drawing, classes, tag("p", _note(step), class_="note")
    )


def _is_drawn(row: GapRow) -> bool:
    return all(0 < value < math.inf for value in (row.flops, row.bytes, row.time_us))


def _intensity(row: GapRow) -> float:
    return math.log10(row.flops) - math.log10(row.bytes)


def _rate(row: GapRow) -> float:
    return math.log10(row.flops) - math.log10(row.time_us) - 6


def _bandwidth(roofline: Roofline) -> float:
    """Returns the logarithm of the bandwidth in TB/s, which makes the sloped roof `rate = intensity + bandwidth`."""
    return math.log10(roofline.dram_gbps) - 3


def _peaks(deployment: Deployment) -> dict[float, list[str]]:
    """Maps each peak in TFLOPS, lowest first, to the formats that have it. A format that the device lacks has none."""
    roofline, datasheet = deployment.rates.roofline, deployment.device.peak_tflops
    formats = {"BF16": roofline.bf16_tflops}
    if deployment.rates.is_measured or datasheet["fp8"]:
        formats["FP8"] = roofline.fp8_tflops
    if deployment.rates.is_measured or datasheet["fp4_nvfp4"]:
        formats["NVFP4"] = roofline.nvfp4_tflops
    return {peak: [name for name in formats if formats[name] == peak] for peak in sorted(formats.values())}


def _scales(deployment: Deployment, rows: list[GapRow]) -> tuple[plot.Scale, plot.Scale]:
    bandwidth = _bandwidth(deployment.rates.roofline)
    peaks = [math.log10(peak) for peak in _peaks(deployment)]
    intensities = [*map(_intensity, rows), *(peak - bandwidth for peak in peaks)]
    x = plot.Scale(min(intensities) - 0.5, max(intensities) + 1.0, plot.LEFT, plot.RIGHT)
    lowest = min([x.low + bandwidth, *map(_rate, rows)])
    return x, plot.Scale(lowest - 0.2, max(peaks) + 0.4, plot.BOTTOM, plot.TOP)


def _roofs(deployment: Deployment, x: plot.Scale, y: plot.Scale, labels: Labels) -> Iterable[Markup]:
    bandwidth = _bandwidth(deployment.rates.roofline)
    peaks = _peaks(deployment)
    ridges = {peak: (x(math.log10(peak) - bandwidth), y(math.log10(peak))) for peak in peaks}
    slope = [(plot.LEFT, y(x.low + bandwidth)), ridges[max(peaks)]]
    for roof in (slope, *([ridge, (plot.RIGHT, ridge[1])] for ridge in ridges.values())):
        labels.avoid_line(roof)
        yield plot.line(roof, "roof")
    for peak, (ridge, level) in reversed(ridges.items()):
        corners = [
            (plot.RIGHT, level - 1.5),
            (plot.RIGHT, level + 15.5),
            (ridge - 16, level + 7),
            (ridge - 30, level + 7),
        ]
        yield labels.at_first_free(f"{', '.join(peaks[peak])} {peak:g}", corners, "quiet")
    (left, low), (right, high) = slope
    above_slope = [
        (left + (right - left) * part - 14, low + (high - low) * part - 4) for part in (0.6, 0.7, 0.5, 0.8, 0.4)
    ]
    yield labels.at_first_free(f"{deployment.rates.roofline.dram_gbps:g} GB/s", above_slope, "quiet")


def _dots(rows: Iterable[GapRow], x: plot.Scale, y: plot.Scale) -> list[_Dot]:
    """Groups the sites into dots, with the largest first."""
    dots: list[_Dot] = []
    for row in rows:
        centre = (x(_intensity(row)), y(_rate(row)))
        near = next((dot for dot in dots if math.dist(dot.centre, centre) < _OVERLAP_DISTANCE), None)
        if near:
            near.rows.append(row)
        else:
            dots.append(_Dot(centre, [row]))
    return sorted(dots, key=lambda dot: -dot.share)


def _circle(dot: _Dot) -> Markup:
    lines = (
        f"{row.site}: {row.flops / row.bytes:.1f} FLOP/byte, {percent(row.share)} of the step, {row.gap_class}"
        for row in dot.rows
    )
    tip = Markup("\n".join(map(together, lines)))
    (x, y), colour = dot.centre, GAP_COLOURS[dot.rows[0].gap_class]
    return tag("circle", tag("title", tip), cx=x, cy=y, r=dot.radius, class_=f"site {colour}")


def _note(step: CostedPlan) -> str:
    left_out = sum(row.share for row in step.gaps if not _is_drawn(row))
    return (
        "A larger dot takes more of the step; +n counts its other sites. "
        f"Sites with no FLOPs ({percent(left_out)} of the step) are not drawn."
    )
