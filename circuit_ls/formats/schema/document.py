"""This module parses and checks a TOML file entry by entry. After an edit only the changed entries are read again."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import compress, count
from typing import Any, TypeVar

from circuit_ls.formats.schema.checking import Token, TooManyFindingsError, View
from circuit_ls.formats.schema.columns import Column, Results, Work
from circuit_ls.formats.schema.entry import Builders, CheckedEntry, Item
from circuit_ls.formats.schema.findings import EntryFinding, Finding, Place
from circuit_ls.formats.schema.shapes import TableShape
from circuit_ls.formats.schema.symbols import Symbol, SymbolKind
from circuit_ls.formats.schema.wording import near_miss
from circuit_ls.limits import MAX_COLLECTED_FINDINGS
from circuit_ls.syntax.entries import Entries, Entry, replaced
from circuit_ls.syntax.lines import LineIndex

C = TypeVar("C")
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Format:
    """A format describes one kind of file.

    `builders` make the typed record of each table under a top-level key, and `checks` relate the entries.
    """

    location: str  # The path is relative to the root, and `*` matches any part of one name.
    shape: TableShape
    builders: Builders
    checks: Sequence[Callable[[Document], Iterator[Finding]]] = ()
    split_keys: tuple[str, ...] = ()  # Under these top-level keys, each table is an entry of its own.
    # If these are given, a file with none of them as a top-level key belongs to another tool.
    marks: tuple[str, ...] = ()
    # A newer engine's keys and words are looked for in these folders.
    loaders: tuple[str, ...] = ("crates/circuit/src",)

    @property
    def file_name(self) -> str:
        return self.location.rpartition("/")[2]

    @cached_property
    def list_keys(self) -> tuple[str, ...]:
        return tuple(key.name for key in self.shape.keys.values() if key.type.kinds == ("array",))

    def claims(self, path: str) -> bool:
        """Returns true if the path is of this format. A hidden file never is, since editors keep lock files so."""
        names, patterns = path.split("/"), self.location.split("/")
        return len(names) == len(patterns) and all(map(fnmatchcase, names, patterns)) and not names[-1].startswith(".")

    def is_misspelt(self, name: str) -> bool:
        """Returns true if a header's first key is a mistyped or half-typed key of several entries, such as `rul`."""
        if name in self.shape.keys or self.shape.is_open:
            return False
        known = [*self.list_keys, *self.split_keys]
        return any(key.startswith(name) for key in known) or near_miss(name, known) is not None


class Part:
    """A part is a checked entry at its place in one version of a file."""

    __slots__ = ("checked", "entry", "path")

    def __init__(self, path: str, entry: Entry, checked: CheckedEntry) -> None:
        self.path = path
        self.entry = entry
        self.checked = checked

    def place(self, token: Token) -> Place:
        return Place(self.path, *self.entry.in_file(token.start, token.end))

    def finding(self, found: EntryFinding) -> Finding:
        return found.placed(self.place)


class Document:
    """A document is one version of a file.

    An edit or a hover never visits every entry in Python. `parts` does, and is for requests about the whole file.
    """

    def __init__(self, path: str, text: str, format_: Format, previous: Document | None = None) -> None:
        self.path = path
        self.text = text
        self.format = format_
        self._entries: Entries = Entries(
            text, format_.is_misspelt, previous._entries if previous else None, format_.split_keys, format_.list_keys
        )
        self._columns: dict[Hashable, Column] = previous._columns if previous else {}
        if previous and self._entries.edited is None:
            # Cached results that are seldom asked for would keep a whole older version of the file alive.
            self._columns = {key: each for key, each in self._columns.items() if each.entries is previous._checked}
        self._earlier: list[CheckedEntry] | None = previous._checked if previous else None
        self._parts: dict[int, Part] = {}
        # These entries were replaced by the last edit, which a backspace often takes back.
        self._displaced: dict[object, CheckedEntry] = {}
        self._finding_count: int = 0
        self._checked: list[CheckedEntry] = self._check(previous)

    def _check(self, previous: Document | None) -> list[CheckedEntry]:
        shape, builders = self.format.shape, self.format.builders
        if previous and self._entries.edited is not None:
            checked, edited = previous._checked.copy(), self._entries.edited
            self._finding_count = previous._finding_count - sum(len(checked[index].findings) for index in edited)
            for index in edited:
                entry = self._entries.at(index)
                self._displaced[checked[index].key] = checked[index]
                checked[index] = self._counted(
                    previous._displaced.get(entry.key) or CheckedEntry(entry, shape, builders)
                )
            return checked
        known = {each.key: each for each in previous._checked} if previous else {}
        checked = []
        for entry in self._entries:
            if (key := entry.key) not in known:
                known[key] = CheckedEntry(entry, shape, builders)
            checked.append(self._counted(known[key]))
        return checked

    def _counted(self, entry: CheckedEntry) -> CheckedEntry:
        self._finding_count += len(entry.findings)
        if self._finding_count > MAX_COLLECTED_FINDINGS:
            raise TooManyFindingsError
        return entry

    def part(self, index: int) -> Part:
        """Returns the entry at an index. Part 0 holds the pairs before any header."""
        if index not in self._parts:
            self._parts[index] = Part(self.path, self._entries.at(index), self._checked[index])
        return self._parts[index]

    @cached_property
    def parts(self) -> list[Part]:
        return [self.part(index) for index in range(len(self._checked))]

    def collect(self, work: Callable[[CheckedEntry, C], Iterable[T]], context: C) -> list[tuple[Part, T]]:
        """Returns what `work` finds in each entry. It runs again only on an edited entry, or for a new context."""
        return self._placed(self._results(work, context, work))

    def findings(self, check: Callable[[CheckedEntry, C], Iterable[EntryFinding]], context: C) -> list[Finding]:
        """Returns what `check` finds in each entry, placed in the file. It runs again only where `collect` would.

        The context should come from a memoized function, which keeps it the same object while it is equal.
        """
        return [part.finding(each) for part, each in self.collect(check, context)]

    def gather(self, work: Callable[[CheckedEntry, C], Iterable[T]], context: C) -> Sequence[T]:
        """Returns what `collect` does, without the places."""
        return self._results(work, context, work).flat

    def distinct(self, work: Callable[[CheckedEntry, None], Iterable[T]]) -> frozenset[T]:
        """Returns what `gather` does, as a set."""
        return self._results(work, None, work).distinct

    def _placed(self, results: Results) -> list[tuple[Part, Any]]:
        by_entry = results.by_entry
        return [(part, each) for index in results.filled for part in [self.part(index)] for each in by_entry[index]]

    def _select(self, pick: Callable[[CheckedEntry, str], Iterable[T]], name: str) -> Results:
        return self._results(pick, sys.intern(name), (pick, name))

    def _results(self, work: Work, context: object, key: Hashable) -> Results:
        column, entries = self._columns.get(key), self._checked
        if column is None or column.context is not context:
            column = self._columns[key] = Column(work, context, entries)
        elif column.entries is not entries:
            edited: Collection[int] | None = self._entries.edited
            if edited is not None and column.entries is not self._earlier:
                edited = list(replaced(column.entries, entries)) if len(column.entries) == len(entries) else None
            column.update(entries, edited)
        return column.results

    @cached_property
    def lines(self) -> LineIndex:
        return LineIndex(self.text, hide_bom=True)

    def items(self, section: str) -> list[tuple[Part, Item]]:
        return self._placed(self._select(_items, section))

    def models(self, section: str) -> tuple[Any, ...]:
        return tuple(item.model for item in self.unplaced_items(section) if item.model is not None)

    def unplaced_items(self, section: str) -> Iterator[Item]:
        return iter(self._select(_items, section).flat)

    def table(self, section: str) -> tuple[Part, View] | None:
        """Returns the table under a top-level key that holds just one, such as `[roofline]`."""
        return next(((part, item.view) for part, item in self.items(section)), None)

    def part_with(self, key: str) -> Part | None:
        """Returns the first entry that has this top-level key."""
        return next(map(self.part, self._select(_holders, key).filled), None)

    def part_at(self, offset: int) -> tuple[Part, int] | None:
        """Returns the entry at an offset of the file, and that offset within the entry."""
        part = self.part(self._entries.index_at(offset))
        inside = part.entry.in_entry(offset)
        return None if inside is None else (part, inside)

    def lacks(self, key: str) -> bool:
        """Returns true if a top-level key is certainly absent."""
        return self.part_with(key) is None and not any(entry.could_define(key) for entry in self._with_errors)

    def knows_all(self, section: str) -> bool:
        """Returns true if no entry that could define names under this top-level key has an error.

        This is the one rule for broken text. While it is false, a check says nothing about missing names of that kind.
        """
        if section in self.format.shape.required and self.part_with(section) is None:
            return False
        return not any(entry.could_define(section) for entry in self._with_errors)

    def has_near_miss(self, key: str) -> bool:
        """Returns true if a top-level key that the engine ignores is probably a typo for this one."""
        names = self.distinct(_top_level_keys)
        return any(near_miss(name, [key]) for name in names if name not in self.format.shape.keys)

    @property
    def is_well_formed(self) -> bool:
        """Returns true if the file has no syntax error and no lost header."""
        return all(entry.root.checker.is_whole for entry in self._with_errors)

    @property
    def has_errors(self) -> bool:
        return bool(self._with_errors)

    @property
    def _with_errors(self) -> Sequence[CheckedEntry]:
        return self.gather(_if_has_error, None)

    def names(self, kind: SymbolKind) -> Sequence[str]:
        """Returns the names of this kind that the file defines, in order, each as often as it is defined."""
        return self._select(_names, kind).flat

    def name_set(self, kind: SymbolKind) -> frozenset[str]:
        return self._select(_names, kind).distinct

    def defined(self, kind: SymbolKind, names: Collection[str]) -> list[tuple[Part, Symbol]]:
        """Returns every definition of these names, in the file's order."""
        wanted = set(names)
        holders = compress(count(), map(wanted.intersection, self._select(_names, kind).by_entry)) if wanted else ()
        symbols = ((part, symbol) for part in map(self.part, holders) for symbol in part.checked.definitions)
        return [(part, symbol) for part, symbol in symbols if symbol.kind == kind and symbol.name in wanted]

    def definition(self, kind: SymbolKind, name: str) -> Place | None:
        return next((part.place(symbol.token) for part, symbol in self.defined(kind, [name])), None)

    def uses(self, kind: SymbolKind) -> list[tuple[Part, Symbol]]:
        return self._placed(self._select(_uses, kind))


def _items(entry: CheckedEntry, section: str) -> Iterator[Item]:
    return (item for item in entry.items if item.section == section)


def _holders(entry: CheckedEntry, key: str) -> list[View]:
    return [entry.root] if entry.root.has(key) else []


def _top_level_keys(entry: CheckedEntry, _: None) -> Iterable[str]:
    return entry.root.table.value


def _names(entry: CheckedEntry, kind: str) -> Iterator[str]:
    return (symbol.name for symbol in entry.definitions if symbol.kind == kind)


def _uses(entry: CheckedEntry, kind: str) -> Iterator[Symbol]:
    return (symbol for symbol in entry.symbols if symbol.kind == kind and not symbol.defines)


def _if_has_error(entry: CheckedEntry, _: None) -> list[CheckedEntry]:
    return [entry] if entry.has_error else []
