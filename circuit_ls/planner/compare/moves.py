"""This module finds the sites of a plan that went from one rule or kernel to another."""

from collections.abc import Sequence
from typing import NamedTuple

from circuit_ls.planner.fusion.grouping import is_placeholder, runs_on
from circuit_ls.planner.fusion.plan import SiteGroups


class Runner(NamedTuple):
    rule: str  # This is empty for a placeholder.
    runs_on: str


class Move(NamedTuple):
    """A move takes sites from one runner to another. With the same runner on both sides, only its launches changed."""

    before: tuple[Runner, ...]
    after: tuple[Runner, ...]


def moves_between(before: Sequence[SiteGroups], after: Sequence[SiteGroups]) -> dict[Move, frozenset[str]]:
    """Returns each move with its sites. Groups that were lost and gained make one move if they share a site."""
    old, new = _by_identity(before), _by_identity(after)
    lost, gained = _surplus(old, new), _surplus(new, old)
    moves: dict[Move, frozenset[str]] = {}
    for sites in _connected([frozenset(row.sites) for row in (*lost, *gained)]):
        gone, come = ([row for row in rows if row.sites[0] in sites] for rows in (lost, gained))
        # A model that only gains or loses layers runs every site as it did.
        if (gone and come) or any(_identity(row) not in old.keys() & new.keys() for row in (*gone, *come)):
            move = Move(_runners(gone), _runners(come))
            moves[move] = moves.get(move, frozenset()) | sites
    return moves


_Rows = dict[tuple[str, Runner], SiteGroups]


def _identity(row: SiteGroups) -> tuple[str, Runner]:
    return row.label, Runner("", "") if is_placeholder(row.rule) else Runner(row.rule.id, runs_on(row.rule))


def _by_identity(rows: Sequence[SiteGroups]) -> _Rows:
    return {_identity(row): row for row in rows}


def _surplus(rows: _Rows, others: _Rows) -> list[SiteGroups]:
    return [
        row
        for key, row in rows.items()
        if (other := others.get(key)) is None
        or row.groups > other.groups
        or (row.groups == other.groups and row.launches != other.launches)
    ]


def _connected(sets: list[frozenset[str]]) -> list[frozenset[str]]:
    merged: list[frozenset[str]] = []
    for sites in sets:
        touching = [other for other in merged if other & sites]
        merged = [*(other for other in merged if not other & sites), sites.union(*touching)]
    return merged


def _runners(rows: list[SiteGroups]) -> tuple[Runner, ...]:
    return tuple(sorted({_identity(row)[1] for row in rows}))
