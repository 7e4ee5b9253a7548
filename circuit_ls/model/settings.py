"""This module derives the policy settings of a checkpoint without a recipe, and applies a class's defaults."""

from collections.abc import Mapping
from typing import NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.formats.layout import fusions_path
from circuit_ls.formats.records import HardwareClass
from circuit_ls.formats.vocabulary import CLASS_DEFAULTS
from circuit_ls.model.graph import Graph
from circuit_ls.model.model import Model
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project


class NoDefaultError(RefusedError):
    """This error says that a class's HARDWARE.toml lacks a default. It has no place, so the caller adds one."""


class Derived(NamedTuple):
    value: str
    origin: str


class ClassSettings(NamedTuple):
    settings: Mapping[str, str]
    changed: Mapping[str, str]  # The class gave these settings another value.


_FIXED = {
    "ssm_h_dtype": Derived("f32", "the default of `--ssm-h-dtype`"),
    "gemv_sw": Derived("on", "the engine's default, with `METRALE_NO_GEMV_SW` unset"),
    "w4a16_tc": Derived("on", "the engine's default, with `METRALE_NO_W4A16_TC` unset"),
    "rms_norm_act_quant": Derived("off", "the engine cannot launch that fusion"),
    "activation_quantization": Derived("adaptive", "the only mode that rules describe"),
    "gdn_exact_replay": Derived("off", "prefill starts cold"),
    **dict.fromkeys(CLASS_DEFAULTS, Derived("class", "`[defaults]` of the device's class")),
}
# Only some versions of the engine derive these, and a checkout is of such a version if one of its rules tests them.
_IF_TESTED = {
    "gdn_verify_exact": Derived("off", "the engine's default"),
    "ffn_act_fixed": Derived("off", "the engine's default"),
    "lora_active": Derived("off", "no adapter is loaded"),
    "moe_fp8_tc": Derived("on", "the engine's default"),
}


def derive(project: Project, graph: Graph, kv_cache_type: str) -> dict[str, Derived]:
    head = next(node.weight for node in graph.sample.nodes if node.op == "lm_head")
    fp8_experts = any(node.op == "expert_gate_up" and _family(node.weight) == "fp8" for node in graph.sample.nodes)
    tiers = Derived("canonical", "the experts are FP8") if fp8_experts else Derived("by_rows", "no expert is FP8")
    return {
        "row_tiers": tiers,
        "kv_cache_dtype": Derived(kv_cache_type, "the checkpoint's cache format"),
        "lm_head_dtype": Derived(_family(head), "the format of the head's weight"),
        **_FIXED,
        **_tested_defaults(project),
    }


@memoized
def _tested_defaults(project: Project) -> dict[str, Derived]:
    documents = project.documents(map(fusions_path, project.classes))
    tested = {key for document in documents for rule in document.models("rule") for key in rule.when}
    return {key: default for key, default in _IF_TESTED.items() if key in tested}


def on_class(model: Model, hardware: HardwareClass) -> ClassSettings:
    """Returns a model's settings with a class's defaults applied. A recipe keeps its values on its own class."""
    stated = {name: _class_default(hardware, name) for name in sorted(CLASS_DEFAULTS) if name in model.settings}
    is_foreign = hardware.name != model.target.class_name
    changed = {name: value for name, value in stated.items() if is_foreign and value != model.settings[name]}
    return ClassSettings({**model.settings, **changed}, changed)


def _class_default(hardware: HardwareClass, name: str) -> str:
    value = hardware.defaults.get(name)
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str | int):
        return str(value)
    raise NoDefaultError(f"`[defaults]` must set `{name}` to true or false, because the model has that setting")


def _family(format: str | None) -> str:
    return (format or "").partition("/")[0]
