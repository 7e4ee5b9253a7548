"""This module charts a trace's measured time beside the expected time, for the slowest sites."""

from circuit_ls.planner.compare.trace import TraceComparison, TraceRow, nearest_comparison
from circuit_ls.planner.deployment import Deployment
from circuit_ls.report.document import Block, CodeSpan, paragraph, prose
from circuit_ls.report.figures import milliseconds
from circuit_ls.report.html import plot
from circuit_ls.report.html.markup import Markup, tag
from circuit_ls.report.html.sections import render_blocks
from circuit_ls.report.trace import row_name, step_name, step_times, trace_notes

_MOST_ROWS = 10
_PITCH = 27
_BAR_HEIGHT = 10
_NAME_CHARACTERS = 24
_BARS_START, _BARS_END = _NAME_CHARACTERS * plot.CHARACTER_WIDTH + 12, plot.WIDTH - 84
_MEASURED, _EXPECTED = "blue", "amber"


def trace_section(deployment: Deployment, context: int | None) -> Markup:
    """Returns the section for the trace that is nearest to the context, or nothing if the model has none."""
    comparison = nearest_comparison(deployment, context)
    if comparison is None:
        return Markup()
    blocks: list[Block] = [
        paragraph(CodeSpan(comparison.trace.path), f" has {step_name(comparison)}."),
        *(paragraph(*prose(line)) for line in (step_times(comparison), *trace_notes(comparison))),
        paragraph(CodeSpan("circuit-ls trace"), " lists every site, with what it could gain."),
    ]
    both = tag("div", _chart(comparison), tag("div", render_blocks("trace", blocks)), class_="beside")
    return tag("section", tag("h2", "Measured"), both, id="trace")


def _chart(comparison: TraceComparison) -> Markup:
    rows = sorted((row for row in comparison.rows if row.is_comparable), key=lambda row: -_longer(row))[:_MOST_ROWS]
    if not rows or comparison.step.other_dims:
        return Markup()
    scale = plot.Scale(0, _longer(rows[0]) or 1, _BARS_START, _BARS_END)
    drawing = [_pair(row, scale, plot.TOP + index * _PITCH) for index, row in enumerate(rows)]
    notes = [plot.legend([(_MEASURED, "measured"), (_EXPECTED, "expected")])]
    if any(row.is_partial for row in rows):
        notes.append(tag("p", "A + marks a site that may have more time in a kernel that it shares.", class_="note"))
    return plot.chart("The slowest sites, in ms a step", "Measured and expected time by site", drawing, *notes)


def _longer(row: TraceRow) -> float:
    return max(row.exclusive_us, row.expected_us)


def _pair(row: TraceRow, scale: plot.Scale, top: float) -> Markup:
    measured = milliseconds(row.exclusive_us, 2) + ("+" if row.is_partial else "")
    expected, name = milliseconds(row.expected_us, 2), row_name(row)
    label = plot.text(plot.shortened(name, _NAME_CHARACTERS), scale.start - 8, top + _BAR_HEIGHT + 4, "end")
    return tag(
        "g",
        tag("title", f"{name}: {measured} ms measured, {expected} ms expected"),
        tag("a", label, data_kind="rule", data_name=row.counted_rules[0]),
        _bar(row.exclusive_us, scale, top, _MEASURED),
        _bar(row.expected_us, scale, top + _BAR_HEIGHT, _EXPECTED),
        plot.text(f"{measured} / {expected}", scale(_longer(row)) + 5, top + _BAR_HEIGHT + 4, "quiet"),
        class_="bar",
    )


def _bar(time_us: float, scale: plot.Scale, top: float, colour: str) -> Markup:
    return tag("rect", x=scale.start, y=top, width=scale(time_us) - scale.start, height=_BAR_HEIGHT, class_=colour)
