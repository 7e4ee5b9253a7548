"""This module builds each rank's graph for a model on several devices, with the collectives that its splits make
necessary.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.nodes import NodeTemplate, Output
from circuit_ls.formats.circuits.states import StateTemplate
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.model.builder import Blueprint, GraphBuilder, OpenEdge, graph_from, size_of
from circuit_ls.model.graph import Graph
from circuit_ls.model.mismatch import ModelMismatchError
from circuit_ls.model.model import Model
from circuit_ls.model.scale_blocks import cut_scale_notes
from circuit_ls.model.sequence import Placement
from circuit_ls.model.splits import Sharding, recipe_sharding, tensor_sharding
from circuit_ls.project.memo import memoized_last
from circuit_ls.project.places import placing
from circuit_ls.project.snapshot import Project


@dataclass(frozen=True, eq=False)
class Ranks:
    sharding: Sharding
    graphs: tuple[Graph, ...]  # Ranks that hold equal shares have the same object.


@memoized_last(8)
def recipe_ranks(project: Project, model: Model) -> Ranks | None:
    """Returns the model's ranks, or None if its recipe has no `parallel`."""
    parallel = model.recipe and model.recipe.parallel
    return _ranks(project, model, recipe_sharding(model, parallel)) if parallel else None


@memoized_last(8)
def tensor_ranks(project: Project, model: Model, degree: int) -> Ranks:
    sharding = tensor_sharding(model, degree)
    return _ranks(project, model, sharding) if degree > 1 else Ranks(sharding, (model.graph,))


def _ranks(project: Project, model: Model, sharding: Sharding) -> Ranks:
    with placing(project):
        try:
            graphs = _rank_graphs(model.blueprint, sharding)
        except ModelMismatchError as mismatch:
            message = f"{model.label} on {sharding.ranks} devices: {mismatch}"
            raise refusal((mismatch.at or model.blueprint.circuit.at).finding(codes.PARALLEL_SPLIT, message)) from None
    return Ranks(sharding._replace(notes=(*sharding.notes, *cut_scale_notes(model.graph, graphs))), graphs)


def _rank_graphs(blueprint: Blueprint, sharding: Sharding) -> tuple[Graph, ...]:
    shares = [tuple(split.size_on(rank) for split in sharding.splits.values()) for rank in range(sharding.ranks)]
    graphs = {
        share: graph_from(blueprint, partial(_RankBuilder, blueprint, sharding, shares.index(share)))
        for share in dict.fromkeys(shares)
    }
    return tuple(graphs[share] for share in shares)


class _Spread(NamedTuple):
    """This says how the first `group` ranks hold an edge that is not whole."""

    group: int
    part: str | None  # Each rank holds a slice along this part or, if it is None, a partial sum.

    @property
    def is_partial(self) -> bool:
        return self.part is None


class _RankBuilder(GraphBuilder):
    """This class builds one rank's graph. The outputs of a node that the rank skips have names, but never join it."""

    def __init__(self, blueprint: Blueprint, sharding: Sharding, rank: int) -> None:
        super().__init__(blueprint)
        self._sharding, self._rank = sharding, rank
        self._splits = {name: split for name, split in sharding.splits.items() if split.degree > 1}
        self._whole_dims = dict(self.dims)
        self.dims |= {name: split.size_on(rank) for name, split in self._splits.items() if not split.marked}
        self._spreads: dict[OpenEdge, _Spread] = {}
        self._empty_states: dict[str, StateTemplate] = {}

    def stream_traits(self) -> object:
        return super().stream_traits(), self.stream and self._spreads.get(self.stream)

    def add_block(self, placement: Placement) -> None:
        self._empty_states.clear()
        super().add_block(placement)

    def add_state(self, state: StateTemplate) -> None:
        """Adds a state. One that is empty on this rank is added only when a node accesses it."""
        if self.elements(state):
            super().add_state(state)
        else:
            self._empty_states[state.id] = state

    def add_node(self, node: NodeTemplate) -> list[OpenEdge]:
        slices = [self._slice_of(output) for output in node.outputs]
        passes = self._passes_partials(node)
        for name in node.inputs:
            if (spread := self._spreads.get(self.names[name])) and self._needs_whole(node, spread, slices, passes):
                self._make_whole(name, spread)
        inputs = [spread for name in node.inputs if (spread := self._spreads.get(self.names[name]))]
        spreads: Sequence[_Spread | None] = slices
        if passes or (OPS[node.op].has_weight and inputs and not any(slices)):
            spreads = [_Spread(inputs[0].group, None)] * len(slices)
        if all(self._rank < spread.group for spread in (spreads or inputs) if spread):
            outputs = self._add_present(node)
        else:
            outputs = [self._edge(output, 0) for output in node.outputs]
        self._spreads.update((edge, spread) for edge, spread in zip(outputs, spreads, strict=True) if spread)
        return outputs

    def new_edge(self, output: Output) -> OpenEdge:
        if output.split and (split := self._splits.get(output.split)):
            dims = {**self.dims, output.split: split.size_on(self._rank)}
            return self._edge(output, size_of(output.dim, dims, output.at))
        return super().new_edge(output)

    def leaving(self, name: str) -> OpenEdge:
        """Returns the edge that a block hands on, made whole unless it is a slice that every rank has a part of."""
        spread = self._spreads.get(self.names[name])
        if spread and (spread.is_partial or spread.group < self._sharding.ranks):
            self._make_whole(name, spread)
        return self._present(name, self.placement.template.at)

    # The whole model has passed these three checks. On a rank, a slice or a node that is left out could fail them.
    def check_accesses(self, first_node: int, first_state: int) -> None:
        pass

    def check_edges_are_read(self) -> None:
        pass

    def check_identity(self, node: NodeTemplate, edge: OpenEdge) -> None:
        pass

    def _add_present(self, node: NodeTemplate) -> list[OpenEdge]:
        for name in node.inputs:
            self._present(name, node.at)
        for name in node.accesses:
            if name in self._empty_states:
                super().add_state(self._empty_states.pop(name))
        return super().add_node(node)

    def _present(self, name: str, reader: KeyPath) -> OpenEdge:
        edge = self.names[name]
        if edge.index < 0:
            message = f"rank {self._rank} needs {quote(edge.id)}, but is idle for the node that makes it"
            raise ModelMismatchError("circuit", message, at=reader)
        return edge

    def _edge(self, output: Output, width: int) -> OpenEdge:
        return OpenEdge(f"{self.placement.prefix}.{output.edge}", output.format, width, output)

    def _slice_of(self, output: Output) -> _Spread | None:
        parts = {
            split.part: split.degree
            for name, split in self._splits.items()
            if name == output.split or (name in output.dim.names and not split.marked)
        }
        if len(parts) > 1:
            message = f"{quote(output.edge)} is split along both {listed(parts, 'and')}; tie one to the other"
            raise ModelMismatchError("circuit", message, at=output.at)
        return next((_Spread(degree, part) for part, degree in parts.items()), None)

    def _passes_partials(self, node: NodeTemplate) -> bool:
        """Returns true if the node only adds partial sums, so that one later reduction can serve them all."""
        scales = OPS[node.op].scale_inputs
        if scales is None:
            return False
        summands = set()
        for position, edge in enumerate(self.names[name] for name in node.inputs):
            spread = self._spreads.get(edge)
            # The engine does not know a shared expert's gate, but an even split that the circuit does not declare
            # treats it as a scale.
            if position in scales or (edge.width == 1 and not self._sharding.declared):
                if spread and spread.is_partial:
                    return False
            else:
                summands.add(spread if spread and spread.is_partial else None)
        return len(summands) == 1 and None not in summands

    def _needs_whole(self, node: NodeTemplate, spread: _Spread, slices: Sequence[_Spread | None], passes: bool) -> bool:
        if spread.is_partial:
            return not passes
        if not OPS[node.op].has_weight:
            return bool(slices) and spread not in slices
        if other := next((each for each in slices if each and each != spread), None):
            message = f"{quote(node.id)} multiplies a slice along `{spread.part}` into one along `{other.part}`"
            raise ModelMismatchError("circuit", f"{message}; tie one to the other", at=node.at)
        return False

    def _make_whole(self, name: str, spread: _Spread) -> None:
        """Adds the collectives that make an edge whole. The rest of the block reads that under each of its names."""
        source, ranks = self.names[name], self._sharding.ranks
        width = source.width
        if not spread.is_partial or self._rank >= spread.group:
            width = size_of(source.output.dim, self._whole_dims, source.output.at)
        held = []
        if self._rank < spread.group:
            op = "all_reduce" if spread.is_partial else "all_gather"
            held = [self._collective(op, name, [source], width, {"group": _rank_list(spread.group)})]
        if spread.group < ranks:
            held = [self._collective("broadcast", name, held, width, {"group": _rank_list(ranks), "root": "0"})]
        self.names.update({alias: held[0] for alias, edge in self.names.items() if edge is source})

    def _collective(self, op: str, name: str, inputs: list[OpenEdge], width: int, params: dict[str, str]) -> OpenEdge:
        source, local = self.names[name], f"{name}@{op}"
        edge = OpenEdge(f"{source.id.partition('@')[0]}@{op}", source.format, width, source.output)
        self.append(f"{self.placement.prefix}.{local}", local, op, inputs, [edge], params=params)
        return edge


def _rank_list(count: int) -> str:
    return ",".join(map(str, range(count)))
