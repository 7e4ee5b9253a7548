"""This module reads what a checkpoint's files say of its true sizes, by the conventions of Hugging Face's configs."""

from circuit_ls.model.checkpoint.blocks import stated_cache
from circuit_ls.model.checkpoint.json_object import JsonObject
from circuit_ls.model.checkpoint.locate import Checkpoint
from circuit_ls.model.checkpoint.mapping import FIRST_WINDOW_LAYER, TIED, WINDOW, Mapped
from circuit_ls.model.model import Stated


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
