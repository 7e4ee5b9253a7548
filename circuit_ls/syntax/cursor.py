"""This module finds the token under a cursor, in text that may be half typed.

The parser gives up on a broken statement. This scanner never does: it gives every word and string a key path.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Literal, NamedTuple

from circuit_ls.limits import MAX_NESTING
from circuit_ls.syntax.nodes import Span
from circuit_ls.syntax.recovery import PAIR
from circuit_ls.syntax.scalars import BASIC, LITERAL, MULTI_BASIC, MULTI_LITERAL, TomlSyntaxError, read_string

# A path consists of keys and of positions in lists. Under `[[name]]` the position is always 0.
Path = tuple[str | int, ...]
Role = Literal["header", "key", "value"]

_SPACE = re.compile(r"(?:[^\S\n]|\ufeff)*+")
_COMMENT = re.compile(r"#[^\n]*+")
# A string is not closed if a word follows its last quote, as with the first string in `{ a = "x, b = "y" }`.
_STRING = re.compile(rf"{MULTI_BASIC}|{MULTI_LITERAL}|(?:{BASIC}|{LITERAL})(?![\w\"'])")
# A string that is still being typed ends at a space, unless the space belongs to the ` x ` of a shape.
_UNCLOSED_STRING = re.compile(r"[\"'](?: x |\\\S?|\{\w*\}?|[^\s\"',\]}#\\])*+")
_KEY_WORD = re.compile(r"(?:\\\S?|[^\s\[\]{},=\"'#\\.])++")
_VALUE_WORD = re.compile(r"(?:\\\S?|[^\s\[\]{},=\"'#\\])++")


class Token(NamedTuple):
    """A token is a word or a string with its key path. The path of a key ends in that key."""

    role: Role
    path: Path
    text: str
    start: int
    end: int
    quote: str = ""  # This is the opening quote, if there is one.
    is_closed: bool = True
    is_nested: bool = False  # This is true inside the brackets or braces of a value.
    lead: int = 0  # This is the offset at which the token's statement begins.

    @property
    def inside(self) -> Span:
        return Span(self.start + len(self.quote), self.end - len(self.quote) * self.is_closed)


class Cursor(NamedTuple):
    """A cursor holds the token at an offset, and the other tokens that were scanned.

    `token` has empty text where a token could begin, and is None where none can.
    """

    token: Token | None
    others: list[Token]

    def keys_of(self, table: Path) -> set[str]:
        """Returns the keys that the table already has, apart from the one under the cursor."""
        return {token.text for token in self.others if token.role != "value" and token.path[:-1] == table}

    def value_of(self, path: Path) -> str | None:
        return next((token.text for token in self.others if token.role == "value" and token.path == path), None)

    def items_of(self, array: Path) -> list[str]:
        return [token.text for token in self.others if token.role == "value" and token.path[:-1] == array]


def cursor_at(text: str, offset: int, start: int = 0, end: int | None = None) -> Cursor:
    """Scans `text[start:end]` for the token at `offset`. The range must begin at a header or at the file's start."""
    return _Scanner(text, offset, len(text) if end is None else end).scan(start)


class _Bracket(NamedTuple):
    closer: str
    path: Path
    position: int = 0


class _Scanner:
    def __init__(self, text: str, offset: int, end: int) -> None:
        self.text, self.offset, self.end = text, offset, end
        self.found: Token | None = None
        self.others: list[Token] = []
        self.table: Path = ()
        self.brackets: list[_Bracket] = []
        self.key: Path = ()
        self.expects: Role | Literal["dot", "separator"] = "key"
        self.header = ""  # This holds the opening brackets of the header that is being read.
        self.lead = -1
        self.indent = 0
        self.starts_line = True

    def scan(self, at: int) -> Cursor:
        line, is_barred = at, False
        while len(self.brackets) + len(self.key) <= MAX_NESTING:
            gap, at = at, self._skip(_SPACE, at)
            first = self.text[at] if at < self.end else ""
            if self.starts_line and first not in ("", "\n", "#"):
                is_barred = self._begin_line(at, at - line)
            if gap <= self.offset <= at and not (self.found or is_barred):
                self.found = self._token("", self.offset, self.offset)
            if not first:
                break
            is_barred = first == "#"  # A cursor at the end of a comment is still inside the comment.
            if first == "\n":
                self._end_line()
                line = at = at + 1
            elif first == "#":
                at = self._skip(_COMMENT, at)
            elif first in "[]{},=" or (first == "." and self.expects != "value"):
                at = self._punctuation(first, at)
            else:
                at = self._word(at)
        return Cursor(self.found, self.others)

    def _skip(self, pattern: re.Pattern[str], at: int) -> int:
        match = pattern.match(self.text, at, self.end)
        return match.end() if match else at

    def _begin_line(self, at: int, indent: int) -> bool:
        """Updates the state for a new line, and returns true if the line starts a new item without a comma."""
        self.starts_line = False
        lacks_comma = bool(self.brackets) and self.expects not in ("key", "value")
        if self.brackets and PAIR.match(self.text, at, self.end):
            is_misplaced = self.brackets[-1].closer == "]" or self.expects != "key"
            if is_misplaced and indent <= self.indent:
                self.brackets.clear()
            elif self.brackets[-1].closer == "]":
                self.brackets.pop()
            self.key, self.expects = (), "key"
        elif lacks_comma:
            self._next_item()
        if not self.brackets:
            self.lead, self.indent = at, indent
        return lacks_comma and bool(self.brackets)

    def _end_line(self) -> None:
        self.starts_line = True
        self._end_header()
        if not self.brackets:
            self.key, self.expects, self.lead = (), "key", -1
        elif self.key:
            self.key, self.expects = (), "separator"

    def _end_header(self) -> None:
        if self.header:
            self.table = (*self.key, 0) if self.header == "[[" else self.key
            self.header, self.key, self.expects = "", (), "separator"

    def _next_item(self) -> None:
        closer, path, position = self.brackets[-1]
        self.brackets[-1] = _Bracket(closer, path, position + 1)
        self.key, self.expects = (), "value" if closer == "]" else "key"

    def _path(self) -> Path:
        if self.header:
            return self.key
        closer, path, position = self.brackets[-1] if self.brackets else _Bracket("", self.table)
        return (*path, position) if closer == "]" else (*path, *self.key)

    def _punctuation(self, mark: str, at: int) -> int:
        if mark == "[" and at == self.lead:
            self.header, self.expects = "[[" if self.text.startswith("[[", at, self.end) else "[", "header"
            return at + len(self.header)
        if mark == "." and self.expects == "dot":
            self.expects = "header" if self.header else "key"
        elif self.header:
            self._end_header()
        elif mark == "=" and self.expects == "dot":
            self.expects = "value"
        elif mark in "[{" and self.expects == "value":
            self.brackets.append(_Bracket("]" if mark == "[" else "}", self._path()))
            self.key, self.expects = (), "value" if mark == "[" else "key"
        elif mark == "," and self.brackets:
            self._next_item()
        elif any(bracket.closer == mark for bracket in self.brackets):
            while self.brackets.pop().closer != mark:
                pass
            self.key, self.expects = (), "separator"
        return at + 1

    def _word(self, at: int) -> int:
        quote, is_closed = self.text[at] if self.text[at] in "\"'" else "", True
        if not quote:
            end = self._skip(_VALUE_WORD if self.expects == "value" else _KEY_WORD, at)
            content = self.text[at:end]
        elif (end := self._skip(_STRING, at)) > at:
            quote *= 3 if self.text.startswith(quote * 3, at, end) else 1
            content = self.text[at + len(quote) : end - len(quote)]
            with suppress(TomlSyntaxError):
                content = read_string(self.text[at:end], 0).value
        else:
            end, is_closed = self._skip(_UNCLOSED_STRING, at), False
            content = self.text[at + 1 : end]
        if token := self._token(content, at, end, quote, is_closed):
            # A cursor just after a token is on it only if typing would extend it, which excludes a closed string.
            if at <= self.offset < end + (not quote or not is_closed):
                self.found = token
            else:
                self.others.append(token)
            self.expects = "separator" if token.role == "value" else "dot"
            self.key += () if token.role == "value" else (content,)
        return end

    def _token(self, content: str, start: int, end: int, quote: str = "", is_closed: bool = True) -> Token | None:
        if self.expects == "dot" or self.expects == "separator":
            return None
        path = self._path() if self.expects == "value" else (*self._path(), content)
        lead = self.lead if 0 <= self.lead <= start else start
        return Token(self.expects, path, content, start, end, quote, is_closed, bool(self.brackets), lead)
