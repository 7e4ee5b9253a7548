"""This module caches a function's result for each entry of a file, and recomputes it only for edited entries."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from itertools import chain, compress, count
from typing import Any

from circuit_ls.formats.schema.entry import CheckedEntry

Work = Callable[[CheckedEntry, Any], Iterable[Any]]


class Results:
    """This class holds one tuple of results for each entry.

    An edit that leaves them equal keeps this object and what it has cached. So equal results must be interchangeable,
    as in the memo: beware that `1 == True`, and that equal dicts may differ in order.
    """

    def __init__(self, by_entry: list[tuple[Any, ...]]) -> None:
        self.by_entry = by_entry

    @cached_property
    def filled(self) -> list[int]:
        """Returns the indexes of the entries that have any results."""
        return list(compress(count(), self.by_entry))

    @cached_property
    def flat(self) -> tuple[Any, ...]:
        return tuple(chain.from_iterable(self.by_entry))

    @cached_property
    def distinct(self) -> frozenset[Any]:
        return frozenset(self.flat)


class Column:
    def __init__(self, work: Work, context: object, entries: list[CheckedEntry]) -> None:
        self._work = work
        self.context = context
        self.entries = entries
        self.results = Results([tuple(work(entry, context)) for entry in entries])

    def update(self, entries: list[CheckedEntry], edited: Collection[int] | None) -> None:
        """Updates the results for new entries. `edited`, if it is known, holds the only indexes that differ."""
        by_entry = self.results.by_entry
        if edited is None:
            kept = dict(zip(self.entries, by_entry, strict=True))
            self.results = Results([kept[entry] if entry in kept else self._run(entry) for entry in entries])
        elif changed := [(index, new) for index in edited if (new := self._run(entries[index])) != by_entry[index]]:
            self.results = Results(by_entry.copy())
            for index, new in changed:
                self.results.by_entry[index] = new
        self.entries = entries

    def _run(self, entry: CheckedEntry) -> tuple[Any, ...]:
        return tuple(self._work(entry, self.context))
