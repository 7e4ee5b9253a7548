"""This module instantiates a circuit's blocks, one node after another, into a graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.circuits import Circuit
from circuit_ls.formats.circuits.expressions import MAX_INTEGER, ROWS, Expression, ExpressionError
from circuit_ls.formats.circuits.nodes import NodeTemplate, Output, fits_on_edge
from circuit_ls.formats.circuits.states import StateTemplate, access_error
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.spellings import PLAIN_FORMATS
from circuit_ls.model.graph import BORROW, Block, Edge, Graph, Layers, Node, State
from circuit_ls.model.mismatch import ModelMismatchError
from circuit_ls.model.node_values import LAYER_MODULE, binding_of, first_expert, formats_of, params_of
from circuit_ls.model.precision import UNQUANTIZED, PrecisionSource
from circuit_ls.model.sequence import Placement, block_sequence, holds

_STATIC_SCALE = "fp8/tensor"


class Blueprint(NamedTuple):
    """A blueprint holds all that a graph depends on.

    Building it raises UnplacedError if the circuit is the cause, and ModelMismatchError if the model is.
    """

    circuit: Circuit
    layer_kinds: tuple[str, ...]
    dims: tuple[tuple[str, int], ...]
    precision: PrecisionSource


def build_graph(blueprint: Blueprint) -> Graph:
    return graph_from(blueprint, lambda: GraphBuilder(blueprint))


def graph_from(blueprint: Blueprint, new_builder: Callable[[], "GraphBuilder"]) -> Graph:
    """Builds each distinct block now, which finds any error. The other layers are built when a plan needs them."""
    placements = block_sequence(blueprint.circuit, blueprint.layer_kinds, dict(blueprint.dims))
    first, keys = new_builder(), blueprint.circuit.keys
    distinct = first.distinct_layers(placements)
    about = keys["arch"], keys["description"], blueprint.layer_kinds, first.dims
    return Graph(*about, lambda: new_builder().all_layers(placements), distinct)


@dataclass(slots=True, eq=False)
class OpenEdge:
    """This is an edge that can still gain readers."""

    id: str
    format: str
    width: int
    output: Output
    index: int = -1  # This and the producer are set when the edge joins the graph.
    producer: int = -1
    consumers: list[int] = field(default_factory=list)
    is_output: bool = False
    binds: str | None = None

    def finished(self) -> Edge:
        shape = (self.output.rows, self.output.dim, self.width)
        return Edge(self.id, self.format, *shape, self.producer, tuple(self.consumers), self.is_output, self.binds)


class GraphBuilder:
    placement: Placement  # This is the placement of the block that is being added.
    names: dict[str, OpenEdge]  # These are that block's edges, by their local names.

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self.dims = dict(blueprint.dims)
        self.stream: OpenEdge | None = None
        self._nodes: list[Node] = []
        self._edges: list[OpenEdge] = []
        self._blocks: list[Block] = []
        self._states: list[State] = []
        self._latest_states: dict[tuple[str, str], int] = {}  # The key is a section and a local id.
        # This maps an edge and a format to the quantized copy that its readers share.
        self._quantized: dict[tuple[OpenEdge, str], OpenEdge] = {}
        self._sizes: dict[str, int] = {}  # The key is an expression's text.
        self._params: dict[int, Mapping[str, str]] = {}  # The key is the identity of a template's node.
        self._weight_paths: dict[str, list[tuple[Callable[[str], object], str]]] = {}  # The key is a template's name.

    def all_layers(self, placements: Sequence[Placement]) -> Layers:
        for placement in placements:
            self.add_block(placement)
        return self._finished()

    def distinct_layers(self, placements: Sequence[Placement]) -> Layers:
        streams_out: dict[object, OpenEdge | None] = {}
        for placement, following in zip(placements, [*placements[1:], None], strict=True):
            inputs = placement.template.name, placement.section, self.stream_traits(), *self._formats(placement)
            # Where the stream is not read on both sides, even a repeated block can leave an edge unread.
            is_linked = following and following.template.stream_in and placement.template.stream_in
            if self.stream and is_linked and inputs in streams_out:
                self.stream.is_output = True  # The block that is left out reads it.
                self.stream = streams_out[inputs]
            else:
                self.add_block(placement)
                streams_out[inputs] = self.stream
        return self._finished()

    def stream_traits(self) -> object:
        """Returns all that a block can tell about the stream."""
        return self.stream and (self.stream.format, self.stream.width)

    def add_block(self, placement: Placement) -> None:
        self.placement, self.names = placement, {}
        template, first_node, first_state = placement.template, len(self._nodes), len(self._states)
        stream_in = stream_out = None
        if template.stream_in is not None:
            if self.stream is None:
                message = f"{quote(placement.prefix)} reads the stream, but no block before it has a `stream_out`"
                raise refusal(template.at.child("stream_in").finding(codes.LAYOUT, message))
            self.names[template.stream_in], stream_in = self.stream, self.stream.index
        for state in template.states:
            self.add_state(state)
        for node in template.nodes:
            outputs = self.add_node(node) if self._has(node) else self._pass_through(node)
            for output, edge in zip(node.outputs, outputs, strict=True):
                self.names[output.edge] = edge
        for name, buffer in template.outputs.items():
            edge = self.leaving(name)
            edge.is_output, edge.binds = True, buffer
        if template.stream_out is not None:
            self.stream = self.leaving(template.stream_out)
            stream_out = self.stream.index
        if template.states:
            self.check_accesses(first_node, first_state)
        nodes = range(first_node, len(self._nodes))
        self._blocks.append(Block(template.name, placement.layer, placement.section, nodes, stream_in, stream_out))

    def leaving(self, name: str) -> OpenEdge:
        """Returns the edge that a block hands on under this name."""
        return self.names[name]

    def add_state(self, state: StateTemplate) -> None:
        template, prefix, _, layer, section = self.placement
        self._latest_states[section, state.id] = len(self._states)
        kept = (state.kind, state.format, self.elements(state), state.verify, state.lifetime)
        self._states.append(State(f"{prefix}.{state.id}", state.id, template.name, layer, section, *kept))

    def elements(self, state: StateTemplate) -> int:
        elements = 1
        for size in state.sizes:
            if (elements := elements * self._size(size, state.at)) > MAX_INTEGER:
                message = f"the size of the state {quote(state.id)} does not fit in 64 bits"
                raise ModelMismatchError("dims", message, at=state.at)
        return elements

    def add_node(self, node: NodeTemplate) -> list[OpenEdge]:
        op, inputs = OPS[node.op], [self.names[name] for name in node.inputs]
        if op.cost is None:
            where = f"`{self.placement.template.name}.{node.id}` in {node.at.path}"
            raise RefusedError(f"{where} is a {quote(node.op)}, an op whose cost circuit-ls does not know")
        binding, weight = binding_of(node, self.placement) if node.binding else (), None
        if op.has_weight and (formats := formats_of(node, binding, self.blueprint.precision)):
            weight = formats.weight
            inputs[0] = self._in_format(inputs[0], formats.activation, node, binding[0])
        elif op.has_weight:
            weight = UNQUANTIZED.weight
        elif not op.reads_quantized:
            self._require_plain(node, inputs)
        outputs = [self.new_edge(output) for output in node.outputs]
        params = self._params_of(node)
        states = self._accesses(node, params) if node.accesses or op.state_param else ()
        node_id = f"{self.placement.prefix}.{node.id}"
        self.append(node_id, node.id, node.name, inputs, outputs, binding, weight, params, states, node.at)
        return outputs

    def new_edge(self, output: Output) -> OpenEdge:
        width = self._size(output.dim, output.at)
        if not (width and self._size(output.rows, output.at)):
            zeros = [name for name in output.rows.names + output.dim.names if self.dims.get(name) == 0]
            message = f"the dim {quote(zeros[0])} is 0, which leaves the edge {quote(output.edge)} empty"
            raise ModelMismatchError("dims", message, *zeros, at=output.at)
        return OpenEdge(f"{self.placement.prefix}.{output.edge}", output.format, width, output)

    def append(
        self,
        node_id: str,
        local: str,
        name: str,
        inputs: Sequence[OpenEdge],
        outputs: Sequence[OpenEdge],
        binding: tuple[str, ...] = (),
        weight: str | None = None,
        params: Mapping[str, str] | None = None,
        states: tuple[tuple[int, str], ...] = (),
        at: KeyPath | None = None,
    ) -> None:
        """Adds a node and its outputs to the graph."""
        index = len(self._nodes)
        for edge in inputs:
            edge.consumers.append(index)
        for edge in outputs:
            edge.index, edge.producer = len(self._edges), index
            self._edges.append(edge)
        template, _, _, layer, section = self.placement
        op, _, qualifier = name.partition(":")
        node = Node(
            id=node_id,
            local=local,
            op=op,
            name=name,
            role=qualifier if OPS[op].qualifier == "role" else None,
            inputs=tuple([edge.index for edge in inputs]),
            outputs=tuple([edge.index for edge in outputs]),
            weight=weight,
            binding=binding,
            params=params or {},
            states=states,
            layer=layer,
            layer_kind=None if layer is None else self.blueprint.layer_kinds[layer],
            block=template.name,
            instance=len(self._blocks),
            section=section,
            at=at,
        )
        self._nodes.append(node)

    def check_accesses(self, first_node: int, first_state: int) -> None:
        accesses = [pair for node in self._nodes[first_node:] for pair in node.states if pair[1] != BORROW]
        for index, state in enumerate(self.placement.template.states, first_state):
            if reason := access_error(state.kind, [access for used, access in accesses if used == index]):
                raise refusal(state.at.child("id").finding(codes.STATE, reason))

    def check_edges_are_read(self) -> None:
        for edge in self._edges:
            if not (edge.consumers or edge.is_output):
                message = f"nothing reads {quote(edge.id)}; read it, or list it in the block's `outputs`"
                raise refusal(edge.output.at.child("edge").finding(codes.WIRING, message))

    def _finished(self) -> Layers:
        self.check_edges_are_read()
        edges = tuple([edge.finished() for edge in self._edges])
        return Layers(tuple(self._nodes), edges, tuple(self._blocks), tuple(self._states))

    def _formats(self, placement: Placement) -> list[object]:
        """Returns the formats of the block's weights. Outside a layer they follow from its template alone."""
        template, _, module, _, _ = placement
        if module is None:
            return [None]
        if template.name not in self._weight_paths:
            precision = self.blueprint.precision
            self._weight_paths[template.name] = [
                (precision.named_formats if node.unquantized else precision.formats, path)
                for node in template.nodes
                if OPS[node.op].has_weight and self._has(node)
                for path in node.binding
            ]
        paths = self._weight_paths[template.name]
        return [formats(first_expert(path.replace(LAYER_MODULE, module))) for formats, path in paths]

    def _has(self, node: NodeTemplate) -> bool:
        return node.when is None or holds(node.when, self.dims)

    def _pass_through(self, node: NodeTemplate) -> list[OpenEdge]:
        edge = self.names[node.inputs[0]]
        self.check_identity(node, edge)
        return [edge]

    def check_identity(self, node: NodeTemplate, edge: OpenEdge) -> None:
        output = node.outputs[0]
        width = self._size(output.dim, output.at)
        if (edge.format, edge.width) != (output.format, width):
            change = f"{edge.format}, {edge.width} wide, into {output.format}, {width} wide"
            message = f"{quote(node.id)} cannot be left out, because it turns {change}"
            raise refusal(node.at.child("when").finding(codes.WIRING, message))

    def _params_of(self, node: NodeTemplate) -> Mapping[str, str]:
        if id(node) not in self._params:
            self._params[id(node)] = params_of(node, self.dims)
        return self._params[id(node)]

    def _accesses(self, node: NodeTemplate, params: Mapping[str, str]) -> tuple[tuple[int, str], ...]:
        section, param = self.placement.section, OPS[node.op].state_param
        accesses = [(self._latest_states[section, name], access) for name, access in node.accesses.items()]
        if param and param in params and (named := self._latest_states.get((section, params[param]))) is not None:
            accesses.append((named, BORROW))
        return tuple(accesses)

    def _size(self, expression: Expression, at: KeyPath) -> int:
        """Returns the value of a size expression at one row."""
        if expression.text not in self._sizes:
            self._sizes[expression.text] = size_of(expression, self.dims, at)
        return self._sizes[expression.text]

    def _in_format(self, edge: OpenEdge, wanted: str, reader: NodeTemplate, module: str) -> OpenEdge:
        """Returns the edge that gives a weight op its input in the wanted format."""
        if edge.format == wanted:
            return edge
        if (
            (edge.format, wanted) == ("bf16", "f32")
            and not edge.consumers
            and OPS[self._nodes[edge.producer].op].widens
        ):
            edge.format = wanted
            return edge
        if edge.format in ("bf16", "f32") and wanted not in PLAIN_FORMATS and fits_on_edge(wanted):
            if wanted == _STATIC_SCALE:
                return self._quantize(edge, wanted, reader.id, (f"{module}.input_scale",))
            if (edge, wanted) not in self._quantized:
                self._quantized[edge, wanted] = self._quantize(edge, wanted, edge.id.rpartition(".")[2], ())
            return self._quantized[edge, wanted]
        message = f"{quote(module)} reads {wanted}, which cannot be made from the {edge.format} of {quote(edge.id)}"
        if wanted == UNQUANTIZED.activation:
            raise refusal(reader.at.items("in")[0].finding(codes.EDGE_FORMAT, message))
        raise ModelMismatchError("precision", message, first_expert(module), at=reader.at)

    def _quantize(self, edge: OpenEdge, format: str, stem: str, binding: tuple[str, ...]) -> OpenEdge:
        local = f"{stem}_quant"
        copy = OpenEdge(f"{edge.id.rpartition('.')[0]}.{local}", format, edge.width, edge.output)
        self.append(copy.id, local, f"act_quant:{format}", [edge], [copy], binding)
        return copy

    def _require_plain(self, node: NodeTemplate, inputs: list[OpenEdge]) -> None:
        for position, edge in enumerate(inputs):
            if edge.format not in PLAIN_FORMATS:
                message = f"`{node.op}` has no weight, so it reads only `bf16`, `f32` or `i32`, not `{edge.format}`"
                raise refusal(node.at.items("in")[position].finding(codes.EDGE_FORMAT, message))


def size_of(expression: Expression, dims: Mapping[str, int], at: KeyPath) -> int:
    """Returns the value of a size expression at one row."""
    try:
        return expression.evaluate({**dims, ROWS: 1})
    except ExpressionError as error:
        raise ModelMismatchError("dims", str(error), *expression.names, at=at) from None
