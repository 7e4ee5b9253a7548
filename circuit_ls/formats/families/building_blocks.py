"""This module describes `[[reduction]]` and `[[atom_bundle]]`, the building blocks that families refer to by id."""

import re
from collections.abc import Iterable
from functools import partial

from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.types import BOOL, STR, U32, UINT32, ListOf, MapOf, Text, Word

_code = partial(Code, file="KERNEL_FAMILIES.toml")

BAD_REDUCTION = _code(
    "reduction-bad-value",
    "A reduction has levels and rounding points, and describes them in fixed words.",
    'order = "pairwise"',
    'order = "butterfly"',
)
BAD_BUNDLE = _code(
    "bundle-bad-value",
    "An atom bundle has copies, classes and at least one stage, and describes them in fixed words.",
    'scope = "thread"',
    'scope = "warp"',
)

_SWIZZLE_PART = re.compile(r"\s*\+?0*([0-9]{1,10})\s*")


def _one_of(code: Code, *words: str) -> Word:
    return Word(code, dict.fromkeys(words, ""))


def _is_swizzle(text: str) -> bool:
    parts = [_SWIZZLE_PART.fullmatch(part) for part in text.split(",")]
    return text == "none" or (len(parts) == 3 and all(part and int(part[1]) < 2**32 for part in parts))


def _sizes(names: Iterable[str]) -> list[Key]:
    return [Key(name, UINT32, f"The instruction's tile size along {name.upper()}.") for name in names]


_LEVEL = TableShape(
    "a reduction level",
    [
        Key("level", _one_of(BAD_REDUCTION, "thread", "warp", "cta", "split", "mma"), "Who adds at this level."),
        Key("width", STR, "How many values are added at this level."),
        Key(
            "order",
            _one_of(BAD_REDUCTION, "sequential", "butterfly", "shared_then_warp", "mma", "atomic"),
            "In what order they are added.",
        ),
    ],
)
REDUCTION = TableShape(
    "a reduction",
    [
        Key("id", Text(names="reduction", defines=True), "The name by which families refer to it."),
        Key("dim", STR, "The dimension that is summed."),
        Key("levels", ListOf(_LEVEL, BAD_REDUCTION), "The levels of the sum, from the innermost."),
        Key("split", _one_of(BAD_REDUCTION, "none", "shape", "device"), "What decides the number of splits."),
        Key("round", ListOf(STR, BAD_REDUCTION), "Where the sum is rounded."),
        Key("fma", BOOL, "Whether multiplies and adds are fused."),
        Key("mma", STR, "The instruction that sums, or `none`."),
    ],
)

_MMA = TableShape(
    "a bundle's `mma`",
    [
        Key("inst", STR, "The instruction."),
        *_sizes("mnk"),
        Key("scope", _one_of(BAD_BUNDLE, "warp", "warpgroup", "cta"), "The threads that issue it together."),
    ],
)
_COPY = TableShape(
    "a bundle's `copy`",
    [
        Key("operand", STR, "The operand that is moved."),
        Key("inst", STR, "The instruction that moves it."),
        Key("bytes", UINT32, "The bytes that one instruction moves."),
        Key(
            "path",
            _one_of(BAD_BUNDLE, "global_to_register", "global_to_shared", "shared_to_register", "bulk_tensor"),
            "From where to where.",
        ),
    ],
)
_SCHEDULE = TableShape(
    "a bundle's `schedule`",
    [
        Key("kind", _one_of(BAD_BUNDLE, "multistage", "warp_specialized"), "How copies overlap the multiplies."),
        Key("stages", U32(BAD_BUNDLE, bool, "at least 1"), "How many tiles are in flight."),
    ],
)
_SWIZZLE = Word(BAD_BUNDLE, {"none": "No swizzle."}, _is_swizzle, "`none`, or three integers between commas")
BUNDLE = TableShape(
    "an atom bundle",
    [
        Key("id", Text(names="bundle", defines=True), "The name by which points refer to it."),
        Key("mma", _MMA, "The multiply instruction."),
        Key("copy", ListOf(_COPY, BAD_BUNDLE), "The instructions that move its operands."),
        Key("schedule", _SCHEDULE, "How the main loop is pipelined."),
        Key("swizzle", MapOf(_SWIZZLE), "Each operand's layout in shared memory."),
        Key("accumulator", _one_of(BAD_BUNDLE, "registers", "tensor_memory"), "Where the sums are kept."),
        Key("classes", ListOf(Text(names="class"), BAD_BUNDLE), "The classes that implement it."),
    ],
)
