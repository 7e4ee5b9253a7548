"""This module works out the modules, params and formats that a template's node has in one model."""

import re
from collections.abc import Mapping

from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.nodes import NodeTemplate
from circuit_ls.formats.schema.key_paths import refusal
from circuit_ls.formats.schema.wording import quote
from circuit_ls.model.mismatch import ModelMismatchError
from circuit_ls.model.precision import Formats, PrecisionSource
from circuit_ls.model.sequence import Placement, switched_on

LAYER_MODULE = "{L}"
_DIM_PARAM = re.compile(r"\{([^{}]+)\}")


def binding_of(node: NodeTemplate, placement: Placement) -> tuple[str, ...]:
    if (module := placement.module) is not None:
        return tuple([path.replace(LAYER_MODULE, module) for path in node.binding])
    for path in node.at.items("binding"):
        if LAYER_MODULE in path.value:
            message = f"`{{L}}` is a layer's module, but {quote(placement.prefix)} is in no layer"
            raise refusal(path.finding(codes.BINDING, message))
    return node.binding


def params_of(node: NodeTemplate, dims: Mapping[str, int]) -> dict[str, str]:
    params = dict(node.params)
    for more in switched_on(node.params_when, dims) if node.params_when else ():
        params |= more
    for key, value in params.items():
        if reference := _DIM_PARAM.fullmatch(value):
            if reference[1] not in dims:
                message = f"the param {quote(key)} is {quote(value)}, but the model has no such dim"
                raise refusal(node.at.child("id").finding(codes.UNKNOWN_DIM, message))
            params[key] = str(dims[reference[1]])
    return params


def formats_of(node: NodeTemplate, binding: tuple[str, ...], precision: PrecisionSource) -> Formats | None:
    """Returns a node's formats, or None if it is `unquantized` and no recipe entry names its first module."""
    if node.unquantized:
        return precision.named_formats(first_expert(binding[0])) if binding else None
    first, *others = map(first_expert, binding)
    formats = precision.formats(first)
    for other in others:
        if (differing := precision.formats(other)) != formats:
            both = f"{quote(first)} is {formats} and {quote(other)} is {differing}"
            raise ModelMismatchError(
                "precision", f"{both}, but one node multiplies them as one matrix", first, other, at=node.at
            )
    return formats


def first_expert(path: str) -> str:
    """Returns the path of expert 0, whose formats are taken to be those of all experts."""
    return path.replace("*", "0")
