"""This module makes the contexts and the findings of the checks that run entry by entry."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from circuit_ls.formats.schema.checking import Token, span_of
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Code, EntryFinding, Remedy, finding, replacements_for
from circuit_ls.formats.schema.wording import did_you_mean
from circuit_ls.project.memo import memoized, memoized_last
from circuit_ls.project.snapshot import Project

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


@memoized
def looked_up(
    project: Project,
    path: str,
    keys_of: Callable[[CheckedEntry, None], Iterable[K]],
    look_up: Callable[[Project, K], T],
) -> Mapping[K, T]:
    """Returns one fact for each key that a file's entries ask for. An edit that keeps the keys looks up nothing."""
    return _facts(project, keys_in(project, path, keys_of), look_up)


@memoized_last(64)
def _facts(project: Project, keys: frozenset[K], look_up: Callable[[Project, K], T]) -> Mapping[K, T]:
    """Looks the facts up without reading the edited file, so that a keystroke does not revalidate each of them."""
    return {key: look_up(project, key) for key in keys}


@memoized
def keys_in(project: Project, path: str, keys_of: Callable[[CheckedEntry, None], Iterable[K]]) -> frozenset[K]:
    document = project.document(path)
    return document.distinct(keys_of) if document else frozenset()


def finding_at(code: Code, at: Token, message: str, *remedies: Remedy) -> EntryFinding:
    return finding(code, span_of(at), message, remedies=remedies)


def misspelt(
    code: Code, at: Token, reason: str, meant: str | None, otherwise: str = "", *remedies: Remedy
) -> EntryFinding:
    """Returns a finding that suggests what was `meant`, also as its first fix, or else advises `otherwise`."""
    return finding_at(code, at, reason + did_you_mean(meant, otherwise), *replacements_for(meant), *remedies)
