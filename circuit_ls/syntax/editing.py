"""This module expresses changes to parsed TOML as minimal text edits. New lines end in LF, and comments are kept."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from circuit_ls.syntax.nodes import Array, Span, Table, TomlNode
from circuit_ls.syntax.recovery import STRING_OR_COMMENT
from circuit_ls.syntax.scalars import line_end
from circuit_ls.syntax.writing import TOML, Pairs

_INDENT = re.compile(r"[ \t]*")
_COMMA_AFTER = re.compile(r"((?:\s|#[^\n]*+)*+),[ \t]*")
_REST_OF_LINE = re.compile(rf"(?:(?!#)(?:{STRING_OR_COMMENT})|[^#\r\n])*+[^\r\n]*+")
_OPENING_COMMENT = re.compile(r"\ufeff?(?:(?:[ \t]*#[^\n]*\n)+[ \t]*\r?\n)?")


class Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


def apply(text: str, edits: Iterable[Edit]) -> str:
    pieces, at = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[at:start], new]
        at = end
    return "".join(pieces) + text[at:]


def is_headed(node: TomlNode) -> bool:
    """Returns true if the node is written with headers, rather than as the value of a pair."""
    return (isinstance(node, Table) and node.style in ("header", "implicit")) or (
        isinstance(node, Array) and node.of_headers
    )


def last_end(node: TomlNode) -> int:
    """Returns the offset at which a value ends, including the tables under it."""
    if isinstance(node, Table) and node.style != "inline":
        return max([node.body_end, *map(last_end, node.value.values())])
    return max(map(last_end, node.value)) if is_headed(node) else node.end


def replaced_token(text: str, token: Span, new: str, is_key: bool) -> Edit:
    """Returns the edit that replaces the text of a key or string, keeping its kind of quotes where possible."""
    if text[token.start] == "'" and new.isprintable() and "'" not in new:
        return Edit(*token, f"'{new}'")
    return Edit(*token, TOML.name(new) if is_key and text[token.start] != '"' else TOML.scalar(new))


def add_pairs(text: str, table: Table, pairs: Pairs, order: Sequence[str], in_braces: bool) -> list[Edit]:
    """Returns the edits that add pairs to a table, which must not be `implicit`.

    Each pair goes after the last existing key that precedes it in `order`.
    """
    own = {name: spans for name in table.value if (spans := list(_pairs_under(table, name)))}
    first = table.keys[next(iter(own))] if own else None
    prefix = text[first.pair_start : first.start] if first and table.style == "dotted" else ""
    by_anchor: dict[Span | None, list[str]] = {}
    for name, value in pairs.items():
        head = name if isinstance(name, str) else name[0]
        earlier = order[: order.index(head)] if head in order and not (in_braces or prefix) else own
        anchor = max((span for key in earlier for span in own.get(key, ())), default=None)
        by_anchor.setdefault(anchor, []).append(prefix + TOML.pair(name, value))
    return [_insert(text, table, anchor, written, in_braces) for anchor, written in by_anchor.items()]


def _insert(text: str, table: Table, anchor: Span | None, pairs: list[str], in_braces: bool) -> Edit:
    if in_braces and anchor:
        return Edit(anchor.end, anchor.end, "".join(f", {pair}" for pair in pairs))
    if in_braces:
        return Edit(table.start + 1, table.start + 1, f" {', '.join(pairs)}{' ' * (table.end == table.start + 2)}")
    if anchor or table.end:
        return _lines_after(text, anchor or Span(table.start, table.end), pairs)
    opening = _OPENING_COMMENT.match(text)
    at = opening.end() if opening else 0
    return Edit(at, at, "".join(f"{pair}\n" for pair in pairs))


def _lines_after(text: str, anchor: Span, lines: list[str]) -> Edit:
    at, indent = line_end(text, anchor.end), _INDENT.match(text, _line_start(text, anchor.start))
    return Edit(at, at, "".join(f"\n{indent[0] if indent else ''}{line}" for line in lines))


def add_section(text: str, after: TomlNode, path: tuple[str, ...], value: Pairs | list[Pairs]) -> Edit:
    at = line_end(text, last_end(after))
    return Edit(at, at, f"\n\n{TOML.section(path, value)}")


def append(text: str, array: Array, path: tuple[str, ...], item: Any) -> list[Edit]:
    """Returns the edits that append an item, laid out like the existing ones. `path` names the array in a header."""
    if array.of_headers:
        return [add_section(text, array, path, [item])]
    written = TOML.value(item)
    if not array.value:
        return [Edit(array.start + 1, array.start + 1, written)]
    last = array.value[-1]
    if line_end(text, last.end) >= array.end:
        return [Edit(last.end, last.end, f", {written}")]
    comma = _COMMA_AFTER.match(text, last.end)
    if comma and "\n" in comma[1]:
        return [Edit(last.end, last.end, f", {written}")]
    line = _lines_after(text, Span(last.start, last.end), [written + "," * bool(comma)])
    if comma or line.start == last.end:
        return [line._replace(text="," * (not comma) + line.text)]
    return [Edit(last.end, last.end, ","), line]


def with_comment(text: str, insertions: Sequence[Edit], comment: str) -> list[Edit]:
    """Adds a comment to the first line that the last of these insertions adds, or to the line that it extends."""
    if not insertions:
        return []
    *earlier, last = insertions
    before, newline, lines = last.text.partition("\n")
    if newline and lines.strip():
        end = len(before) + 1 + line_end(lines, len(lines) - len(lines.lstrip()))
        return [*earlier, last._replace(text=last.text[:end] + TOML.comment(comment) + last.text[end:])]
    rest = _REST_OF_LINE.match(text, last.end)
    assert rest
    return [*insertions, Edit(rest.end(), rest.end(), TOML.comment(comment))]


def drop_key(text: str, table: Table, name: str, in_braces: bool) -> list[Edit]:
    cut = _cut_from_braces if in_braces else _cut_line
    return _merged(edit for span in _statements(table, name) for edit in cut(text, span))


def drop_item(text: str, item: TomlNode) -> list[Edit]:
    """Returns the edits that remove an item of a list, which is a value in brackets or a `[[table]]`."""
    if isinstance(item, Table) and is_headed(item):
        return _merged(edit for span in _table_statements(item) for edit in _cut_line(text, span))
    return _cut_from_braces(text, Span(item.start, item.end))


def _merged(cuts: Iterable[Edit]) -> list[Edit]:
    merged: list[Edit] = []
    for edit in sorted(cuts):
        if merged and edit.start <= merged[-1].end:
            merged[-1] = Edit(merged[-1].start, max(merged[-1].end, edit.end))
        else:
            merged.append(edit)
    return merged


def _cut_line(text: str, span: Span) -> list[Edit]:
    start, end = _line_start(text, span.start), line_end(text, span.end)
    rest = text[span.end : end]
    if rest.strip() or text[start : span.start].strip():
        return [Edit(span.start, end - len(rest.lstrip()))]
    return [Edit(start, end + text.startswith("\r", end) + (end < len(text)))]


def _cut_from_braces(text: str, span: Span) -> list[Edit]:
    if comma := _COMMA_AFTER.match(text, span.end):
        if "#" in comma[1]:
            return [Edit(*span), Edit(comma.end(1), comma.end())]
        return _cut_line(text, Span(span.start, comma.end()))
    before = text[_line_start(text, span.start) : span.start]
    if before.rstrip().endswith(","):
        return [Edit(span.start - len(before) + len(before.rstrip()) - 1, span.end)]
    return _cut_line(text, span)


def _pairs_under(table: Table, name: str) -> Iterator[Span]:
    """Yields the spans of the pairs in the table's own body that begin with this key."""
    node = table.value[name]
    if isinstance(node, Table) and node.style == "dotted":
        yield from (span for key in node.value for span in _pairs_under(node, key))
    elif not is_headed(node):
        yield Span(table.keys[name].pair_start, node.end)


def _statements(table: Table, name: str) -> Iterator[Span]:
    """Yields the span of every pair and header that makes up a key's value."""
    node = table.value[name]
    if not (is_headed(node) or (isinstance(node, Table) and node.style == "dotted")):
        yield from _pairs_under(table, name)
        return
    for child in node.value if isinstance(node, Array) else [node]:
        assert isinstance(child, Table)
        yield from _table_statements(child)


def _table_statements(table: Table) -> Iterator[Span]:
    if table.style == "header":
        yield Span(table.start, table.end)
    yield from (span for key in table.value for span in _statements(table, key))


def _line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1 or int(text.startswith("\ufeff"))
