"""This module finds the chains of nodes that a rule's pattern covers: greedily, and with no backtracking."""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from circuit_ls.formats.records import Element, Rule
from circuit_ls.model.graph import group_size
from circuit_ls.planner.fusion.matches import Matches, NodeChain
from circuit_ls.planner.shapes import NodeSet, Shape, Shapes, has_params, is_quantized

# The keys of an element are tested in this order, so a node that fails a later one is a nearer miss.
ELEMENT_KEYS = (
    "op",
    "role",
    "format",
    "local",
    "block",
    "layer_kind",
    "weight",
    "input",
    "params",
    "ranks",
    "unlowered",
)


class BrokenChain(NamedTuple):
    """The chain began at a node that fits the first element, and then failed."""

    kind: Literal["element", "escape", "cycle"]
    chain: list[int]  # These are the nodes that it had taken by then.
    position: int  # This is the position of the element that fails.
    outsider: int | None = None  # This node is outside the chain, and is in its way.


class Attempts(NamedTuple):
    """This is what a pattern does when no other rule has taken a node."""

    matches: Matches
    breaks: list[BrokenChain]  # This has the first broken chain for each shape, kind and element.
    overlap: bool  # This is true if two attempts reach the same node.


def failing_key(element: Element, shape: Shape) -> str | None:
    """Returns the first key of the element that the node fails, or None if the node fits."""
    node = shape.node
    if node.op != element.op:
        return "op"
    if element.roles and node.role not in element.roles:
        return "role"
    if element.format and node.name != f"{element.op}:{element.format}":
        return "format"
    for key in ("local", "block", "layer_kind", "weight"):
        if getattr(element, key) not in (None, getattr(node, key)):
            return key
    # A plain `input` does not filter: it is compared with the stored format once every group is known.
    if (is_quantized(element.input) or is_quantized(shape.activation)) and element.input != shape.activation:
        return "input"
    if not has_params(node, element.params):
        return "params"
    if element.ranks and not passes(group_size(node), element.ranks):
        return "ranks"
    return "unlowered" if "unlowered" in node.params else None


def passes(number: int, test: Mapping[str, int]) -> bool:
    """Returns true if the number passes the test, which is an entry of a rule's `dims` or an element's `ranks`."""
    in_range = test.get("min", number) <= number <= test.get("max", number)
    return in_range and test.get("eq", number) == number and number % test.get("mod", 1) == test.get("rem", 0)


def precedence(rule: Rule) -> tuple[int, str]:
    return -rule.priority, rule.id


class Matcher:
    """This matches one pattern on one section of a graph. No chain starts at a node of the `excluded` shapes."""

    def __init__(self, shapes: Shapes, section: str, pattern: Sequence[Element], excluded: Container[Shape]) -> None:
        self.shapes = shapes
        self.section = section
        self.pattern = pattern
        self._fitting = [
            {shape for shape in shapes.by_op.get((section, element.op), ()) if not failing_key(element, shape)}
            for element in pattern
        ]
        self.first_shapes = [shape for shape in self._fitting[0] if shape not in excluded]
        self.can_match = all(self._fitting) and bool(self.first_shapes)
        # Only these nodes can change what the pattern takes.
        self.reach = sum(shapes.nodes_of[shape] for shape in set[Shape]().union(*self._fitting))

    @cached_property
    def alone(self) -> Attempts:
        chains, breaks, reached = [], dict[object, BrokenChain](), list[int]()
        for attempt in self._attempts(()):
            if isinstance(attempt, BrokenChain):
                breaks.setdefault((self.shapes.of[attempt.chain[0]], attempt.kind, attempt.position), attempt)
                reached += attempt.chain
            else:
                chains.append(attempt)
                reached += attempt
        overlap = len(set(reached)) < len(reached)
        return Attempts(Matches(self.shapes, self.pattern, chains), list(breaks.values()), overlap)

    def next_nodes(self, chain: list[int]) -> Sequence[int]:
        """Returns the nodes that the next element may take, in node order."""
        graph = self.shapes.graph
        if self.pattern[len(chain)].sibling:
            near: Sequence[int] = graph.blocks[graph.nodes[chain[0]].instance].nodes
        else:
            near = sorted([reader for member in chain for reader in self.shapes.readers[member]])
        return [index for index in near if index not in chain]

    def take(self, owned: NodeSet) -> Matches:
        """Returns the chains that form among the nodes which earlier rules do not own."""
        if not owned and not self.alone.overlap:
            return self.alone.matches
        fitting = (index for shapes in self._fitting for shape in shapes for index in shape.members)
        taken, chains = {index for index in fitting if owned >> index & 1}, []
        for attempt in self._attempts(taken):
            if not isinstance(attempt, BrokenChain):
                chains.append(attempt)
                taken.update(attempt)
        return Matches(self.shapes, self.pattern, chains)

    def _attempts(self, owned: Container[int]) -> Iterator[NodeChain | BrokenChain]:
        """Yields one attempt for each free node that fits the first element. The caller may add to `owned`."""
        for start in sorted([index for shape in self.first_shapes for index in shape.members]):
            if start not in owned:
                yield self._grow(start, owned) if len(self.pattern) > 1 else (start,)

    def _grow(self, start: int, owned: Container[int]) -> NodeChain | BrokenChain:
        chain, shape_of = [start], self.shapes.of
        for fitting in self._fitting[1:]:
            for index in self.next_nodes(chain):
                if shape_of[index] in fitting and index not in owned:
                    chain.append(index)
                    break
            else:
                return BrokenChain("element", chain, len(chain))
        return self._escape(chain) or self._cycle(chain) or tuple(chain)

    def _escape(self, chain: list[int]) -> BrokenChain | None:
        for position, member in enumerate(chain[:-1]):
            if self.pattern[position].keep:
                continue
            for reader in self.shapes.readers[member]:
                if reader not in chain:
                    return BrokenChain("escape", chain, position, reader)
            if member in self.shapes.makers_of_outputs and not self.pattern[position].elides:
                return BrokenChain("escape", chain, position)
        return None

    def _cycle(self, chain: list[int]) -> BrokenChain | None:
        readers, last = self.shapes.readers, max(chain)
        pending = [reader for member in chain for reader in readers[member] if reader < last and reader not in chain]
        seen = set(pending)
        while pending:
            outsider = pending.pop()
            for reader in readers[outsider]:
                if reader in chain:
                    return BrokenChain("cycle", chain, chain.index(reader), outsider)
                if reader < last and reader not in seen:
                    seen.add(reader)
                    pending.append(reader)
        return None
