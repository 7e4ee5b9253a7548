"""This module parses the `path:lines` references in a `cite`."""

import re
from functools import lru_cache
from typing import NamedTuple

from circuit_ls.formats.schema.types import Text

PREFIXES = {
    "ml/": "crates/model-layers/src/layers/",
    "me/": "crates/model-engine/src/model/trait_impl/",
    "mm/": "crates/model-engine/src/model/",
    "k/": "kernels/gb10/common/",
    "crates/": "crates/",
    "kernels/": "kernels/",
}
_PIECE = re.compile(r"[^\s;()]+")
_NUMBER = re.compile(r"\+?([0-9]{1,19})[^0-9]*")


class Citations(Text):
    """A value of this type is prose that contains citations."""


class LineCitation(Text):
    """A value of this type is exactly one `path:line`, with the path relative to the root."""


class Citation(NamedTuple):
    path: str  # The path is relative to the root, with its prefix expanded.
    ranges: tuple[tuple[int, int], ...]  # Lines count from 1, and a range includes both ends.
    start: int  # The offsets count within the string's value.
    end: int

    @property
    def last_line(self) -> int:
        return max((max(ends) for ends in self.ranges), default=0)


@lru_cache(maxsize=1024)
def citations_in(cite: str) -> tuple[Citation, ...]:
    found = []
    for piece in _PIECE.finditer(cite):
        path, colon, lines = piece[0].partition(":")
        prefix = path.partition("/")[0] + "/"
        if colon and "/" in path and prefix in PREFIXES:
            end = piece.start() + len(piece[0].rstrip(",."))
            found.append(Citation(PREFIXES[prefix] + path.removeprefix(prefix), _ranges(lines), piece.start(), end))
    return tuple(found)


def _ranges(text: str) -> tuple[tuple[int, int], ...]:
    groups = (
        [int(match[1]) for end in part.split("-") if (match := _NUMBER.fullmatch(end))] for part in text.split(",")
    )
    return tuple((min(numbers), max(numbers)) for numbers in groups if numbers)


def line_citation(cite: str) -> Citation | None:
    path, colon, line = cite.rpartition(":")
    if not (colon and line.isascii() and line.isdigit() and len(line) < 20 and int(line) > 0):
        return None
    return Citation(path, ((int(line), int(line)),), 0, len(cite))
