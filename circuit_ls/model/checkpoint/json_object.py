"""This module gives typed access to a checkpoint's JSON. Errors name the file, line and key, and `null` is absent."""

from __future__ import annotations

import json
import re
from typing import Any, TypeVar

from circuit_ls.errors import Message, Position, RefusedError, UserError
from circuit_ls.formats.circuits.expressions import MAX_INTEGER
from circuit_ls.limits import MAX_NESTING
from circuit_ls.syntax.lines import LineIndex

_T = TypeVar("_T")
_TYPE_NAMES = {str: "a string", bool: "true or false", list: "a list", dict: "an object"}
_LONGEST_SHOWN = 80
_PUNCTUATION = re.compile(r"[\s:,]*")


class JsonError(UserError):
    """This error reports a mistake at an offset in a JSON file."""

    def __init__(self, source: str, text: str, offset: int, reason: str) -> None:
        line, column = LineIndex(text).position(offset)
        super().__init__(Message(Position(source, line + 1, column + 1), ": ", reason))
        self.reason = reason
        self.offset = offset


class JsonRefusedError(JsonError, RefusedError):
    """This error means that the JSON is well formed, but says something that cannot be planned."""


def shown(value: object) -> str:
    """Returns a value from an untrusted file as text that is short and safe to print."""
    text = json.dumps(value, default=str).replace("`", "'")
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def shown_name(name: str) -> str:
    return "`" + shown(name).strip('"') + "`"


class JsonObject:
    def __init__(self, source: str, text: str, values: dict[str, Any], path: tuple[str, ...] = ()) -> None:
        self.source = source
        self.text = text  # This is the text of the whole file.
        self.path = path
        self.written = values  # Unlike `values`, this keeps the nulls.
        self.values = {key: value for key, value in values.items() if value is not None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JsonObject) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.source, self.text, self.path

    def name(self, key: str) -> str:
        return shown_name(".".join((*self.path, key)))

    def refusal_at(self, message: str, *keys: str) -> RefusedError:
        """Returns an error on the line of a key of this object, or of the object itself if it lacks the key."""
        return JsonRefusedError(self.source, self.text, _offset(self.text, (*self.path, *keys)), message)

    def refusal(self, key: str, reason: str) -> RefusedError:
        return self.refusal_at(Message(self.name(key), " ", reason), key)

    def mismatch(self, key: str, wanted: str) -> RefusedError:
        found = shown(self.values[key]) if key in self.values else "missing"
        return self.refusal(key, f"is {found}, but must be {wanted}")

    def get(self, key: str, kind: type[_T]) -> _T | None:
        return self.require(key, kind) if key in self.values else None

    def require(self, key: str, kind: type[_T]) -> _T:
        value = self.values.get(key)
        if not isinstance(value, kind):
            raise self.mismatch(key, _TYPE_NAMES[kind])
        return value

    def integer(self, key: str, lowest: int = 0, highest: int = MAX_INTEGER) -> int:
        value = self.values.get(key)
        if type(value) is not int or not lowest <= value <= highest:
            upper = " that fits in 64 bits" if highest == MAX_INTEGER else f" to {highest}"
            raise self.mismatch(key, f"a whole number from {lowest}{upper}")
        return value

    def strings(self, key: str) -> list[str]:
        items = self.values.get(key, [])
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            raise self.mismatch(key, "a list of strings")
        return items

    def child(self, key: str) -> JsonObject:
        return JsonObject(self.source, self.text, self.require(key, dict), (*self.path, key))

    def optional_child(self, key: str) -> JsonObject | None:
        return self.child(key) if key in self.values else None


def parse_object(source: str, text: str) -> JsonObject:
    """Parses a JSON object. It accepts NaN and Infinity, which published configs have in keys that no plan needs."""
    text = text.removeprefix("\ufeff")
    too_deep = JsonError(source, text, 0, f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise JsonError(source, text, error.pos, f"not valid JSON: {error.msg}") from None
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise JsonError(source, text, 0, "a number has too many digits") from None
    if not _is_shallow(value):
        raise too_deep
    if not isinstance(value, dict):
        raise JsonError(source, text, 0, f"the JSON is {shown(value)}, not an object")
    return JsonObject(source, text, value)


def _offset(text: str, path: tuple[str, ...]) -> int:
    """Returns the offset of the deepest key of the path that the text has."""
    key_at = value_at = text.index("{")
    for key in path:
        key_at, value_at = _members(text, value_at).get(key, (key_at, value_at))
    return key_at


def _members(text: str, start: int) -> dict[str, tuple[int, int]]:
    """Returns the offsets of each key and its value in the valid JSON object at `start`."""

    def token_from(offset: int) -> int:
        gap = _PUNCTUATION.match(text, offset)
        return gap.end() if gap else offset

    members, decode, key_at = {}, json.JSONDecoder().raw_decode, token_from(start + 1)
    while text[key_at] == '"':
        key, end = decode(text, key_at)
        members[key] = key_at, token_from(end)
        key_at = token_from(decode(text, token_from(end))[1])
    return members


def _is_shallow(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = (
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        )
        level = [child for children in containers for child in children]
    return not level
