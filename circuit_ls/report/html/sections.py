"""This module writes the report's document as HTML."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from zlib import crc32

from circuit_ls.report.document import (
    Block,
    Bullets,
    CodeSpan,
    DataTable,
    Inline,
    Paragraph,
    Ref,
    Span,
    TableColumn,
    text_of,
)
from circuit_ls.report.html.markup import Markup, tag, together, tracked
from circuit_ls.report.html.plot import GAP_COLOURS, swatch

# This matches a number by itself, but not one in a name like `bf16`, `fp8/g16` or `qwen3.6-27b`.
_NUMBER = re.compile(r"(?<![^\s(=])(\d+(?:\.\d+)?%?)(?=[.,;:)]*(?:\s|$))")
_BETWEEN_NAMES = re.compile(r"(?<=::)|(?<=[,/])(?=\w)")
_FIRST_GAP_COLUMNS = ("site", "share", "class", "family")
_BAD_CELLS = (("fits", "no"), ("engine", "refused"))
_LONG_CELL_CHARACTERS = 36


def inline(spans: Inline) -> Markup:
    return together(*map(_span, spans))


def plain(spans: Sequence[Span]) -> str:
    return "".join(map(text_of, spans))


def render_blocks(key: str, blocks: list[Block]) -> Markup:
    return together(*map(_Writer(key).block, blocks))


def _span(span: Span, write: Callable[[str], str] = str) -> str:
    text = write(text_of(span))
    if isinstance(span, Ref) and span.kind == "gap":
        return tag("span", text, data_gap=span.name)
    if isinstance(span, Ref):
        return tag("a", tag("code", text) if span.code else text, data_kind=span.kind, data_name=span.name)
    return tag("code", text) if isinstance(span, CodeSpan) else text


class _Writer:
    """This writer keys each figure by the text around it rather than by its position, which an edit may shift."""

    def __init__(self, section: str) -> None:
        self._section = section
        self._uses: Counter[str] = Counter()

    def block(self, block: Block) -> Markup:
        if isinstance(block, Paragraph):
            return tag("p", self._prose(block.spans))
        if isinstance(block, Bullets):
            return tag("ul", *(tag("li", self._prose(item)) for item in block.items))
        if any(column.title for column in block.columns):
            return self._table(block)
        return tag("dl", *(self._fact(name, values) for name, *values in block.rows))

    def _key(self, *context: str) -> str:
        key = f"{self._section}-{crc32(ascii(context).encode()):x}"
        self._uses[key] += 1
        return f"{key}-{self._uses[key]}"

    def _prose(self, spans: Inline) -> Markup:
        wording = _NUMBER.sub("", plain(spans))
        pieces: list[str] = []
        for span in spans:
            parts = _NUMBER.split(span) if isinstance(span, str) else [_span(span)]
            pieces += [tracked(self._key(wording), part) if index % 2 else part for index, part in enumerate(parts)]
        return together(*pieces)

    def _fact(self, name: Inline, values: list[Inline]) -> Markup:
        return together(tag("dt", inline(name)), *(tag("dd", self._prose(value)) for value in values))

    def _table(self, table: DataTable) -> Markup:
        columns = tuple(table.columns)
        key = self._key(*(column.title for column in columns))
        shown = (columns[index] for index in _column_order(columns))
        titles = (tag("th", column.title, class_="right" if column.right else None) for column in shown)
        head = tag("thead", tag("tr", *titles))
        keys = (self._key(key, *map(plain, row[: table.key_columns])) for row in table.rows)
        rows = (
            _row(columns, table.key_columns, row_key, tuple(map(tuple, row)))
            for row_key, row in zip(keys, table.rows, strict=True)
        )
        return tag("div", tag("table", head, *rows), class_="scroll", id=key, tabindex=0)


# An edit changes few rows of a live preview, so the rows are cached.
@lru_cache(maxsize=512)
def _row(columns: tuple[TableColumn, ...], key_columns: int, key: str, row: tuple[tuple[Span, ...], ...]) -> Markup:
    keys = [f"{key}-{index}" if index >= key_columns else None for index in range(len(row))]
    order = _column_order(columns)
    lines = [tag("tr", *(_cell(columns[index], row[index], keys[index]) for index in order))]
    if len(order) < len(row) and plain(row[-1]):
        detail = tag("div", _content(row[-1], keys[-1], wraps=True))
        lines.append(tag("tr", tag("td", detail, colspan=len(order)), class_="detail"))
    return tag("tbody", *lines)


def _column_order(columns: Sequence[TableColumn]) -> list[int]:
    """Returns the order of the columns. A gap table is wider than a panel, so its main columns come first.

    Its `detail` column is left out of the order, and goes under each row.
    """
    titles = [column.title for column in columns]
    if titles[-1] != "detail":
        return list(range(len(titles)))
    return sorted(range(len(titles) - 1), key=lambda index: titles[index] not in _FIRST_GAP_COLUMNS)


def _cell(column: TableColumn, spans: Sequence[Span], key: str | None) -> Markup:
    text = plain(spans)
    wraps = len(text) > _LONG_CELL_CHARACTERS
    content = _content(spans, key, wraps=wraps)
    if column.title == "class" and text in GAP_COLOURS:
        return tag("td", swatch(GAP_COLOURS[text]), content)
    if (column.title, text.partition(":")[0]) in _BAD_CELLS:
        return tag("td", content, class_="bad")
    return tag("td", content, class_="right" if column.right else "long" if wraps else None)


def _content(spans: Sequence[Span], key: str | None, *, wraps: bool) -> Markup:
    content = together(*(_span(span, _breakable if wraps else str) for span in spans))
    return tracked(key, content) if key else content


def _breakable(text: str) -> Markup:
    """Lets a line break between names, so that it need not break inside one."""
    return Markup(tag("wbr").join(map(together, _BETWEEN_NAMES.split(text))))
