"""This module defines a model's graph. Nodes, edges and states refer to each other by index, because ids can repeat.

Formats are in their canonical spelling.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.formats.circuits.expressions import ROWS, Expression, ExpressionError
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.schema.key_paths import KeyPath
from circuit_ls.model.sizes import tensor_bytes

MAIN = "main"
DRAFT = "draft"
BORROW = "borrow"  # This is the access to a state that a param names, which may be an earlier layer's.


class Node(NamedTuple):
    id: str
    local: str
    op: str  # This is the base op, such as `linear`.
    name: str  # This is the op with its role or format, such as `linear:down` or `act_quant:fp8/token`.
    role: str | None
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    weight: str | None
    binding: tuple[str, ...]
    params: Mapping[str, str]
    states: tuple[tuple[int, str], ...]  # Each pair is a state's index and its access, in the order of their ids.
    layer: int | None
    layer_kind: str | None
    block: str  # This is the template's name.
    instance: int  # This is an index into `Graph.blocks`.
    section: str
    at: KeyPath | None  # This is None for a quantizer or a collective that the builder added.

    @property
    def site(self) -> str:
        return f"{self.block}.{self.local}"


def group_size(collective: Node) -> int:
    """Returns the number of ranks that take part."""
    return collective.params.get("group", "").count(",") + 1


class Edge(NamedTuple):
    id: str
    format: str
    rows: Expression
    dim: Expression
    dim_value: int
    producer: int
    consumers: tuple[int, ...]  # These are in node order, with one entry for each use.
    is_output: bool
    binds: str | None


class Block(NamedTuple):
    """A block is one template at its place in the graph."""

    template: str
    layer: int | None
    section: str
    nodes: range
    stream_in: int | None
    stream_out: int | None


class State(NamedTuple):
    id: str
    local: str
    block: str
    layer: int | None
    section: str
    kind: str
    format: str  # This is an element type, or `{key}` if a setting gives the type.
    elements: int
    verify: str | None
    lifetime: str


class Layers(NamedTuple):
    nodes: tuple[Node, ...]  # The nodes are in execution order, with the draft section last.
    edges: tuple[Edge, ...]
    blocks: tuple[Block, ...]
    states: tuple[State, ...]


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph is hashed by identity, so that it can key the memo. Its layers are built when first asked for."""

    arch: str
    description: str
    layer_kinds: tuple[str, ...]
    dims: Mapping[str, int]
    build_layers: Callable[[], Layers]
    distinct_layers: Layers

    @property
    def sample(self) -> Graph:
        """Returns the graph without blocks that repeat an earlier one. It has every kind of node, and is cheap."""
        return replace(self, build_layers=lambda: self.distinct_layers)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return self._layers.nodes

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        return self._layers.edges

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self._layers.blocks

    @property
    def states(self) -> tuple[State, ...]:
        return self._layers.states

    @cached_property
    def _layers(self) -> Layers:
        return self.build_layers()

    def section(self, name: str) -> range:
        """Returns the node indices of `MAIN` or `DRAFT`."""
        first_draft = next((block.nodes.start for block in self.blocks if block.section == DRAFT), len(self.nodes))
        return range(first_draft) if name == MAIN else range(first_draft, len(self.nodes))

    def activation(self, node: Node) -> str | None:
        """Returns the declared format of the node's first input."""
        return self.edges[node.inputs[0]].format if node.inputs else None

    def state_format(self, node: Node) -> str | None:
        """Returns the format of the state that the node's `state` or `cache` step is about."""
        wanted = OPS[node.op].access
        return next((self.states[index].format for index, access in node.states if access == wanted), None)

    def edge_rows(self, edge: Edge, rows: int) -> int:
        """Returns how many rows the edge has in a run of `rows` rows."""
        try:
            return rows if edge.rows.text == ROWS else edge.rows.evaluate({**self.dims, ROWS: rows})
        except ExpressionError as error:
            raise RefusedError(f"the edge `{edge.id}` has no size at {rows} rows: {error}") from None

    def edge_bytes(self, edge: Edge, rows: int) -> int:
        """Returns the edge's size in its declared format, in a run of `rows` rows."""
        return tensor_bytes(edge.format, self.edge_rows(edge, rows), edge.dim_value)
