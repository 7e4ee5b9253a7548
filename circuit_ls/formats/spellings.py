"""This module parses the small grammars inside strings: formats, KV codecs, step values, repeats and sizes.

The `canonical_*` functions return the canonical spelling of a text, or None if it is malformed.
"""

import re
from typing import NamedTuple

PLAIN_FORMATS = ("bf16", "f32", "i32")
COMMON_FORMATS = {
    "bf16": "16-bit brain float.",
    "f32": "32-bit float.",
    "i32": "32-bit integer.",
    "fp8/tensor": "FP8 with one scale for the tensor.",
    "fp8/token": "FP8 with one scale per row.",
    "fp8/channel": "FP8 with one scale per channel.",
    "fp8/g128": "FP8 with one scale per 128 values.",
    "fp8/block128x128": "FP8 with one scale per 128 × 128 block.",
    "nvfp4/g16": "NVFP4 with one scale per 16 values.",
    "mxfp4/g32": "MXFP4 with one scale per 32 values.",
}
FORMAT_FORMS = (
    "`bf16`, `f32`, `i32`, `fp8/tensor`, `fp8/token`, `fp8/channel`, `fp8/g<N>`, `fp8/block<N>x<N>`, "
    "`nvfp4/g<N>` or `mxfp4/g<N>`"
)
PRECISIONS = ("bf16", "f16", "f32", "e4m3", "e2m1")
STATE_TYPES = ("f32", "f16", "bf16", "fp8", "i32", "u8")
FORMAT_STEPS = ("gather", "act", "move", "compare")


class Codec(NamedTuple):
    """A codec stores each block of `values` cache values in `bytes` bytes, including the scales."""

    bytes: int
    values: int = 1

    def size(self, elements: int) -> int:
        return -(-elements // self.values) * self.bytes


KV_CODECS = {
    "bf16": Codec(2),
    "fp8": Codec(1),
    "nvfp4": Codec(9, 16),
    "turbo4": Codec(9, 16),
    "turbo3": Codec(7, 16),
    "turbo2": Codec(5, 16),
    "turbo8": Codec(9, 8),
    "turbo3_tcq": Codec(52, 128),
    "turbo2_tcq": Codec(36, 128),
    "turbo1_tcq": Codec(20, 128),
    "turbo4_n128": Codec(66, 128),
}
# The engine pairs these key codecs with `turbo<bits>` for the values.
_VALUE_BITS = {"turbo4": (3, 8), "turbo3": (8,), "bf16": (4, 3, 2), "fp8": (4, 3, 2)}
# This maps each value of `kv_cache_dtype` to the codecs of the keys and of the values.
KV_SPELLINGS = {codec: (codec, codec) for codec in KV_CODECS} | {
    f"{keys}k{infix}{bits}v": (keys, f"turbo{bits}")
    for infix in ("_turbo", "")
    for keys, choices in _VALUE_BITS.items()
    for bits in choices
}
KV_FORMS = "a codec such as `bf16`, `fp8`, `nvfp4` or `turbo4`, or a pair such as `fp8k_turbo3v`"

_GROUPED = re.compile(r"((?:fp8|nvfp4|mxfp4)/g)(.*)|(fp8/block)([^x]*)x(.*)", re.DOTALL)
_COUNT = re.compile(r"\+?0*+([1-9][0-9]{0,19})")
_CACHE_TYPE = re.compile(r"[A-Za-z0-9_]+")
_NAME = re.compile(r"[a-z_][a-z0-9_]*")


def count(text: str, bits: int) -> int | None:
    """Parses a positive decimal that fits in `bits` bits, or returns None. A leading plus and zeros are allowed."""
    match = _COUNT.fullmatch(text)
    return int(match[1]) if match and int(match[1]) < 2**bits else None


def canonical_format(text: str) -> str | None:
    if text in COMMON_FORMATS:
        return text
    match = _GROUPED.fullmatch(text)
    if not match:
        return None
    prefix, *sizes = (part for part in match.groups() if part is not None)
    counts = [count(size, 32) for size in sizes]
    return prefix + "x".join(map(str, counts)) if all(counts) else None


def canonical_step(step: str, text: str) -> str | None:
    if step in FORMAT_STEPS:
        return canonical_format(text)
    if step == "weight":
        stored, _, operand = text.partition("->")
        stored_format = canonical_format(stored)
        return f"{stored_format}->{operand}" if stored_format and operand in PRECISIONS else None
    if step == "cache":
        return text if _CACHE_TYPE.fullmatch(text) else None
    return text if text in step_words(step) else None


def step_words(step: str) -> tuple[str, ...]:
    """Returns every value that a step accepts, or the common ones if there are infinitely many."""
    if step in FORMAT_STEPS:
        return tuple(COMMON_FORMATS)
    if step == "weight":
        return tuple(f"{stored}->{operand}" for stored in COMMON_FORMATS for operand in PRECISIONS)
    if step == "mma":
        return tuple(f"{act}*{weight}" for act in PRECISIONS for weight in PRECISIONS)
    return {
        "cache": tuple(KV_SPELLINGS),
        "state": STATE_TYPES,
        "scale": (*PRECISIONS, "none"),
        "combine": (*PRECISIONS, "none"),
    }.get(step, PRECISIONS)


def canonical_repeat(text: str) -> str | None:
    if text in ("once", "per_row", "per_row_but_last", "per_run"):
        return text
    rows = count(text.removeprefix("chunk"), 64) if text.startswith("chunk") else None
    return f"chunk{rows}" if rows else None


def is_size_expression(text: str) -> bool:
    for factor in re.split(r"[+*]", "".join(text.split())):
        first, *divisors = factor.split("/")
        if not (_NAME.fullmatch(first) or (not divisors and count(first, 64))):
            return False
        if not all(_NAME.fullmatch(divisor) or count(divisor, 64) for divisor in divisors):
            return False
    return True
