"""This module defines a document with no markup of its own, from which both Markdown and HTML are written.

Whatever a span holds is text, so a renderer escapes all of it.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple


class CodeSpan(NamedTuple):
    text: str


class Ref(NamedTuple):
    """This span is a link: the id of a registry entry, or a `file:line:column`. A route counts as a rule.

    A `gap` is what a rule could be drafted for: a site that has none, or the sites to fuse between commas.
    """

    kind: Literal["rule", "family", "device", "gap", "position"]
    name: str
    code: bool = False  # If this is true, the name is set as code.


Span = str | CodeSpan | Ref
Inline = list[Span]


class Paragraph(NamedTuple):
    spans: Inline


class Bullets(NamedTuple):
    items: list[Inline]


class TableColumn(NamedTuple):
    title: str
    right: bool = False


class DataTable(NamedTuple):
    columns: list[TableColumn]
    rows: list[list[Inline]]
    key_columns: int  # This many leading columns tell one row from another.


Block = Paragraph | Bullets | DataTable


class Section(NamedTuple):
    key: str  # The key is unique in the document, and stays the same from one edit to the next.
    title: str
    blocks: list[Block]


class ReportDocument(NamedTuple):
    title: Inline
    lead: list[Block]
    sections: list[Section]


def prose(message: str) -> Inline:
    """Splits one of our messages into spans, where pairs of backticks mark code."""
    parts = message.split("`")
    if len(parts) % 2 == 0:
        return [message]
    return [CodeSpan(part) if index % 2 else part for index, part in enumerate(parts) if part]


def joined(separator: str, spans: Iterable[Span]) -> Inline:
    return [piece for span in spans for piece in (separator, span)][1:]


def paragraph(*spans: Span) -> Paragraph:
    return Paragraph(list(spans))


def table(header: str, rows: Iterable[Iterable[Span | Inline]], key_columns: int = 1) -> DataTable:
    """Builds a table. `header` holds the titles between `|`, and a title that ends in `:` is right-aligned."""
    titles = [title.strip() for title in header.split("|")]
    columns = [TableColumn(title.removesuffix(":"), title.endswith(":")) for title in titles]
    return DataTable(
        columns, [[cell if isinstance(cell, list) else [cell] for cell in row] for row in rows], key_columns
    )


def text_of(span: Span) -> str:
    return span if isinstance(span, str) else span.text if isinstance(span, CodeSpan) else span.name
