"""This module writes new TOML in the layout of the registries. tomlkit quotes the keys and values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

# A name that is a tuple is written as a dotted key.
Name = str | tuple[str, ...]
Pairs = Mapping[Any, Any]  # Each key is a `Name`.


class HeadedTable(dict[Name, Any]):
    """A section is a table that is written under its own header, rather than inline, where that is possible."""


class Commented(NamedTuple):
    """This value is written with a comment after it, so it must belong to a pair directly under a header."""

    value: Any
    comment: str


class Writer:
    def name(self, name: str) -> str:
        return _name(str(name))

    def scalar(self, value: str | float) -> str:
        return _scalar(str(value) if isinstance(value, str) else value)

    def key(self, name: Name) -> str:
        return self.name(name) if isinstance(name, str) else ".".join(map(self.name, name))

    def comment(self, text: str) -> str:
        """Returns a trailing comment. Control characters become spaces, since a line break in a name would end it."""
        return " # " + "".join(each if each.isprintable() else " " for each in text)

    def value(self, value: Any) -> str:
        if isinstance(value, Commented):
            return self.value(value.value) + self.comment(value.comment)
        if isinstance(value, Mapping):
            return f"{{ {', '.join(self.pair(*pair) for pair in value.items())} }}" if value else "{}"
        return f"[{', '.join(map(self.value, value))}]" if isinstance(value, list) else self.scalar(value)

    def pair(self, name: Name, value: Any) -> str:
        return f"{self.key(name)} = {self.value(value)}"

    def section(self, path: tuple[str, ...], value: Pairs | list[Pairs]) -> str:
        """Returns a table written under `[path]`, or each table of a list written under `[[path]]`."""
        if isinstance(value, list):
            return "\n".join(self._under(f"[[{self.key(path)}]]", path, table) for table in value)
        return self._under(f"[{self.key(path)}]", path, value)

    def _under(self, header: str, path: tuple[str, ...], table: Pairs) -> str:
        pairs = [self.pair(name, value) for name, value in table.items() if not is_section(value)]
        below = [self.section((*path, name), value) for name, value in table.items() if is_section(value)]
        return "\n".join([header, *pairs, *below])


def _name(name: str) -> str:
    import tomlkit

    return tomlkit.key(name).as_string()


def _scalar(value: str | float) -> str:
    import tomlkit

    return tomlkit.item(value).as_string()


def is_section(value: object) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, HeadedTable)


TOML = Writer()
