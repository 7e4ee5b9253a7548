"""This module holds the text of an open document.

pygls keeps a copy too, but it breaks lines at U+2028 and at form feeds, so edits corrupt its copy.
"""

from collections.abc import Iterable

from lsprotocol import types

from circuit_ls.syntax.lines import Encoding, LineIndex


class Buffer:
    def __init__(self, uri: str, text: str, version: int) -> None:
        self.uri = uri
        self.version = version
        self.lines = LineIndex(text)

    @property
    def text(self) -> str:
        return self.lines.text

    def edit(self, changes: Iterable[types.TextDocumentContentChangeEvent], version: int, encoding: Encoding) -> None:
        for change in changes:
            text = change.text
            if isinstance(change, types.TextDocumentContentChangePartial):
                ends = (change.range.start, change.range.end)
                start, end = sorted(self.lines.offset(at.line, at.character, encoding) for at in ends)
                text = self.text[:start] + text + self.text[end:]
            self.lines = LineIndex(text, self.lines)
        self.version = version
