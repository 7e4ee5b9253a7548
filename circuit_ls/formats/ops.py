"""This module has one record for each op, with its meaning, its pipeline steps and the cost of one node.

A cost is the engine's own formula. It leaves out the node's edges, which every op pays for in the same way.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from circuit_ls.formats.work import Batch, Footprint, Sizes, StateSize, Work

# The engine groups these projections by the dim `o_groups`, whether or not their node has the param `groups`.
_GROUPED_ROLES = ("o_group", "o_a")


# The costs below read these dims by name, so they cannot be renamed. A test keeps the list complete.
COSTED_DIMS = frozenset(
    {"vocab", "hidden", "o_groups", "experts", "top_k", "q_heads", "head_dim", "window", "mla_qk", "mla_v", "kv_lora"}
    | {"index_topk", "index_kpool", "index_heads", "index_head_dim", "lin_v_heads", "lin_k_dim", "lin_v_dim"}
    | {"mamba_heads", "mamba_head_dim", "ssm_state"}
)


class Formula:
    """This is the cost formula of an op that only moves its edges. Subclasses add their own work to that."""

    def work(self, node: Sizes, batch: Batch) -> Work:
        return Work()

    def footprint(self, node: Sizes) -> Footprint:
        return Footprint()

    def moves_edges(self, node: Sizes) -> bool:
        return True


EDGES_ONLY = Formula()


@dataclass(frozen=True)
class PerElement(Formula):
    flops: int

    def work(self, node: Sizes, batch: Batch) -> Work:
        return Work(flops=self.flops * node.output_elements(batch.rows))


class Slicing(Formula):
    def moves_edges(self, node: Sizes) -> bool:
        """Returns false for contiguous pieces, which are only views of the input."""
        return node.params.get("layout") != "contiguous"


class Embedding(Formula):
    def footprint(self, node: Sizes) -> Footprint:
        """Returns the size of a BF16 table, or nothing in the draft section, which shares the main one."""
        return Footprint(weights=0 if node.in_draft else 2 * prod(node.dims("vocab", "hidden")))


class Matmul(Formula):
    """This is the formula of a product with a weight. The formula of every op that has a weight derives from it."""

    def weight_shape(self, node: Sizes) -> tuple[int, int]:
        """Returns `out` and `k`. Each group of a grouped projection reads only its own part of the input."""
        width, groups = node.input_width(), 1
        if node.role and "groups" in node.params:
            groups = node.number("groups")
            node.require(groups > 0 and width % groups == 0, f"{groups} `groups` do not divide its input of {width}")
        elif node.role in _GROUPED_ROLES:
            groups = node.divisor("o_groups")
            node.require(width % groups == 0, f"`o_groups`, {groups}, does not divide its input of {width}", "o_groups")
        return node.output_width(), width // groups

    def work(self, node: Sizes, batch: Batch) -> Work:
        return Work(weights=node.weight_bytes(), flops=2 * batch.rows * prod(node.weight_shape()))

    def footprint(self, node: Sizes) -> Footprint:
        return Footprint(weights=node.weight_bytes(), step_weights=node.weight_bytes())


class Experts(Matmul):
    """This is the formula of a product with the routed experts. The node's weight is that of one expert."""

    def work(self, node: Sizes, batch: Batch) -> Work:
        (experts, top_k), one = self._routing(node), super().work(node, batch)
        experts_hit = experts * (1 - (1 - top_k / experts) ** batch.rows)
        return Work(weights=experts_hit * one.weights, flops=top_k * one.flops)

    def footprint(self, node: Sizes) -> Footprint:
        experts, top_k = self._routing(node)
        return Footprint(weights=experts * node.weight_bytes(), step_weights=top_k * node.weight_bytes())

    def _routing(self, node: Sizes) -> tuple[int, int]:
        experts, top_k = node.dims("experts", "top_k")
        reason = f"`top_k` and `experts` route each row to {top_k} of {experts} experts"
        node.require(0 < top_k <= experts, reason, "top_k", "experts")
        return experts, top_k


@dataclass(frozen=True)
class Recurrence(Formula):
    """In this formula, a step reads and writes the state at 4 bytes an element, however it is stored."""

    state_dims: tuple[str, ...]
    dtype_setting: str | None = None

    def work(self, node: Sizes, batch: Batch) -> Work:
        elements = prod(node.dims(*self.state_dims))
        return Work(state=8 * batch.sequences * elements, flops=4 * batch.rows * elements)

    def footprint(self, node: Sizes) -> Footprint:
        dtype = node.setting(self.dtype_setting, "f32", "f16", "f16-pool", "bf16") if self.dtype_setting else "f32"
        return Footprint(state_per_sequence=(4 if dtype == "f32" else 2) * prod(node.dims(*self.state_dims)))


class PagedAttention(Formula):
    def work(self, node: Sizes, batch: Batch) -> Work:
        cached = self.footprint(node)
        attended = batch.context if cached.window is None else min(batch.context, cached.window)
        flops = 4 * batch.rows * attended * node.input_width()
        return Work(cache=batch.sequences * attended * cached.kv_per_token, flops=flops)

    def footprint(self, node: Sizes) -> Footprint:
        window = None if node.params.get("window", "none") == "none" else node.number("window")
        return Footprint(kv_per_token=_total_bytes(node.states("read")), window=window)


class LatentAttention(Matmul):
    """In latent attention, the weight expands a latent row to every head's key and value."""

    def weight_shape(self, node: Sizes) -> tuple[int, int]:
        heads, key, value, latent = node.dims("q_heads", "mla_qk", "mla_v", "kv_lora")
        return heads * (key + value), latent

    def work(self, node: Sizes, batch: Batch) -> Work:
        attended, row, expansion = batch.context, node.states("read")[0], super().work(node, batch)
        if node.word("selection", "all", "index_topk") == "index_topk":
            attended = min(attended, sum(node.dims("index_topk", "index_kpool")))
        heads, latent = node.dims("q_heads", "kv_lora")
        flops = expansion.flops + 2 * batch.rows * attended * heads * (row.elements + latent)
        return expansion._replace(cache=batch.sequences * attended * row.bytes, flops=flops)

    def footprint(self, node: Sizes) -> Footprint:
        return super().footprint(node)._replace(kv_per_token=node.states("read")[0].bytes)


class Indexer(Formula):
    def work(self, node: Sizes, batch: Batch) -> Work:
        keys = node.named_state("keys") if "keys" in node.params else node.states("read")[0]
        pools = batch.context / node.divisor(node.params.get("pool", "index_kpool"))
        flops = 2 * batch.rows * pools * prod(node.dims("index_heads", "index_head_dim"))
        return Work(cache=batch.sequences * batch.context * keys.bytes, flops=flops)

    def footprint(self, node: Sizes) -> Footprint:
        return Footprint(kv_per_token=_total_bytes(node.states("read", required=False)[:1]))


class CompressedAttention(Formula):
    def work(self, node: Sizes, batch: Batch) -> Work:
        window, heads, head_dim = node.dims("window", "q_heads", "head_dim")
        attended, row = min(batch.context, window) + self._compressed_rows(node, batch.context), node.states("read")[0]
        cache = batch.sequences * attended * head_dim * row.bytes / max(row.elements, 1)
        return Work(cache=cache, flops=4 * batch.rows * attended * heads * head_dim)

    def footprint(self, node: Sizes) -> Footprint:
        return Footprint(kv_per_token=_total_bytes(node.states("read")))

    def _compressed_rows(self, node: Sizes, context: int) -> int:
        if (choice := node.word("compressed", "none", "all", "selected")) == "none":
            return 0
        node.require(node.number("ratio") > 0, "its param `ratio` is 0")
        rows = context // node.number("ratio")
        return rows if choice == "all" else min(rows, node.number("top"))


class LatentSparseAttention(Formula):
    """In this attention, the window is a state of each sequence, and the compressed rows are in a cache."""

    def work(self, node: Sizes, batch: Batch) -> Work:
        window, heads, head_dim = node.dims("window", "q_heads", "head_dim")
        selected = cache = 0.0
        if node.word("compressed") != "none":
            ratio = node.divisor(node.word("ratio"))
            selected = min(batch.context / ratio, *node.dims("index_topk"))
            cache = batch.sequences * selected * ratio * node.named_state("compressed").bytes
        flops = 4 * batch.rows * (min(batch.context, window) + selected) * heads * head_dim
        return Work(cache=cache, state=batch.sequences * node.states("update")[0].bytes, flops=flops)

    def footprint(self, node: Sizes) -> Footprint:
        cached = _total_bytes(node.states("read", required=False)[:1])
        return Footprint(kv_per_token=cached, state_per_sequence=node.states("update")[0].bytes)


class KvCompression(Formula):
    def work(self, node: Sizes, batch: Batch) -> Work:
        return Work(state=2 * batch.sequences * node.states("update")[0].bytes)

    def footprint(self, node: Sizes) -> Footprint:
        return Footprint(state_per_sequence=node.states("update")[0].bytes)


def _total_bytes(states: list[StateSize]) -> int:
    return sum(state.bytes for state in states)


class Op(NamedTuple):
    summary: str
    arity: tuple[int, int]  # These are the usual numbers of inputs and outputs. The engine checks neither.
    # These are the pipeline steps in order. None means that they are unknown, so any is accepted.
    steps: tuple[str, ...] | None
    cost: Formula | None  # If this is None, the cost is unknown, and a model with the op is refused.
    heavy: bool = False  # A heavy op reads a weight, a whole cache or a whole state.
    qualifier: str | None = None  # This key completes the op's name, as `role` does in `linear:down`.
    access: str = "update"  # This is how the op uses the state whose format its `state` or `cache` step gives.
    state_param: str | None = None  # This param may name a state of the node's block or of an earlier one.
    dim_param: str | None = None  # The value of this param is the name of a dim.
    reads_quantized: bool = False  # This is true if the op takes quantized input although it has no weight.
    widens: bool = False  # Such an op writes `f32` for a weight op that wants it, so nothing has to convert.
    scale_inputs: tuple[int, ...] | None = None  # For an op that sums its inputs, these inputs only scale the others.
    collective: bool = False

    @property
    def has_weight(self) -> bool:
        return isinstance(self.cost, Matmul)

    @property
    def doc(self) -> str:
        inputs, outputs = self.arity
        sentences = (
            self.summary,
            f"Usually {inputs} in, {outputs} out.",
            self.steps and f"Pipeline steps: {', '.join(self.steps)}.",
            self.heavy and "A heavy op.",
            not self.cost and "Its cost is unknown, so a model that has it cannot be planned.",
        )
        return " ".join(sentence for sentence in sentences if sentence)


_COMPUTE, _MOVE, _STATEFUL = ("compute",), ("move",), ("state", "compute")
_MATMUL = ("act", "weight", "mma", "accumulate", "scale")
_ATTENTION = ("scores", "softmax", "accumulate")

OPS: Mapping[str, Op] = {
    # These ops multiply by a weight.
    "linear": Op("Multiplies by a weight.", (1, 1), _MATMUL, Matmul(), heavy=True, qualifier="role"),
    "lm_head": Op("Projects a row to logits.", (1, 1), _MATMUL, Matmul(), heavy=True),
    "router": Op("Scores the experts for each row.", (1, 1), _MATMUL, Matmul(), heavy=True),
    "expert_down": Op("The chosen experts' down projection.", (2, 1), _MATMUL, Experts(), heavy=True),
    "expert_gate_up": Op(
        "The chosen experts' gate and up projections.", (2, 1), ("gather", *_MATMUL), Experts(), heavy=True
    ),
    "lora_shrink": Op("An adapter's projection down to its rank.", (1, 1), _MATMUL, None),
    "lora_expand": Op("An adapter's projection back from its rank.", (1, 1), _MATMUL, None),
    # These ops look rows up in a table.
    "embed": Op("Looks up each token's row.", (0, 1), ("gather",), Embedding()),
    "engram_lookup": Op("Looks up rows by the hash of the last tokens.", (0, 1), ("gather",), EDGES_ONLY),
    # These ops normalise a row.
    "rms_norm": Op("Divides a row by its root mean square.", (1, 1), _COMPUTE, EDGES_ONLY),
    "final_norm": Op("The RMS norm before the head.", (1, 1), _COMPUTE, EDGES_ONLY),
    "qk_norm": Op("The RMS norm of queries or keys.", (1, 1), _COMPUTE, EDGES_ONLY),
    "gated_rms_norm": Op("An RMS norm times a gate.", (2, 1), _COMPUTE, EDGES_ONLY),
    "l2_norm": Op("Scales each head to unit length.", (1, 1), _COMPUTE, EDGES_ONLY),
    "layer_norm": Op("A norm that first subtracts the mean.", (1, 1), _COMPUTE, EDGES_ONLY),
    # These ops work element by element.
    "residual_add": Op("Adds a sublayer's output to the stream.", (2, 1), _COMPUTE, EDGES_ONLY, scale_inputs=()),
    "silu_mul": Op("SiLU of the gate half, times the up half.", (1, 1), _COMPUTE, EDGES_ONLY, widens=True),
    "relu2": Op("The square of ReLU.", (1, 1), _COMPUTE, EDGES_ONLY, widens=True),
    "gelu_tanh_mul": Op("GELU of the gate half, times the up half.", (1, 1), _COMPUTE, PerElement(10)),
    "swiglu_clamp": Op("Bounds a packed gate and up row.", (1, 1), _COMPUTE, EDGES_ONLY),
    "sigmoid_gate_mul": Op("Multiplies by the sigmoid of a gate.", (2, 1), _COMPUTE, EDGES_ONLY),
    "scalar_mul": Op("Multiplies a row by one number.", (1, 1), _COMPUTE, PerElement(1)),
    "logit_softcap": Op("Bounds the logits with tanh.", (1, 1), _COMPUTE, PerElement(3)),
    "gdn_gates": Op("A gated delta net's decay and write strength.", (1, 2), _COMPUTE, EDGES_ONLY),
    "engram_gate": Op("Gates looked-up rows into the stream.", (2, 1), _COMPUTE, EDGES_ONLY),
    "rope": Op("Rotates queries and keys by their position.", (2, 2), _COMPUTE, EDGES_ONLY),
    "act_quant": Op("Quantizes an activation.", (1, 1), _COMPUTE, EDGES_ONLY, qualifier="format"),
    # These ops handle several residual streams.
    "hc_expand": Op("Copies a row to each residual stream.", (1, 1), _MOVE, EDGES_ONLY),
    "hc_pre": Op("Mixes the streams into a sublayer's input.", (2, 3), _COMPUTE, EDGES_ONLY, heavy=True),
    "hc_post": Op("Mixes a sublayer's output back into the streams.", (4, 1), _COMPUTE, EDGES_ONLY),
    "hc_contract": Op("Merges the streams into one row.", (1, 1), _COMPUTE, EDGES_ONLY),
    # These ops only move data.
    "copy": Op("Copies rows.", (1, 1), _MOVE, EDGES_ONLY, reads_quantized=True),
    "concat": Op("Joins rows end to end.", (2, 1), _MOVE, EDGES_ONLY),
    "split": Op("Cuts each row into pieces.", (1, 2), _MOVE, Slicing()),
    # These ops make up attention.
    "kv_write": Op("Writes keys and values to the cache.", (2, 0), ("cache",), EDGES_ONLY, access="write"),
    "paged_attention": Op(
        "Attention over the cache, or over the last `window` tokens of it.",
        (3, 1),
        ("cache", *_ATTENTION),
        PagedAttention(),
        heavy=True,
        access="write",
    ),
    "compressed_attention": Op(
        "Attention over a window and compressed rows.",
        (2, 1),
        ("cache", *_ATTENTION),
        CompressedAttention(),
        heavy=True,
        access="write",
    ),
    "mla_attention": Op(
        "Attention over a latent cache.",
        (2, 1),
        ("act", "weight", "cache", *_ATTENTION),
        LatentAttention(),
        heavy=True,
        access="write",
    ),
    "latent_sparse_attention": Op(
        "Attention over a window and the compressed rows that an indexer picks.",
        (2, 1),
        ("state", *_ATTENTION),
        LatentSparseAttention(),
        heavy=True,
        state_param="compressed",
        dim_param="ratio",
    ),
    "index_select": Op(
        "Picks the pools of tokens to attend.",
        (2, 1),
        ("scores", "score"),
        Indexer(),
        heavy=True,
        state_param="keys",
        dim_param="pool",
    ),
    "kpool_compress": Op("Pools the indexer's keys.", (2, 0), _STATEFUL, EDGES_ONLY),
    "kv_compress": Op("Pools keys and values into compressed rows.", (2, 1), _STATEFUL, KvCompression()),
    # These ops keep a recurrent state.
    "conv1d_update": Op("One step of a causal convolution.", (1, 1), _STATEFUL, EDGES_ONLY),
    "gdn_recurrence": Op(
        "One step of the gated delta rule.",
        (3, 1),
        _STATEFUL,
        Recurrence(("lin_v_heads", "lin_k_dim", "lin_v_dim"), "ssm_h_dtype"),
        heavy=True,
    ),
    "ssm_update": Op(
        "One step of a state-space scan.",
        (2, 1),
        _STATEFUL,
        Recurrence(("mamba_heads", "mamba_head_dim", "ssm_state")),
        heavy=True,
    ),
    "state_snapshot": Op("Saves a state, to undo rejected drafts.", (1, 0), ("state",), EDGES_ONLY, access="snapshot"),
    # These ops route and sample.
    "top_k": Op("Picks each row's experts and their shares.", (1, 2), ("score",), EDGES_ONLY),
    "blend": Op("Sums the experts' outputs by share.", (2, 1), ("scatter", "combine"), EDGES_ONLY, scale_inputs=(1,)),
    "argmax": Op("Picks the token with the largest logit.", (1, 1), ("compare",), EDGES_ONLY),
    "mean_pool": Op("Averages a sequence's rows.", (1, 1), None, EDGES_ONLY),
    # These ops exchange data between devices.
    "ep_reduce": Op("Sums the outputs of experts on other devices.", (1, 1), ("reduce",), EDGES_ONLY),
    "all_reduce": Op("Sums an edge over a group of ranks.", (1, 1), ("reduce",), EDGES_ONLY, collective=True),
    "all_gather": Op("Joins the slices that a group of ranks holds.", (1, 1), _MOVE, EDGES_ONLY, collective=True),
    "broadcast": Op("Sends an edge from one rank to all.", (1, 1), _MOVE, EDGES_ONLY, collective=True),
}
