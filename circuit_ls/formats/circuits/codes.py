"""This module defines the codes for kernels/circuits/. Each `good` is a piece of the example project or a test's."""

from functools import partial

from circuit_ls.formats.schema.findings import Code

_circuit = partial(Code, file="circuits/dense.toml")
_library = partial(Code, file="circuits/blocks/decoder.toml")
_map = partial(Code, file="circuits/dense.config.toml")
_table = partial(Code, file="circuits/precision/dense-8b-speculative.toml")
_recipe = partial(Code, file="circuits/INSTANCES.toml")

FILE_NOT_FOUND = _circuit(
    "circuit-file-not-found",
    "A library, circuit, precision table or checkpoint plan is named, and `kernels/circuits/` has no such file.",
    'include = ["decoders"]',
    'include = ["decoder"]',
)
DUPLICATE = _library(
    "circuit-duplicate",
    "A block uses a node id, edge name or state id twice, or a circuit gets two blocks of one name. "
    "A circuit cannot override a block of a library.",
    'id = "q"\nop = "qk_norm"',
    'id = "q_norm"\nop = "qk_norm"',
)
LAYOUT = _circuit(
    "circuit-layout",
    "The blocks cannot be put in order: the layout's `kind` and `period` do not go together, a draft section has "
    "no `draft_module`, or a block reads the stream before any block has written it.",
    'kind = "interval"',
    'kind = "list"',
)
UNKNOWN_BLOCK = _circuit(
    "circuit-unknown-block",
    "Neither the circuit nor a library that it includes has a block of this name.",
    'draft = ["draft_input", "attn", "mlp", "head"]',
    'draft = ["draft_input", "attn", "ffn", "head"]',
)
UNUSED_BLOCK = _circuit(
    "circuit-unused-block",
    "The circuit must use every block of its own file. Blocks that only some circuits need belong in a library.",
    'draft = ["attn", "ffn", "head"]',
    'draft = ["draft_input", "attn", "ffn", "head"]',
)
UNKNOWN_DIM = _library(
    "circuit-unknown-dim",
    "Shapes and switches can use only the names in the circuit's `dims`.",
    'shape = "n x intermediate"',
    'shape = "n x inter"',
)
BAD_SHAPE = _library(
    "circuit-bad-shape",
    "An edge's shape is `<rows> x <width>`, where only the rows mention `n`. A state's is sizes joined by ` x `. "
    "A size is dim names and numbers joined by `*` and `+`.",
    'shape = "n, inter"',
    'shape = "n x inter"',
)
QUALIFIER = _library(
    "circuit-qualifier",
    "`linear` needs a `role` and `act_quant` a `format`. No other op takes either.",
    'op = "silu_mul"\nrole = "down"',
    'op = "silu_mul"',
)
WIRING = _library(
    "circuit-wiring",
    "An edge is read before anything produces it, or nothing reads it; or a node with `when` cannot be left out, "
    "because it does not pass one edge through unchanged.",
    'in = ["gate_up"]',
    'in = ["gate_and_up"]',
)
BINDING = _library(
    "circuit-binding",
    "A node with a weight needs an input, and a `binding` unless it is `unquantized`. "
    "`{L}` has a meaning only in a layer or the draft section.",
    "binding = []",
    'binding = ["{L}.mlp.down_proj"]',
)
EDGE_FORMAT = _library(
    "circuit-edge-format",
    "An edge cannot have this format: it is one for weights, it is not what its `act_quant` makes, "
    "or its reader cannot take it.",
    'edge = "gated", format = "fp8/channel"',
    'edge = "gated", format = "bf16"',
)
STATE = _library(
    "circuit-state",
    "A state's keys do not suit its kind, or the block's nodes do not access it as its kind demands.",
    'state = { keys = "write" }',
    'state = { keys = "write", values = "write" }',
)
MAP_LAYERS = _map(
    "config-map-layers",
    "A config map must say where layer kinds come from: `uniform`, or `sources` with `values` or `chars`.",
    'count = "num_hidden_layers"',
    'count = "num_hidden_layers"\nuniform = "full_attention"',
)
MAP_DIM = _map(
    "config-map-dim",
    "A dim's rule can give no value or refers to a dim that the map lacks, or the map lacks a dim of its circuit.",
    'or_dim = "heads"',
    'or_dim = "q_heads"',
)
MAP_RULE = _map(
    "config-map-rule",
    "A key's rule is `ignore`, `param` or a table. `nest` and `root` come together, and a variant is for one of "
    "the map's `model_types`.",
    'use_cache = "skip"',
    'use_cache = "ignore"',
)
NO_FALLBACK = _table(
    "precision-no-fallback",
    'Every module needs a format, so the last entry of a precision table must have `match = "*"`.',
    'match = "model.*"',
    'match = "*"',
)
PRECISION_MISFIT = _table(
    "precision-misfit",
    "The formats cannot be applied: modules that one node multiplies together get different formats, no quantizer "
    "makes the activation format, no instruction multiplies it by the weight, or a checkpoint plan's JSON is no "
    "quantization block.",
    'match = "*.gate_proj"',
    'match = "draft.*"',
)
RECIPE_VALUE = _recipe(
    "recipe-bad-value",
    "The value does not have the form that its key takes, or repeats one that must be unique among the recipes.",
    'verify_batch = ["4x2", "4x3 2x1"]',
    'verify_batch = ["4x2", "4x3 2x1!"]',
)
NO_ESTIMATE = _recipe(
    "model-no-estimate",
    "The model can be fused, but no time or size can be computed for it, so its reports are refused: a dim or setting "
    "that the cost model reads is missing or out of range, or a width is no multiple of its format's group.",
    'kv_cache = "bf16"',
    'kv_cache_dtype = "bf16"',
    severity="warning",
)
RECIPE_MISFIT = _recipe(
    "recipe-misfit",
    "The recipe does not suit its circuit or its precision file: a dim is missing or 0, the circuit has no place "
    "for a layer kind, or the precision file is for another checkpoint.",
    "hidden = 0",
    "hidden = 4096",
)
SETTING_VALUE = _recipe(
    "setting-bad-value",
    "The engine cannot read this setting's value: `kv_cache_dtype` takes a KV codec or a pair of them, and "
    "`all_reduce_oneshot_max_kb` a number of KiB.",
    'kv_cache_dtype = "int4"',
    'kv_cache_dtype = "bf16"',
)
PARALLEL_RANKS = _recipe(
    "parallel-bad-ranks", "A recipe with `parallel` has 2 or more ranks.", "ranks = 1", "ranks = 2"
)
PARALLEL_UNKNOWN_PART = _recipe(
    "parallel-unknown-part",
    "A recipe's `degree` takes only the circuit's parts: the dims that have a `[parallel]` table without `tie`.",
    "degree = { q_heads = 2, inter = 2",
    "degree = { inter = 2",
)
PARALLEL_MISSING_DEGREE = _recipe(
    "parallel-missing-degree",
    "A recipe's `degree` must give a degree to every part of its circuit. A degree of 1 leaves the dim whole.",
    "degree = { kv_heads = 2",
    "degree = { inter = 2, kv_heads = 2",
)
PARALLEL_DEGREE = _recipe(
    "parallel-bad-degree",
    "A part's degree must lie between the `min` and `max` of its table, and cannot exceed the recipe's `ranks`.",
    "degree = { inter = 3",
    "degree = { inter = 2",
)
PARALLEL_SPLIT = _recipe(
    "parallel-bad-split",
    "The dim cannot be cut into so many slices under its table's `unit`, `pad` and `remainder`; or it has not as "
    "many units as the dim that it is tied to.",
    "ranks = 3\ndegree = { inter = 2, kv_heads = 3",
    "ranks = 2\ndegree = { inter = 2, kv_heads = 2",
)
PARALLEL_PART = _circuit(
    "parallel-bad-part",
    "A `[parallel.<dim>]` table has an unknown `remainder` or `scope`. Once a recipe with `parallel` names the "
    "circuit, also: `unit` or `min` is 0, `min` is above `max`, `why` is blank, `tie` names no part, or the recipe "
    "lacks the dim.",
    'remainder = "first"',
    'remainder = "front"',
)
