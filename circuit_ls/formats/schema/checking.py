"""This module holds what the checks of one entry share: their findings, and which values have already failed."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import Any

from circuit_ls.errors import UserError
from circuit_ls.formats.schema.codes import CHECK_CRASHED, TOML_SYNTAX
from circuit_ls.formats.schema.findings import (
    Code,
    DropKey,
    EntryFinding,
    Related,
    Remedy,
    Unknown,
    finding,
    replacements_for,
)
from circuit_ls.formats.schema.symbols import Symbol, SymbolKind
from circuit_ls.formats.schema.wording import did_you_mean
from circuit_ls.limits import MAX_COLLECTED_FINDINGS
from circuit_ls.syntax.nodes import Array, KeyToken, Span, SyntaxFinding, Table, TomlNode

Token = TomlNode | KeyToken | Span


class TooManyFindingsError(UserError):
    def __init__(self) -> None:
        super().__init__(
            f"the file has more findings than the limit of {MAX_COLLECTED_FINDINGS}, and is not read further"
        )


def span_of(token: Token) -> Span:
    return Span(token.start, token.end)


def crash_message(error: Exception) -> str:
    """Logs the traceback of a check that has crashed, and returns the message for the user."""
    logging.getLogger(__name__).error("a check failed and was skipped", exc_info=error)
    return f"a check crashed, so this file is not fully checked; please report it ({type(error).__name__}: {error})"


class Checker:
    """A checker collects the findings and symbols of one parsed text.

    If `is_whole` is false, the text has a syntax error, so nothing is concluded from a key's absence.
    """

    def __init__(self, text: str, is_whole: bool = True) -> None:
        self.text = text
        self.is_whole = is_whole
        self.findings: list[EntryFinding] = []
        self.symbols: list[Symbol] = []
        self.error_count = 0
        self.failed: set[TomlNode] = set()  # These values are wrong themselves.
        self.with_errors: set[TomlNode] = set()  # These are wrong themselves, or contain a value that is.
        self.misspelt: set[tuple[Table, str]] = set()  # These keys are probably there under another spelling.
        self.item: Table | None = None

    def report(
        self,
        code: Code,
        at: Token,
        message: str,
        *remedies: Remedy,
        other: tuple[Token, str] | None = None,
        unknown: tuple[Unknown, ...] = (),
        stops_checks: bool = True,
    ) -> None:
        """Records a finding. An error also stops the checks that depend on its value, unless `stops_checks` is
        false.
        """
        if len(self.findings) >= MAX_COLLECTED_FINDINGS:
            raise TooManyFindingsError
        related = (Related(span_of(other[0]), other[1]),) if other else ()
        self.findings.append(finding(code, span_of(at), message, related, remedies, unknown))
        if stops_checks and code.severity == "error":
            self.error_count += 1
            if isinstance(at, TomlNode):
                self.fail(at)

    def guarded(self, check: Callable[[View], None], view: View) -> None:
        """Runs a check, and reports a crash as a finding on the table."""
        try:
            check(view)
        except TooManyFindingsError:
            raise
        except Exception as error:
            self.report(CHECK_CRASHED, view.table.header, crash_message(error))

    def syntax_findings(self, findings: Iterable[SyntaxFinding]) -> None:
        for start, end, message, first in findings:
            self.report(TOML_SYNTAX, Span(start, end), message, other=(first, "first defined here") if first else None)

    def suggest(
        self,
        code: Code,
        at: Token,
        reason: str,
        suggestion: str | None,
        otherwise: str,
        unknown: tuple[Unknown, ...] = (),
    ) -> None:
        self.report(
            code, at, reason + did_you_mean(suggestion, otherwise), *replacements_for(suggestion), unknown=unknown
        )

    def fail(self, node: TomlNode) -> None:
        self.failed.add(node)
        self.with_errors.add(node)

    def mention(
        self, kind: SymbolKind, name: str, at: Token, *spelling: Span, defines: bool = False, must_exist: bool = True
    ) -> None:
        spelling = spelling or (self.inside(at),)
        self.symbols.append(Symbol(kind, name, defines, span_of(at), spelling, self.item, must_exist))

    def inside(self, token: Token) -> Span:
        """Returns the span of a key or a string without its quotes."""
        first = self.text[token.start]
        quotes = 0 if first not in "\"'" else 3 if self.text.startswith(first * 3, token.start, token.end) else 1
        return Span(token.start + quotes, token.end - quotes)

    def part_of(self, node: TomlNode, start: int, end: int) -> Span | None:
        """Returns the span of `node.value[start:end]`, unless escapes make the written text differ from the value."""
        inside = self.inside(node)
        if self.text[inside.start : inside.end] != node.value:
            return None
        return Span(inside.start + start, inside.start + end)


class View:
    """A view is a table as a check sees it. A value that has failed is neither usable nor absent."""

    __slots__ = ("checker", "table")

    def __init__(self, table: Table, checker: Checker) -> None:
        self.table = table
        self.checker = checker

    def has(self, key: str) -> bool:
        return key in self.table.value

    def lacks(self, key: str) -> bool:
        """Returns true if the key is certainly absent."""
        return key not in self.table.value and self.checker.is_whole and (self.table, key) not in self.checker.misspelt

    def clean(self, *keys: str) -> bool:
        """Returns true if each key is certainly absent, or has a value that contains no error."""
        values, with_errors = self.table.value, self.checker.with_errors
        return all(values[key] not in with_errors if key in values else self.lacks(key) for key in keys)

    def node(self, key: str) -> TomlNode | None:
        node = self.table.value.get(key)
        return None if node in self.checker.failed else node

    def get(self, key: str, default: Any = None) -> Any:
        """Returns the plain value if it contains no error, `default` if it is certainly absent, and otherwise None."""
        node = self.table.value.get(key)
        if node is None:
            return default if self.lacks(key) else None
        return None if node in self.checker.with_errors else node.plain()

    def items(self, key: str) -> list[TomlNode]:
        """Returns the items of a list that have not failed."""
        node = self.node(key)
        return [item for item in node.value if item not in self.checker.failed] if isinstance(node, Array) else []

    def tables(self, key: str) -> list[View]:
        return [View(item, self.checker) for item in self.items(key) if isinstance(item, Table)]

    def child(self, key: str) -> View | None:
        node = self.node(key)
        return View(node, self.checker) if isinstance(node, Table) else None

    def children(self) -> dict[str, View]:
        return {key: child for key in self.table.value if (child := self.child(key))}

    def on_value(self, code: Code, key: str, message: str, *remedies: Remedy) -> None:
        self.checker.report(code, self.table.value[key], message, *remedies)

    def on_header(self, code: Code, message: str, *remedies: Remedy) -> None:
        self.checker.report(code, self.table.header, message, *remedies)

    def stray(self, code: Code, key: str, message: str) -> None:
        """Reports a key that should not be there, unless its value is already reported."""
        if self.node(key):
            self.checker.report(code, self.table.keys[key], message, DropKey(key))
            self.checker.fail(self.table.value[key])
