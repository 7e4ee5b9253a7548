"""Parses and checks one entry of a file. Its spans count from its own start, so it outlives edits elsewhere."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from circuit_ls.formats.schema.checking import Checker, View
from circuit_ls.formats.schema.codes import DRAFT_MARK, MISSING_HEADER, TODO_LEFT, TOML_SYNTAX, UNKNOWN_KEY
from circuit_ls.formats.schema.findings import AddHeader, EntryFinding, Respell
from circuit_ls.formats.schema.lost_headers import lost_header
from circuit_ls.formats.schema.shapes import Shape
from circuit_ls.formats.schema.wording import quote
from circuit_ls.syntax.entries import Entry
from circuit_ls.syntax.nodes import Array, Node, Span, SyntaxFault, Table
from circuit_ls.syntax.recovery import STRING_OR_COMMENT
from circuit_ls.syntax.scalars import line_end

Builder = Callable[[dict[str, Any]], Any]
Builders = Mapping[str, Builder]
_TODO = re.compile(r"^TODO\b|[:/]TODO(/|$)")
_STRING_OR_COMMENT = re.compile(STRING_OR_COMMENT)


class Item:
    """An item is a table under a top-level key, such as a rule, a family or `[roofline]`."""

    def __init__(self, section: str, view: View, build: Builder | None) -> None:
        self.section = section
        self.view = view
        self._build = build

    @cached_property
    def model(self) -> Any:
        """Returns the typed record, or None if the table is too broken to have one."""
        return self._build and self._build(self.view.table.plain())

    @property
    def id(self) -> str | None:
        node = self.view.node("id")
        return str(node.value) if node and node.kind == "string" else None

    @property
    def is_clean(self) -> bool:
        """Returns true if the table has a typed record and contains no error."""
        return self.view.table not in self.view.checker.with_errors and self.model is not None


class CheckedEntry:
    """A checked entry holds all that follows from one entry's text alone."""

    def __init__(self, entry: Entry, shape: Shape, builders: Builders) -> None:
        root, syntax_faults = entry.parse()
        checker = Checker(entry.text, is_whole=not syntax_faults and entry.readable_pieces is None)
        checker.syntax_faults(syntax_faults)
        broken = sorted({line for fault in syntax_faults if (line := _broken_line(fault, checker.text))})
        self.key = entry.key
        self.root = View(root, checker)
        self.faults = checker.faults
        self.symbols = checker.symbols
        checker.guarded(shape.check_present_keys, self.root)
        shape.check_relations(self.root)
        if "TODO" in checker.text:
            _warn_of_todos(root, "", checker)
            _warn_of_draft_comments(checker)
        has_error = any(each.severity == "error" for each in self.faults)
        has_broken_header = any(checker.text[start:end].lstrip().startswith("[") for start, end in broken)
        lost = lost_header(entry.pieces, shape) if has_error and not has_broken_header else None
        if lost:
            self.faults.clear()
            checker.is_whole, broken = False, []
            message = f"the header `[[{lost.name}]]` seems to be missing above this key"
            checker.fault(
                TOML_SYNTAX if syntax_faults else MISSING_HEADER, lost.first_key, message, AddHeader(lost.name)
            )
        self.items = list(self._items(builders, not syntax_faults and _ends_at_another_entry(entry)))
        if broken:
            # What is wrong with half a line is not worth a second finding.
            self.faults = [
                fault for fault in self.faults if fault.code == TOML_SYNTAX.name or not _within(broken, fault.place)
            ]
        self.definitions = [symbol for symbol in self.symbols if symbol.defines]
        self.is_faulty = bool(checker.error_count)
        self.has_error = not checker.is_whole or any(
            fault.severity == "error" and not _may_be_newer(fault) for fault in self.faults
        )
        self._is_unclear = not checker.is_whole or not root.value.keys() <= shape.keys.keys()

    def could_define(self, section: str) -> bool:
        """Returns true if the entry has this top-level key, or if it is unclear which keys it was meant to have."""
        return self._is_unclear or self.root.has(section)

    def views(self, section: str) -> list[View]:
        return [item.view for item in self.items if item.section == section]

    def _items(self, builders: Builders, has_all_its_tables: bool) -> Iterator[Item]:
        checker = self.root.checker
        # A word that may be newer is kept as it is written, and then matches nothing.
        has_values = not any(fault.fatal and not fault.unknown for fault in self.faults)
        for section, build in builders.items():
            table = self.root.child(section)
            for view in [table] if table else self.root.tables(section):
                is_whole = checker.is_whole or (has_all_its_tables and view.table not in checker.with_errors)
                yield Item(section, view, build if is_whole and has_values else None)


def _may_be_newer(fault: EntryFinding) -> bool:
    """Returns true for an unknown word, or an unknown key that is no likely typo.

    A newer engine may accept it, and the user then sees no error, so it must not silence other findings.
    """
    is_typo = fault.code == UNKNOWN_KEY.name and any(isinstance(remedy, Respell) for remedy in fault.remedies)
    return bool(fault.unknown) and not is_typo


def _ends_at_another_entry(entry: Entry) -> bool:
    """Returns true if the entry ends at a misspelt header such as `[[rules]]`, which is not one of its sub-tables."""
    return entry.readable_pieces is not None and "." not in entry.pieces[entry.readable_pieces].partition("]")[0]


def _warn_of_todos(node: Node, key: str, checker: Checker) -> None:
    if node in checker.failed:
        return
    if isinstance(node, Table):
        for name, value in node.value.items():
            if name == "TODO" and value not in checker.failed:
                checker.fault(TODO_LEFT, node.keys[name], f"a key of {quote(key)} is still `TODO`; name it")
            _warn_of_todos(value, name, checker)
    elif isinstance(node, Array):
        for item in node.value:
            _warn_of_todos(item, key, checker)
    elif node.kind == "string" and _TODO.search(node.value):
        checker.fault(TODO_LEFT, node, f"{quote(key)} is still to be written; replace the `TODO`")


def _warn_of_draft_comments(checker: Checker) -> None:
    for token in _STRING_OR_COMMENT.finditer(checker.text):
        before, mark, advice = token[0].rstrip().partition(DRAFT_MARK)
        if mark and before.startswith("#"):
            span = Span(token.start() + len(before), token.start() + len(before + mark + advice))
            checker.fault(TODO_LEFT, span, "a draft could not confirm this; do as the comment says, and then delete it")


def _broken_line(fault: SyntaxFault, text: str) -> Span | None:
    """Returns the line of a syntax error, or None if the line only repeats a key and so can still be read."""
    line = Span(text.rfind("\n", 0, fault.start) + 1, line_end(text, fault.start))
    return line if fault.first is None or text[line.start : fault.start].lstrip().startswith("[[") else None


def _within(lines: list[Span], span: Span) -> bool:
    index = bisect_right(lines, span.start, key=lambda line: line.start)
    return index > 0 and span.start <= lines[index - 1].end
