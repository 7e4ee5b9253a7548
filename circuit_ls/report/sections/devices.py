"""This module reports the model's expected speed and fit on every device, under one load."""

from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.assessment import Load
from circuit_ls.planner.compare.devices import DeviceComparison
from circuit_ls.report.document import Block, Paragraph, Section, prose
from circuit_ls.report.estimate import assumptions, estimate_table, warnings


def devices_section(comparison: DeviceComparison, load: Load) -> Section:
    rows = [row for row in comparison.rows if row.concurrency == load.run.rows]
    blocks: list[Block] = []
    if rows:
        blocks += [estimate_table(rows, {}, leave_out=("TP", "C")), *assumptions(comparison), *warnings(rows)]
    blocks += [Paragraph(prose(f"Not estimated: {failure}")) for failure in comparison.failures]
    title = f"Every device at C={load.run.rows}" + (f", {tokens_text(load.context)} context" if load.context else "")
    return Section("devices", title, blocks)
