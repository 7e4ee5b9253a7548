"""This module groups a file's blocks into entries, which are pieces of TOML that mean the same alone as in the file.

An entry is one of three things: a `[[rule]]` with its sub-tables, wherever in the file those are; all the tables under
one other top-level name; or the pairs before the first header. Under a key in `split_keys`, each `[key.name]` is an
entry of its own. Each entry is parsed and checked only once for each version of its text.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, count
from operator import is_not
from typing import NamedTuple

from circuit_ls.syntax.blocks import Blocks, TextBlock, split
from circuit_ls.syntax.parser import Parsed, parse
from circuit_ls.syntax.scalars import line_end


class Entry(NamedTuple):
    pieces: list[str]
    starts: list[int]
    is_first: bool  # This is true if the entry begins the file, and so may begin with a BOM.
    # This is the index of the first piece with a bad header, after which the owner of each table is unknown.
    readable_pieces: int | None

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def key(self) -> tuple[object, ...]:
        """Returns a cache key that is equal for entries that parse alike."""
        return (self.is_first, self.readable_pieces, *self.pieces)

    def parse(self) -> Parsed:
        if self.readable_pieces is None:
            return parse(self.text, self.is_first)
        failing = self.pieces[self.readable_pieces]
        return parse("".join(self.pieces[: self.readable_pieces]) + failing[: line_end(failing, 0)], self.is_first)

    def in_file(self, start: int, end: int) -> tuple[int, int]:
        """Converts a span in the entry's text to a span in the file's text."""
        shift, passed = self.starts[0], 0
        if start < len(self.pieces[0]):
            return start + shift, end + shift
        for piece, piece_start in zip(self.pieces, self.starts, strict=True):
            shift = piece_start - passed
            passed += len(piece)
            if start < passed:
                break
        return start + shift, end + shift

    def in_entry(self, offset: int) -> int | None:
        """Converts an offset in the file's text to one in the entry's text, or returns None if it is outside."""
        passed = 0
        for piece, piece_start in zip(self.pieces, self.starts, strict=True):
            if piece_start <= offset < piece_start + len(piece) + (not piece.endswith("\n") and bool(piece)):
                return passed + offset - piece_start
            passed += len(piece)
        return None


class Entries:
    """This class holds the entries of one file. The first entry has the pairs before any header.

    `is_misspelt` returns true for a top-level name that is a typo, and such a header starts no entry. Neither does a
    sub-table of one of the `list_keys` that comes before any `[[key]]`, because its parent's header is missing.

    An edit that leaves the headers alone keeps the grouping, and `edited` then lists the entries that it touched.
    """

    def __init__(
        self,
        text: str,
        is_misspelt: Callable[[str], bool],
        previous: Entries | None = None,
        split_keys: Sequence[str] = (),
        list_keys: Sequence[str] = (),
    ) -> None:
        self._file: Blocks = split(text, None if previous is None else previous._file)
        touched = _touched(previous._file.blocks, self._file.blocks) if previous else None
        kept = previous._grouping if previous and touched is not None else None
        self._grouping: _Grouping = kept or _Grouping(self._file.blocks, is_misspelt, split_keys, list_keys)
        self.edited = None if touched is None else {self._grouping.owners[block] for block in touched}

    def __len__(self) -> int:
        return len(self._grouping.members)

    def __iter__(self) -> Iterator[Entry]:
        return map(self.at, range(len(self)))

    def at(self, index: int) -> Entry:
        _, blocks, starts = self._file
        members = self._grouping.members[index]
        pieces, offsets = [blocks[each].text for each in members], [starts[each] for each in members]
        return Entry(pieces, offsets, offsets[0] == 0, self._grouping.readable.get(index))

    def shift(self, index: int) -> int | None:
        """Returns what to add to an offset in an entry to get the file's, or None if the entry is not contiguous."""
        members = self._grouping.members[index]
        return self._file.starts[members[0]] if members[-1] - members[0] == len(members) - 1 else None

    def index_at(self, offset: int) -> int:
        return self._grouping.owners[max(bisect_right(self._file.starts, offset) - 1, 0)]


def replaced(old: Sequence[object], new: Sequence[object]) -> Iterator[int]:
    """Yields the indexes at which two equally long sequences hold different objects, without a loop in Python."""
    return compress(count(), map(is_not, old, new))


def _touched(old: list[TextBlock], new: list[TextBlock]) -> list[int] | None:
    """Returns the indexes of the changed blocks, or None if a header or the pairs before the first header changed."""
    if len(old) != len(new) or old[0] != new[0]:
        return None
    touched = [index for index in replaced(old, new) if old[index] != new[index]]
    return touched if all(old[index].header == new[index].header for index in touched) else None


class _Grouping:
    def __init__(
        self,
        blocks: list[TextBlock],
        is_misspelt: Callable[[str], bool],
        split_keys: Sequence[str],
        list_keys: Sequence[str],
    ) -> None:
        self.members = [[0]]  # This lists the blocks of each entry.
        self.owners = [0]  # This gives the entry of each block.
        self.readable: dict[int, int] = {}
        by_name: dict[object, int] = dict.fromkeys(parse(blocks[0].text).root.value, 0)
        # Pairs directly under `[key]` could define any of its tables, so such a key is not split into entries.
        whole = {*by_name, *(header.name for _, header, _ in blocks if header and header.second is None)}
        split = set(split_keys) - whole
        arrays: set[str] = set()
        current, is_unclear = 0, False
        for index, (_, header, _) in enumerate(blocks[1:], 1):
            is_orphan = header is not None and header.second is not None and header.name in list_keys
            if header is None or (header.name not in by_name and (is_orphan or is_misspelt(header.name))):
                # The blocks that follow belong to an unknown table, so they must not be parsed as part of any entry.
                is_unclear = True
                self.readable.setdefault(current, len(self.members[current]))
            elif not is_unclear or header.second is None or (header.name in split and not header.is_deeper):
                is_unclear = False
                name = header[:2] if header.name in split else header.name
                if name not in by_name or (header.is_item and name in arrays):
                    by_name[name] = len(self.members)
                    self.members.append([])
                    if header.is_item:
                        arrays.add(header.name)
                current = by_name[name]
            self.members[current].append(index)
            self.owners.append(current)
