"""This module defines values that know the keys under which they are written, so that a finding can point at them.

A key path holds no offset, so a model built from such values stays valid when comments change or text moves.
`project.places` finds a key path's place.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from circuit_ls.errors import RefusedError
from circuit_ls.formats.schema.findings import Code, Finding, Place, Related, Remedy, finding, replacements_for
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed

MOST_SUGGESTED_FROM = 200  # This many names are searched, which keeps the time for a file full of errors linear.
Keys = tuple[str | int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class KeyPath:
    """A key path is a file, the keys and indexes that lead to a value in it, and that value."""

    path: str
    keys: Keys
    value: Any
    is_key: bool = False  # This is true if the path points at its last key, and not at that key's value.
    within: tuple[int, int] | None = None  # This narrows the path to a span of a string's value.

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, KeyPath) or hash(self) != hash(other) or self.keys != other.keys:
            return False
        # Unlike `==`, the text tells 1 from 1.0 and true, and sees the order of keys.
        return self.value is other.value or repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash((self.path, self.keys, self.is_key, self.within))

    def has(self, key: str) -> bool:
        return key in self.value

    def child(self, key: str | int) -> KeyPath:
        return KeyPath(self.path, (*self.keys, key), self.value[key])

    def key(self, name: str) -> KeyPath:
        return KeyPath(self.path, (*self.keys, name), name, is_key=True)

    def substring(self, start: int, end: int) -> KeyPath:
        """Points at a span of this string's value. The places of a finding's `Rewrite`s then count in the value too."""
        return KeyPath(self.path, self.keys, self.value, within=(start, end))

    def items(self, key: str | None = None) -> list[KeyPath]:
        """Returns the items of this list, or of the optional one under `key`."""
        if key is not None:
            return self.child(key).items() if self.has(key) else []
        return [self.child(index) for index in range(len(self.value))]

    def entries(self, key: str) -> dict[str, KeyPath]:
        """Returns the values of the optional table under `key`, sorted by name as the engine visits them."""
        return {name: self.child(key).child(name) for name in sorted(self.value.get(key, ()))}

    def finding(self, code: Code, message: str, *remedies: Remedy, other: KeyPath | None = None) -> Finding[KeyPath]:
        return finding(code, self, message, (Related(other, "the other place"),) if other else (), remedies)

    def unknown(self, code: Code, reason: str, known: Iterable[str], part: str | None = None) -> Finding[KeyPath]:
        """Returns the finding for a string, or a `part` of it, that is none of the `known` names."""
        names = list(islice(known, MOST_SUGGESTED_FROM))
        meant = closest(part or self.value, names)
        message = reason + did_you_mean(meant, f"expected {listed(names)}" if names else "")
        if meant and part is not None:
            found = re.search(rf"(?<!\w){re.escape(part)}(?!\w)", self.value)
            meant = meant.within(self.value[: found.start()], self.value[found.end() :]) if found else None
        return self.finding(code, message, *replacements_for(meant))


class UnplacedError(RefusedError):
    """This error is raised while a model is built, and `project.places.placing` turns it into one that names lines.

    The findings that a file's own checks have made are at a `Place` already.
    """

    def __init__(self, *findings: Finding[KeyPath | Place]) -> None:
        super().__init__(*findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(f"{each.place.path}: {each.message}" for each in self.findings)


def refusal(*findings: Finding[KeyPath | Place]) -> UnplacedError:
    return UnplacedError(*dict.fromkeys(findings))
