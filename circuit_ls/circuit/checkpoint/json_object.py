"""Typed access to a checkpoint's JSON, with refusals that name the file and the key. `null` counts as absent."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any, TypeVar

from circuit_ls.circuit.expressions import MAX_INTEGER
from circuit_ls.errors import RefusedError, UserError
from circuit_ls.limits import MAX_NESTING

_T = TypeVar("_T")
_TYPE_NAMES = {str: "a string", bool: "true or false", list: "a list", dict: "an object"}
_LONGEST_SHOWN = 80


class JsonSyntaxError(UserError):
    """The text is no JSON object."""

    def __init__(self, place: str, reason: str, offset: int = 0) -> None:
        super().__init__(place, reason, offset)
        self.reason = reason
        self.offset = offset

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.reason}"


def shown(value: object) -> str:
    """A value from outside, short and safe to print."""
    text = json.dumps(value, default=str).replace("`", "'")
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def shown_name(name: str) -> str:
    return "`" + shown(name).strip('"') + "`"


class JsonObject:
    def __init__(self, source: str, values: dict[str, Any], prefix: str = "") -> None:
        self.source = source
        self.prefix = prefix
        self.written = values  # nulls included
        self.values = {key: value for key, value in values.items() if value is not None}

    def name(self, key: str) -> str:
        return shown_name(self.prefix + key)

    def refusal(self, key: str, problem: str) -> RefusedError:
        return RefusedError(f"{self.source}: {self.name(key)} {problem}")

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
        return JsonObject(self.source, self.require(key, dict), f"{self.prefix}{key}.")

    def optional_child(self, key: str) -> JsonObject | None:
        return self.child(key) if key in self.values else None


@lru_cache(maxsize=64)
def parse_object(source: str, text: str) -> JsonObject:
    """NaN and Infinity are read, because published configs hold them in keys that no plan needs."""
    too_deep = JsonSyntaxError(source, f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        place = f"{source}:{error.lineno}:{error.colno}"
        raise JsonSyntaxError(place, f"not valid JSON: {error.msg}", error.pos) from None
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise JsonSyntaxError(source, "a number has too many digits") from None
    if not _is_shallow(value):
        raise too_deep
    if not isinstance(value, dict):
        raise JsonSyntaxError(source, f"the JSON is {shown(value)}, not an object")
    return JsonObject(source, value)


def _is_shallow(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = (
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        )
        level = [child for children in containers for child in children]
    return not level
