"""This module puts a section's nodes in groups, orders their launches, and gives each edge its stored format."""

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
from circuit_ls.planner.fusion.matches import Matches, NodeChain, Rewrites
from circuit_ls.planner.shapes import Shape, Shapes, is_quantized

_NOVEL = "novel"

# The rules that took nodes come in order of precedence, and the placeholders come last.
Taken = tuple[tuple[Rule, Matches], ...]


class FusedGroup(NamedTuple):
    rule: Rule
    nodes: NodeChain


class LaunchOrder(NamedTuple):
    place: list[int]  # Each node has its group's number, which is lower for a group that is launched earlier.
    stuck: int | None  # If some groups wait for each other, this is the lowest node that cannot be launched.


@dataclass(frozen=True, eq=False)
class Grouping:
    """A grouping has a section's nodes in groups.

    Its lists with an entry for each node or edge are built on first use, because verdicts and audits need none.
    """

    shapes: Shapes
    section: str
    taken: Taken
    place: list[int]  # This is the `place` of the launch order.

    def first(self, chains: Sequence[NodeChain]) -> NodeChain:
        """Returns the chain that is launched first."""
        place = self.place
        places = [place[chain[0]] for chain in chains]
        return chains[places.index(min(places))]

    def rewrites_read_by(self, matches: Matches) -> tuple[Rewrites, ...]:
        """Returns the formats that other rules write to edges which these chains read."""
        return tuple(
            other.rewrites for other in self._writers if other.rewrite_readers & matches.nodes and other is not matches
        )

    @cached_property
    def counts(self) -> dict[str, int]:
        """Counts the groups of each rule."""
        counts: dict[str, int] = {}
        for rule, matches in self.taken:
            counts[rule.id] = counts.get(rule.id, 0) + len(matches.chains)
        return counts

    @cached_property
    def alike(self) -> list[tuple[FusedGroup, int]]:
        """Returns the first group of each rule and chain of shapes, with their number, in launch order."""
        kinds = [
            (FusedGroup(rule, self.first(chains)), len(chains)) for rule, each in self.taken for chains in each.alike
        ]
        return sorted(kinds, key=lambda kind: self.place[kind[0].nodes[0]])

    @cached_property
    def alike_by_follower(self) -> list[tuple[FusedGroup, int]]:
        """Returns the same as `alike`, but tells groups apart by the shape of the node that follows them."""
        shapes, kinds = self.shapes.of, []
        for rule, chains in ((rule, chains) for rule, each in self.taken for chains in each.alike):
            by_follower: dict[Shape, list[tuple[int, ...]]] = {}
            for chain in chains:
                if (follower := max(chain) + 1) < len(shapes):
                    by_follower.setdefault(shapes[follower], []).append(chain)
            kinds += [(FusedGroup(rule, self.first(each)), len(each)) for each in by_follower.values()]
        return sorted(kinds, key=lambda kind: self.place[kind[0].nodes[0]])

    @property
    def placements(self) -> Iterator[tuple[Shape, Rule, int]]:
        """Yields how many nodes of a shape a rule runs. A shape and a rule may come together more than once."""
        return ((self.shapes.of[index], group.rule, count) for group, count in self.alike for index in group.nodes)

    @cached_property
    def labelled(self) -> list[tuple[str, tuple[str, ...], Rule, int]]:
        """Returns the label, the sites, the rule and the number of groups of each row that the report lists."""
        rows: dict[tuple[str, Rule], tuple[list[str], int]] = {}
        for (rule, indices), count in self.alike:
            shapes = [self.shapes.of[index] for index in indices]
            label = f"{shapes[0].node.block} [{','.join([shape.node.local for shape in shapes])}]"
            sites, groups = rows.get((label, rule), ([], 0))
            rows[label, rule] = [*sites, *(shape.site for shape in shapes)], groups + count
        listed = [(label, tuple(dict.fromkeys(sites)), rule, groups) for (label, rule), (sites, groups) in rows.items()]
        return sorted(listed, key=lambda row: (row[0], runs_on(row[2]), row[2].id))

    @cached_property
    def pairs(self) -> tuple[list[tuple[Shape, Rule]], list[int]]:
        """Returns each shape with each rule that runs it, and then the index of that pair for each node."""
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
    def groups(self) -> list[FusedGroup]:
        """Returns every group, in launch order."""
        by_place = {self.place[chain[0]]: FusedGroup(rule, chain) for rule, each in self.taken for chain in each.chains}
        return [by_place[place] for place in sorted(by_place)]

    @cached_property
    def group_of(self) -> list[int]:
        """Gives each node the index of its group, or -1 outside the section."""
        scope, group_of = self.shapes.graph.section(self.section), [-1] * len(self.place)
        places = self.place[scope.start : scope.stop]
        numbers = {place: number for number, place in enumerate(sorted(set(places)))}
        group_of[scope.start : scope.stop] = map(numbers.__getitem__, places)
        return group_of

    @cached_property
    def stored(self) -> list[str]:
        """Gives each edge its format in memory."""
        stored = self.shapes.formats.copy()
        for matches in self._writers:
            for edge, format in matches.rewrites:
                stored[edge] = format
        return stored

    @cached_property
    def fused(self) -> frozenset[int]:
        """Returns the edges that never leave their producer's group."""
        return frozenset[int]().union(*(matches.fused for _, matches in self.taken))

    @cached_property
    def materialized(self) -> list[tuple[Edge, int]]:
        """Returns one edge in memory for each stored format and extent, with their number."""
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


def launch_order(shapes: Shapes, section: str, chains: Iterable[NodeChain]) -> LaunchOrder:
    """Returns a topological order that takes, of the groups that are ready, the one with the lowest node.

    `chains` are the groups of several nodes. Every other node is a group by itself.
    """
    lowest = list(shapes.indices)  # Each node gets the lowest node of its group.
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


def runs_on(rule: Rule) -> str:
    return " + ".join(map(str, rule.kernels)) or f"({rule.emitter})"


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
