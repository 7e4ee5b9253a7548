"""This module describes `[roofline]`, which holds the rates that estimates are made with."""

import math
from functools import partial
from typing import Any

from circuit_ls.formats.records import Roofline
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.findings import AddKeys, Code
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import Number, Text, UInt, Word
from circuit_ls.formats.schema.wording import listed

_code = partial(Code, file="KERNEL_FAMILIES.toml")

NOT_POSITIVE = _code(
    "roofline-not-positive",
    "Estimates divide by these figures, so each is finite and above 0.",
    "dram_gbps = 0.0",
    "dram_gbps = 900.0",
    fatal=True,
)
ENERGY_INCOMPLETE = _code(
    "roofline-energy-incomplete",
    "Any energy figure needs `dram_pj_per_byte`, `static_w`, `energy_label` and `energy_source` all beside it.",
    "dram_pj_per_byte = 90.0",
    "dram_pj_per_byte = 90.0\nstatic_w = 12.0",
)
BAD_ENERGY_LABEL = _code(
    "roofline-bad-energy-label",
    "Energy figures say how far they can be trusted, in one of three words, and where they come from.",
    'energy_label = "guessed"',
    'energy_label = "preliminary"',
)

_RATE = Number(NOT_POSITIVE, lambda rate: 0 < rate < math.inf, "finite and above 0")
_LABELS = {"preliminary": "A first reading.", "measured": "Measured.", "certified": "Measured and confirmed."}
_ENERGY_GROUP = [
    optional("dram_pj_per_byte", _RATE, "Picojoules to move a byte of memory."),
    optional("static_w", _RATE, "Watts drawn whatever the work."),
    optional("energy_label", Word(BAD_ENERGY_LABEL, _LABELS), "How far the energy figures can be trusted."),
    optional("energy_source", Text(BAD_ENERGY_LABEL), "The measurement behind the energy figures."),
]
_ENERGY_PER_FLOP = [
    optional(f"{unit}_pj_per_flop", _RATE, "Picojoules per FLOP on this unit.")
    for unit in ("cuda_core_fp32", "bf16_mma", "fp8_mma", "nvfp4_mma")
]

ROOFLINE = TableShape(
    "`[roofline]`",
    [
        Key("dram_gbps", _RATE, "The memory bandwidth that kernels reach, in GB/s."),
        Key("bf16_tflops", _RATE, "The BF16 rate that kernels reach, in TFLOPS."),
        Key("fp8_tflops", _RATE, "The FP8 rate that kernels reach, in TFLOPS."),
        Key("nvfp4_tflops", _RATE, "The NVFP4 rate that kernels reach, in TFLOPS."),
        Key("context_tokens", UInt(NOT_POSITIVE, bool, "above 0"), "The context length that decode estimates assume."),
        *_ENERGY_GROUP,
        *_ENERGY_PER_FLOP,
    ],
)


@ROOFLINE.also
def _energy_comes_whole(roofline: View) -> None:
    missing = tuple(key.name for key in _ENERGY_GROUP if roofline.lacks(key.name))
    if missing and any(roofline.has(key.name) for key in (*_ENERGY_GROUP, *_ENERGY_PER_FLOP)):
        message = f"`[roofline]` has energy figures, so it also needs {listed(missing, 'and')}"
        roofline.on_header(ENERGY_INCOMPLETE, message, AddKeys(missing))


def roofline_from(data: dict[str, Any]) -> Roofline:
    dram, bf16, fp8, nvfp4 = (float(data[key]) for key in Roofline._fields[:4])
    return Roofline(dram, bf16, fp8, nvfp4, data["context_tokens"])
