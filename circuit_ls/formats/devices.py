"""This module describes DEVICES.toml, which lists the GPUs that can be planned for."""

import math
from functools import partial
from typing import Any

from circuit_ls.formats.layout import DEVICES_PATH
from circuit_ls.formats.records import Device, Guard, record
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.file_checks import declared, unique
from circuit_ls.formats.schema.findings import Code, Remedy, SetKey, SetValue
from circuit_ls.formats.schema.shapes import Key, TableShape, carried, optional
from circuit_ls.formats.schema.types import BOOL, NUM, STR, STRINGS, UINT32, ListOf, MapOf, Number, Text, Word
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.formats.terms import VERSION
from circuit_ls.formats.vocabulary import MMA_FAMILIES, MMA_KINDS, NATIVE_KINDS
from circuit_ls.limits import LARGEST_FIGURE, SMALLEST_FIGURE
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="DEVICES.toml")

BAD_POLARITY = _code(
    "guard-bad-polarity",
    "A guard's code is built either when its macro is defined or when it is not.",
    'polarity = "unless"',
    'polarity = "ifndef"',
)
BAD_REQUIRES = _code(
    "guard-bad-requires",
    "A guard names one instruction: an MMA family, a dot and a kind.",
    'requires = "mma_sync.fp4"',
    'requires = "mma_sync.fp4_block_scale"',
)
DUPLICATE_ID = _code(
    "device-duplicate-id", "A device is selected by its id, so no two may share one.", 'id = "small"', 'id = "large"'
)
UNKNOWN_SOURCE = _code(
    "device-unknown-source",
    "A device cites its figures by the ids of the `[sources]` table.",
    'sources = ["brochure"]',
    'sources = ["sheet"]',
)
BAD_MMA_FAMILY = _code(
    "device-bad-mma-family",
    "The engine knows three families of tensor-core instructions.",
    'mma_family = "warpgroup"',
    'mma_family = "wgmma"',
)
UNKNOWN_NATIVE_KEY = _code(
    "device-unknown-native-key",
    "`native_mma` takes a fixed set of operand pairs, and refuses others even when they are false.",
    "bf16_fp8 = true",
    "bf16_bf16 = true",
)
BAD_USABLE_FRACTION = _code(
    "device-usable-fraction",
    "The share of memory that a plan may fill is a fraction, not a percentage.",
    "usable_fraction = 90",
    "usable_fraction = 0.9",
)
PEAK_MISMATCH = _code(
    "device-peak-mismatch",
    "A device has an FP8 or NVFP4 peak above 0 exactly when it has the native instruction for that format.",
    "fp4_nvfp4 = 400.0",
    "fp4_nvfp4 = 0.0",
)
UNUSABLE_FIGURE = _code(
    "device-unusable-figure",
    "The engine loads this figure, but no time or memory fit follows from it. Planning on the device is refused.",
    "memory_bandwidth_gbps = 0",
    "memory_bandwidth_gbps = 1000",
    severity="warning",
)
RIDGE_MISMATCH = _code(
    "device-ridge-mismatch",
    "A ridge point is the peak over the bandwidth. One that differs by over 1% is stale, or the peak or bandwidth is.",
    "ridge_flop_per_byte = { bf16 = 50.0 }",
    "ridge_flop_per_byte = { bf16 = 100.0 }",
    severity="warning",
)


def is_usable(figure: float) -> bool:
    return SMALLEST_FIGURE <= figure <= LARGEST_FIGURE


_USABLE = "above 0 and of a plausible size"
_POSITIVE = Number(UNUSABLE_FIGURE, is_usable, _USABLE)
_PEAK_OR_NONE = Number(UNUSABLE_FIGURE, lambda peak: peak == 0 or is_usable(peak), f"0 or {_USABLE}")
_RIDGE_TOLERANCE = 0.01
# These peaks may be 0. Each maps to the key of `native_mma` that says whether the device has the instruction.
PEAK_PAIRS = {"fp8": "fp8_fp8", "fp4_nvfp4": "fp4_fp4_nvfp4_block16"}
PLANNED_PEAKS = ("bf16", *PEAK_PAIRS)

GUARD = TableShape(
    "a guard",
    [
        Key("macro", STR, "The preprocessor macro that fences the kernels."),
        Key(
            "polarity",
            Word(
                BAD_POLARITY,
                {"ifdef": "Built when the macro is defined.", "ifndef": "Built unless the macro is defined."},
            ),
            "When the fenced code is built.",
        ),
        Key(
            "requires",
            Word(
                BAD_REQUIRES,
                {f"{family}.{kind}": "" for family in MMA_FAMILIES for kind in MMA_KINDS},
                forms=f"`<family>.<kind>`, the family {listed(MMA_FAMILIES)} and the kind {listed(MMA_KINDS)}",
            ),
            "The instruction that the fenced kernels use.",
        ),
    ],
)

PEAKS = TableShape(
    "`peak_tflops`",
    [
        Key("bf16", _POSITIVE, "Dense BF16 tensor-core peak, in TFLOPS."),
        Key("fp8", _PEAK_OR_NONE, "Dense FP8 peak in TFLOPS; 0 if there is no such path."),
        Key("fp4_nvfp4", _PEAK_OR_NONE, "Dense NVFP4 peak in TFLOPS; 0 if there is no such path."),
        *carried("fp32", "The CUDA-core peak in TFLOPS. Expected times use it for kernels off tensor cores."),
        *carried("fp64 fp64_tensor tf32 fp16 fp6 fp4_mxfp4 int8", "A dense peak in TFLOPS, for reference."),
    ],
    is_open=True,
)

_OPERAND_PAIR = Word(
    UNKNOWN_NATIVE_KEY, {pair: f"An instruction of kind `{kind}`." for pair, kind in NATIVE_KINDS.items()}
)

DEVICE = TableShape(
    "a device",
    [
        Key("id", Text(names="device", defines=True), "The name by which the device is selected."),
        Key("name", STR, "The product's name."),
        Key("class", Text(names="class"), "The folder under `kernels/` whose kernels the device builds."),
        Key("arch", STR, "The build target, such as `sm_90a`. It must be its class's."),
        Key("compute_capability", STR, "The CUDA compute capability, in quotes."),
        Key("sm_count", UINT32, "How many streaming multiprocessors it has."),
        Key("memory_type", STR, "The memory technology."),
        Key("memory_gb_datasheet", _POSITIVE, "Memory size from the datasheet. The planner reads it as GiB."),
        optional("memory_gib_visible", _POSITIVE, "Memory that the driver shows, in GiB. It wins over the datasheet."),
        Key("memory_bandwidth_gbps", _POSITIVE, "Memory bandwidth, in GB/s of 10^9 bytes."),
        optional("l2_mb", NUM, "Size of the L2 cache, in MB."),
        Key("smem_per_sm_kb", UINT32, "Shared memory of one SM, in KB."),
        Key("tmem_per_sm_kb", UINT32, "Tensor memory of one SM, in KB; 0 if it has none."),
        Key("mma_family", Word(BAD_MMA_FAMILY, MMA_FAMILIES), "The tensor-core instructions it runs."),
        Key("max_cluster", UINT32, "The largest portable thread-block cluster."),
        Key("derived", STRINGS, "The keys whose figures were worked out and not published."),
        Key("sources", ListOf(Text(names="source")), "Where the figures come from: ids of `[sources]`."),
        Key(
            "usable_fraction",
            Number(BAD_USABLE_FRACTION, lambda share: 0 < share <= 1, "above 0 and at most 1"),
            "The share of memory that a plan may fill.",
        ),
        Key("usable_why", STR, "Why that share, in words."),
        optional("measured", STR, "Where measured roofline figures are. With it, the class's `[roofline]` is used."),
        Key("peak_tflops", PEAKS, "Dense peaks by number format."),
        Key("native_mma", MapOf(BOOL, _OPERAND_PAIR), "Which operand pairs one instruction multiplies."),
        *carried("clock_mhz_max clock_mhz_peak_implied", "A clock in MHz, for reference."),
        *carried("smem_per_block_kb regfile_per_sm_kb", "An on-chip size in KB, for reference."),
        *carried("max_threads_per_sm max_cluster_nonportable", "A launch limit, for reference."),
        *carried("tma tcgen05 cta_pair_mma", "Whether the device has this feature, for reference."),
        *carried("nvlink_gbps", "NVLink bandwidth of one GPU, both ways together, in GB/s. It prices collectives."),
        *carried("nvlink_domain_gpus", "How many GPUs NVLink can join."),
        *carried("pcie_gbps", "PCIe bandwidth in GB/s. It prices collectives where there is no NVLink."),
        *carried("nvlink_gen pcie_gen", "The generation of a link, for reference."),
        *carried("tdp_w", "The power limit in watts. `estimate` uses it for tokens per watt."),
        *carried("tdp_configurable nvml_energy_counter", "A fact about power, for reference."),
        *carried("sfu_ex2_te_per_s", "Exponentials per second, in 10^12, for reference."),
        *carried("unknown", "The figures that nobody has published."),
        *carried("peak_tflops_sparse", "Peaks with 2:4 sparsity, for reference."),
        *carried("ridge_flop_per_byte", "Each format's peak over the bandwidth, for reference."),
    ],
    is_open=True,
)


@DEVICE.also
def _peaks_agree_with_instructions(device: View) -> None:
    peaks, native = device.child("peak_tflops"), device.get("native_mma")
    if peaks is None or native is None or not device.checker.is_whole:
        return
    for name, pair in PEAK_PAIRS.items():
        peak, is_native = peaks.get(name), native.get(pair, False)
        if peak is not None and (peak > 0) != is_native:
            fact, advice = ("true", "a peak above 0") if is_native else ("not true", "0")
            message = (
                f"{quote(name)} is {quote(peak)}, but `native_mma.{pair}` is {fact}; give {advice}, or change that"
            )
            remedies: list[Remedy] = [] if is_native else [SetValue(0.0)]
            peaks.on_value(PEAK_MISMATCH, name, message, *remedies, SetKey(("native_mma", pair), not is_native))


@DEVICE.also
def _ridges_follow_from_peaks(device: View) -> None:
    peaks, ridges = device.child("peak_tflops"), device.child("ridge_flop_per_byte")
    bandwidth = _positive(device.node("memory_bandwidth_gbps"))
    if not (peaks and ridges and bandwidth):
        return
    for name, node in ridges.table.value.items():
        peak = _positive(peaks.node("fp4_nvfp4" if name == "fp4" else name))
        if peak and node.kind in NUM.kinds:
            ridge = peak * 1e3 / bandwidth
            # The absolute tolerance allows for a figure that was rounded to a whole number.
            if not math.isclose(node.value, ridge, rel_tol=_RIDGE_TOLERANCE, abs_tol=0.5):
                expected = f"{peak:g} TFLOPS over {bandwidth:g} GB/s is {ridge:.1f}"
                remedy = SetValue(round(ridge) if node.kind == "integer" else round(ridge, 1))
                ridges.on_value(
                    RIDGE_MISMATCH, name, f"the {quote(name)} ridge is {node.value}, but {expected}", remedy
                )


def _positive(node: TomlNode | None) -> float | None:
    return node.value if node and node.kind in NUM.kinds and is_usable(node.value) else None


def _figure(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and math.isfinite(value) else None


_FLOAT_KEYS = ("memory_gb_datasheet", "memory_gib_visible", "memory_bandwidth_gbps", "l2_mb", "usable_fraction")


def _device(data: dict[str, Any]) -> Device:
    native = {NATIVE_KINDS.get(pair) for pair, runs in data["native_mma"].items() if runs is True}
    return record(
        Device,
        data,
        class_name=data["class"],
        peak_tflops={name: float(peak) for name, peak in data["peak_tflops"].items() if type(peak) in (int, float)},
        native_kinds=tuple(kind for kind in MMA_KINDS if kind in native),
        nvlink_domain_gpus=gpus if type(gpus := data.get("nvlink_domain_gpus")) is int else None,
        **{name: _figure(data.get(name)) for name in ("nvlink_gbps", "pcie_gbps", "tdp_w")},
        **{name: float(data[name]) for name in _FLOAT_KEYS if name in data},
    )


DEVICES = Format(
    DEVICES_PATH,
    TableShape(
        "DEVICES.toml",
        [
            Key("schema_version", VERSION, "The version of this format: 1."),
            Key("compiled", STR, "When the figures were gathered, in quotes."),
            Key("sources", MapOf(STR, Text(names="source", defines=True)), "Citations, by the ids that devices use."),
            Key("guard", ListOf(GUARD), "Macros that fence kernels which need one instruction. It may be `[]`."),
            Key("device", ListOf(DEVICE), "One GPU product."),
        ],
    ),
    {"device": _device, "guard": partial(record, Guard)},
    (
        unique("device", DUPLICATE_ID, "an earlier device has the `id` {}; give this one its own"),
        declared("source", "sources", UNKNOWN_SOURCE, "{} in `sources` is not a key of `[sources]`"),
    ),
)
