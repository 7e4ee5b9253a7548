"""This module gives a request handler a document's project, and converts between offsets and positions."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from lsprotocol import types

from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.server.checkout import Checkout
from circuit_ls.syntax.editing import Edit
from circuit_ls.syntax.lines import Encoding, LineIndex

if TYPE_CHECKING:
    from circuit_ls.ide.cursor_context import CursorContext
    from circuit_ls.ide.edits import Changes

FindingsOf = Callable[[Checkout, str], list[Finding]]


class OpenFile:
    def __init__(self, checkout: Checkout, path: str, encoding: Encoding, findings_of: FindingsOf) -> None:
        self.checkout = checkout
        self.project = checkout.project
        self.path = path
        self.encoding = encoding
        self._findings_of = findings_of
        self._lines: dict[str, LineIndex] = {}

    def lines(self, path: str | None = None) -> LineIndex:
        """Returns the line index of this file, or of the project's file at `path`."""
        path = path or self.path
        if path not in self._lines:
            self._lines[path] = self.checkout.lines_of(path)
        return self._lines[path]

    def offset(self, position: types.Position) -> int:
        return self.lines().offset(position.line, position.character, self.encoding)

    def cursor(self, position: types.Position) -> "CursorContext | None":
        from circuit_ls.ide.cursor_context import context_at

        return context_at(self.project, self.path, self.offset(position))

    def range(self, start: int, end: int, path: str | None = None) -> types.Range:
        first, last = (types.Position(*self.lines(path).position(at, self.encoding)) for at in (start, end))
        return types.Range(first, last)

    def location(self, place: Place) -> types.Location:
        return types.Location(self.uri_of(place.path), self.range(place.start, place.end, place.path))

    def workspace_edit(self, changes: "Changes") -> types.WorkspaceEdit:
        return types.WorkspaceEdit(
            changes={
                self.uri_of(path): [types.TextEdit(self.range(start, end, path), text) for start, end, text in edits]
                for path, edits in self._once_for_each_file(changes).items()
            }
        )

    def _once_for_each_file(self, changes: "Changes") -> "Changes":
        """Keeps one path of a file that has several, since Neovim would apply the edits of each to one buffer.

        A path that is open is preferred, and each that is open has a buffer of its own, which needs its edits.
        """
        checkout, once = self.checkout, dict[str, list[Edit]]()
        chosen = {checkout.file_of(path): path for path in (*reversed(changes), *checkout.open)}
        for path, edits in sorted(changes.items(), key=lambda change: change[0] not in checkout.open):
            once.setdefault(path if path in checkout.open else chosen[checkout.file_of(path)], edits)
        return once

    def uri_of(self, path: str) -> str:
        return self.checkout.uri_of(path)

    def findings(self) -> list[Finding]:
        """Returns the file's findings as they are published, including those that come from plans."""
        return self._findings_of(self.checkout, self.path)
