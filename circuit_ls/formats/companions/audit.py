"""This module reads ROUTING-AUDIT.md, which has a Markdown table with one row for each rule."""

import re
from typing import NamedTuple

from circuit_ls.syntax.nodes import Span

HEADING = "| Rule | Numerics |"
# This matches the heading, the line under it, and the rows.
_TABLE = re.compile(rf"^\ufeff?{re.escape(HEADING)}.*+(?:\n.*+)?((?:\n\|.*+)*+)", re.MULTILINE)
_ROW = re.compile(r"\|[ \t]*+`?([^|`\r\n]*)[^\r\n]*+")
_BAR = re.compile(r"(?<!\\)\|")


class AuditRow(NamedTuple):
    id: str
    id_span: Span
    span: Span  # The span excludes the line ending.
    text: str


class AuditTable(NamedTuple):
    rows: list[AuditRow]
    end: int  # This is where the table's last line ends, before its line ending.
    newline: str


def audit_table(text: str) -> AuditTable | None:
    table = _TABLE.search(text)
    if table is None:
        return None
    rows = []
    for row in _ROW.finditer(text, *table.span(1)):
        name, start = row[1].rstrip(), row.start(1)
        rows.append(AuditRow(name, Span(start, start + len(name)), Span(*row.span()), row[0]))
    return AuditTable(rows, table.end() - table[0].endswith("\r"), "\r\n" if "\r\n" in table[0] else "\n")


def cells_of(row: str) -> list[str]:
    """Returns the text between the row's bars, with its spaces. What follows the last bar is one more cell."""
    return _BAR.split(row)[1:]


def right_row(rule_id: str, numerics: str, lever: str | None, cite: str) -> str:
    """Returns the exact row that the engine looks for. Like the engine, it does not escape a `|` in the citation."""
    return f"| `{rule_id}` | {f'differs ({lever})' if numerics == 'differs' else numerics} | {cite} |"
