"""This module finds a missing `[[header]]`, whose keys would otherwise each be an error in the table above."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from circuit_ls.formats.schema.shapes import TableShape, shapes_in
from circuit_ls.formats.schema.types import ListOf, MapOf, Type
from circuit_ls.syntax.nodes import Span
from circuit_ls.syntax.recovery import STRING_OR_COMMENT

_HEADER = re.compile(r"\ufeff?[ \t]*\[+([^\]\n]*)")
_KEY = re.compile(r"^[ \t]*(?P<key>[\w-]+)[ \t]*=", re.MULTILINE)
_TOKEN = re.compile(rf"{_KEY.pattern}|{STRING_OR_COMMENT}|[][{{}}]", re.MULTILINE)

_Path = tuple[str, ...]


class LostHeader(NamedTuple):
    evidence: int  # This is the number of keys that point to this header.
    name: str
    first_key: Span


def lost_header(blocks: list[str], top: TableShape) -> LostHeader | None:
    """Returns the likeliest missing header, if any. Each of the entry's `blocks` is a header and its pairs."""
    found, offset = list[LostHeader](), 0
    for block in blocks:
        found += _in_block(block, offset, top)
        offset += len(block)
    return max(found, key=lambda each: each.evidence, default=None)


def _in_block(block: str, offset: int, top: TableShape) -> Iterator[LostHeader]:
    header = _HEADER.match(block)
    path = tuple(name.strip(" \t\"'") for name in header[1].split(".")) if header else ()
    own = _keys_at(top, path)
    # This rough count saves most keystrokes the slower scan below.
    if own is None or len(_misplaced(_KEY.findall(block), own)) < 2:
        return
    keys = list(_keys_in(block, offset))
    names = [name for name, _ in keys]
    misplaced = _misplaced(names, own)
    for pattern, shape in _lists(top):
        name, evidence = _filled(pattern, path), misplaced.intersection(shape.required)
        plain_keys = [key for key in shape.required if "table" not in _item_type(shape.keys[key].type).kinds]
        described = misplaced.intersection(shape.keys)
        # A table with a single required key is known by its other keys.
        explains_all = len(described) > 1 and described == misplaced and 0 < len(evidence) == len(shape.required)
        if name[:-1] == path[: len(name) - 1] and (explains_all or len(evidence) > max(1, len(plain_keys) // 2)):
            first = min(len(names) - 1 - names[::-1].index(key) for key in evidence)
            while first and names[first - 1] in shape.required and names[first - 1] not in names[first:]:
                first -= 1
            yield LostHeader(len(described), ".".join(name), keys[first][1])


def _misplaced(names: list[str], own: Collection[str]) -> set[str]:
    return {name for name, count in Counter(names).items() if count > 1 or name not in own}


def _keys_in(block: str, offset: int) -> Iterator[tuple[str, Span]]:
    """Yields the keys that are directly under the block's header, with their spans."""
    depth = 0
    for token in _TOKEN.finditer(block):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token["key"] and not depth:
            yield token["key"], Span(token.start("key") + offset, token.end("key") + offset)


def _keys_at(type_: Type, path: _Path) -> Collection[str] | None:
    """Returns the keys that the table under a header may have, or None if the header itself is unknown."""
    type_ = _item_type(type_)
    if not isinstance(type_, TableShape):
        return _keys_at(type_.value_type(path[0]), path[1:]) if path and isinstance(type_, MapOf) else ()
    if not path:
        return type_.keys
    return _keys_at(type_.keys[path[0]].type, path[1:]) if path[0] in type_.keys else None


def _filled(pattern: _Path, path: _Path) -> _Path:
    """Returns the pattern with each `*` replaced by the name that the path has there."""
    return tuple(path[at] if name == "*" and at < len(path) else name for at, name in enumerate(pattern))


def _item_type(type_: Type) -> Type:
    return type_.item if isinstance(type_, ListOf) else type_.narrowed("table")


@cache
def _lists(top: TableShape) -> list[tuple[_Path, TableShape]]:
    """Returns the path and shape of each table that can be written under a `[[header]]`."""
    return [
        ((*filter(None, path.split(".")), key.name), key.type.item)
        for path, shape in shapes_in(top)
        for key in shape.keys.values()
        if isinstance(key.type, ListOf) and isinstance(key.type.item, TableShape)
    ]
