"""This module defines the records that hold what the registries say, as plain values with no positions.

Formats are in their canonical spelling. Modes and roles are the words of `vocabulary`, and ops those of `ops`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

Record = TypeVar("Record")


def record(kind: type[Record], table: Mapping[str, Any], /, **worked_out: Any) -> Record:
    """Builds a record from the table's keys of the same names, with lists as tuples. `worked_out` overrides fields."""
    stated = ((name, table[name]) for name in kind.__annotations__ if name in table and name not in worked_out)
    return kind(**{name: tuple(each) if isinstance(each, list) else each for name, each in stated}, **worked_out)


class Kernel(NamedTuple):
    module: str
    func: str

    @classmethod
    def parse(cls, text: str) -> "Kernel":
        module, _, func = text.partition("::")
        return cls(module, func)

    def __str__(self) -> str:
        return f"{self.module}::{self.func}"


class Range(NamedTuple):
    """A range of integers includes both of its ends."""

    lo: int
    hi: int

    @classmethod
    def of(cls, items: list[int]) -> "Range":
        """Builds a range from the first two items. The engine ignores any others too."""
        return cls(*items[:2])

    def holds(self, value: int) -> bool:
        return self.lo <= value <= self.hi


class Unit(NamedTuple):
    compute: str
    mma: str | None = None

    def __str__(self) -> str:
        return f"{self.compute}:{self.mma}" if self.mma else self.compute


class Guard(NamedTuple):
    macro: str
    polarity: str
    requires: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Device:
    id: str
    name: str
    class_name: str
    arch: str
    compute_capability: str
    sm_count: int
    memory_type: str
    memory_gb_datasheet: float
    memory_gib_visible: float | None = None
    memory_bandwidth_gbps: float
    l2_mb: float | None = None
    smem_per_sm_kb: int
    tmem_per_sm_kb: int
    mma_family: str
    max_cluster: int
    derived: tuple[str, ...]
    sources: tuple[str, ...]
    peak_tflops: Mapping[str, float]
    native_kinds: tuple[str, ...]  # These are in the order of `vocabulary.MMA_KINDS`.
    usable_fraction: float
    usable_why: str
    measured: str | None = None
    # The engine does not read these keys, so a value that is not a number is no error and becomes None.
    nvlink_gbps: float | None = None
    nvlink_domain_gpus: int | None = None
    pcie_gbps: float | None = None
    tdp_w: float | None = None

    def __hash__(self) -> int:
        return hash(self.id)

    def runs(self, instruction: str) -> bool:
        """Returns true if the device has an instruction, which is written as `<mma family>.<kind>`."""
        family, _, kind = instruction.partition(".")
        return family == self.mma_family and kind in self.native_kinds

    @property
    def memory_gib(self) -> float:
        return self.memory_gb_datasheet if self.memory_gib_visible is None else self.memory_gib_visible

    @property
    def usable_bytes(self) -> float:
        return self.memory_gib * 2**30 * self.usable_fraction


@dataclass(frozen=True, slots=True, kw_only=True)
class Element:
    """An element is one op of a rule's pattern."""

    op: str  # This is the base op, without a role or format.
    roles: tuple[str, ...] = ()  # This holds `role` or `roles`, whichever is stated.
    format: str | None = None
    layer_kind: str | None = None
    local: str | None = None
    block: str | None = None
    params: Mapping[str, str] = field(default_factory=dict)
    weight: str | None = None
    input: str | None = None
    writes: str | None = None
    holds: str | None = None
    steps: Mapping[str, str] = field(default_factory=dict)
    keep: bool = False
    stored: bool = False
    elides: bool = False
    sibling: bool = False
    ranks: Mapping[str, int] | None = None

    def __hash__(self) -> int:
        return hash((self.op, self.roles, self.local, self.weight, self.input))


class Launch(NamedTuple):
    kernel: Kernel
    times: str


class Selector(NamedTuple):
    """A selector is a `[[rule.run]]`, which says what a rule launches for one run of a batched verify."""

    k: Range
    n: Range
    launches: tuple[Launch, ...]
    contiguous: bool | None = None
    carried: bool | None = None
    copies: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    id: str
    pattern: tuple[Element, ...]
    kernels: tuple[Kernel, ...]
    repeat: str  # In `chunk<N>`, N has no sign or leading zeros.
    copies: str | None = None
    emitter: str
    rows: Range
    modes: tuple[str, ...]
    requires: tuple[str, ...] = ()
    when: Mapping[str, str] = field(default_factory=dict)
    numerics: str
    microtest: str | None = None
    lever: str | None = None
    priority: int
    cite: str
    runs: tuple[Selector, ...] = ()
    stream: str = "main"
    scratch: tuple[str, ...] = ()
    dims: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    comm: tuple[str, ...] = ()  # These are the library kernels of the rule's collective calls.
    path: str | None = None

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass(frozen=True, slots=True)
class Route:
    """A route is a `[[runtime]]`: a condition under which the engine plans with other settings."""

    id: str
    when: Mapping[str, str]
    modes: tuple[str, ...]
    rows: Range
    plans_as: Mapping[str, str]
    why: str
    cite: str

    def __hash__(self) -> int:
        return hash(self.id)


class Pipeline(NamedTuple):
    """A pipeline gives the precision of an op's inputs, steps and outputs. They may hold `{param}` placeholders."""

    inputs: tuple[str, ...]
    steps: Mapping[str, str]
    outputs: tuple[str, ...]


Pipelines = Mapping[str, Pipeline | None]  # None means "uninstantiated".


class FamilyOp(NamedTuple):
    op: str
    roles: tuple[str, ...]
    weight: tuple[str, ...]
    activation: tuple[str, ...]
    params: Mapping[str, str]
    feeds: tuple[str, ...]
    after: tuple[str, ...]
    beside: tuple[str, ...]


class Param(NamedTuple):
    name: str
    kind: str
    source: str | Mapping[str, str] | None  # This is `from`, which is one extractor or one for each op.
    absent: str | None
    of: str | None


class Point(NamedTuple):
    values: Mapping[str, str]
    how: str
    files: tuple[str, ...]
    unit: Unit | None
    pipeline: Pipelines


class Evidence(NamedTuple):
    point: Mapping[str, str]
    rows: tuple[int, ...]


class Discover(NamedTuple):
    kind: str
    glob: str | None = None
    values: Mapping[str, str] = {}
    file: str | None = None
    name: str | None = None
    args: Mapping[str, int] = {}
    map: Mapping[str, Mapping[str, str]] = {}


@dataclass(frozen=True, slots=True, kw_only=True)
class Family:
    id: str
    description: str
    kernels: tuple[Kernel, ...]
    emitters: tuple[str, ...] = ()
    rows: Range
    modes: tuple[str, ...] = ()
    ops: tuple[FamilyOp, ...]
    params: tuple[Param, ...]
    points: tuple[Point, ...]
    evidence: tuple[Evidence, ...]
    discover: tuple[Discover, ...]
    unit: Unit | None  # This is None in older manifests, which have no `compute`.
    kernel_units: Mapping[Kernel, Unit]
    pipeline: Pipelines | None  # This is None in older manifests, which have no `pipeline`.
    kernel_pipelines: Mapping[Kernel, Pipelines]
    workspaces: tuple[str, ...]

    def __hash__(self) -> int:
        return hash(self.id)

    def unit_of(self, kernel: Kernel) -> Unit | None:
        return self.kernel_units.get(kernel, self.unit)


class LegacyPath(NamedTuple):
    arch: str
    layer_kind: str
    per_sequence: tuple[str, ...]
    sites: tuple[str, ...]
    rows_above: int
    cite: str
    holds: str
    note: str
    unless: Mapping[str, str] = {}  # The engine does not loop when all of these settings hold, if any are given.


class Roofline(NamedTuple):
    dram_gbps: float
    bf16_tflops: float
    fp8_tflops: float
    nvfp4_tflops: float
    context_tokens: int


class Manifest(NamedTuple):
    """A manifest is the content of one KERNEL_FAMILIES.toml."""

    hardware: str
    roofline: Roofline
    families: tuple[Family, ...]
    legacy_paths: tuple[LegacyPath, ...]


class Requirement(NamedTuple):
    ops: tuple[str, ...]
    modes: tuple[str, ...]
    min_rows: int
    weights: tuple[str, ...] | None  # None means "any".


class Exemption(NamedTuple):
    ops: tuple[str, ...]
    modes: tuple[str, ...]
    rows: Range
    kernels: tuple[Kernel, ...]
    kind: str
    reason: str
    evidence: str | None = None


class TensorCorePolicy(NamedTuple):
    requirements: tuple[Requirement, ...]
    exemptions: tuple[Exemption, ...]


class Collective(NamedTuple):
    """This record gives the cost of an exchange between ranks."""

    latency_us: float
    gbps: float
    basis: str


class HardwareClass(NamedTuple):
    """A hardware class is the content of one HARDWARE.toml."""

    name: str
    arch: str
    inherits: str | None
    vendor: str | None
    defines: frozenset[str]
    defaults: Mapping[str, Any]
    policy: TensorCorePolicy | None
    collective: Collective | None = None
