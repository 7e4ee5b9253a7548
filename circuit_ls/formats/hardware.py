"""This module describes HARDWARE.toml, which holds a class's build target, serving defaults and tensor-core policy."""

from functools import partial
from typing import Any

from circuit_ls.formats import records
from circuit_ls.formats.build_codes import build_code
from circuit_ls.formats.layout import hardware_path
from circuit_ls.formats.records import (
    Collective,
    Exemption,
    HardwareClass,
    Kernel,
    Requirement,
    TensorCorePolicy,
    record,
)
from circuit_ls.formats.schema.checking import Checker, View
from circuit_ls.formats.schema.document import Document, Format
from circuit_ls.formats.schema.findings import AddKeys, Code
from circuit_ls.formats.schema.shapes import Key, TableShape, carried, optional
from circuit_ls.formats.schema.types import BOOL, STR, UINT, Lenient, ListOf, Number, RangeType, Text, UInt, Word
from circuit_ls.formats.terms import FORMAT, MODE, KernelId, OpName, format_name
from circuit_ls.formats.vocabulary import CLASS_DEFAULTS
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="HARDWARE.toml")

EMPTY = _code(
    "policy-empty",
    "The lists of a tensor-core policy each hold something, and an exemption gives its reason.",
    "weights = []",
    'weights = ["any"]',
)
BAD_ROWS = _code(
    "policy-bad-rows", "Row counts start at 1, and a range gives its lower end first.", "min_rows = 0", "min_rows = 1"
)
BAD_KIND = _code("policy-bad-kind", "An exemption is of one of three kinds.", 'kind = "someday"', 'kind = "shape"')
MISSING_EVIDENCE = _code(
    "policy-missing-evidence",
    "An exemption that rests on a measurement says which.",
    'kind = "measured"',
    'kind = "shape"',
)
MEMORY_OUT_OF_RANGE = _code(
    "memory-out-of-range",
    "`util_ceiling` is a fraction above 0, and `driver_budget_per_mille` is at most 1000.",
    "util_ceiling = 85",
    "util_ceiling = 0.85",
)
BAD_COLLECTIVE = _code(
    "collective-bad-value",
    "An exchange between ranks has a latency and a bandwidth above 0, and says where those figures come from.",
    "latency_us = 0",
    "latency_us = 12.0",
)
UNKNOWN_VENDOR = _code(
    "class-unknown-vendor",
    "The engine's build refuses a vendor that it does not know. It may know more of them than circuit-ls does.",
    'arch = "sm_120"\nvendor = "nvida"',
    'arch = "sm_120"',
    severity="warning",
)
KERNEL_OVERRIDES = build_code(
    "class-kernel-overrides",
    "HARDWARE.toml may not have `[kernels] overrides`. A file that hides an inherited one goes under `[shadow]` in the "
    "KERNEL.toml of its folder.",
    '[kernels]\noverrides = ["norm"]\n\n[defaults]',
    "[defaults]",
    file="HARDWARE.toml",
)

_METAL_VENDORS = ("apple", "metal")
VENDORS = {
    **dict.fromkeys(("nvidia", "amd", "hip"), "The class compiles `.cu` files."),
    **dict.fromkeys(_METAL_VENDORS, "The class compiles `.metal` files."),
}


def source_suffix(vendor: str | None) -> str:
    return ".metal" if vendor in _METAL_VENDORS else ".cu"


class _Weights(ListOf):
    def __init__(self) -> None:
        super().__init__(
            Word(
                FORMAT.code, {"any": "Every format.", **FORMAT.words}, FORMAT.accepts, FORMAT.label, FORMAT.unknown_in
            ),
            EMPTY,
        )
        self.label = f'`["any"]`, or a list of formats: {FORMAT.label}'

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        items = node.plain()
        if "any" not in items:
            super().inspect(node, key, checker)
        elif len(items) > 1:
            message = '`any` cannot be listed with other items of `weights`; write `["any"]`, or list formats only'
            checker.report(FORMAT.code, node.value[items.index("any")], message)


_OPS = Key(
    "ops", ListOf(OpName(roles=True, without="act_quant"), EMPTY), "The ops concerned; `linear` means every role."
)
_MODES = Key("modes", ListOf(MODE, EMPTY), "The forward passes concerned.")
_KINDS = {
    "measured": "A measurement shows it is no slower this way. Needs `evidence`.",
    "shape": "The matrix is too small to fill an MMA.",
    "backlog": "It should move to tensor cores, and has not yet.",
}

REQUIREMENT = TableShape(
    "a requirement",
    [
        _OPS,
        _MODES,
        Key("min_rows", UInt(BAD_ROWS, bool, "at least 1"), "The requirement holds from this many rows up."),
        Key("weights", _Weights(), "The weight formats concerned."),
    ],
)
EXEMPTION = TableShape(
    "an exemption",
    [
        _OPS,
        _MODES,
        Key("rows", RangeType(BAD_ROWS), "The row counts that are excused."),
        Key("kernels", ListOf(KernelId(), EMPTY), "A group is excused if all its kernels are listed here."),
        Key("kind", Word(BAD_KIND, _KINDS), "On what ground it is excused."),
        Key("reason", Text(EMPTY), "The ground, in words."),
        optional("evidence", STR, "The measurement behind a `measured` exemption."),
    ],
)


@EXEMPTION.also
def _measured_has_evidence(exemption: View) -> None:
    if exemption.get("kind") == "measured" and exemption.get("evidence", "") == "":
        remedies = [AddKeys(("evidence",))] if exemption.lacks("evidence") else []
        exemption.on_value(MISSING_EVIDENCE, "kind", "a `measured` exemption needs its `evidence`", *remedies)


_POLICY = TableShape(
    "the tensor-core policy",
    [
        Key("require", ListOf(REQUIREMENT, EMPTY), "Work that must run on tensor cores."),
        optional("exempt", ListOf(EXEMPTION), "Kernels that may run such work elsewhere."),
    ],
)
_HARDWARE = TableShape(
    "`[hardware]`",
    [
        Key("arch", STR, "The build target, such as `sm_90a`."),
        optional("inherits", Lenient(Text(names="class")), "The class whose sources, rules and families it builds on."),
        optional("vendor", Lenient(Word(UNKNOWN_VENDOR, VENDORS)), "Decides the compiler and the suffix of sources."),
        *carried("name", "A name for the build."),
        *carried(
            "compute_capability sm_count memory_bandwidth_gbps memory_type memory_gb",
            "A figure for other tools. The planner takes its own from DEVICES.toml.",
        ),
    ],
    is_open=True,
)
_BUILD = TableShape(
    "`[build]`",
    [optional("extra_nvcc_flags", Lenient(ListOf(Lenient(STR))), "Compiler flags. `-DNAME` defines a guard's macro.")],
    is_open=True,
)
_DEFAULTS = TableShape(
    "`[defaults]`",
    [optional(name, Lenient(BOOL), "Sets this policy setting on the class: `on` if true.") for name in CLASS_DEFAULTS],
    is_open=True,
)
_MEMORY = TableShape(
    "`[memory]`",
    [
        Key("driver_fixed_bytes", UINT, "Bytes that the driver always takes."),
        Key(
            "driver_budget_per_mille",
            UInt(MEMORY_OUT_OF_RANGE, lambda share: share <= 1000, "at most 1000"),
            "Thousandths of the budget that the driver takes besides.",
        ),
        Key("unified", BOOL, "Whether the host shares this memory."),
        Key(
            "util_ceiling",
            Number(MEMORY_OUT_OF_RANGE, lambda share: 0 < share <= 1, "above 0 and at most 1"),
            "The largest share of memory that a server may be told to use.",
        ),
    ],
)
_LINK_FIGURE = Number(BAD_COLLECTIVE, lambda figure: figure > 0, "above 0")
_COLLECTIVE = TableShape(
    "`[collective]`",
    [
        Key("latency_us", _LINK_FIGURE, "The fixed cost of one collective, in microseconds."),
        Key("gbps", _LINK_FIGURE, "The bandwidth of its payload, in GB/s."),
        Key("basis", Text(BAD_COLLECTIVE), "Where the figures come from."),
    ],
    is_open=True,
)


@_DEFAULTS.also
def _mention_settings(defaults: View) -> None:
    for name in filter(defaults.has, CLASS_DEFAULTS):
        defaults.checker.mention("setting", name, defaults.table.keys[name], defines=True)


def _policy(data: dict[str, Any]) -> TensorCorePolicy:
    return TensorCorePolicy(tuple(map(_requirement, data["require"])), tuple(map(_exemption, data.get("exempt", ()))))


def _requirement(data: dict[str, Any]) -> Requirement:
    weights = None if "any" in data["weights"] else tuple(map(format_name, data["weights"]))
    return Requirement(tuple(data["ops"]), tuple(data["modes"]), data["min_rows"], weights)


def _exemption(data: dict[str, Any]) -> Exemption:
    kernels = tuple(map(Kernel.parse, data["kernels"]))
    return record(Exemption, data, rows=records.Range.of(data["rows"]), kernels=kernels)


def _collective(data: dict[str, Any]) -> Collective | None:
    latency, gbps = float(data["latency_us"]), float(data["gbps"])
    return Collective(latency, gbps, data["basis"]) if latency > 0 and gbps > 0 else None


def defines_in(flags: object) -> frozenset[str]:
    listed = [flag for flag in flags if isinstance(flag, str)] if isinstance(flags, list) else []
    return frozenset(flag[2:].partition("=")[0] for flag in listed if flag.startswith("-D"))


def hardware_class(name: str, document: Document) -> HardwareClass | None:
    hardware, build, defaults = (dict(*document.models(key)[:1]) for key in ("hardware", "build", "defaults"))
    if "arch" not in hardware:
        return None
    inherits, vendor = (text if isinstance(text := hardware.get(key), str) else None for key in ("inherits", "vendor"))
    policy, collective = (next(iter(document.models(key)), None) for key in ("tensor_core_policy", "collective"))
    defines = defines_in(build.get("extra_nvcc_flags"))
    return HardwareClass(name, hardware["arch"], inherits, vendor, defines, defaults, policy, collective)


_TOP_LEVEL = TableShape(
    "HARDWARE.toml",
    [
        Key("hardware", _HARDWARE, "What the class builds for, and what it inherits."),
        optional("build", Lenient(_BUILD), "How the class's kernels are compiled. Never inherited."),
        optional("defaults", Lenient(_DEFAULTS), "The class's serving defaults. Never inherited."),
        optional("tensor_core_policy", _POLICY, "What must run on tensor cores here. Never inherited."),
        optional("memory", _MEMORY, "What the memory budget allows for."),
        optional("collective", _COLLECTIVE, "What an exchange between ranks costs. Never inherited."),
    ],
    is_open=True,
)


@_TOP_LEVEL.also
def _overrides_no_kernels(top_level: View) -> None:
    if kernels := top_level.child("kernels"):
        message = "the engine's build refuses `[kernels] overrides`; list such files under `[shadow]` in KERNEL.toml"
        kernels.stray(KERNEL_OVERRIDES, "overrides", message)


HARDWARE = Format(
    hardware_path("*"),
    _TOP_LEVEL,
    {"hardware": dict, "build": dict, "defaults": dict, "tensor_core_policy": _policy, "collective": _collective},
)
