"""Offsets to lines and columns and back. Lines end only at LF, CRLF or CR, as in an editor."""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import Literal

from circuit_ls.syntax.blocks import common_ends

# What a column counts: bytes, UTF-16 code units or characters.
Encoding = Literal["utf-8", "utf-16", "utf-32"]
_LINE_BREAK = re.compile(r"\r\n?|\n")


class LineIndex:
    """Lines and columns count from 0. With `hide_bom`, a leading BOM takes no column."""

    def __init__(self, text: str, previous: LineIndex | None = None, hide_bom: bool = False) -> None:
        self.text = text
        self.starts: list[int] = _line_starts(text, previous)
        self.starts[0] = int(hide_bom and text.startswith("\ufeff"))

    @property
    def newline(self) -> str:
        """The line ending that inserted text should use."""
        return "\r\n" if len(self.starts) > 1 and self.text.endswith("\r\n", 0, self.starts[1]) else "\n"

    def line_of(self, offset: int) -> int:
        return max(bisect_right(self.starts, offset) - 1, 0)

    def line_text(self, line: int) -> str:
        end = self.starts[line + 1] if line + 1 < len(self.starts) else len(self.text)
        return self.text[self.starts[line] : end].rstrip("\r\n")

    def position(self, offset: int, encoding: Encoding = "utf-32") -> tuple[int, int]:
        line = self.line_of(offset)
        return line, _width(self.text[self.starts[line] : offset], encoding)

    def offset(self, line: int, column: int, encoding: Encoding = "utf-32") -> int:
        """A position past the end of its line, or of the text, means that end."""
        if line >= len(self.starts):
            return len(self.text)
        before = self.line_text(line)[:column]
        if before.isascii():
            return self.starts[line] + len(before)
        count = 0
        while count < len(before) and (column := column - _width(before[count], encoding)) >= 0:
            count += 1
        return self.starts[line] + count


def _width(text: str, encoding: Encoding) -> int:
    if encoding == "utf-32" or text.isascii():
        return len(text)
    if encoding == "utf-8":
        return len(text.encode("utf-8", "surrogatepass"))
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _line_starts(text: str, previous: LineIndex | None) -> list[int]:
    if previous is None:
        return [0, *(match.end() for match in _LINE_BREAK.finditer(text))]
    head, tail = common_ends(previous.text, text)
    # An edit can join or part a CRLF, so rescan one character further on each side.
    kept = previous.starts[: max(bisect_right(previous.starts, head - 1), 1)]
    rescan_end, shift = len(text) - tail + 1, len(text) - len(previous.text)
    middle = (match.end() for match in _LINE_BREAK.finditer(text, max(head - 1, 0), rescan_end + 1))
    later = previous.starts[bisect_right(previous.starts, rescan_end - shift, 1) :]
    return [*kept, *(start for start in middle if start <= rescan_end), *[start + shift for start in later]]
