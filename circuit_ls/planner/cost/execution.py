"""This module says how a device multiplies a node's weight and activation, and at which peak that is costed."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from circuit_ls.formats.records import Device, Rule
from circuit_ls.formats.vocabulary import MMA_KINDS
from circuit_ls.model.graph import MAIN
from circuit_ls.planner.fusion.matching import failing_key
from circuit_ls.planner.kernels.available import AvailableKernels
from circuit_ls.planner.kernels.instructions import FP4_KIND
from circuit_ls.planner.shapes import Shape, Shapes, is_quantized

_EMULATED = "emulated: E2M1 converted exactly to E4M3, on the FP8 unit"
NO_PATH = "no path: the device has no instruction for this pair"
_NO_FP4_KERNEL = "no FP4 kernel: the device has the instruction, and its class has no kernel that issues it"
_ORDER = (*(f"native {kind}" for kind in MMA_KINDS), _EMULATED, NO_PATH, _NO_FP4_KERNEL)
_BITS = {"nvfp4": 4, "mxfp4": 4, "fp8": 8}
_MX_KIND = "mxf8f6f4"
# Each of these instructions multiplies an FP8 activation by one family of weights.
_FP8_KINDS = {"nvfp4": "fp4_fp8_nvfp4_scaled", "mxfp4": _MX_KIND}


class Execution(NamedTuple):
    text: str
    peak: str  # This is `bf16`, `fp8` or `nvfp4`.


class FormatRow(NamedTuple):
    pair: str  # A pair names the bits of the weight and of the activation, as in `W8A16`.
    weight: str
    activation: str
    nodes: int
    execution: str


def executions(
    shapes: Shapes, device: Device, kernels: AvailableKernels, rules: Sequence[Rule]
) -> dict[Shape, Execution]:
    """Returns an entry for each shape that has a weight."""

    def has_fp4_kernel(shape: Shape) -> bool:
        if kernels.sources is None:
            # Only warp-level kernels are fenced by a guard of this kind.
            return device.runs(f"mma_sync.{FP4_KIND}")
        fp4 = kernels.fp4_kernels
        return any(
            not fp4.isdisjoint(rule.kernels)
            and kernels.absences.keys().isdisjoint(rule.kernels)
            and any(not failing_key(element, shape) for element in rule.pattern)
            for rule in rules
        ) or any(not fp4.isdisjoint(family.kernels) for family, _ in kernels.families.implementing(shape))

    return {shape: how for shape in shapes.all if (how := _execution(shape, device, has_fp4_kernel))}


def _execution(shape: Shape, device: Device, has_fp4_kernel: Callable[[Shape], bool]) -> Execution | None:
    weight, activation, kinds = shape.node.weight, shape.activation, device.native_kinds
    if weight is None or activation is None:
        return None
    if not is_quantized(activation):
        return Execution("native bf16", "bf16")
    if activation.startswith("fp8/"):
        kind = _FP8_KINDS.get(weight.partition("/")[0], "fp8")
        return Execution(f"native {kind}" if kind in kinds else _EMULATED if "fp8" in kinds else NO_PATH, "fp8")
    if activation.startswith("mxfp4/"):
        return Execution(f"native {_MX_KIND}" if _MX_KIND in kinds else NO_PATH, _peak_without_fp4(device))
    if FP4_KIND not in kinds:
        return Execution(_EMULATED if "fp8" in kinds else NO_PATH, _peak_without_fp4(device))
    if has_fp4_kernel(shape):
        return Execution(f"native {FP4_KIND}", "nvfp4")
    return Execution(_NO_FP4_KERNEL, _peak_without_fp4(device))


def format_rows(executions: Mapping[Shape, Execution]) -> tuple[FormatRow, ...]:
    counts = Counter[tuple[str, str, str, int]]()
    for shape, (text, _) in executions.items():
        weight, activation = str(shape.node.weight), str(shape.activation)
        counts[f"W{_bits(weight)}A{_bits(activation)}", weight, activation, _ORDER.index(text)] += len(shape.members)
    return tuple(FormatRow(*key[:3], count, _ORDER[key[3]]) for key, count in sorted(counts.items()))


def fp4_costing(device: Device, executions: Mapping[Shape, Execution]) -> str:
    fallback = f"the {_peak_without_fp4(device).upper()} peak"
    if FP4_KIND not in device.native_kinds:
        return f"the device has no FP4 MMA, so a node with an NVFP4 activation is costed at {fallback}"
    peaks = {
        (shape.node.name, how.peak)
        for shape, how in executions.items()
        if shape.node.section == MAIN and str(shape.activation).startswith("nvfp4/")
    }
    native = ", ".join(sorted(name for name, peak in peaks if peak == "nvfp4"))
    lacking = ", ".join(sorted(name for name, peak in peaks if peak != "nvfp4"))
    if not lacking:
        return "native" if native else "not needed: no node has an NVFP4 activation"
    return f"no FP4 kernel for {lacking}: costed at {fallback}" + (f"; native for {native}" if native else "")


def _peak_without_fp4(device: Device) -> str:
    return "fp8" if "fp8" in device.native_kinds else "bf16"


def _bits(format: str) -> int:
    return _BITS.get(format.partition("/")[0], 16)
