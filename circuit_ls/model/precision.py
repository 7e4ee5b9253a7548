"""This module defines the three sources of a module's formats. They compare by value, so equal ones share a graph."""

from functools import lru_cache
from typing import NamedTuple

from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.model.checkpoint.dialects import ALGORITHMS
from circuit_ls.model.checkpoint.quantization import Operand, Quantization
from circuit_ls.model.mismatch import ModelMismatchError
from circuit_ls.project.discovery import glob_matches

_SERVED_NVFP4 = "nvfp4/g16"
_FP8_WEIGHTS = ("tensor", "channel", "group", "block")
_FP8_ACTIVATIONS = ("tensor", "token", "group", "unstated")


class Formats(NamedTuple):
    weight: str
    activation: str

    def __str__(self) -> str:
        return f"{self.weight} x {self.activation}"


UNQUANTIZED = Formats("bf16", "bf16")


class Override(NamedTuple):
    match: str
    formats: Formats


@lru_cache(maxsize=8192)
def first_match(overrides: tuple[Override, ...], module: str) -> int | None:
    return next((index for index, override in enumerate(overrides) if glob_matches(override.match, module)), None)


class Tabled(NamedTuple):
    """This source of formats is a precision table, whose last entry matches everything."""

    overrides: tuple[Override, ...]

    def formats(self, module: str) -> Formats:
        index = first_match(self.overrides, module)
        return self.overrides[-1 if index is None else index].formats

    def named_formats(self, module: str) -> Formats | None:
        """Returns the formats of the first entry that matches the module, unless that is the final catch-all."""
        index = first_match(self.overrides, module)
        return None if index in (None, len(self.overrides) - 1) else self.formats(module)


class Declared(NamedTuple):
    """This source of formats is exactly what the checkpoint declares."""

    quantization: Quantization | None

    def formats(self, module: str) -> Formats:
        if self.quantization is None:
            return UNQUANTIZED
        if algorithm := self.quantization.unknown_algorithm(module):
            message = f"{quote(module)} has the algorithm {quote(algorithm)}, and the engine has formats only for"
            raise ModelMismatchError("precision", f"{message} {listed(ALGORITHMS, 'and')}", module)
        if (scheme := self.quantization.scheme(module)) is None:
            return UNQUANTIZED
        weight = _as_exported(scheme.weight, _FP8_WEIGHTS)
        activation = _as_exported(scheme.activation, _FP8_ACTIVATIONS) if scheme.activation else "bf16"
        if weight is None or activation is None:
            what = f"weights in {scheme.weight}" if weight is None else f"activations in {scheme.activation}"
            fp8 = "tensor, channel, group or block" if weight is None else "tensor, token or group"
            known = f"8-bit floats by {fp8}, and 4-bit floats by group"
            message = f"{quote(module)} has {what}, which the engine has no format for; it runs {known}"
            raise ModelMismatchError("precision", message, module)
        return Formats(weight, activation)

    def named_formats(self, module: str) -> None:
        """Returns None, as a checkpoint's own block never overrules a node that the circuit leaves unquantized."""


class Served(NamedTuple):
    """This source of formats is what the engine makes of the checkpoint's formats under a recipe."""

    overrides: tuple[Override, ...]
    quantization: Quantization
    tier: str
    caps: frozenset[str]

    def formats(self, module: str) -> Formats:
        if named := self.named_formats(module):
            return named
        if (scheme := self.quantization.scheme(module)) is None:
            return UNQUANTIZED
        weight, activation = scheme
        if self.tier == "nvfp4":
            return Formats(_SERVED_NVFP4, "bf16")
        if not weight.is_float(8):
            return Formats(_SERVED_NVFP4, _SERVED_NVFP4 if activation and activation.is_float(4) else "bf16")
        stored = _declared(weight, _FP8_WEIGHTS) or "fp8/channel"
        if activation and activation.is_float(8) and _cap_of(module) in self.caps:
            return Formats(stored, _declared(activation, _FP8_ACTIVATIONS) or "fp8/token")
        return Formats(stored, "bf16")

    def named_formats(self, module: str) -> Formats | None:
        """Returns the formats of the first of the recipe's own entries that matches the module."""
        index = first_match(self.overrides, module)
        return None if index is None else self.overrides[index].formats


PrecisionSource = Tabled | Declared | Served


@lru_cache(maxsize=256)
def _as_exported(operand: Operand, fp8_granularities: tuple[str, ...]) -> str | None:
    if operand.meant == "microscaled":
        return f"mxfp4/g{operand.sizes[0]}" if operand.is_float(4) else None
    return _declared(operand._replace(granularity=operand.meant or operand.granularity), fp8_granularities)


def _declared(operand: Operand, fp8_granularities: tuple[str, ...]) -> str | None:
    sizes = "x".join(map(str, operand.sizes))
    if operand.is_float(4) and operand.granularity in ("group", "tensor_group"):
        return f"nvfp4/g{sizes}"
    if operand.is_float(8) and operand.granularity in fp8_granularities:
        layout = {"group": "g", "unstated": "token"}.get(operand.granularity, operand.granularity)
        return f"fp8/{layout}{sizes}"
    return None


def _cap_of(module: str) -> str:
    is_expert = ".experts." in module or ".shared_expert." in module or module.endswith(".experts")
    return "w8a8_moe_decode" if is_expert else "w8a8_decode"
