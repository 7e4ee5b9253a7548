"""Values that know under which keys they are written, and problems with them.

Neither holds an offset, so what is built from them outlives comments and moves. `project.places` finds their places.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.formats.schema.findings import Code, Remedy, respelt_as
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed

MOST_SUGGESTED_FROM = 200  # names; keeps the time for a file full of faults linear
Keys = tuple[str | int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Located:
    path: str
    keys: Keys
    value: Any
    is_key: bool = False  # it stands for the last key itself

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Located) or hash(self) != hash(other) or self.keys != other.keys:
            return False
        # Unlike `==`, the text tells 1 from 1.0 and true, and sees the order of keys.
        return self.value is other.value or repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash((self.path, self.keys, self.is_key))

    def has(self, key: str) -> bool:
        return key in self.value

    def child(self, key: str | int) -> Located:
        return Located(self.path, (*self.keys, key), self.value[key])

    def key(self, name: str) -> Located:
        return Located(self.path, (*self.keys, name), name, is_key=True)

    def items(self, key: str | None = None) -> list[Located]:
        """The items of this list, or of the optional one under `key`."""
        if key is not None:
            return self.child(key).items() if self.has(key) else []
        return [self.child(index) for index in range(len(self.value))]

    def entries(self, key: str) -> dict[str, Located]:
        """The values of the optional table under `key`, sorted by name as the engine visits them."""
        return {name: self.child(key).child(name) for name in sorted(self.value.get(key, ()))}

    def problem(self, code: Code, message: str, *remedies: Remedy, other: Located | None = None) -> Problem:
        return Problem(code, self, message, remedies, other)

    def unknown(self, code: Code, problem: str, known: Iterable[str], part: str | None = None) -> Problem:
        """For a string, or a `part` of it, that is none of the `known` names."""
        names = list(islice(known, MOST_SUGGESTED_FROM))
        meant = closest(part or self.value, names)
        message = problem + did_you_mean(meant, f"expected {listed(names)}" if names else "")
        if meant and part is not None:
            found = re.search(rf"(?<!\w){re.escape(part)}(?!\w)", self.value)
            meant = meant.within(self.value[: found.start()], self.value[found.end() :]) if found else None
        return Problem(code, self, message, respelt_as(meant))


class Problem(NamedTuple):
    code: Code
    at: Located
    message: str
    remedies: tuple[Remedy, ...] = ()
    other: Located | None = None  # its position is added to the message
    within: tuple[int, int] | None = None  # a span of the string's value; the places of its remedies count there too


class Broken(NamedTuple):
    """Stands for the errors that a file's own checks find in a block, in a recipe or, with no keys, anywhere."""

    path: str
    keys: Keys = ()


class ProblemError(RefusedError):
    """`project.places.placing` turns it into an error that names lines."""

    def __init__(self, *problems: Problem | Broken) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(
            f"{each.at.path}: {each.message}" if isinstance(each, Problem) else f"{each.path} has errors"
            for each in self.problems
        )


def refusal(*problems: Problem | Broken) -> ProblemError:
    return ProblemError(*dict.fromkeys(problems))
