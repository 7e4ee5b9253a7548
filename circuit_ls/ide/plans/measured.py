"""This module puts a trace's measured times in the lenses and hovers of the rules."""

import math
from collections.abc import Sequence

from circuit_ls.formats.schema.wording import counted, listed
from circuit_ls.formats.traces import named_in
from circuit_ls.ide.plans.anchors import in_force
from circuit_ls.ide.plans.stages import Stage
from circuit_ls.ide.plans.wording import duration
from circuit_ls.planner.compare.trace import TraceComparison, TraceRow, nearest_comparison
from circuit_ls.planner.deployment import Deployment
from circuit_ls.report.document import Block, CodeSpan, Paragraph, paragraph, prose, table
from circuit_ls.report.markdown import render_blocks
from circuit_ls.report.trace import row_name, step_name

_LONGEST_LABEL = 16


def with_measured_times(stage: Stage, deployment: Deployment) -> Stage:
    """Returns the stage with the times of the model's trace, if it has one. They replace the estimate in a title."""
    comparison = nearest_comparison(deployment)
    if comparison is None or comparison.step.other_dims:
        return stage
    titles, notes = dict(stage.titles), dict(stage.notes)
    for rule, anchor in in_force(deployment.project, deployment.class_name, "rule").items():
        rows = [row for row in comparison.rows if rule in row.counted_rules and row.kernels]
        if not rows:
            continue
        if any(row.has_changed for row in rows):
            blocks: list[Block] = [
                paragraph("Other kernels ran at its sites in ", CodeSpan(comparison.trace.path), ".")
            ]
        else:
            others = list(dict.fromkeys(other for row in rows for other in row.rules if other != rule))
            titles[anchor], blocks = _title(comparison, rows, others), _note(comparison, rows, others)
        notes[anchor] = "\n\n".join(filter(None, (render_blocks(blocks), notes.get(anchor))))
    return stage._replace(titles=titles, notes=notes)


def _measured(rows: Sequence[TraceRow]) -> str:
    at_least = "≥ " if any(row.is_partial for row in rows) else ""
    return at_least + duration(math.fsum(row.exclusive_us for row in rows))


def _title(comparison: TraceComparison, rows: Sequence[TraceRow], others: Sequence[str]) -> str:
    named = named_in(comparison.trace.path)
    assert named, "only its name ties a trace to a model"
    label = named.label if len(named.label) <= _LONGEST_LABEL else f"{named.label[: _LONGEST_LABEL - 1]}…"
    together = f" with {counted(len(others), 'other rule')}" if others else ""
    expected = duration(math.fsum(row.expected_us for row in rows))
    return f"{_measured(rows)} measured, {expected} expected{together} ({label})"


def _note(comparison: TraceComparison, rows: Sequence[TraceRow], others: Sequence[str]) -> list[Block]:
    cells = ([row_name(row), _measured([row]), duration(row.expected_us), duration(row.floor_us)] for row in rows)
    remarks = [f"The trace cannot tell its time from that of {listed(others, 'and')}."] if others else []
    if any(row.is_partial for row in rows):
        remarks.append("More of its time may be in kernels that it shares with other sites.")
    return [
        paragraph("In ", CodeSpan(comparison.trace.path), f", for one step of {step_name(comparison)}:"),
        table("sites | measured: | expected: | floor:", cells),
        *(Paragraph(prose(remark)) for remark in remarks),
    ]
