"""This module splits the text of a CUDA file into its directives and, on demand, into tokens."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT = r"//(?:\\\r?\n|[^\n])*+|/\*(?s:.*?)(?:\*/|\Z)"
_STRING = r'"(?:\\(?s:.)|[^"\\\n])*+"?' + r"|'(?:\\.[^'\n]{0,8}|[^'\\\n])'"
_DIRECTIVE = rf"#(?:{_COMMENT}|{_STRING}|\\\r?\n|[^\n])*+"
_NOT_CODE = re.compile(f"{_COMMENT}|{_STRING}|{_DIRECTIVE}")
_DIRECTIVE_NAME = re.compile(r"#[ \t]*(\w*)")
_SPACE = rf"\s+|\\\r?\n|{_COMMENT}"
_TOKEN = rf"(?P<token>\w+|{_STRING}|##|\.\.\.|&&|\|\||\S)"
_IN_DIRECTIVE = re.compile(f"{_SPACE}|{_TOKEN}")
_IN_CODE = re.compile(f"{_SPACE}|{_DIRECTIVE}|{_TOKEN}")


class CudaToken(NamedTuple):
    text: str
    path: str
    start: int
    hidden: frozenset[str] = frozenset()  # The token came out of these macros, and may not call them again.
    pasted_by: str | None = None  # This is the macro whose `##` made the token.


class Directive(NamedTuple):
    name: str
    start: int
    rest: int  # This is where the directive's name ends.
    end: int


class SourceText:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self._not_code = [match.span() for match in _NOT_CODE.finditer(text)]
        self.directives = [
            Directive(name[1], start, name.end(), end)
            for start, end in self._not_code
            if (name := _DIRECTIVE_NAME.match(text, start))
        ]

    def is_code(self, offset: int) -> bool:
        """Returns false for an offset inside a comment, a string or a directive."""
        index = bisect_right(self._not_code, offset, key=lambda span: span[0])
        return index == 0 or self._not_code[index - 1][1] <= offset

    def code_from(self, offset: int) -> Iterator[CudaToken]:
        return self._tokens(_IN_CODE, offset, len(self.text))

    def operands(self, directive: Directive) -> list[CudaToken]:
        return list(self._tokens(_IN_DIRECTIVE, directive.rest, directive.end))

    def _tokens(self, pattern: re.Pattern[str], start: int, end: int) -> Iterator[CudaToken]:
        matches = pattern.finditer(self.text, start, end)
        return (CudaToken(match[0], self.path, match.start()) for match in matches if match.lastgroup)


def whole_words(text: str, word: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    # `str.find` is many times faster on a large file than a pattern that starts with a look-behind.
    at = text.find(word, start, end) if word else -1
    while at >= 0:
        after = at + len(word)
        if not (_in_identifier(text[at - 1 : at]) or _in_identifier(text[after : after + 1])):
            yield at
        at = text.find(word, after, end)


def _in_identifier(character: str) -> bool:
    return character == "_" or (character.isascii() and character.isalnum())
