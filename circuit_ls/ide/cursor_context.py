"""This module finds what is at a position in a file. It reads only one entry, however long the file is."""

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from circuit_ls.formats.fusions.launches import KERNEL, LAUNCH
from circuit_ls.formats.layout import class_of
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.entry import Item
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.symbols import Symbol
from circuit_ls.formats.schema.types import MapOf, Type
from circuit_ls.ide.described import Described, TypedNode, describe, is_defining, typed_root, word_type
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.cursor import Cursor, Token, cursor_at
from circuit_ls.syntax.nodes import Span, Table


class Mention(NamedTuple):
    part: Part
    symbol: Symbol

    @property
    def item(self) -> Item | None:
        return next((item for item in self.part.checked.items if item.view.table is self.symbol.item), None)

    @property
    def first(self) -> "Mention":
        """Returns the first definition of a name that several headers define, like `[block.attn]` and its
        sub-tables.
        """
        part, own = self
        if not own.defines or own.item is not None:
            return self
        return Mention(part, next((each for each in part.checked.definitions if each[:2] == own[:2]), own))

    @property
    def is_definition(self) -> bool:
        return self.symbol.defines and self.first.symbol is self.symbol

    @property
    def place(self) -> Place:
        """Returns the place from the first character of the name to its last."""
        spelling = self.symbol.spelling
        return self.part.place(Span(min(span.start for span in spelling), max(span.end for span in spelling)))


class CursorContext:
    def __init__(self, project: Project, document: Document, offset: int) -> None:
        self.project = project
        self.document = document
        self.offset = offset
        self.class_name = class_of(document.path)
        self.part = (document.part_at(min(offset, len(document.text) - 1)) or (document.part(0), 0))[0]
        entry = self.part.entry
        index = bisect_right(entry.starts, offset) - 1
        self.follows_bad_header = entry.readable_pieces is not None and index >= entry.readable_pieces
        self.block = Span(entry.starts[index], entry.starts[index] + len(entry.pieces[index]))
        # This counts from the entry's start.
        self.inside = sum(map(len, entry.pieces[:index])) + offset - self.block.start

    @cached_property
    def cursor(self) -> Cursor:
        return cursor_at(self.document.text, self.offset, *self.block)

    @cached_property
    def token(self) -> Token | None:
        """Returns the word or string at the position, or None if nothing is written there."""
        token = self.cursor.token
        return token if token and token.end > token.start else None

    @cached_property
    def described(self) -> Described:
        return describe(self.document, self.cursor.token.path if self.cursor.token else ())

    @cached_property
    def token_type(self) -> Type | None:
        """Returns the token's type: that of a value, or that of a key in a map."""
        if self.cursor.token and self.cursor.token.role == "value":
            return word_type(self.described.type)
        return self.described.holder.keys if isinstance(self.described.holder, MapOf) else None

    @cached_property
    def item(self) -> Item | None:
        """Returns the rule, family or other top-level table that contains the position."""
        if self.follows_bad_header:
            # Under a bad header, the search below would wrongly find the previous entry.
            return None
        section = self.cursor.token and self.cursor.token.path[0]
        items = (item for item in reversed(self.part.checked.items) if section in (None, "", item.section))
        return next((item for item in items if item.view.table.start <= self.inside), None)

    @cached_property
    def tables(self) -> list[TypedNode]:
        """Returns the parsed tables that contain the token, starting with the outermost."""
        typed, token = typed_root(self.part.checked, self.document.format), self.cursor.token
        tables = [typed]
        for key in (step for step in (token.path[:-1] if token else ()) if isinstance(step, str)):
            if key not in typed.node.value:
                break
            items = typed.child(key).tables()
            begun = [each for each in items if each.node.start <= self.inside or each.node is typed.node.value[key]]
            if not begun:
                break
            tables.append(typed := begun[-1])
        return tables

    @property
    def item_table(self) -> Table | None:
        """Returns the table that a symbol at this position would have as its `item`."""
        return next(
            (typed.view.table for typed in self.tables[1:] if typed.shape and not self.follows_bad_header), None
        )

    @cached_property
    def mention(self) -> Mention | None:
        here = [symbol for symbol in self.part.checked.symbols if symbol.token.start <= self.inside <= symbol.token.end]
        under = [symbol for symbol in here if self.inside < symbol.token.end or self.token]
        if self.token_type and self.token_type.embeds and len(under) > 1:
            under = [symbol for symbol in under if symbol.spelling[0].start <= self.inside <= symbol.spelling[0].end]
        symbol = min(under, key=lambda each: each.token.end - each.token.start, default=None) or self._unparsed_symbol()
        return Mention(self.part, symbol) if symbol else None

    def _unparsed_symbol(self) -> Symbol | None:
        """Returns a symbol for a name in a statement that the parser could not read."""
        token, type_ = self.token, self.token_type
        if not (token and token.text and type_) or self.part.checked.root.checker.is_whole:
            return None
        kind, name = type_.symbol, token.text
        if self.described.holder in (KERNEL, LAUNCH) and token.path[-1] in KERNEL.keys:
            halves = [name if key == token.path[-1] else self.beside(key) for key in KERNEL.keys]
            kind, name = "kernel" if all(halves) else None, "::".join(filter(None, halves))
        if kind is None:
            return None
        shift = self.inside - self.offset
        whole, spelling = (Span(span.start + shift, span.end + shift) for span in (token, token.inside))
        return Symbol(kind, name, is_defining(type_), whole, (spelling,), self.item_table)

    def beside(self, key: str) -> str | None:
        """Returns the value of another key in the token's table."""
        return self.cursor.token and self.cursor.value_of((*self.cursor.token.path[:-1], key))


def context_at(project: Project, path: str, offset: int) -> CursorContext | None:
    document = project.document(path)
    return CursorContext(project, document, min(max(offset, 0), len(document.text))) if document else None
