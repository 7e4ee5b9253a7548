"""This module matches a place in a file with the description of its key."""

from collections.abc import Iterator
from typing import NamedTuple

from circuit_ls.formats.schema.checking import Checker, View
from circuit_ls.formats.schema.document import Document, Format
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.shapes import Key, TableShape, shapes_in
from circuit_ls.formats.schema.symbols import Symbol, SymbolKind
from circuit_ls.formats.schema.types import ANYTHING, UINT, ListOf, MapOf, RangeType, Text, Type
from circuit_ls.syntax.cursor import Path
from circuit_ls.syntax.nodes import Array, Table, TomlNode


class Described(NamedTuple):
    type: Type
    holder: Type = ANYTHING  # This is the type of the table that holds the path's last key.
    key: Key | None = None  # This is the last key of the path that has a description.

    def step(self, step: str | int) -> "Described":
        if isinstance(step, int):
            return self._replace(type=UINT if isinstance(self.type, RangeType) else item_type(self.type))
        holder = table_type(self.type)
        if isinstance(holder, TableShape):
            key = holder.keys.get(step)
            return Described(key.type if key else ANYTHING, holder, key)
        return Described(holder.value_type(step) if isinstance(holder, MapOf) else ANYTHING, holder, self.key)


def describe(document: Document, path: Path) -> Described:
    described = Described(document.format.shape)
    for step in path:
        described = described.step(step)
    return described


def item_type(type_: Type) -> Type:
    """Returns the type of a list's items. Any other type is returned unchanged."""
    listed = type_.narrowed("array")
    return listed.item if isinstance(listed, ListOf) else type_


def table_type(type_: Type) -> Type:
    return item_type(type_).narrowed("table")


def word_type(type_: Type) -> Type:
    return item_type(type_).narrowed("string")


def is_defining(type_: Type | None) -> bool:
    return isinstance(type_, Text) and type_.defines


def kinds_in(format_: Format) -> set[SymbolKind | None]:
    """Returns the kinds of name that the format's keys can hold."""
    types = [key.type for _, shape in shapes_in(format_.shape) for key in shape.keys.values()]
    for table in map(table_type, types):
        if isinstance(table, MapOf):
            types += [table.keys or ANYTHING, table.values if isinstance(table.values, Type) else ANYTHING]
    return {kind for word in map(word_type, types) for kind in (word.symbol, word.embeds)}


class TypedNode(NamedTuple):
    """A typed node is a value in an entry's tree, together with its description."""

    node: TomlNode
    path: Path
    described: Described
    checker: Checker
    parent: "TypedNode | None" = None

    @property
    def holder(self) -> Table | None:
        """Returns the table that has this value under a key, or None for a list item or the root."""
        return self.parent.node if self.parent and isinstance(self.parent.node, Table) else None

    @property
    def names(self) -> tuple[str, ...]:
        """Returns the keys of the path without the list positions, as a header would have them."""
        return tuple(step for step in self.path if isinstance(step, str))

    @property
    def name(self) -> str:
        return self.names[-1]

    @property
    def shape(self) -> TableShape | None:
        type_ = self.described.type.narrowed("table")
        return type_ if isinstance(type_, TableShape) else None

    @property
    def is_in_braces(self) -> bool:
        """Returns true if this table is inline, or is inside an inline table."""
        is_inline = isinstance(self.node, Table) and self.node.style == "inline"
        return is_inline or (self.parent is not None and self.parent.is_in_braces)

    def child(self, step: str | int) -> "TypedNode":
        return TypedNode(self.node.value[step], (*self.path, step), self.described.step(step), self.checker, self)

    def tables(self) -> list["TypedNode"]:
        """Returns this node if it is a table, and otherwise the tables among its items."""
        items = map(self.child, range(len(self.node.value))) if isinstance(self.node, Array) else [self]
        return [item for item in items if isinstance(item.node, Table)]

    @property
    def view(self) -> View:
        assert isinstance(self.node, Table)
        return View(self.node, self.checker)

    @property
    def definition(self) -> Symbol | None:
        """Returns the symbol that names this table, which is either its key or one of its values."""
        starts = {node.start for node in self.node.value.values() if node.kind == "string"}
        key = self.holder and self.holder.keys[self.name].start
        defined = [symbol for symbol in self.checker.symbols if symbol.defines]
        by_key = (symbol for symbol in defined if symbol.token.start == key)
        return next(by_key, None) or next((symbol for symbol in defined if symbol.token.start in starts), None)

    def down_to(self, start: int) -> list["TypedNode"]:
        """Returns the nodes that lead to the scalar or key that starts at an offset, or an empty list if none does."""
        way = [self]
        for step in _path_to(self.node, start) or ():
            way.append(way[-1].child(step))
        return way[1:]

    def walk(self) -> Iterator["TypedNode"]:
        yield self
        if isinstance(self.node, Table | Array):
            for step in self.node.value if isinstance(self.node, Table) else range(len(self.node.value)):
                yield from self.child(step).walk()


def _path_to(node: TomlNode, start: int) -> Path | None:
    if not isinstance(node, Table | Array):
        return () if node.start == start else None
    for step, child in node.value.items() if isinstance(node, Table) else enumerate(node.value):
        is_its_key = isinstance(node, Table) and node.keys[str(step)].start == start
        if (rest := () if is_its_key else _path_to(child, start)) is not None:
            return (step, *rest)
    return None


def typed_root(entry: CheckedEntry, format_: Format) -> TypedNode:
    return TypedNode(entry.root.table, (), Described(format_.shape), entry.root.checker)
