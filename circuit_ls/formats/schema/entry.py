"""This module parses and checks one entry of a file. Its spans count from its own start, so it outlives edits
elsewhere.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from circuit_ls.formats.schema.checking import Checker, View
from circuit_ls.formats.schema.codes import DRAFT_MARK, MISSING_HEADER, TODO_LEFT, TOML_SYNTAX, UNKNOWN_KEY
from circuit_ls.formats.schema.findings import AddHeader, EntryFinding, Replace
from circuit_ls.formats.schema.lost_headers import lost_header
from circuit_ls.formats.schema.shapes import TableShape
from circuit_ls.formats.schema.wording import quote
from circuit_ls.syntax.entries import Entry
from circuit_ls.syntax.nodes import Array, Span, SyntaxFinding, Table, TomlNode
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

    def __init__(self, entry: Entry, shape: TableShape, builders: Builders) -> None:
        root, syntax_findings = entry.parse()
        checker = Checker(entry.text, is_whole=not syntax_findings and entry.readable_pieces is None)
        checker.syntax_findings(syntax_findings)
        broken = sorted({line for found in syntax_findings if (line := _broken_line(found, checker.text))})
        self.key = entry.key
        self.root = View(root, checker)
        self.findings = checker.findings
        self.symbols = checker.symbols
        checker.guarded(shape.check_present_keys, self.root)
        shape.check_relations(self.root)
        if "TODO" in checker.text:
            _warn_of_todos(root, "", checker)
            _warn_of_draft_comments(checker)
        has_error = any(each.severity == "error" for each in self.findings)
        has_broken_header = any(checker.text[start:end].lstrip().startswith("[") for start, end in broken)
        lost = lost_header(entry.pieces, shape) if has_error and not has_broken_header else None
        if lost:
            self.findings.clear()
            checker.is_whole, broken = False, []
            message = f"the header `[[{lost.name}]]` seems to be missing above this key"
            checker.report(
                TOML_SYNTAX if syntax_findings else MISSING_HEADER, lost.first_key, message, AddHeader(lost.name)
            )
        self.items = list(self._items(builders, not syntax_findings and _ends_at_another_entry(entry)))
        if broken:
            # A line that could only be half read gets no finding besides its syntax error.
            self.findings = [
                found for found in self.findings if found.code == TOML_SYNTAX.name or not _within(broken, found.place)
            ]
        self.definitions = [symbol for symbol in self.symbols if symbol.defines]
        self.has_errors = bool(checker.error_count)
        self.has_error = not checker.is_whole or any(
            found.severity == "error" and not _may_be_newer(found) for found in self.findings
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
        has_values = not any(found.fatal and not found.unknown for found in self.findings)
        for section, build in builders.items():
            table = self.root.child(section)
            for view in [table] if table else self.root.tables(section):
                is_whole = checker.is_whole or (has_all_its_tables and view.table not in checker.with_errors)
                yield Item(section, view, build if is_whole and has_values else None)


def _may_be_newer(found: EntryFinding) -> bool:
    """Returns true for an unknown word, or an unknown key that is no likely typo.

    A newer engine may accept it, and the user then sees no error, so it must not silence other findings.
    """
    is_typo = found.code == UNKNOWN_KEY.name and any(isinstance(remedy, Replace) for remedy in found.remedies)
    return bool(found.unknown) and not is_typo


def _ends_at_another_entry(entry: Entry) -> bool:
    """Returns true if the entry ends at a misspelt header such as `[[rules]]`, which is not one of its sub-tables."""
    return entry.readable_pieces is not None and "." not in entry.pieces[entry.readable_pieces].partition("]")[0]


def _warn_of_todos(node: TomlNode, key: str, checker: Checker) -> None:
    if node in checker.failed:
        return
    if isinstance(node, Table):
        for name, value in node.value.items():
            if name == "TODO" and value not in checker.failed:
                checker.report(TODO_LEFT, node.keys[name], f"a key of {quote(key)} is still `TODO`; name it")
            _warn_of_todos(value, name, checker)
    elif isinstance(node, Array):
        for item in node.value:
            _warn_of_todos(item, key, checker)
    elif node.kind == "string" and _TODO.search(node.value):
        checker.report(TODO_LEFT, node, f"{quote(key)} is still to be written; replace the `TODO`")


def _warn_of_draft_comments(checker: Checker) -> None:
    for token in _STRING_OR_COMMENT.finditer(checker.text):
        before, mark, advice = token[0].rstrip().partition(DRAFT_MARK)
        if mark and before.startswith("#"):
            span = Span(token.start() + len(before), token.start() + len(before + mark + advice))
            checker.report(
                TODO_LEFT, span, "a draft could not confirm this; do as the comment says, and then delete it"
            )


def _broken_line(found: SyntaxFinding, text: str) -> Span | None:
    """Returns the line of a syntax error, or None if the line only repeats a key and so can still be read."""
    line = Span(text.rfind("\n", 0, found.start) + 1, line_end(text, found.start))
    return line if found.first is None or text[line.start : found.start].lstrip().startswith("[[") else None


def _within(lines: list[Span], span: Span) -> bool:
    index = bisect_right(lines, span.start, key=lambda line: line.start)
    return index > 0 and span.start <= lines[index - 1].end
