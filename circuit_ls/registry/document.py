"""A registry file, parsed and checked entry by entry. After an edit only the changed entries are read again."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from circuit_ls.registry.checking import Checker, Token, View
from circuit_ls.registry.findings import Fault, Finding, Place, Related
from circuit_ls.registry.shapes import Shape
from circuit_ls.registry.shared_codes import TOML_SYNTAX
from circuit_ls.registry.symbols import Symbol, SymbolKind
from circuit_ls.registry.wording import near_miss
from circuit_ls.syntax.blocks import Blocks, split
from circuit_ls.syntax.entries import Entry, group
from circuit_ls.syntax.lines import LineIndex
from circuit_ls.syntax.nodes import Span
from circuit_ls.syntax.parser import parse
from circuit_ls.syntax.scalars import line_end

C = TypeVar("C")
T = TypeVar("T")
_WORD = re.compile(r"[\w:.-]+")


class Format(NamedTuple):
    """`builders` make the typed model of each table under a top-level key; `checks` relate the entries."""

    file_name: str
    shape: Shape
    builders: Mapping[str, Callable[[dict[str, Any]], Any]]
    checks: Sequence[Callable[[Document], Iterator[Finding]]] = ()

    def is_misspelt(self, name: str) -> bool:
        """Whether a header's first key is a known one, mistyped or half typed."""
        known = self.shape.keys
        if name in known or self.shape.is_open:
            return False
        return any(key.startswith(name) for key in known) or near_miss(name, known) is not None


class Item(NamedTuple):
    """A table under a top-level key: a rule, a family, `[roofline]`."""

    section: str
    view: View
    model: Any  # None if the table is too broken to have one

    @property
    def id(self) -> str | None:
        node = self.view.node("id")
        return str(node.value) if node and node.kind == "string" else None


class CheckedEntry:
    """All that follows from one entry's text alone."""

    def __init__(self, entry: Entry, format_: Format) -> None:
        root, syntax_faults = entry.parse()
        checker = Checker(entry.text, is_whole=not syntax_faults and entry.readable_pieces is None)
        for fault in syntax_faults:
            other = (fault.first, "first defined here") if fault.first else None
            checker.fault(TOML_SYNTAX, Span(fault.start, fault.end), fault.message, other=other)
        spoilt = sorted({_line_at(checker.text, fault.start) for fault in syntax_faults if fault.first is None})
        checker.spoilt_lines = [checker.text[start:end].strip() for start, end in spoilt]
        self.root = View(root, checker)
        self.faults = checker.faults
        self.symbols = checker.symbols
        format_.shape.check_present_keys(self.root)
        format_.shape.check_relations(self.root)
        self.items = list(self._items(format_))
        if spoilt:
            # What is wrong with half a line is not worth a second finding.
            self.faults = [
                fault for fault in self.faults if fault.code is TOML_SYNTAX or not _within(spoilt, fault.span)
            ]
        self.definitions = [symbol for symbol in self.symbols if symbol.defines]
        self.is_faulty = bool(checker.error_count)
        self._uses: dict[SymbolKind, list[Symbol]] = {}
        self._derived: dict[object, tuple[object, Any]] = {}

    def derive(self, work: Callable[[CheckedEntry, C], Iterable[T]], context: C) -> tuple[T, ...]:
        """What `work` finds here. It runs again only when it is given another context object."""
        known = self._derived.get(work)
        if known is None or known[0] is not context:
            known = self._derived[work] = (context, tuple(work(self, context)))
        results: tuple[T, ...] = known[1]
        return results

    def views(self, section: str) -> list[View]:
        return [item.view for item in self.items if item.section == section]

    def uses(self, kind: SymbolKind) -> list[Symbol]:
        if kind not in self._uses:
            self._uses[kind] = [symbol for symbol in self.symbols if symbol.kind == kind and not symbol.defines]
        return self._uses[kind]

    def _items(self, format_: Format) -> Iterator[Item]:
        checker = self.root.checker
        can_build = checker.is_whole and not any(fault.fatal for fault in self.faults)
        for section, build in format_.builders.items():
            table = self.root.child(section)
            for view in [table] if table else self.root.tables(section):
                yield Item(section, view, build(view.table.plain()) if can_build else None)

    @cached_property
    def loose_words(self) -> frozenset[str]:
        """Names that a faulty entry may have been meant to define."""
        words = frozenset(_WORD.findall(self.root.checker.text) if self.is_faulty else ())
        return words - {symbol.name for symbol in self.definitions}


def _line_at(text: str, offset: int) -> Span:
    return Span(text.rfind("\n", 0, offset) + 1, line_end(text, offset))


def _within(lines: list[Span], span: Span) -> bool:
    index = bisect_right(lines, span.start, key=lambda line: line.start)
    return index > 0 and span.start <= lines[index - 1].end


class Part:
    """A checked entry at its place in one version of a file."""

    __slots__ = ("checked", "entry", "path")

    def __init__(self, path: str, entry: Entry, checked: CheckedEntry) -> None:
        self.path = path
        self.entry = entry
        self.checked = checked

    def place(self, token: Token) -> Place:
        return Place(self.path, *self.entry.in_file(token.start, token.end))

    def finding(self, fault: Fault) -> Finding:
        code, span, message, remedies, other, fatal = fault
        related = (Related(self.place(other[0]), other[1]),) if other else ()
        return Finding(code.name, code.severity, self.place(span), message, related, remedies, fatal)


class Document:
    def __init__(self, path: str, text: str, format_: Format, previous: Document | None = None) -> None:
        self.path = path
        self.text = text
        self.format = format_
        self._blocks: Blocks = split(text, previous._blocks if previous else None)
        self._preamble_keys: frozenset[str] = self._read_preamble(previous)
        known: dict[object, CheckedEntry] = previous._checked if previous else {}
        self._checked: dict[object, CheckedEntry] = {}
        self.parts: list[Part] = []
        for entry in group(self._blocks, self._preamble_keys, format_.is_misspelt):
            key = entry.key
            checked = self._checked[key] = known.get(key) or self._checked.get(key) or CheckedEntry(entry, format_)
            self.parts.append(Part(path, entry, checked))

    def _read_preamble(self, previous: Document | None) -> frozenset[str]:
        preamble = self._blocks.blocks[0].text
        if previous and previous._blocks.blocks[0].text == preamble:
            return previous._preamble_keys
        return frozenset(parse(preamble).root.value)

    @cached_property
    def lines(self) -> LineIndex:
        return LineIndex(self.text, hide_bom=True)

    def items(self, section: str) -> list[tuple[Part, Item]]:
        return [(part, item) for part in self.parts for item in part.checked.items if item.section == section]

    def models(self, section: str) -> tuple[Any, ...]:
        return tuple(item.model for _, item in self.items(section) if item.model is not None)

    def table(self, section: str) -> tuple[Part, View] | None:
        """The table under a top-level key that holds just one, such as `[roofline]`."""
        return next(((part, item.view) for part, item in self.items(section)), None)

    def part_with(self, key: str) -> Part | None:
        """The first entry that has this top-level key."""
        return next((part for part in self.parts if key in part.checked.root.table.value), None)

    def part_at(self, offset: int) -> tuple[Part, int] | None:
        """The entry at an offset of the file, and that offset within the entry."""
        for part in reversed(self.parts):
            if part.entry.starts[0] <= offset and (inside := part.entry.in_entry(offset)) is not None:
                return part, inside
        return None

    def lacks(self, key: str) -> bool:
        """Whether a top-level key is certainly absent."""
        return self.part_with(key) is None and not self.may_hide(key)

    def is_sound(self, section: str) -> bool:
        """Whether all the names defined under a top-level key are known, or a fault may hide some."""
        holders = [part.checked.root for part in self.parts if section in part.checked.root.table.value]
        if not holders:
            return not self.may_hide(section) and section not in self.format.shape.required
        return (
            not self.may_hide(section)
            and all(root.checker.is_whole and root.node(section) for root in holders)
            and all(item.id is not None for _, item in self.items(section))
        )

    def may_define(self, section: str, name: str) -> bool:
        """Whether a fault may be all that keeps a table under this top-level key from having this id."""
        return name in self.loose_words or any(item.id is None for _, item in self.items(section))

    @cached_property
    def is_well_formed(self) -> bool:
        return all(part.checked.root.checker.is_whole for part in self.parts)

    def may_hide(self, key: str) -> bool:
        """Whether a fault may keep some tables under a top-level key from being seen."""
        return any(
            part.entry.readable_pieces is not None
            or (part.checked.root.table, key) in part.checked.root.checker.misspelt
            or (not part.checked.root.checker.is_whole and (part is self.parts[0] or key in part.checked.loose_words))
            for part in self.parts
            if part.checked.is_faulty
        )

    @cached_property
    def definitions(self) -> dict[SymbolKind, dict[str, tuple[Part, Symbol]]]:
        """The first definition of each name."""
        index: dict[SymbolKind, dict[str, tuple[Part, Symbol]]] = {}
        for part in reversed(self.parts):
            for symbol in reversed(part.checked.definitions):
                index.setdefault(symbol.kind, {})[symbol.name] = (part, symbol)
        return index

    def definition(self, kind: SymbolKind, name: str) -> Place | None:
        found = self.definitions.get(kind, {}).get(name)
        return found[0].place(found[1].token) if found else None

    @cached_property
    def loose_words(self) -> frozenset[str]:
        return frozenset().union(*(part.checked.loose_words for part in self.parts if part.checked.is_faulty))
