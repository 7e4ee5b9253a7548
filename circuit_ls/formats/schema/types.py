"""This module describes the types of values as data, which checks, hovers, completion and the manual all read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType

from circuit_ls.formats.schema.checking import Checker
from circuit_ls.formats.schema.codes import RANGE_EXTRA_ITEMS, WRONG_TYPE
from circuit_ls.formats.schema.findings import Code, SwapRange, UnknownWord
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.formats.schema.wording import closest_word, listed, quote
from circuit_ls.syntax.nodes import Kind, Table, TomlNode

_KIND_LABELS = {
    "string": "the string",
    "integer": "the integer",
    "float": "the float",
    "boolean": "the boolean",
    "datetime": "the date",
    "array": "a list",
    "table": "a table",
}


class Type:
    """This is the base of all value types. By itself it accepts any value."""

    kinds: tuple[Kind, ...] = ("string", "integer", "float", "boolean", "datetime", "array", "table")
    label = "any value"
    words: Mapping[str, str] = MappingProxyType({})  # Completion offers these values, with their meanings.
    symbol: SymbolKind | None = None
    embeds: SymbolKind | None = None  # A string of this type contains names of this kind.

    def check(self, node: TomlNode, key: str, checker: Checker) -> None:
        errors_before = checker.error_count
        if node.kind in self.kinds:
            self.inspect(node, key, checker)
        elif node.kind == "broken":
            checker.error_count += 1
            checker.fail(node)
        else:
            self.reject(node, key, checker)
        if checker.error_count != errors_before:
            checker.with_errors.add(node)

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        """Checks a value that is of the right TOML type."""

    def reject(self, node: TomlNode, key: str, checker: Checker) -> None:
        checker.report(WRONG_TYPE, node, f"{quote(key)} takes {self.label}, not {describe(node)}")

    def narrowed(self, kind: Kind) -> Type:
        """Returns the type that a value of this TOML kind is read as."""
        return self


def describe(node: TomlNode) -> str:
    label = _KIND_LABELS[node.kind]
    return label if node.kind in ("array", "table") else f"{label} {quote(node.value)}"


class Flag(Type):
    kinds = ("boolean",)
    label = "`true` or `false`"


class Number(Type):
    """This type accepts a number. A value that fails `test` gives `code`, and `must` says in words what passes."""

    kinds: tuple[Kind, ...] = ("float", "integer")
    label = "a number"

    def __init__(self, code: Code | None = None, test: Callable[[float], bool] | None = None, must: str = "") -> None:
        self.code, self.test, self.must = code, test, must

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        if self.code and self.test and not self.test(node.value):
            checker.report(self.code, node, f"{quote(key)} is {quote(node.value)}, but must be {self.must}")


class Integer(Number):
    kinds = ("integer",)
    label = "an integer"


class UInt(Integer):
    label = "an integer from 0"
    limit = 2**64

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        if 0 <= node.value < self.limit:
            super().inspect(node, key, checker)
        else:
            self.reject(node, key, checker)


class U32(UInt):
    label = "an integer from 0 to 4294967295"
    limit = 2**32


class Text(Type):
    """This type accepts a string, which may define or name a symbol. One of only white space gives the code `blank`."""

    kinds = ("string",)
    label = "a string"

    def __init__(
        self,
        blank: Code | None = None,
        names: SymbolKind | None = None,
        defines: bool = False,
        embeds: SymbolKind | None = None,
    ) -> None:
        self.blank, self.symbol, self.defines, self.embeds = blank, names, defines, embeds

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        if self.blank and not node.value.strip():
            checker.report(self.blank, node, f"{quote(key)} is blank; it needs some text")
        elif self.symbol:
            checker.mention(self.symbol, node.value, node, defines=self.defines)


class Word(Text):
    """This type accepts one of `words`, or whatever passes `accepts`, which `forms` describes.

    `unknown_in` gives the words of a refused text that a newer engine might have.
    """

    def __init__(
        self,
        code: Code,
        words: Mapping[str, str],
        accepts: Callable[[str], object] | None = None,
        forms: str | None = None,
        unknown_in: Callable[[str], tuple[UnknownWord, ...]] = lambda _: (),
    ) -> None:
        super().__init__()
        self.code, self.words, self.unknown_in = code, words, unknown_in
        self.accepts = accepts or words.__contains__
        self.label = forms or listed(words)

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        if not self.accepts(node.value):
            reason = f"{quote(key)} does not take {quote(node.value)}"
            meant = closest_word(node.value, self.words)
            checker.suggest(self.code, node, reason, meant, f"expected {self.label}", self.unknown_in(node.value))


class RangeType(Type):
    kinds = ("array",)
    label = "a range `[lo, hi]` with 1 ≤ lo ≤ hi"

    def __init__(self, zero: Code, inverted: Code | None = None) -> None:
        self.zero, self.inverted = zero, inverted or zero

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        if len(node.value) < 2:
            checker.report(WRONG_TYPE, node, f"{quote(key)} takes a range of two integers, such as `[1, 8]`")
            return
        ends = node.value[:2]
        for end in ends:
            UINT.check(end, key, checker)
        if not checker.failed.isdisjoint(ends):
            return
        lo, hi = (end.value for end in ends)
        if lo == 0:
            checker.report(self.zero, node, f"{quote(key)} is `[0, {hi}]`, but a range starts at 1 or more")
        elif lo > hi:
            message = f"{quote(key)} is `[{lo}, {hi}]`, which holds nothing; the lower end comes first"
            checker.report(self.inverted, node, message, *([SwapRange(lo, hi)] if hi else []))
        elif len(node.value) > 2:
            message = f"{quote(key)} is a range, not a list: the engine reads `[{lo}, {hi}]` and drops the rest"
            checker.report(RANGE_EXTRA_ITEMS, node, message)


class ListOf(Type):
    kinds = ("array",)

    def __init__(self, item: Type, empty: Code | None = None) -> None:
        self.item, self.empty = item, empty
        self.label = "a list of tables" if item.kinds == ("table",) else f"a list, each item {item.label}"

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        if self.empty and not node.value:
            checker.report(self.empty, node, f"{quote(key)} is empty; it needs at least one item")
        for item in node.value:
            self.item.check(item, key, checker)

    def reject(self, node: TomlNode, key: str, checker: Checker) -> None:
        if isinstance(node, Table) and node.style == "header" and "table" in self.item.kinds:
            checker.report(WRONG_TYPE, node, f"{quote(key)} takes a list of tables; write its header as `[[...]]`")
        else:
            super().reject(node, key, checker)


class MapOf(Type):
    """This type accepts a table with free keys. `values` may be a function of the key."""

    kinds = ("table",)
    label = "a table"

    def __init__(
        self, values: Type | Callable[[str], Type], keys: Type | None = None, empty: Code | None = None
    ) -> None:
        self.values, self.keys, self.empty = values, keys, empty
        if isinstance(values, Type):
            self.label = f"a table, each value {values.label}"

    def value_type(self, name: str) -> Type:
        return self.values if isinstance(self.values, Type) else self.values(name)

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        assert isinstance(node, Table)
        if self.empty and not node.value:
            checker.report(self.empty, node, f"{quote(key)} is empty; it needs at least one key")
        for name, value in node.value.items():
            if self._key_passes(node, name, key, checker):
                self.value_type(name).check(value, name, checker)
            else:
                checker.fail(value)

    def _key_passes(self, table: Table, name: str, key: str, checker: Checker) -> bool:
        if self.keys is None:
            return True
        errors_before = checker.error_count
        for token in table.mentions(name) if self.keys.symbol else [table.keys[name]]:
            self.keys.check(TomlNode("string", name, token.start, token.end), key, checker)
            if checker.error_count != errors_before:
                return False
        return True


class Either(Type):
    """This type reads a value as the first of its options that accepts the value's TOML kind."""

    def __init__(self, *options: Type) -> None:
        self.options = options
        self.kinds = tuple(kind for option in options for kind in option.kinds)
        self.label = "; or ".join(option.label for option in options)

    def narrowed(self, kind: Kind) -> Type:
        return next((option for option in self.options if kind in option.kinds), self.options[0])

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        self.narrowed(node.kind).inspect(node, key, checker)


class Lenient(Either):
    """This type ignores a value of another TOML kind, as the engine does for such keys."""

    def reject(self, node: TomlNode, key: str, checker: Checker) -> None:
        pass


ANYTHING = Type()
BOOL = Flag()
NUM = Number()
INT = Integer()
UINT = UInt()
UINT32 = U32()
STR = Text()
STRINGS = ListOf(STR)
STRING_MAP = MapOf(STR)
