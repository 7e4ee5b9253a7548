"""This module checks the compute unit that a family, a point or a kernel runs on."""

from functools import partial
from typing import Any

from circuit_ls.formats.records import Unit
from circuit_ls.formats.schema.checking import View, span_of
from circuit_ls.formats.schema.findings import AddKeys, Code, DropKey
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import STR, Word
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.vocabulary import COMPUTE_UNITS

_code = partial(Code, file="KERNEL_FAMILIES.toml")

BAD_UNIT = _code(
    "compute-bad-unit",
    "A kernel runs on tensor cores or on CUDA cores, or only moves memory.",
    'compute = "copy_engine"',
    'compute = "memory"',
    fatal=True,
)
MISSING_MMA = _code(
    "compute-missing-mma",
    "Whatever runs on tensor cores names its instruction, in the same table.",
    'compute = "tensor_core"',
    'compute = "tensor_core"\nmma = "mma.sync.m16n8k16"',
)
STRAY_MMA = _code(
    "compute-stray-mma",
    '`mma` is allowed only beside `compute = "tensor_core"`.',
    'compute = "memory"\nmma = "mma.sync.m16n8k16"',
    'compute = "memory"',
)
REDUNDANT = _code(
    "compute-redundant",
    "`kernel_compute` is for kernels that differ from their family, unless its points differ among themselves.",
    '"gemm::vector" = { compute = "tensor_core", mma = "mma.sync.m16n8k16" }',
    '"gemm::vector" = { compute = "cuda_core" }',
)
UNNAMED_KERNEL = _code(
    "compute-unnamed-kernel",
    "When a point runs on another unit than its family, the family no longer says where a kernel runs. "
    "Every kernel then needs a `kernel_compute` entry.",
    'how = "branch"\ncompute = "memory"',
    'how = "branch"',
)

COMPUTE = Word(BAD_UNIT, COMPUTE_UNITS)
MMA_KEY = optional("mma", STR, "The tensor-core instruction, such as `mma.sync.m16n8k16`.")
KERNEL_UNIT = TableShape("a kernel's unit", [Key("compute", COMPUTE, "The unit that this kernel runs on."), MMA_KEY])


@KERNEL_UNIT.also
def mma_goes_with_tensor_cores(table: View) -> None:
    compute, mma = table.get("compute"), table.get("mma", "")
    if compute not in (None, "tensor_core"):
        table.stray(STRAY_MMA, "mma", f"`mma` is only for `tensor_core`, and `compute` is {quote(compute)}; drop it")
    elif compute and mma is not None and not mma.strip():
        remedies = [AddKeys(("mma",))] if table.lacks("mma") else []
        table.on_value(MISSING_MMA, "compute", "`tensor_core` needs `mma`, the instruction that it runs", *remedies)


def point_mma_has_a_unit(point: View) -> None:
    if point.lacks("compute"):
        point.stray(STRAY_MMA, "mma", 'a point states `mma` only beside its own `compute = "tensor_core"`')


def kernels_have_one_unit(family: View) -> None:
    own, points = unit_in(family), family.tables("point")
    if own is None or not family.node("point") or not all(point.clean("compute", "mma") for point in points):
        return
    is_mixed = any(unit_in(point) not in (None, own) for point in points)
    overrides = family.child("kernel_compute")
    if is_mixed and family.clean("kernel_compute"):
        for kernel in family.items("kernels"):
            if not (overrides and overrides.has(kernel.value)):
                message = f"{quote(kernel.value)} needs a `kernel_compute` entry: the family's points differ in unit"
                # The error is given a span rather than the node, so that the kernel stays listed.
                family.checker.report(UNNAMED_KERNEL, span_of(kernel), message)
    elif overrides and not is_mixed:
        for name, override in overrides.children().items():
            if unit_in(override) == own:
                message = f"{quote(name)} runs on {quote(own)} like its family; drop this `kernel_compute` entry"
                family.checker.report(REDUNDANT, overrides.table.keys[name], message, DropKey(name))


def unit_in(table: View) -> Unit | None:
    """Returns the unit that a table states, or None if it states none or the unit has an error."""
    if not table.clean("compute", "mma"):
        return None
    return unit_from({key: table.get(key) for key in ("compute", "mma") if table.has(key)})


def unit_from(data: dict[str, Any]) -> Unit | None:
    return Unit(data["compute"], data.get("mma", "").strip() or None) if "compute" in data else None
