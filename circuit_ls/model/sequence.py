"""This module works out which blocks a model has, and in which order."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from circuit_ls.formats.circuits.circuits import Circuit
from circuit_ls.formats.circuits.templates import Template
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.limits import MAX_NODES
from circuit_ls.model.graph import DRAFT, MAIN
from circuit_ls.model.mismatch import ModelMismatchError

# Only later engines have these layers, and they are not known to refuse a block that no layer has.
_LENIENT_KINDS = frozenset({"compressed_sparse_attention", "heavily_compressed_attention"})


class Placement(NamedTuple):
    """A placement is a template at its position in a model."""

    template: Template
    prefix: str
    module: str | None  # This replaces `{L}` in the template's bindings.
    layer: int | None
    section: str


def holds(switch: str, dims: Mapping[str, int]) -> bool:
    return bool(dims[switch.removeprefix("!")]) != switch.startswith("!")


def switched_on(by_switch: Mapping[str, Any], dims: Mapping[str, int]) -> list[Any]:
    return [by_switch[switch] for switch in sorted(by_switch) if holds(switch, dims)]


def block_sequence(circuit: Circuit, layer_kinds: tuple[str, ...], dims: Mapping[str, int]) -> list[Placement]:
    if missing := [name for name in circuit.dims if name not in dims]:
        raise ModelMismatchError("dims", f"{circuit.at.path} needs a value for {listed(missing, 'and')}")
    placements, node_count = [], 0
    for placement in _placements(circuit, layer_kinds, dims):
        placements.append(placement)
        if (node_count := node_count + max(len(placement.template.nodes), 1)) > MAX_NODES:
            raise ModelMismatchError("layer_kinds", f"the model has more than the limit of {MAX_NODES} nodes")
    used = {placement.template.name for placement in placements} | circuit.switched_blocks
    for name, at in circuit.own_templates.items():
        if name not in used and _LENIENT_KINDS.isdisjoint(layer_kinds):
            message = f"no layer has the block {quote(name)}, and a circuit must use its own blocks"
            raise ModelMismatchError("layer_kinds", message, at=at)
    return placements


def _placements(circuit: Circuit, layer_kinds: tuple[str, ...], dims: Mapping[str, int]) -> Iterator[Placement]:
    keys = circuit.keys
    yield from (Placement(circuit.template(name), name, None, None, MAIN) for name in keys["prologue"])
    for layer, names in enumerate(_layer_blocks(circuit, layer_kinds, dims)):
        module = keys["layer_module"].replace("{i}", str(layer))
        yield from (Placement(circuit.template(name), f"l{layer}.{name}", module, layer, MAIN) for name in names)
    yield from (Placement(circuit.template(name), name, None, None, MAIN) for name in keys["epilogue"])
    if "draft_when" not in keys or holds(keys["draft_when"], dims):
        for entry in [keys["draft"], *switched_on(keys.get("draft_variant", {}), dims)][-1]:
            name, _, module = entry.partition("@")
            yield Placement(circuit.template(name), f"draft.{name}", module or keys.get("draft_module"), None, DRAFT)


def _layer_blocks(circuit: Circuit, layer_kinds: tuple[str, ...], dims: Mapping[str, int]) -> Iterator[list[str]]:
    """Yields each layer's blocks. `layout.at` overrides `layout.prefix`, which overrides `layout.blocks`."""
    at = circuit.at.child("layout")
    layout = at.value
    by_index, prefix, by_kind = layout.get("at", {}), layout.get("prefix"), dict(layout["blocks"])
    for replacement in switched_on(layout.get("when", {}), dims):
        by_kind |= replacement
    for index in sorted(by_index.keys() - map(str, range(len(layer_kinds)))):
        message = f"`layout.at` names layer {index}, and the model's layers are 0 to {len(layer_kinds) - 1}"
        raise ModelMismatchError("layer_kinds", message, at=at.child("at").key(index))
    for layer, kind in enumerate(layer_kinds):
        if str(layer) in by_index:
            key, blocks = "layout.at", {kind: by_index[str(layer)]}
        elif prefix and layer < dims[prefix["count"]]:
            key, blocks = "layout.prefix", prefix["blocks"]
        else:
            key, blocks = "layout", by_kind
        if "period" in layout and kind != (due := _interval_kind(layer, layout["period"])):
            raise ModelMismatchError("layer_kinds", f"layer {layer} is `{kind}`, but the interval takes `{due}`", at=at)
        if kind not in blocks:
            message = f"layer {layer} is `{kind}`, but `{key}` takes {listed(blocks) or 'none'}"
            raise ModelMismatchError("layer_kinds", message, at=at)
        yield blocks[kind]


def _interval_kind(layer: int, period: int) -> str:
    return "linear_attention" if (layer + 1) % period else "full_attention"
