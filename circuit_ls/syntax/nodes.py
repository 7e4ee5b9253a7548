"""This module defines TOML values that carry their spans. Offsets count characters from the start of the parsed
text.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

Kind = Literal["string", "integer", "float", "boolean", "datetime", "array", "table", "broken"]
# A style says how a table was created: by `[a]`, as the `a` of `[a.b]`, as the `a` of `a.b = 1`, or by braces.
Style = Literal["header", "implicit", "dotted", "inline"]


class Span(NamedTuple):
    start: int
    end: int


class KeyToken(NamedTuple):
    name: str
    start: int
    end: int
    pair_start: int  # This is where the whole dotted key, or the header, begins.


class SyntaxFinding(NamedTuple):
    start: int
    end: int
    message: str
    first: Span | None = None  # If something is defined twice, this is the earlier definition.


class TomlNode:
    """A node is a TOML value with its span. A datetime keeps its text, and an unreadable value has the kind
    `broken`.
    """

    __slots__ = ("end", "kind", "start", "value")

    def __init__(self, kind: Kind, value: Any, start: int, end: int) -> None:
        self.kind = kind
        self.value = value
        self.start = start
        self.end = end

    def plain(self) -> Any:
        return self.value


class Array(TomlNode):
    __slots__ = ("of_headers",)
    value: list[TomlNode]

    def __init__(self, start: int, end: int, of_headers: bool = False) -> None:
        super().__init__("array", [], start, end)
        self.of_headers = of_headers  # An array written as `[[name]]` has its first header as its span.

    def plain(self) -> list[Any]:
        return [item.plain() for item in self.value]


class Table(TomlNode):
    """A table maps keys to nodes. Its span is that of its braces, its header, or the key that implies it."""

    __slots__ = ("body_end", "keys", "repeats", "style")
    value: dict[str, TomlNode]

    def __init__(self, style: Style, start: int, end: int) -> None:
        super().__init__("table", {}, start, end)
        self.style = style
        self.keys: dict[str, KeyToken] = {}
        # These are later mentions of a key, like the second `a` in `a.b = 1`, `a.c = 2`.
        self.repeats: list[KeyToken] | None = None
        self.body_end = end  # This is the end of the last pair directly under the header or inside the braces.

    @property
    def header(self) -> Span:
        return Span(self.start, self.start + 1 if self.style == "inline" else self.end)

    def mentions(self, name: str) -> list[KeyToken]:
        return [self.keys[name], *(token for token in self.repeats or () if token.name == name)]

    def plain(self) -> dict[str, Any]:
        return {name: node.plain() for name, node in self.value.items()}
