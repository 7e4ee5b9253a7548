"""This module defines a policy's settings, which decide which rules and routes apply."""

from collections.abc import Mapping


class Settings(dict[str, str]):
    """These settings are never changed once they are made, so they can be part of a cache's key."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def holds(when: Mapping[str, str], settings: Mapping[str, str]) -> bool:
    """Returns true if every setting that `when` names has the value that it asks for."""
    return when.items() <= settings.items()
