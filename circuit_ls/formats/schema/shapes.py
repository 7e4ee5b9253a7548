"""This module describes tables with named keys, so that each key's type and meaning are written only once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from circuit_ls.formats.schema.checking import Checker, View
from circuit_ls.formats.schema.codes import KEY_NEAR_MISS, MISSING_KEY, UNKNOWN_KEY
from circuit_ls.formats.schema.findings import AddKeys, Code, DropKey, Remedy, UnknownKey, replacements_for
from circuit_ls.formats.schema.types import ANYTHING, Either, ListOf, MapOf, Type
from circuit_ls.formats.schema.wording import closest_word, did_you_mean, listed, near_miss, quote
from circuit_ls.syntax.nodes import Array, Table, TomlNode

Check = Callable[[View], None]


class Key(NamedTuple):
    name: str
    type: Type
    doc: str
    required: bool = True
    by_majority: bool = False  # Such a key is required once more than half of the file's tables of its shape have it.
    example: object = None  # Snippets start from this value, and include an optional key if it has one.


def optional(name: str, type_: Type, doc: str, example: object = None) -> Key:
    return Key(name, type_, doc, required=False, example=example)


def carried(names: str, doc: str) -> list[Key]:
    """Returns optional keys whose values are not checked, from names separated by spaces."""
    return [optional(name, ANYTHING, doc) for name in names.split()]


class TableShape(Type):
    """A shape is the type of a table. `noun` names it in messages, and an open one takes keys that are not listed."""

    kinds = ("table",)
    label = "a table"

    def __init__(self, noun: str, keys: Iterable[Key], is_open: bool = False, unknown: Code = UNKNOWN_KEY) -> None:
        self.noun = noun
        self.keys = {key.name: key for key in keys}
        self.is_open = is_open
        self.unknown = unknown
        self.required = [key.name for key in self.keys.values() if key.required]
        self.checks: list[Check] = []

    def also(self, check: Check) -> Check:
        """Registers a check that relates several keys. Such checks run in order, after those of each value."""
        self.checks.append(check)
        return check

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        assert isinstance(node, Table)
        view = View(node, checker)
        is_item = checker.item is None
        if is_item:
            checker.item = node
        self.check_present_keys(view)
        for name in self.required:
            if view.lacks(name):
                view.on_header(MISSING_KEY, self.missing_message(name), AddKeys((name,)))
                checker.misspelt.add((node, name))
            elif not view.has(name):
                checker.error_count += 1  # Another error hides the key, but the table still cannot be used.
        self.check_relations(view)
        if is_item:
            checker.item = None

    def missing_message(self, name: str) -> str:
        return f"{self.noun} needs the key {quote(name)}, which takes {self.keys[name].type.label}"

    def check_present_keys(self, view: View) -> None:
        for name, value in list(view.table.value.items()):
            if described := self.keys.get(name):
                described.type.check(value, name, view.checker)
            elif self.is_open:
                self._warn_of_near_miss(view, name)
            else:
                self._refuse(view, name)

    def check_relations(self, view: View) -> None:
        for check in self.checks:
            view.checker.guarded(check, view)

    def _unknown(self, name: str) -> tuple[UnknownKey]:
        return (UnknownKey(name, tuple(self.keys), tuple(self.required)),)

    def _refuse(self, view: View, name: str) -> None:
        table, checker = view.table, view.checker
        token, value, reason = table.keys[name], table.value[name], f"{self.noun} has no key {quote(name)}"
        report = partial(checker.report, self.unknown, token)
        if meant := closest_word(name, [key for key in self.keys if key not in table.value]):
            remedies: tuple[Remedy, ...] = (*replacements_for(meant), DropKey(name))
            if meant not in self.required:
                report(reason + did_you_mean(meant), *remedies, unknown=self._unknown(name))
                checker.misspelt.add((table, meant))
            elif checker.is_whole:
                report(reason + did_you_mean(meant), *remedies, stops_checks=False)
                self._read_as(view, name, str(meant))
            else:
                report(reason + did_you_mean(meant), *remedies)
                checker.misspelt.add((table, meant))
            return
        present = closest_word(name, self.keys)
        if present and _can_be_added_to(value) and _can_be_added_to(table.value[present]):
            checker.suggest(self.unknown, token, reason, present, "", self._unknown(name))
            if checker.item:
                checker.fail(table.value[present])  # That value lacks the items that are under the misspelt name.
            return
        advice = f"{quote(present)} is already set" if present else f"its keys are {listed(self.keys, 'and', most=24)}"
        report(f"{reason}; {advice}", DropKey(name), unknown=self._unknown(name), stops_checks=False)

    def _read_as(self, view: View, name: str, meant: str) -> None:
        """Reads a misspelt required key as the right one, so that the table can still be planned with."""
        table, expected = view.table, self.keys[meant].type
        if table.value[name].kind in expected.kinds:
            table.value[meant], table.keys[meant] = table.value[name], table.keys[name]
            expected.check(table.value[meant], meant, view.checker)

    def _warn_of_near_miss(self, view: View, name: str) -> None:
        table, checker = view.table, view.checker
        token = table.keys[name]
        if meant := closest_word(name, [key for key in self.required if view.lacks(key)]):
            checker.suggest(
                MISSING_KEY, token, f"{self.noun} needs the key {quote(meant)}, and has {quote(name)}", meant, ""
            )
            checker.misspelt.add((table, meant))
        elif meant := near_miss(name, [key for key in self.keys if key not in table.value]):
            checker.suggest(KEY_NEAR_MISS, token, f"the engine ignores {quote(name)}", meant, "", self._unknown(name))


def shapes_in(type_: Type, path: str = "") -> Iterator[tuple[str, TableShape]]:
    """Yields every table at or below a type, with its dotted path. `*` in a path means a free key."""
    if isinstance(type_, TableShape):
        yield path, type_
        for key in type_.keys.values():
            yield from shapes_in(key.type, f"{path}.{key.name}".lstrip("."))
    elif isinstance(type_, ListOf):
        yield from shapes_in(type_.item, path)
    elif isinstance(type_, Either):
        for option in type_.options:
            yield from shapes_in(option, path)
    elif isinstance(type_, MapOf) and isinstance(type_.values, Type):
        yield from shapes_in(type_.values, f"{path}.*")


def _can_be_added_to(node: TomlNode) -> bool:
    """Returns true if several headers or dotted keys may add to the value."""
    return node.of_headers if isinstance(node, Array) else isinstance(node, Table) and node.style != "inline"
