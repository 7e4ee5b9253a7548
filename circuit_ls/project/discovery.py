"""This module finds a family's points in the sources, by following its `[[family.discover]]` recipes."""

from collections.abc import Mapping
from typing import NamedTuple

from circuit_ls.formats.records import Discover
from circuit_ls.formats.schema.wording import quote
from circuit_ls.project.files import walk
from circuit_ls.project.memo import memoized
from circuit_ls.project.store import Store

_SEARCHED = ("kernels/", "crates/")
WrittenCalls = Mapping[int, list[str]]  # This maps the line of each call of a macro to its arguments.


class Call(NamedTuple):
    line: int  # Lines count from 1.
    values: Mapping[str, str]
    reason: str | None = None  # This says why the recipe cannot read the call.


def glob_matches(glob: str, path: str) -> bool:
    """Matches a glob whose `*` spans slashes too. It uses no regular expression, which could backtrack forever."""
    first, *pieces = glob.split("*")
    if not pieces:
        return path == glob
    if not path.startswith(first):
        return False
    at = len(first)
    for piece in pieces[:-1]:
        if (at := path.find(piece, at)) < 0:
            return False
        at += len(piece)
    return path[at:].endswith(pieces[-1])


@memoized
def glob_finds(store: Store, glob: str) -> tuple[str, ...]:
    fixed = glob.partition("*")[0]
    folder = fixed.rpartition("/")[0]
    if not fixed.startswith(_SEARCHED):
        paths = tuple(path for top in _SEARCHED if top.startswith(fixed) for path in _below(store, top[:-1]))
    elif "*" in glob:
        paths = _below(store, folder)
    else:
        paths = tuple(f"{folder}/{name}" for name in store.listing(folder).files)
    return tuple(path for path in paths if glob_matches(glob, path))


@memoized
def _below(store: Store, folder: str) -> tuple[str, ...]:
    return tuple(walk(store.files, folder))


@memoized
def written_calls(store: Store, path: str, macro: str) -> WrittenCalls | None:
    """Returns the calls of a macro in a file, or None if the file cannot be read."""
    text = store.answer(path)
    return _written_calls(macro, text) if isinstance(text, str) else None


def _written_calls(macro: str, text: str) -> WrittenCalls:
    opening = f"{macro}("
    lines = enumerate(map(str.lstrip, text.split("\n") if opening in text else ()), 1)
    return {number: _arguments(line.removeprefix(opening)) for number, line in lines if line.startswith(opening)}


def macro_finds(recipe: Discover, text: str) -> list[Mapping[str, str]]:
    return [call.values for call in macro_calls(recipe, _written_calls(recipe.name or "", text)) if not call.reason]


def macro_calls(recipe: Discover, written: WrittenCalls) -> list[Call]:
    return [_call(recipe, line, arguments) for line, arguments in written.items()]


def _call(recipe: Discover, line: int, arguments: list[str]) -> Call:
    values = {}
    for name, position in recipe.args.items():
        if position >= len(arguments):
            return Call(line, {}, f"has no argument {position} for {quote(name)}")
        text = arguments[position]
        if name in recipe.map and text not in recipe.map[name]:
            return Call(line, {}, f"passes {quote(text)} for {quote(name)}, which `map` does not translate")
        values[name] = recipe.map[name][text] if name in recipe.map else text
    return Call(line, values)


def _arguments(text: str) -> list[str]:
    """Splits the arguments of a call, given the text after its opening bracket."""
    arguments, start, depth = [], 0, 0
    for at, letter in enumerate(text):
        if letter in "(<":
            depth += 1
        elif letter in ")>" and depth:
            depth -= 1
        elif letter in ",)" and not depth:
            arguments.append(text[start:at].strip())
            start = at + 1
            if letter == ")":
                return arguments
    return [*arguments, text[start:].strip()]
