"""TOML values that remember where they stand. Offsets count characters from the start of the parsed text."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

Kind = Literal["string", "integer", "float", "boolean", "datetime", "array", "table", "broken"]
# How a table came to be: by `[a]`, as the `a` of `[a.b]`, as the `a` of `a.b = 1`, or by braces.
Style = Literal["header", "implicit", "dotted", "inline"]


class Span(NamedTuple):
    start: int
    end: int


class KeyToken(NamedTuple):
    name: str
    start: int
    end: int
    pair_start: int  # where the whole dotted key, or the header, begins


class SyntaxFault(NamedTuple):
    start: int
    end: int
    message: str
    first: Span | None = None  # the earlier definition, for something defined twice


class Node:
    """A value. A datetime keeps its text; a value that could not be read is `broken`."""

    __slots__ = ("end", "kind", "start", "value")

    def __init__(self, kind: Kind, value: Any, start: int, end: int) -> None:
        self.kind = kind
        self.value = value
        self.start = start
        self.end = end

    def plain(self) -> Any:
        return self.value


class Array(Node):
    __slots__ = ("of_headers",)
    value: list[Node]

    def __init__(self, start: int, end: int, of_headers: bool = False) -> None:
        super().__init__("array", [], start, end)
        self.of_headers = of_headers  # written as `[[name]]`; its span is then the first header

    def plain(self) -> list[Any]:
        return [item.plain() for item in self.value]


class Table(Node):
    """Its span is its braces, its header, or the key that implies it."""

    __slots__ = ("body_end", "keys", "repeats", "style")
    value: dict[str, Node]

    def __init__(self, style: Style, start: int, end: int) -> None:
        super().__init__("table", {}, start, end)
        self.style = style
        self.keys: dict[str, KeyToken] = {}
        self.repeats: list[KeyToken] | None = None  # later mentions of a key, as in `a.b = 1`, `a.c = 2`
        self.body_end = end  # where the last pair written directly under its header, or in its braces, ends

    @property
    def header(self) -> Span:
        return Span(self.start, self.start + 1 if self.style == "inline" else self.end)

    def mentions(self, name: str) -> list[KeyToken]:
        return [self.keys[name], *(token for token in self.repeats or () if token.name == name)]

    def plain(self) -> dict[str, Any]:
        return {name: node.plain() for name, node in self.value.items()}
