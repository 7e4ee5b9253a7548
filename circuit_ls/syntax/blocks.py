"""This module cuts a file into blocks at its header lines. After an edit, it cuts again only around the change."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from circuit_ls.syntax.recovery import HEADER, KEY, KEY_PART, STRING_OR_COMMENT
from circuit_ls.syntax.scalars import TomlSyntaxError, read_string

_HEADER_AT_START = re.compile(rf"\ufeff?[ \t]*+{HEADER}")
_TOKEN = re.compile(rf"(\n)(?=[ \t]*+{HEADER})|{STRING_OR_COMMENT}|(\"\"\"|''')[^\n]*+|[\"'][^\n]*+")
_HEADER = re.compile(
    rf"\ufeff?[ \t]*+\[(\[)?[ \t]*+({KEY_PART})[ \t]*+"
    rf"(?:\.[ \t]*+({KEY_PART})[ \t]*+(\.[ \t]*+{KEY}[ \t]*+)?)?\](?(1)\])"
)
_CUT, _UNCLOSED = 1, 2


class Header(NamedTuple):
    name: str  # This is the header's first key.
    second: str | None  # This is the `b` of `[a.b]` and `[a.b.c]`.
    is_deeper: bool  # This is true if the header has more than two keys.
    is_item: bool  # This is true for `[[name]]` with a single key.


class TextBlock(NamedTuple):
    """A block is a header line and the lines under it. The first block precedes any header, and may be empty."""

    text: str
    header: Header | None  # This is None if the header is missing or malformed.
    has_unclosed_string: bool


class Blocks(NamedTuple):
    text: str
    blocks: list[TextBlock]
    starts: list[int]


def split(text: str, previous: Blocks | None = None) -> Blocks:
    if previous is None:
        return _rescan(text, [], [], 0, None, 0)
    if text == previous.text:
        return previous
    head, tail = common_ends(previous.text, text)
    # Whether a line is a header depends on the token after it, so the scan restarts one block earlier.
    keep = max(bisect_left(previous.starts, head) - 2, 0)
    # The edit may close an unclosed string in an earlier block, so the scan restarts there.
    keep = next((index for index in range(keep) if previous.blocks[index].has_unclosed_string), keep)
    if keep < 2:
        return _rescan(text, [], [], 0, previous, len(text) - tail)
    return _rescan(
        text, previous.blocks[:keep], previous.starts[:keep], previous.starts[keep], previous, len(text) - tail
    )


def _rescan(
    text: str, blocks: list[TextBlock], starts: list[int], at: int, old: Blocks | None, unchanged: int
) -> Blocks:
    """Cuts the text from `at`, and reuses the old blocks once a cut after `unchanged` matches an old cut."""
    if at == 0 and _HEADER_AT_START.match(text):
        blocks.append(TextBlock("", None, False))
        starts.append(0)
    for end, unclosed in _cuts(text, at):
        blocks.append(TextBlock(text[at:end], _header(text, at, end), unclosed))
        starts.append(at)
        at = end
        if old is not None and unchanged < at < len(text):
            shift = len(text) - len(old.text)
            index = bisect_left(old.starts, at - shift)
            if old.starts[index : index + 1] == [at - shift]:
                return Blocks(text, blocks + old.blocks[index:], starts + [s + shift for s in old.starts[index:]])
    return Blocks(text, blocks, starts)


def _cuts(text: str, at: int) -> Iterator[tuple[int, bool]]:
    unclosed = False
    for token in _TOKEN.finditer(text, at):
        if token.lastindex == _CUT:
            yield token.end(), unclosed
            unclosed = False
        elif token.lastindex == _UNCLOSED:
            unclosed = True
    yield len(text), unclosed


def _header(text: str, start: int, end: int) -> Header | None:
    match = _HEADER.match(text, start, end)
    if match is None:
        return None
    name, second = key_name(match[2]), match[3] and key_name(match[3])
    if name is None or (match[3] and second is None):
        return None
    return Header(name, second, bool(match[4]), bool(match[1]) and second is None)


def key_name(written: str) -> str | None:
    """Returns one part of a key with its quotes and escapes resolved, or None if it is malformed."""
    if written[0] not in "\"'":
        return written
    try:
        return str(read_string(written, 0).value)
    except TomlSyntaxError:
        return None


def common_ends(old: str, new: str) -> tuple[int, int]:
    """Returns the lengths of the common prefix and the common suffix of two texts. The two never overlap."""
    limit = min(len(old), len(new))
    head, step = 0, 16384
    while step:
        if head + step <= limit and old.startswith(new[head : head + step], head):
            head += step
        else:
            step //= 2
    tail, step = 0, 16384
    while step:
        reach = tail + step
        if head + reach <= limit and old.startswith(new[-reach : len(new) - tail], len(old) - reach):
            tail = reach
        else:
            step //= 2
    return head, tail
