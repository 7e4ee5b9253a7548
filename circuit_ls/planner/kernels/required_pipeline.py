"""This module works out the pipeline that a node requires: the formats in, each step's precision, and the
formats out.
"""

from collections.abc import Mapping
from typing import NamedTuple

from circuit_ls.formats import ladders
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.records import Element
from circuit_ls.model.node_sizes import state_setting
from circuit_ls.model.operands import no_instruction, operand_of
from circuit_ls.model.precision import Formats
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.shapes import Shape, is_quantized

_H_STORAGE = {"f32": "f32", "f16": "f16", "f16-pool": "f16"}


class PipelineValue(NamedTuple):
    text: str
    by_rule: bool = False  # This is true if the rule's `holds` or `steps` gave the value.


class RequiredPipeline(NamedTuple):
    inputs: tuple[PipelineValue, ...]
    steps: dict[str, PipelineValue]
    outputs: tuple[PipelineValue, ...]


class GroupMember(NamedTuple):
    """The formats are those in which the group reads and writes the edges of the node."""

    shape: Shape
    inputs: tuple[PipelineValue, ...]
    outputs: tuple[PipelineValue, ...]


def required_pipeline(
    member: GroupMember, element: Element, settings: Mapping[str, str], rows: int
) -> RequiredPipeline:
    names = OPS[member.shape.node.op].steps or ()
    usual = _multiply_steps(member, element, settings, rows) if "act" in names else {}
    steps = {
        name: PipelineValue(element.steps[name], True)
        if name in element.steps
        else PipelineValue(usual.get(name) or _usual_step(name, member, settings))
        for name in names
    }
    return RequiredPipeline(member.inputs, steps, member.outputs)


def _usual_step(step: str, member: GroupMember, settings: Mapping[str, str]) -> str:
    match step:
        case "gather" if not member.shape.node.weight:
            return _first(member.outputs, "output")
        case "move" if not member.inputs and OPS[member.shape.node.op].collective:
            return _first(member.outputs, "output")
        case "gather" | "move" | "compare":
            return _first(member.inputs, "input")
        case "combine":
            return "f32" if len(member.inputs) > 2 else "none"
        case "cache":
            written = member.shape.state
            return written if written and not state_setting(written) else setting(settings, "kv_cache_dtype")
        case "state":
            return _state_type(member.shape.state, settings)
    return "f32"


def _multiply_steps(member: GroupMember, element: Element, settings: Mapping[str, str], rows: int) -> dict[str, str]:
    weight = member.shape.node.weight
    if weight is None:
        raise PlanError("it has no weight")
    act = _activation(member, element.steps.get("act"), setting(settings, ladders.SETTING), rows)
    formats = Formats(weight, act)
    if (operand := operand_of(formats)) is None:
        raise PlanError(no_instruction(formats), formats=formats)
    scale = "f32" if is_quantized(act) or is_quantized(weight) else "none"
    return {"act": act, "weight": f"{weight}->{operand}", "mma": f"{operand}*{operand}", "scale": scale}


def _activation(member: GroupMember, stated: str | None, ladder: str, rows: int) -> str:
    node = member.shape.node
    try:
        word = ladders.word_for(node.role or node.op, ladder, rows)
    except ladders.LadderError as error:
        raise PlanError(str(error), in_settings=True) from None
    match word:
        case "adaptive":
            return stated or _first(member.inputs, "input")
        case "declared":
            act = _first(member.inputs, "input")
        case "fp8":
            blocked = node.weight and node.weight.startswith("fp8/block")
            act = f"fp8/g{str(node.weight).rpartition('x')[2]}" if blocked else "fp8/token"
        case _:
            act = "nvfp4/g16" if word == "nvfp4" else word
    if stated not in (None, act):
        raise PlanError(
            f"the rule's `steps` set `act` to {stated}, and `{ladders.SETTING}={ladder}` asks for {act}",
            in_settings=True,
        )
    return act


def _state_type(format: str | None, settings: Mapping[str, str]) -> str:
    if format is None:
        raise PlanError("it names no state to update or snapshot")
    key = state_setting(format)
    dtype = setting(settings, key) if key else format
    if format != "{ssm_h_storage}":
        return dtype
    if dtype not in _H_STORAGE:
        raise PlanError(f"the setting `ssm_h_dtype={dtype}` is none of {', '.join(_H_STORAGE)}", in_settings=True)
    return _H_STORAGE[dtype]


def _first(values: tuple[PipelineValue, ...], what: str) -> str:
    if not values:
        raise PlanError(f"it has no {what}")
    return values[0].text


def setting(settings: Mapping[str, str], key: str) -> str:
    if key not in settings:
        raise PlanError(f"the policy has no setting `{key}`", in_settings=True)
    return settings[key]
