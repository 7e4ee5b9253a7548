"""This module sorts nodes into shapes. A shape is a set of nodes that no rule, family or cost can tell apart.

A model repeats its layers, so a thousand nodes have a few dozen shapes, and most work is done once for each shape.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from circuit_ls.model.graph import DRAFT, MAIN, Graph, Node

NodeSet = int  # Bit i of this number is set if node i is in the set.


class Neighbours(NamedTuple):
    """The ops next to a node are named with their role or format, as in `linear:down`."""

    producer: str | None  # This op writes the node's first input.
    consumers: tuple[str, ...]  # These ops read the node's first output.
    beside: tuple[str, ...]  # These ops read the node's first input too.


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    node: Node  # This is the first of the members.
    site: str
    activation: str | None
    neighbours: Neighbours
    state: str | None  # This is the format of the state that the node's `state` or `cache` step is about.
    members: list[int]


class SectionOrder(NamedTuple):
    """Each node of `earlier` must run before the node at the same position of `later`."""

    nodes: NodeSet
    edges: list[int]  # The section writes or reads these edges.
    earlier: list[int]
    later: list[int]


class Shapes:
    """This sorts the nodes of one graph into shapes, and indexes what matching looks up."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.indices = tuple(range(len(graph.nodes)))  # All lists of nodes share these objects, which saves memory.
        self.formats = [edge.format for edge in graph.edges]
        self.readers = [self._readers(node) for node in graph.nodes]
        self.makers_of_outputs = {edge.producer for edge in graph.edges if edge.is_output}
        self.of: list[Shape] = []  # This has the shape of each node.
        self.by_op: dict[tuple[str, str], list[Shape]] = {}  # The key is a section and a base op.
        self.all: list[Shape] = []
        self._sort_nodes()
        self.nodes_of = {shape: node_set(shape.members) for shape in self.all}
        self.sections = {name: self._section(graph.section(name)) for name in (MAIN, DRAFT)}

    @cached_property
    def extents(self) -> list[int]:
        """Gives each edge a number, which is the same for edges that have the same rows and width."""
        numbers: dict[object, int] = {}
        edges = self.graph.edges
        return [numbers.setdefault((edge.rows.text, edge.dim.text, edge.dim_value), len(numbers)) for edge in edges]

    def _sort_nodes(self) -> None:
        """Sorts the nodes into shapes by their own traits and states, the sizes of their edges, and the ops next to
        them.
        """
        graph, names = self.graph, [node.name for node in self.graph.nodes]
        sizes = list(zip(self.formats, self.extents, strict=True))
        readers = [tuple([names[reader] for reader in edge.consumers]) for edge in graph.edges]
        known: dict[object, Shape] = {}
        for index, node in zip(self.indices, graph.nodes, strict=True):
            producer, consumers, beside = None, readers[node.outputs[0]] if node.outputs else (), tuple[str, ...]()
            if node.inputs:
                source = graph.edges[node.inputs[0]]
                producer = names[source.producer]
                if len(source.consumers) > 1:
                    beside = tuple([names[reader] for reader in source.consumers if reader != index])
            edges = len(node.inputs), *map(sizes.__getitem__, node.inputs + node.outputs)
            key = _traits(node), edges, producer, consumers, beside, node.states and self._states(node)
            shape = known.get(key)
            if shape is None:
                neighbours = Neighbours(producer, consumers, beside)
                shape = Shape(node, node.site, graph.activation(node), neighbours, graph.state_format(node), [])
                known[key] = shape
                self.all.append(shape)
                self.by_op.setdefault((node.section, node.op), []).append(shape)
            shape.members.append(index)
            self.of.append(shape)

    def _states(self, node: Node) -> tuple[object, ...]:
        states = self.graph.states
        return tuple((access, states[index].format, states[index].elements) for index, access in node.states)

    def _readers(self, node: Node) -> tuple[int, ...]:
        """Returns the nodes that read the node's outputs, in node order and once for each use."""
        if len(node.outputs) == 1:
            return self.graph.edges[node.outputs[0]].consumers
        return tuple(sorted(reader for edge in node.outputs for reader in self.graph.edges[edge].consumers))

    def _section(self, scope: range) -> SectionOrder:
        nodes = self.graph.nodes[scope.start : scope.stop]
        earlier, later = [], []
        for index, node in zip(self.indices[scope.start : scope.stop], nodes, strict=True):
            for follower in self.readers[index] if node.outputs else self._later_readers(index, node):
                if follower in scope:
                    earlier.append(index)
                    later.append(follower)
        edges = sorted({edge for node in nodes for edge in node.inputs + node.outputs})
        return SectionOrder((1 << scope.stop) - (1 << scope.start), edges, earlier, later)

    def _later_readers(self, index: int, node: Node) -> list[int]:
        """Returns the later readers of the node's inputs, which must wait for a node that works only by side effect."""
        return [reader for edge in node.inputs for reader in self.graph.edges[edge].consumers if reader > index]


def _traits(node: Node) -> tuple[object, ...]:
    return node.section, node.layer_kind, node.block, node.local, node.name, node.weight, *node.params.items()


def node_set(indices: Iterable[int]) -> NodeSet:
    nodes = 0
    for index in indices:
        nodes |= 1 << index
    return nodes


def op_names(name: str | None) -> tuple[str, ...]:
    """Returns the names by which a registry may refer to an op: `linear:down`, and then `linear`."""
    if name is None:
        return ()
    return (name, name.partition(":")[0]) if ":" in name else (name,)


def is_quantized(format: str | None) -> bool:
    return format is not None and "/" in format


def has_params(node: Node, params: Mapping[str, str]) -> bool:
    return params.items() <= node.params.items()
