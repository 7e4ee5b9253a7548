"""This module holds the chains that one pattern takes in a graph, and what they do to the edges between their nodes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain as joined
from typing import NamedTuple

from circuit_ls.formats.records import Element
from circuit_ls.planner.kernels.required_pipeline import GroupMember, PipelineValue
from circuit_ls.planner.shapes import NodeSet, Shapes, node_set

NodeChain = tuple[int, ...]  # A chain has the indices of its nodes, in pattern order.
Rewrites = frozenset[tuple[int, str]]  # Each is an edge, with the format that `writes` gives it in place of its own.


class Variant(NamedTuple):
    """The nodes of these chains have the same shapes and formats, so one check holds for them all."""

    chains: list[NodeChain]
    members: tuple[GroupMember, ...]
    first_inputs: tuple[str | None, ...]  # This has the stored format of each member's first input.


class Matches:
    """These are the chains that one pattern takes. All plans in which it takes the same chains share this object."""

    def __init__(self, shapes: Shapes, pattern: Sequence[Element], chains: list[NodeChain]) -> None:
        self.shapes = shapes
        self.pattern = pattern
        self.chains = chains
        self.nodes: NodeSet = node_set(joined.from_iterable(chains))

    @cached_property
    def alike(self) -> list[list[NodeChain]]:
        """Sorts the chains by the shapes of their nodes."""
        by_shapes, shape_of = dict[object, list[NodeChain]](), self.shapes.of.__getitem__
        for chain in self.chains:
            by_shapes.setdefault(tuple(map(shape_of, chain)), []).append(chain)
        return list(by_shapes.values())

    @cached_property
    def nodes_by_site(self) -> list[tuple[str, NodeSet]]:
        """Returns the nodes of each site. A site may come more than once, as its nodes may have several shapes."""
        columns = (nodes for chains in self.alike for nodes in zip(*chains, strict=True))
        return [(self.shapes.of[nodes[0]].site, node_set(nodes)) for nodes in columns]

    @cached_property
    def fused(self) -> frozenset[int]:
        """Returns the edges that never leave their chain."""
        edges, chains = self.shapes.graph.edges, self.chains if len(self.pattern) > 1 else ()
        return frozenset(
            output
            for chain in chains
            for element, output in self._outputs(chain)
            if not (element.stored or (edge := edges[output]).is_output)
            and edge.consumers
            and all(map(chain.__contains__, edge.consumers))
        )

    @cached_property
    def rewrites(self) -> Rewrites:
        edges = self.shapes.graph.edges
        chains = self.chains if any(element.writes for element in self.pattern) else ()
        return frozenset(
            (output, element.writes)
            for chain in chains
            for element, output in self._outputs(chain)
            if element.writes and element.writes != edges[output].format
        )

    @cached_property
    def rewrite_readers(self) -> NodeSet:
        return node_set(reader for edge, _ in self.rewrites for reader in self.shapes.graph.edges[edge].consumers)

    def variants(self, others: tuple[Rewrites, ...]) -> list[Variant]:
        """Sorts the chains into variants, given the rewrites of the `others` rules whose edges these chains read."""
        rewritten = dict(joined(self.rewrites, *others))
        if not (rewritten or any(element.holds for element in self.pattern)):
            return [self._variant(chains, {}) for chains in self.alike]
        by_edges, nodes = dict[object, list[NodeChain]](), self.shapes.graph.nodes
        for number, chains in enumerate(self.alike):
            for chain in chains:
                made = {edge: place for place, index in enumerate(chain) for edge in nodes[index].outputs}
                edges = [edge for index in chain for edge in nodes[index].inputs + nodes[index].outputs]
                key = number, *map(rewritten.get, edges), *map(made.get, edges), *map(self.fused.__contains__, made)
                by_edges.setdefault(key, []).append(chain)
        return [self._variant(chains, rewritten) for chains in by_edges.values()]

    def _variant(self, chains: list[NodeChain], rewritten: Mapping[int, str]) -> Variant:
        graph, chain = self.shapes.graph, chains[0]
        held = {edge: PipelineValue(element.holds, True) for element, edge in self._outputs(chain) if element.holds}

        def stored(edge: int) -> PipelineValue:
            return PipelineValue(rewritten.get(edge) or graph.edges[edge].format)

        members, first_inputs = [], []
        for index in chain:
            node = graph.nodes[index]
            inputs = [held.get(edge) or stored(edge) for edge in node.inputs]
            outputs = [held[edge] if edge in held and edge in self.fused else stored(edge) for edge in node.outputs]
            members.append(GroupMember(self.shapes.of[index], tuple(inputs), tuple(outputs)))
            first_inputs.append(stored(node.inputs[0]).text if node.inputs else None)
        return Variant(chains, tuple(members), tuple(first_inputs))

    def _outputs(self, chain: NodeChain) -> Iterator[tuple[Element, int]]:
        nodes = self.shapes.graph.nodes
        return ((element, edge) for element, at in zip(self.pattern, chain, strict=True) for edge in nodes[at].outputs)
