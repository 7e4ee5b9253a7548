"""A section's nodes in groups: the order of their launches, and how each edge is stored."""

import heapq
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from circuit_ls.formats.records import Element, Range, Rule
from circuit_ls.limits import MAX_ROWS
from circuit_ls.model.graph import Edge
from circuit_ls.planner.fusion.matches import Chain, Matches, Rewrites
from circuit_ls.planner.fusion.shapes import Shape, Shapes, is_quantized

_NOVEL = "novel"


class Group(NamedTuple):
    rule: Rule
    nodes: Chain


class LaunchOrder(NamedTuple):
    place: list[int]  # by node: a number that its group shares, and that is lower for a group launched earlier
    stuck: int | None  # the lowest node of the groups that cannot be launched, because some wait for each other


@dataclass(frozen=True, eq=False)
class Grouping:
    """What has an entry for each node or edge is built when it is first read. Verdicts and audits need none of it."""

    shapes: Shapes
    section: str
    taken: tuple[tuple[Rule, Matches], ...]  # in order of precedence, then the placeholders
    place: list[int]  # see `LaunchOrder`

    def first(self, chains: Sequence[Chain]) -> Chain:
        """The one that is launched first."""
        place = self.place
        places = [place[chain[0]] for chain in chains]
        return chains[places.index(min(places))]

    def rewrites_read_by(self, matches: Matches) -> tuple[Rewrites, ...]:
        """Of other rules."""
        return tuple(
            other.rewrites for other in self._writers if other.rewrite_readers & matches.nodes and other is not matches
        )

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of groups of each rule."""
        counts: dict[str, int] = {}
        for rule, matches in self.taken:
            counts[rule.id] = counts.get(rule.id, 0) + len(matches.chains)
        return counts

    @cached_property
    def alike(self) -> list[tuple[Group, int]]:
        """The first group of each rule and chain of shapes, with their number, in launch order."""
        kinds = [(Group(rule, self.first(chains)), len(chains)) for rule, each in self.taken for chains in each.alike]
        return sorted(kinds, key=lambda kind: self.place[kind[0].nodes[0]])

    @cached_property
    def pairs(self) -> tuple[list[tuple[Shape, Rule]], list[int]]:
        """Each shape with each rule that runs it, and the number of the pair of each of the section's nodes."""
        numbers: dict[tuple[Shape, Rule], int] = {}
        number_of, scope = [0] * len(self.place), self.shapes.graph.section(self.section)
        for rule, matches in self.taken:
            for chains in matches.alike:
                for indices in zip(*chains, strict=True):
                    number = numbers.setdefault((self.shapes.of[indices[0]], rule), len(numbers))
                    for index in indices:
                        number_of[index] = number
        return list(numbers), number_of[scope.start : scope.stop]

    @cached_property
    def groups(self) -> list[Group]:
        """In launch order."""
        by_place = {self.place[chain[0]]: Group(rule, chain) for rule, each in self.taken for chain in each.chains}
        return [by_place[place] for place in sorted(by_place)]

    @cached_property
    def group_of(self) -> list[int]:
        """By node; -1 outside the section."""
        scope, group_of = self.shapes.graph.section(self.section), [-1] * len(self.place)
        places = self.place[scope.start : scope.stop]
        numbers = {place: number for number, place in enumerate(sorted(set(places)))}
        group_of[scope.start : scope.stop] = map(numbers.__getitem__, places)
        return group_of

    @cached_property
    def stored(self) -> list[str]:
        """Each edge's format in memory."""
        stored = self.shapes.formats.copy()
        for matches in self._writers:
            for edge, format in matches.rewrites:
                stored[edge] = format
        return stored

    @cached_property
    def fused(self) -> frozenset[int]:
        """The edges that never leave their producer's group."""
        return frozenset[int]().union(*(matches.fused for _, matches in self.taken))

    @cached_property
    def materialized(self) -> list[tuple[Edge, int]]:
        """One edge in memory for each stored format and extent, with their number."""
        fused, stored, extents = self.fused, self.stored, self.shapes.extents
        indices = [index for index in self.edges if index not in fused]
        keys = [(stored[index], extents[index]) for index in indices]
        example, edges = dict(zip(keys, indices, strict=True)), self.shapes.graph.edges
        return [(edges[example[key]]._replace(format=key[0]), count) for key, count in Counter(keys).items()]

    @property
    def edges(self) -> list[int]:
        return self.shapes.sections[self.section].edges

    @cached_property
    def _writers(self) -> list[Matches]:
        return [matches for _, matches in self.taken if matches.rewrites]


def launch_order(shapes: Shapes, section: str, chains: Iterable[Chain]) -> LaunchOrder:
    """A topological order that takes, of the groups that are ready, the one with the lowest node.

    `chains` are the groups of several nodes. Every other node is a group by itself.
    """
    lowest = list(shapes.indices)  # by node: the lowest node of its group
    for chain in chains:
        first = min(chain)
        for index in chain:
            lowest[index] = first
    links = shapes.sections[section]
    earlier, later = (list(map(lowest.__getitem__, side)) for side in (links.earlier, links.later))
    if all(map(operator.le, earlier, later)):
        return LaunchOrder(lowest, None)
    groups = [index for index in shapes.graph.section(section) if lowest[index] == index]
    ordered = dict(zip(_sorted_groups(groups, earlier, later), shapes.indices, strict=False))
    stuck = next((group for group in groups if group not in ordered), None)
    return LaunchOrder([ordered.get(group, -1) for group in lowest], stuck)


def _sorted_groups(groups: Sequence[int], earlier: Sequence[int], later: Sequence[int]) -> Iterator[int]:
    followers: dict[int, list[int]] = {group: [] for group in groups}
    waiting = dict.fromkeys(groups, 0)
    for group, follower in zip(earlier, later, strict=True):
        if group != follower:
            followers[group].append(follower)
            waiting[follower] += 1
    ready = [group for group in groups if not waiting[group]]
    while ready:
        group = heapq.heappop(ready)
        yield group
        for follower in followers[group]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, follower)


def is_placeholder(rule: Rule) -> bool:
    return rule.emitter == _NOVEL


def placeholder(shape: Shape) -> Rule:
    quantized = shape.activation if is_quantized(shape.activation) else None
    return Rule(
        id=".".join(filter(None, (_NOVEL, shape.node.name, quantized))),
        pattern=(Element(op=shape.node.op, input=quantized),),
        kernels=(),
        repeat="once",
        emitter=_NOVEL,
        rows=Range(1, MAX_ROWS),
        modes=(),
        numerics="reference",
        priority=0,
        cite="",
    )
