"""This module parses TOML 1.1. It keeps the span of every token, and returns a tree even if there are errors."""

import re
from typing import NamedTuple

from circuit_ls.limits import MAX_FINDINGS_PER_FILE, MAX_NESTING
from circuit_ls.syntax.nodes import Array, KeyToken, Span, Style, SyntaxFinding, Table, TomlNode
from circuit_ls.syntax.recovery import HEADER, PAIR, statement_end
from circuit_ls.syntax.scalars import (
    SIMPLE_STRING,
    TomlSyntaxError,
    describe,
    line_end,
    read_string,
    read_word,
    unexpected,
)

BOM = "\ufeff"
_COMMENT = r"#[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*+(?=\r?\n|\Z)"
_SPACE = re.compile(r"[ \t]*+")
_BLANK = re.compile(rf"(?:[ \t\n]++|\r\n|{_COMMENT})*+")
_LINE_END = re.compile(rf"[ \t]*+(?:{_COMMENT})?(?:\r?\n|\Z)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]++")
_SIMPLE_PAIR = re.compile(rf"([A-Za-z0-9_-]++)[ \t]*+=[ \t]*+({SIMPLE_STRING})?")
_SEPARATOR = re.compile(rf"{_BLANK.pattern}(,{_BLANK.pattern})?")
_HEADER = re.compile(HEADER)


class Parsed(NamedTuple):
    root: Table
    findings: tuple[SyntaxFinding, ...]


def parse(text: str, at_file_start: bool = True) -> Parsed:
    return _Parser(text).document(1 if at_file_start and text.startswith(BOM) else 0)


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.root = Table("header", 0, 0)
        self.findings: list[SyntaxFinding] = []

    def document(self, at: int) -> Parsed:
        text, table = self.text, self.root
        while (at := _skip(_BLANK, text, at)) < len(text) and len(self.findings) <= MAX_FINDINGS_PER_FILE:
            start = at
            try:
                if text[at] == "[":
                    table = Table("header", at, at)  # If the header is malformed, this throwaway table takes its pairs.
                    table, at = self._header(at)
                else:
                    self._refuse_bad_comment(at)
                    at = table.body_end = self._pair(table, at, 0)
                    if self.findings and self._starts_over(table, start, at):
                        message = f"{self.findings[-1].message}. Is a header missing above it?"
                        self.findings[-1] = self.findings[-1]._replace(message=message)
                        table = Table("header", at, at)
                at = self._end_of_line(at)
            except TomlSyntaxError as error:
                self.findings.append(error.finding)
                at = statement_end(text, start, max(start, error.finding.start))
        return Parsed(self.root, tuple(self.findings))

    def _starts_over(self, table: Table, start: int, end: int) -> bool:
        """Returns true if this pair repeats the first key and the next repeats another, as when a header is missing."""
        last, first = self.findings[-1], next(iter(table.keys.values()))
        if last.start != start or last.first != (first.start, first.end):
            return False
        following = _SIMPLE_PAIR.match(self.text, _skip(_BLANK, self.text, end))
        return following is not None and following[1] != first.name and following[1] in table.value

    def _end_of_line(self, at: int) -> int:
        if match := _LINE_END.match(self.text, at):
            return match.end()
        at = _skip(_SPACE, self.text, at)
        self._refuse_bad_comment(at)
        raise unexpected(self.text, at, "the end of the line")

    def _refuse_bad_comment(self, at: int) -> None:
        """Raises an error at a comment's control character. Callers have already skipped any well-formed comment."""
        if self.text.startswith("#", at) and (bad := _CONTROL.search(self.text, at)):
            raise TomlSyntaxError(*bad.span(), f"a comment cannot hold the control character {describe(bad[0])}")

    def _key(self, at: int, pair_start: int) -> tuple[list[KeyToken], int]:
        text, parts = self.text, []
        while True:
            if bare := _BARE_KEY.match(text, at):
                parts.append(KeyToken(bare[0], at, bare.end(), pair_start))
            elif text.startswith(('"', "'"), at) and not text.startswith(('"""', "'''"), at):
                quoted = read_string(text, at)
                parts.append(KeyToken(quoted.value, at, quoted.end, pair_start))
            else:
                raise unexpected(text, at, "a key")
            self._limit_depth(len(parts), at)
            at = _skip(_SPACE, text, parts[-1].end)
            if not text.startswith(".", at):
                return parts, at
            at = _skip(_SPACE, text, at + 1)

    def _header(self, start: int) -> tuple[Table, int]:
        closer = "]]" if self.text.startswith("[[", start) else "]"
        (*path, last), at = self._key(_skip(_SPACE, self.text, start + len(closer)), start)
        if not self.text.startswith(closer, at):
            raise TomlSyntaxError(start, line_end(self.text, start), f"this header must end with `{closer}`")
        end, parent = at + len(closer), self.root
        for key in path:
            parent = self._descend(parent, key, "implicit")
        table, known = Table("header", start, end), parent.value.get(last.name)
        if closer == "]]":
            if known is None:
                known = _add(parent, last, Array(start, end, of_headers=True))
            if not (isinstance(known, Array) and known.of_headers):
                known = self._reopened(parent, last, table)
            known.value.append(table)
        elif known is None:
            _add(parent, last, table)
        elif isinstance(known, Table) and known.style == "implicit":
            table = known
            table.style, table.start, table.end, table.body_end = "header", start, end, end
        else:
            raise _defined_twice(parent, last)
        _mention(parent, last)
        return table, end

    def _reopened(self, parent: Table, key: KeyToken, header: Table) -> Array:
        """Reports `[[x]]` after `[x]` or `x = [...]`, and makes `x` an array so that later headers add no errors."""
        known, error = parent.value[key.name], _defined_twice(parent, key)
        is_single = isinstance(known, Table) and known.style == "header"
        earlier = [known] if is_single else known.value if isinstance(known, Array) else None
        if earlier is None or not all(isinstance(item, Table) for item in earlier):
            raise error
        advice = ". In a list of tables, every header is `[[...]]`, the first too"
        self.findings.append(error.finding._replace(message=error.finding.message + advice))
        array = parent.value[key.name] = Array(header.start, header.end, of_headers=True)
        array.value += earlier
        return array

    def _descend(self, parent: Table, key: KeyToken, style: Style) -> Table:
        child = parent.value.get(key.name) or _add(parent, key, Table(style, key.start, key.end))
        if style == "implicit" and isinstance(child, Array) and child.of_headers:
            child = child.value[-1]
        if not isinstance(child, Table) or child.style == "inline" or (style, child.style) == ("dotted", "header"):
            raise _defined_twice(parent, key)
        if style == "dotted":
            child.style = style
        _mention(parent, key)
        return child

    def _pair(self, table: Table, start: int, depth: int) -> int:
        text = self.text
        if simple := _SIMPLE_PAIR.match(text, start):
            name, string, value = simple.groups()
            last, at = KeyToken(name, start, simple.end(1), start), simple.start(2) if string else simple.end()
            if string and name not in table.value:
                return _add(table, last, TomlNode("string", value, at, simple.end())).end
        else:
            (*path, last), at = self._key(start, start)
            if not text.startswith("=", at):
                if not text[at : at + 1].isprintable() and text[at] not in "\r\n":
                    raise unexpected(text, at, "`=`")  # The character is invisible, so the message names it.
                raise TomlSyntaxError(start, last.end, f"expected `=` and a value after `{text[start : last.end]}`")
            at, depth = _skip(_SPACE, text, at + 1), depth + len(path)
            try:
                for key in path:
                    table = self._descend(table, key, "dotted")
            except TomlSyntaxError as error:
                self.findings.append(error.finding)
                return self._value(at, depth).end
        if last.name in table.value:
            self.findings.append(_defined_twice(table, last).finding)
            return self._value(at, depth).end
        try:
            return _add(table, last, self._value(at, depth)).end
        except TomlSyntaxError:
            _add(table, last, TomlNode("broken", None, at, line_end(text, at)))
            raise

    def _value(self, at: int, depth: int) -> TomlNode:
        first = self.text[at : at + 1]
        if first in ('"', "'"):
            return read_string(self.text, at)
        if first not in ("[", "{"):
            return read_word(self.text, at)
        self._limit_depth(depth + 1, at)
        container = Array(at, at) if first == "[" else Table("inline", at, at + 1)
        self._fill(container, "]" if first == "[" else "}", depth + 1)
        return container

    def _fill(self, container: Array | Table, closer: str, depth: int) -> None:
        text, end = self.text, container.start + 1
        at = _skip(_BLANK, text, end)
        while not text.startswith(closer, at):
            # A bracket can be recognised as unclosed only at the start of a line or at the end of the text.
            if at == len(text) or text[at] == "#" or text.find("\n", end, at) >= 0:
                self._refuse_bad_comment(at)
                if self._has_run_on(closer, end, at):
                    raise _never_closed(container, closer)
            if isinstance(container, Array):
                container.value.append(self._value(at, depth))
                end = container.value[-1].end
            else:
                end = container.body_end = self._pair(container, at, depth)
            gap = _SEPARATOR.match(text, end)
            assert gap
            at = gap.end()
            if not gap[1] and not text.startswith(closer, at):
                raise self._missing_separator(container, closer, end, at)
        container.end = at + 1

    def _missing_separator(self, container: TomlNode, closer: str, item_end: int, at: int) -> TomlSyntaxError:
        self._refuse_bad_comment(at)
        if at < len(self.text) and self.text.find("\n", item_end, at) < 0:
            return unexpected(self.text, at, f"`,` or `{closer}`")
        if self._has_run_on(closer, item_end, at):
            return _never_closed(container, closer)
        return TomlSyntaxError(item_end - 1, item_end, f"expected `,` or `{closer}` after this")

    def _has_run_on(self, closer: str, item_end: int, at: int) -> bool:
        """Returns true if the next token belongs after the list or table, which must then have been left open."""
        text = self.text
        if text.startswith("[", at):
            return bool(_HEADER.match(text, at)) and text.find("\n", item_end, at) >= 0
        return at == len(text) or (closer == "]" and text[at] != "{" and bool(PAIR.match(text, at)))

    def _limit_depth(self, depth: int, at: int) -> None:
        if depth > MAX_NESTING:
            raise TomlSyntaxError(at, at + 1, f"this is nested deeper than the limit of {MAX_NESTING} levels")


def _add(table: Table, key: KeyToken, node: TomlNode) -> TomlNode:
    table.keys[key.name] = key
    table.value[key.name] = node
    return node


def _mention(table: Table, key: KeyToken) -> None:
    if table.keys[key.name] is not key:
        table.repeats = table.repeats or []
        table.repeats.append(key)


def _defined_twice(table: Table, key: KeyToken) -> TomlSyntaxError:
    first = table.keys[key.name]
    message = f"`{key.name}` is already defined; a key or table may be defined only once"
    return TomlSyntaxError(key.start, key.end, message, Span(first.start, first.end))


def _never_closed(container: TomlNode, closer: str) -> TomlSyntaxError:
    return TomlSyntaxError(container.start, container.start + 1, f"this is never closed; end it with `{closer}`")
