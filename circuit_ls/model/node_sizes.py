"""This module presents a graph's node to its op's cost formula, and tests that every node can be costed."""

from collections.abc import Mapping
from typing import NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.formats.ops import OPS, Formula, Matmul
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.formats.spellings import KV_CODECS, KV_FORMS, KV_SPELLINGS, count
from circuit_ls.formats.work import Batch, Footprint, StateSize, Work
from circuit_ls.model.graph import BORROW, DRAFT, Graph, Node, State
from circuit_ls.model.mismatch import ModelMismatchError
from circuit_ls.model.sizes import weight_bytes, why_no_size

_FLOAT_BYTES = {"f32": 4, "f16": 2, "f16-pool": 2, "bf16": 2, "fp8": 1}
_ELEMENT_BYTES = _FLOAT_BYTES | {f"{sign}{bits}": bits // 8 for sign in "iu" for bits in (8, 16, 32, 64)}
_ANY_DTYPE = "bf16"


def state_setting(format: str) -> str | None:
    """Returns the setting that gives a state its element type, or None if the format is fixed."""
    return {"{ssm_h_storage}": "ssm_h_dtype"}.get(format, format[1:-1]) if format.startswith("{") else None


class NodeSizes(NamedTuple):
    """This class implements `formats.work.Sizes`. With no `settings`, it assumes BF16 for any that is asked for."""

    graph: Graph
    node: Node
    settings: Mapping[str, str] | None

    def work(self, batch: Batch) -> Work:
        """Returns the node's work, counting every input and output in its declared format, fused or not."""
        graph, edges = self.graph, self.node.inputs + self.node.outputs if self.moves_edges else ()
        moved = sum(graph.edge_bytes(graph.edges[index], batch.rows) for index in edges)
        return self.own_work(batch)._replace(edges=moved)

    def own_work(self, batch: Batch) -> Work:
        """Returns the node's work without the bytes of its edges."""
        return self._cost.work(self, batch)

    def footprint(self) -> Footprint:
        return self._cost.footprint(self)

    @property
    def moves_edges(self) -> bool:
        return self._cost.moves_edges(self)

    def state_bytes(self, access: str) -> int:
        """Returns the stored bytes of all the states that the node accesses in this way."""
        return sum(state.bytes for state in self.states(access, required=False))

    @property
    def params(self) -> Mapping[str, str]:
        return self.node.params

    @property
    def role(self) -> str | None:
        return self.node.role

    @property
    def in_draft(self) -> bool:
        return self.node.section == DRAFT

    def dims(self, *names: str) -> tuple[int, ...]:
        if missing := [name for name in names if name not in self.graph.dims]:
            raise ModelMismatchError(
                "dims", f"costing `{self.node.site}` takes {listed(missing, 'and')}, which the dims lack"
            )
        return tuple(self.graph.dims[name] for name in names)

    def divisor(self, name: str) -> int:
        (size,) = self.dims(name)
        self.require(size > 0, f"the dim {quote(name)} is 0", name)
        return size

    def number(self, param: str) -> int:
        text = self.word(param)
        number = 0 if text == "0" else count(text, 64)
        if number is None:
            raise self._mismatch(f"its param `{param}` is {quote(text)}, which is not a whole number")
        return number

    def word(self, param: str, *choices: str) -> str:
        word = self.node.params.get(param)
        if word is None or (choices and word not in choices):
            found = "missing" if word is None else quote(word)
            raise self._mismatch(
                f"its param `{param}` is {found}" + (f"; expected {listed(choices)}" if choices else "")
            )
        return word

    def setting(self, key: str, *choices: str, forms: str = "") -> str:
        value = _ANY_DTYPE if self.settings is None else self.settings.get(key)
        if value is None or value not in choices:
            found = "missing" if value is None else quote(value)
            message = f"`{key}` is {found}, and costing `{self.node.site}` takes {forms or listed(choices)}"
            raise ModelMismatchError("settings", message, key)
        return value

    def input_width(self) -> int:
        self.require(bool(self.node.inputs), "it has no input")
        return self.graph.edges[self.node.inputs[0]].dim_value

    def output_width(self) -> int:
        return sum(self.graph.edges[index].dim_value for index in self.node.outputs)

    def output_elements(self, rows: int) -> int:
        outputs = (self.graph.edges[index] for index in self.node.outputs)
        return sum(self.graph.edge_rows(edge, rows) * edge.dim_value for edge in outputs)

    def weight_shape(self) -> tuple[int, int]:
        assert isinstance(self._cost, Matmul)
        return self._cost.weight_shape(self)

    def weight_bytes(self) -> int:
        """Returns the bytes of the node's weight, or 0 if it has none. For an expert op, that is one expert's."""
        return weight_bytes(self.node.weight, *self.weight_shape()) if self.node.weight else 0

    def states(self, access: str, required: bool = True) -> list[StateSize]:
        states = [self.graph.states[index] for index, how in self.node.states if how == access]
        self.require(bool(states) or not required, f"its `state` has nothing to `{access}`")
        return [self._size(state, states[:position]) for position, state in enumerate(states)]

    def named_state(self, param: str) -> StateSize:
        states, name = self.states(BORROW, required=False), quote(self.word(param))
        self.require(bool(states), f"its param `{param}` is {name}, and no block so far has a state of that id")
        return states[0]

    def require(self, condition: bool, reason: str, *dims: str) -> None:
        if not condition:
            raise self._mismatch(reason, *dims)

    def _mismatch(self, reason: str, *dims: str) -> ModelMismatchError:
        message = f"`{self.node.site}` cannot be costed: {reason}"
        return ModelMismatchError("circuit" if self.node.at and not dims else "dims", message, *dims, at=self.node.at)

    @property
    def _cost(self) -> Formula:
        cost = OPS[self.node.op].cost
        assert cost, "the builder refuses an op without a cost"
        return cost

    def _size(self, state: State, earlier: list[State]) -> StateSize:
        """Returns a state's size. With a pair of codecs, a node's first state holds keys and its second values."""
        key = state_setting(state.format)
        if key == "kv_cache_dtype":
            side = sum(other.format == state.format for other in earlier) % 2
            codec = KV_CODECS[KV_SPELLINGS[self.setting(key, *KV_SPELLINGS, forms=KV_FORMS)][side]]
            return StateSize(state.elements, codec.size(state.elements))
        dtype = self.setting(key, *_ELEMENT_BYTES, forms=listed(_FLOAT_BYTES)) if key else state.format
        return StateSize(state.elements, state.elements * _ELEMENT_BYTES[dtype])


def cost_mismatch(graph: Graph, settings: Mapping[str, str] | None) -> ModelMismatchError | None:
    """Returns the first error that keeps a model from having a time or a size, or None."""
    sample = graph.sample
    try:
        for node in sample.nodes:
            sizes = NodeSizes(sample, node, settings)
            _require_sizes(sizes)
            sizes.work(Batch(rows=1, sequences=1, context=1))
            sizes.footprint()
    except ModelMismatchError as mismatch:
        return mismatch.with_traceback(None)
    except RefusedError as error:
        return ModelMismatchError("dims", str(error))
    return None


def _require_sizes(sizes: NodeSizes) -> None:
    graph, node = sizes.graph, sizes.node
    edges = [graph.edges[index] for index in node.inputs + node.outputs]
    tensors = [(edge, edge.format, graph.edge_rows(edge, 1), edge.dim_value) for edge in edges]
    if node.weight:
        tensors.append((edges[0], node.weight, *sizes.weight_shape()))
    for edge, format, rows, width in tensors:
        if reason := why_no_size(format, rows, width):
            sizes.require(False, reason, *edge.dim.names)
