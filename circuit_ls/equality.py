"""This module compares values strictly, as the engine does.

Python's `==` takes `true` for `1` and `1.0`, and ignores the order of a table's keys. The engine does neither.
"""

from dataclasses import fields, is_dataclass
from typing import Any


def is_same(first: object, second: object) -> bool:
    """Returns true if the values are equal, and also agree in their types, in the signs of zeros and in key order."""
    return first is second or (first == second and _agree(first, second))


def _agree(first: Any, second: Any) -> bool:
    """Compares two values that are known to be equal. A class with an `__eq__` of its own is taken at its word."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, str | int):
        return True
    if isinstance(first, tuple | list):
        return all(map(_agree, first, second))
    if isinstance(first, dict):
        return is_same(list(first), list(second)) and all(map(_agree, first.values(), second.values()))
    if isinstance(first, float):
        return repr(first) == repr(second)
    if is_dataclass(first) and first.__dataclass_params__.eq:  # type: ignore[union-attr]
        return all(
            _agree(getattr(first, each.name), getattr(second, each.name)) for each in fields(first) if each.compare
        )
    return True
