"""This module builds a model from a checkpoint's own config.json, in the formats that the checkpoint declares."""

from circuit_ls.errors import Message, RefusedError
from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.names import CIRCUITS
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.model.builder import Blueprint
from circuit_ls.model.checkpoint.blocks import declared_formats, find_block, quantization_notes, stated_cache
from circuit_ls.model.checkpoint.dialects import body_of, kv_cache_type
from circuit_ls.model.checkpoint.json_object import JsonObject, shown_name
from circuit_ls.model.checkpoint.kernel_model import kernel_model
from circuit_ls.model.checkpoint.locate import Checkpoint
from circuit_ls.model.checkpoint.mapping import FIRST_WINDOW_LAYER, TIED, WINDOW, Mapped, apply_map
from circuit_ls.model.circuits import BUILT_IN_NOTE, circuits_root
from circuit_ls.model.config_maps import ConfigMap, map_for
from circuit_ls.model.mismatch import ModelMismatchError
from circuit_ls.model.model import Model, ModelTarget, Stated, graph_for
from circuit_ls.model.modules import Modules
from circuit_ls.model.node_sizes import cost_mismatch
from circuit_ls.model.precision import Declared
from circuit_ls.model.settings import Derived, derive
from circuit_ls.project.contents import root_of
from circuit_ls.project.memo import memoized_last
from circuit_ls.project.places import described, placed_finding, placing, position
from circuit_ls.project.snapshot import Project

# The engine keeps the kernels of every checkpoint without a recipe under this name, whatever its formats.
_QUANT = "nvfp4"
_MOST_KEYS_NAMED = 50


def declared_model(project: Project, checkpoint: Checkpoint, earlier: object) -> Model:
    """Builds the model of a checkpoint. `earlier` is its previous model, whose graph is kept if it still applies."""
    with placing(project):
        config_map = map_for(project, checkpoint.config)
        mapped = apply_map(project, config_map, checkpoint.config)
        circuit, block = config_map.circuit, find_block(checkpoint, mapped.model)
        formats = _shared(project, declared_formats(block))
        blueprint = Blueprint(circuit, mapped.layer_kinds, tuple(mapped.dims.items()), formats)
        try:
            graph = graph_for(blueprint, earlier)
        except ModelMismatchError as mismatch:
            raise _placed(project, mismatch, mapped, block) from None
        if not any(node.op == "lm_head" for node in graph.sample.nodes):
            message = "a checkpoint's `lm_head_dtype` comes from an `lm_head` node, and the circuit has none"
            raise refusal(circuit.at.key("epilogue").finding(codes.LAYOUT, message))
    policy = {name: Derived(at.value["value"], at.value["why"]) for name, at in config_map.at.entries("policy").items()}
    derived = derive(project, graph, (block and kv_cache_type(block)) or "bf16") | policy
    settings = {name: setting.value for name, setting in derived.items()}
    no_estimate = None
    if gap := cost_mismatch(graph, settings):
        found = map_finding(config_map, gap)
        no_estimate = (
            described(project, placed_finding(project, found))
            if found
            else Message(_placed(project, gap, mapped, block))
        )
    kernels = kernel_model(project, checkpoint.id, checkpoint.config, mapped.model)
    target = f"`{kernels.name}`" if kernels.name else f"none: {kernels.why_none}"
    origin = f"arch `{graph.arch}`, model_type {shown_name(mapped.model_type)}; kernel target {target}"
    return Model(
        label=checkpoint.id,
        checkpoint=checkpoint.id,
        graph=graph,
        blueprint=blueprint,
        paths=(config_map.at.path, *circuit.paths),
        formats=f"declared by the checkpoint ({origin})",
        target=ModelTarget(None, kernels.name, _QUANT),
        settings=settings,
        origins={name: setting.origin for name, setting in derived.items()},
        levers=frozenset(),
        recipe=None,
        notes=(
            *_map_notes(project, config_map, mapped),
            *quantization_notes(checkpoint, block, Modules(blueprint), graph),
        ),
        no_estimate=no_estimate,
        stated=stated_sizes(checkpoint, mapped, block),
    )


@memoized_last(256)
def _shared(_: Project, formats: Declared) -> Declared:
    """Returns the first of several equal sets of formats, because that one has matched its modules already."""
    return formats


def map_finding(config_map: ConfigMap, mismatch: ModelMismatchError) -> Finding[KeyPath] | None:
    """Returns why a model cannot be costed if the map or its circuit is the cause, and None if the config is."""
    if mismatch.aspect == "circuit" and mismatch.at:
        return mismatch.at.child("id").finding(codes.NO_ESTIMATE, str(mismatch))
    if mismatch.aspect == "settings" or not mismatch.names:
        return config_map.at.key("dims").finding(codes.NO_ESTIMATE, str(mismatch), other=mismatch.at)
    return None


def _placed(project: Project, mismatch: ModelMismatchError, mapped: Mapped, block: JsonObject | None) -> RefusedError:
    message = Message(mismatch, " (at ", position(project, mismatch.at), ")") if mismatch.at else str(mismatch)
    if mismatch.aspect == "precision" and block:
        return body_of(block).refusal_at(message)
    keys = [mapped.dim_keys[name] for name in mismatch.names if name in mapped.dim_keys]
    return mapped.model.refusal_at(message, keys[0] if keys else mapped.layers_key)


def _map_notes(project: Project, config_map: ConfigMap, mapped: Mapped) -> list[str]:
    notes, path, keys = [], config_map.at.path, mapped.unknown_keys
    if circuits_root(project):
        notes.append(BUILT_IN_NOTE)
    elif root_of(path):
        notes.append(
            f"No config map in {CIRCUITS}/ serves the model type {shown_name(mapped.model_type)}, so the plan uses the "
            f"built-in circuit `{config_map.at.value['arch']}` of circuit-ls. The engine would refuse the checkpoint."
        )
    if mapped.layers_key != (count_key := config_map.at.value["layers"]["count"]):
        listing = mapped.model.name(mapped.layers_key)
        notes.append(f"The config has no {mapped.model.name(count_key)}, so the layers are counted in {listing}.")
    for wanted, given in mapped.renamed_keys.items():
        refused = "" if root_of(path) else " The engine would refuse the checkpoint."
        notes.append(f"The config has no {mapped.model.name(wanted)}, so {mapped.model.name(given)} is read.{refused}")
    if keys:
        more = f" and {len(keys) - _MOST_KEYS_NAMED} more" if len(keys) > _MOST_KEYS_NAMED else ""
        notes.append(
            f"Config keys that {path} does not know: {', '.join(keys[:_MOST_KEYS_NAMED])}{more}. "
            "None looks like a size. The plan takes no account of them, and the engine would refuse the checkpoint."
        )
    return notes


def stated_sizes(checkpoint: Checkpoint, mapped: Mapped, block: JsonObject | None) -> Stated:
    is_tied = mapped.model.values.get(TIED, checkpoint.config.values.get(TIED)) is True
    return Stated(is_tied, stated_cache(block) or stated_cache(checkpoint.sidecar), _windows(mapped))


def _windows(mapped: Mapped) -> dict[int, int]:
    values, count = mapped.model.values, len(mapped.layer_kinds)
    window, types, first = map(values.get, (WINDOW, "layer_types", FIRST_WINDOW_LAYER))
    if type(window) is not int or window < 1 or not mapped.uses_window:
        return {}
    if isinstance(types, list):
        return {layer: window for layer, kind in enumerate(types[:count]) if kind == "sliding_attention"}
    if "sliding_attention" in mapped.layer_kinds:
        return {layer: window for layer, kind in enumerate(mapped.layer_kinds) if kind == "sliding_attention"}
    return dict.fromkeys(range(max(first, 0) if type(first) is int else 0, count), window)
