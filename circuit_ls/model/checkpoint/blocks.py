"""This module chooses the quantization block that a plan follows, and writes the report's notes on that choice."""

from collections.abc import Iterator
from itertools import islice

from circuit_ls.errors import RefusedError
from circuit_ls.formats.schema.wording import counted
from circuit_ls.model.checkpoint.dialects import body_of, kv_cache_type, method_name, read_quantization
from circuit_ls.model.checkpoint.ignore_lists import idle_entries
from circuit_ls.model.checkpoint.json_object import JsonObject, shown_name
from circuit_ls.model.checkpoint.locate import CONFIG, SIDECAR, Checkpoint
from circuit_ls.model.graph import Graph
from circuit_ls.model.modules import Modules
from circuit_ls.model.node_values import first_expert
from circuit_ls.model.precision import Declared

_MOST_TYPOS = 5
BLOCK_KEY = "quantization_config"


def find_block(checkpoint: Checkpoint, model: JsonObject) -> JsonObject | None:
    """Returns the checkpoint's quantization block, if it has one.

    `model` is the object with the model's own keys. The engine looks only in the first two of these places.
    """
    return (
        checkpoint.config.optional_child(BLOCK_KEY)
        or checkpoint.sidecar
        or model.optional_child(BLOCK_KEY)
        or checkpoint.config.optional_child("compression_config")
    )


def declared_formats(block: JsonObject | None) -> Declared:
    quantization = read_quantization(block) if block else None
    if block and quantization and not (quantization.rules or quantization.unknown_algorithms):
        raise block.refusal_at(
            f"the quantization block (method {method_name(block)}) gives no format that the engine runs; "
            "it reads FP8, NVFP4 and MXFP4 from `compressed-tensors`, `modelopt`, `fp8` and `mxfp4` blocks"
        )
    return Declared(quantization)


def stated_cache(block: JsonObject | None) -> str | None:
    """Returns the KV-cache type that a block states, even an NVFP4 cache, which the engine would refuse."""
    if block is None:
        return None
    try:
        return kv_cache_type(block)
    except RefusedError:
        return "nvfp4" if body_of(block).values.get("kv_cache_quant_algo") == "NVFP4" else None


def quantization_notes(checkpoint: Checkpoint, block: JsonObject | None, model: Modules, graph: Graph) -> Iterator[str]:
    declared = model.blueprint.precision
    if block is None or not isinstance(declared, Declared) or declared.quantization is None:
        return
    sampled = (first_expert(path) for node in graph.sample.nodes if node.weight for path in node.binding)
    schemes = [*map(declared.quantization.scheme, sampled)]
    if block.path not in ((), (BLOCK_KEY,)):
        yield f"The formats come from {shown_name('.'.join(block.path))}, where the engine does not look for them."
    if not any(schemes):
        yield "The quantization block quantizes none of the circuit's modules, so the plan is that of a BF16 model."
    elif any(scheme and scheme.weight.meant == "tensor" for scheme in schemes):
        yield "The quantization block names no `strategy` for its FP8 weights, so the plan takes one scale for each."
    head = next(node for node in graph.sample.nodes if node.op == "lm_head")
    if head.weight != "bf16" and declared.quantization.ignore_list.best("lm_head") is not None:
        yield f"The checkpoint leaves `lm_head` alone, but the circuit calls it `{head.binding[0]}`: it is quantized."
    typos = islice(idle_entries(block, model, strays=False), _MOST_TYPOS)
    yield from (f"In the quantization block, {entry.message}" for entry in typos)
    if checkpoint.sidecar and block is not checkpoint.sidecar:
        yield from _disagreements(block, declared, checkpoint.sidecar, model)


def _disagreements(block: JsonObject, declared: Declared, sidecar: JsonObject, model: Modules) -> Iterator[str]:
    both, follows = f"{CONFIG} and {SIDECAR} disagree", f"The plan follows {CONFIG}, as the engine does"
    ours, theirs = stated_cache(block), stated_cache(sidecar)
    if ours != theirs:
        caches = f"the first states {_cache(ours)}, and the second {_cache(theirs)}"
        yield f"{both} on the KV cache: {caches}. {follows}; the expected figures take `{ours or theirs}`."
    try:
        other = declared_formats(sidecar)
        compared = () if other == declared else model.weights
        differing = [module for module in compared if declared.formats(module) != other.formats(module)]
    except RefusedError:
        yield f"{both}: the second (method {method_name(sidecar)}) has formats that the engine does not run. {follows}."
        return
    if differing:
        first = differing[0]
        example = (
            f"{shown_name(first)} is {declared.formats(first)} in the first and {other.formats(first)} in the second"
        )
        yield f"{both} on the formats of {counted(len(differing), 'module')}: {example}. {follows}."


def _cache(name: str | None) -> str:
    return f"`{name}`" if name else "no format"
