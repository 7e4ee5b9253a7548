"""This module converts between offsets and line-column positions. As in an editor, lines end only at LF, CRLF or CR."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_right
from typing import Literal

from circuit_ls.syntax.blocks import common_ends

# The encoding says whether a column counts bytes, UTF-16 code units or characters.
Encoding = Literal["utf-8", "utf-16", "utf-32"]
_LINE_BREAK = re.compile(r"\r\n?|\n")


class LineIndex:
    """A line index knows where each line of a text starts. Lines and columns count from 0.

    With `hide_bom`, a leading BOM takes no column. The starts of the lines after the last edit are stored relative to
    the end of the text, so that typing does not move them.
    """

    def __init__(self, text: str, previous: LineIndex | None = None, hide_bom: bool = False) -> None:
        self.text = text
        self._head: array[int]
        self._tail: array[int]
        self._head, self._tail = previous._starts_in(text) if previous else (_starts(text), array("q"))
        self._head[0] = int(hide_bom and text.startswith("\ufeff"))

    @property
    def count(self) -> int:
        return len(self._head) + len(self._tail)

    @property
    def newline(self) -> str:
        """Returns the line ending that inserted text should use."""
        return "\r\n" if self.count > 1 and self.text.endswith("\r\n", 0, self.start(1)) else "\n"

    def start(self, line: int) -> int:
        head = self._head
        return head[line] if line < len(head) else self._tail[line - len(head)] + len(self.text)

    def line_of(self, offset: int) -> int:
        if offset < self._head[-1]:
            return max(bisect_right(self._head, offset) - 1, 0)
        return len(self._head) + bisect_right(self._tail, offset - len(self.text)) - 1

    def line_text(self, line: int) -> str:
        end = self.start(line + 1) if line + 1 < self.count else len(self.text)
        return self.text[self.start(line) : end].rstrip("\r\n")

    def position(self, offset: int, encoding: Encoding = "utf-32") -> tuple[int, int]:
        line = self.line_of(offset)
        before = self.text[self.start(line) : offset]
        return line, len(before) if before.isascii() else _width(before, encoding)

    def range(self, start: int, end: int, encoding: Encoding) -> tuple[int, int, int, int]:
        """Returns the start and end positions of a span. A span on one line of ASCII takes only one search."""
        head, size = self._head, len(self.text)
        if start >= head[-1] and (below := bisect_right(self._tail, start - size)):
            line, first = len(head) + below - 1, self._tail[below - 1] + size
        else:
            first = head[line := bisect_right(head, start) - 1]
        before = self.text[first:end]
        if line >= 0 and before.isascii() and "\n" not in before and "\r" not in before:
            return line, start - first, line, end - first
        return *self.position(start, encoding), *self.position(end, encoding)

    def offset(self, line: int, column: int, encoding: Encoding = "utf-32") -> int:
        """Returns the offset of a position. A position past the end of its line or of the text is clamped."""
        if line >= self.count:
            return len(self.text)
        before = self.line_text(line)[:column]
        if before.isascii():
            return self.start(line) + len(before)
        count = 0
        while count < len(before) and (column := column - _width(before[count], encoding)) >= 0:
            count += 1
        return self.start(line) + count

    def _starts_in(self, text: str) -> tuple[array[int], array[int]]:
        """Returns the line starts of an edited text: those counted from its start, and those counted from its end."""
        same_start, same_end = common_ends(self.text, text)
        # An edit can join or split a CRLF, so the scan takes in one more character on each side.
        kept, resumed = self.line_of(same_start - 1) + 1, self.line_of(len(self.text) - same_end + 1) + 1
        size, split, end = len(self.text), len(self._head), len(text) - same_end + 1
        head = self._head[:kept]
        head.extend([start + size for start in self._tail[: max(kept - split, 0)]])
        breaks = _LINE_BREAK.finditer(text, max(same_start - 1, 0), end + 1)
        head.extend(match.end() for match in breaks if match.end() <= end)
        moved = array("q", [start - size for start in self._head[resumed:]])
        return head, moved + self._tail[max(resumed - split, 0) :]


def _starts(text: str) -> array[int]:
    return array("q", [0, *(match.end() for match in _LINE_BREAK.finditer(text))])


def _width(text: str, encoding: Encoding) -> int:
    if encoding == "utf-32" or text.isascii():
        return len(text)
    if encoding == "utf-8":
        return len(text.encode("utf-8", "surrogatepass"))
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
