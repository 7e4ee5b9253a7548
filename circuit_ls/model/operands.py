"""This module says which activation can be multiplied by which weight, and in what precision."""

from circuit_ls.model.graph import Graph
from circuit_ls.model.mismatch import ModelMismatchError
from circuit_ls.model.node_values import first_expert
from circuit_ls.model.precision import Formats


def operand_of(formats: Formats) -> str | None:
    """Returns the precision in which the pair is multiplied, or None if no instruction takes it."""
    match formats.activation.partition("/")[0], formats.weight.partition("/")[0]:
        case "bf16" | "f32", _:
            return formats.activation
        case "fp8", "fp8" | "nvfp4" | "mxfp4":
            return "e4m3"
        case "nvfp4", "nvfp4":
            return "e2m1"
    return None


def no_instruction(formats: Formats) -> str:
    return f"no instruction multiplies a {formats.activation} activation by a {formats.weight} weight"


def operand_mismatches(graph: Graph) -> dict[Formats, ModelMismatchError]:
    """Returns an error for each pair of formats that cannot be multiplied. It stops only plans with such a node."""
    sample = graph.sample
    modules = {
        Formats(node.weight, str(sample.activation(node))): node.binding[0]
        for node in reversed(sample.nodes)
        if node.weight and node.binding
    }
    return {
        formats: ModelMismatchError("precision", no_instruction(formats), first_expert(module))
        for formats, module in modules.items()
        if operand_of(formats) is None
    }
