"""What the planner hands out: plain values that pickle, and hold no graph.

Times are in microseconds. A site is `<block template>.<local id>`. In messages, backticks mark code.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from circuit_ls.formats.records import Device, Kernel, Roofline, Route, TensorCorePolicy
from circuit_ls.formats.time_constants import TimeConstants
from circuit_ls.model.model import Precision
from circuit_ls.planner.ranks import ParallelPlans
from circuit_ls.planner.runs import Run

FIT_SEQUENCES = (1, 2, 4, 8, 16, 32, 64, 128)
FIT_CONTEXTS = (4096, 32768)


class Refusal(NamedTuple):
    """A rule that matched, and was then left out of the whole plan."""

    rule: str
    kind: str  # `format` or `pipeline`
    reason: str


class MissingSetting(NamedTuple):
    """A setting that the model lacks and that rules which fit the model test. The engine refuses such a plan."""

    name: str
    rules: tuple[str, ...]

    @property
    def cause(self) -> str:
        return f"the rule `{self.rules[0]}` fits this model and tests the setting `{self.name}`, which the model lacks"


class SiteGroups(NamedTuple):
    """The groups of a plan that run one rule on the same nodes of one block template."""

    label: str  # `attn [add,post_norm]`
    sites: tuple[str, ...]  # of the members, in pattern order
    rule: str
    kernels: tuple[Kernel, ...]
    emitter: str
    placeholder: bool
    groups: int
    launches: int

    @property
    def runs_on(self) -> str:
        return " + ".join(map(str, self.kernels)) or f"({self.emitter})"


@dataclass(frozen=True, slots=True)
class PlanSummary:
    digest: str
    groups: int
    placeholders: int
    launches: int
    copies: int
    fused_edges: int
    materialized_edges: int
    materialized_bytes: int  # of those edges, each once, as stored
    sites: tuple[SiteGroups, ...]  # sorted as the report lists them
    refusals: tuple[Refusal, ...]
    notes: tuple[str, ...]  # what the chosen rules say that the planner does not model

    @property
    def rules(self) -> dict[str, int]:
        """The number of groups of each rule, placeholders' included."""
        groups: dict[str, int] = {}
        for site in self.sites:
            groups[site.rule] = groups.get(site.rule, 0) + site.groups
        return groups

    @property
    def uncovered_sites(self) -> frozenset[str]:
        """Those with a placeholder. The engine cannot run a plan that has any."""
        return frozenset(name for site in self.sites if site.placeholder for name in site.sites)


class GapClass(StrEnum):
    """From best served to least."""

    SHARED = "Shared"
    UNMEASURED = "Shared, unmeasured"
    POLICY_VARIANT = "Policy variant"
    PARAMETERIZATION = "Param. opportunity"
    NOVEL = "Novel"


class GapRow(NamedTuple):
    """The nodes of one site in one pair of formats. The first of them decides the class, family and rule."""

    site: str
    op: str
    formats: tuple[str, str] | None  # weight and activation
    execution: str | None
    nodes: int
    time_us: float
    share: float
    uncovered_share: float | None  # of the step, that its placeholders take; None if it has none
    bytes: float  # summed over the nodes, and over the rows of a node that loops
    flops: float
    peak: str  # `bf16`, `fp8` or `nvfp4`: the peak it is costed at
    gap_class: GapClass
    family: str | None
    rule: str | None  # None for a placeholder
    kernels: tuple[Kernel, ...]
    emitter: str
    unit: str | None  # as a plan prints it; None without kernels
    one_row_families: tuple[str, ...]  # of a novel row: those that serve it at one row only
    differences: tuple[tuple[str, str, str], ...]  # parameter, the family's value, the node's


class Fallback(NamedTuple):
    """The nodes of one layer kind that run once per row."""

    layer_kind: str | None
    added_us: float
    share: float
    sites: tuple[str, ...]
    rules: tuple[str, ...]  # rule ids, and `legacy <cite>`


class GroupTime(NamedTuple):
    """The groups that run one rule on nodes of the same sites and formats. Counts and times are their sum."""

    sites: tuple[str, ...]  # of the members, in pattern order
    ops: tuple[str, ...]  # likewise
    rule: str | None  # None for a placeholder, which is timed as one batched launch on tensor cores
    groups: int
    launches: int  # with copies
    loops: bool  # it runs once for each row, or for each chunk of rows
    on_cuda_cores: bool
    time_us: float
    batched_us: float  # the time if it did not loop
    tensor_core_us: float  # the time if it ran on tensor cores

    def shortfalls(self) -> Iterator[tuple[str, float]]:
        """What better kernels could save. A group with no rule counts with its whole time."""
        if self.rule is None:
            yield "no rule", self.time_us
            return
        if self.batched_us < self.time_us:
            yield "per-row loop", self.time_us - self.batched_us
        if self.tensor_core_us < self.time_us:
            yield "on CUDA cores", self.time_us - self.tensor_core_us


class Handoff(NamedTuple):
    """The edges through memory from a group to the one launched next, summed over the groups that are alike."""

    sites: tuple[str, str]  # of the node that writes and the node that reads
    ops: tuple[str, str]
    rules: tuple[str | None, ...]  # of the two groups; None for a placeholder
    both_multiply: bool  # each reads a weight or a cache, so one kernel is unlikely to do both
    groups: int
    bytes: int  # the reads and writes that one fused group would not make
    saves_us: float  # their time, and a launch


@dataclass(frozen=True, slots=True)
class ExpectedTime:
    groups: tuple[GroupTime, ...]  # slowest first

    @property
    def time_us(self) -> float:
        return math.fsum(group.time_us for group in self.groups)


@dataclass(frozen=True, slots=True)
class StepCost:
    """`expected` is our estimate. All else is the engine's roofline."""

    expected: ExpectedTime
    time_us: float
    tokens_per_second: float
    uncovered_share: float  # of `time_us`, that placeholders take
    gaps: tuple[GapRow, ...]  # slowest first
    fallbacks: tuple[Fallback, ...]
    rule_shares: Mapping[str, float]

    def share_of(self, *classes: GapClass) -> float:
        return sum(row.share for row in self.gaps if row.gap_class in classes)


class AuditFinding(NamedTuple):
    """Nodes that the tensor-core policy covers, and that are not on tensor cores."""

    site: str
    op: str
    weight: str | None
    rule: str | None  # None for a gap
    kernels: tuple[Kernel, ...]
    unit: str | None  # `cuda_core`, `memory` or `host`; None for a gap
    exemption: int | None  # index into the policy's exemptions


@dataclass(frozen=True, slots=True)
class Audit:
    """Over a plan and its route arms."""

    covered: int
    on_tensor_cores: int
    gaps: tuple[AuditFinding, ...]
    exempted: tuple[AuditFinding, ...]
    violations: tuple[AuditFinding, ...]


class Arm(NamedTuple):
    route: Route
    plan: PlanSummary
    time_us: float | None  # None offline


@dataclass(frozen=True, slots=True)
class RunResult:
    run: Run
    class_name: str
    plan: PlanSummary
    arms: tuple[Arm, ...]
    step: StepCost | None  # None offline
    audit: Audit | None  # None offline, and when the class has no tensor-core policy

    @property
    def violations(self) -> tuple[AuditFinding, ...]:
        return self.audit.violations if self.audit else ()

    @property
    def expected(self) -> ExpectedTime | None:
        return self.step.expected if self.step else None

    @property
    def expected_us(self) -> float | None:
        """None offline. A placeholder has a time too, so a plan that lost a rule can be the faster one."""
        return self.step.expected.time_us if self.step else None

    @property
    def uncovered_share(self) -> float:
        """Offline it is 0, as such a plan has no placeholder."""
        return self.step.uncovered_share if self.step else 0.0


class Estimate(NamedTuple):
    tokens: int
    time_us: float

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / (self.time_us / 1e6)


class MemoryFit(NamedTuple):
    """In bytes."""

    visible: float
    usable: float
    weights: float
    kv_per_token: float
    state_per_sequence: float

    def need(self, sequences: int, context: int) -> float:
        return self.weights + sequences * (self.kv_per_token * context + self.state_per_sequence)

    def fits(self, sequences: int, context: int) -> bool:
        return self.need(sequences, context) <= self.usable

    def most_sequences(self, context: int = FIT_CONTEXTS[0]) -> int | None:
        """The largest of `FIT_SEQUENCES` that fits."""
        return max((count for count in FIT_SEQUENCES if self.fits(count, context)), default=None)

    def capacity(self, context: int) -> int | None:
        """The exact number of sequences that fit. None if a sequence takes no memory."""
        per_sequence = self.kv_per_token * context + self.state_per_sequence
        if self.weights > self.usable:
            return 0
        return int((self.usable - self.weights) // per_sequence) if per_sequence else None

    def advised(self) -> list[int]:
        """The counts of sequences for which the report advises more devices."""
        return [count for count in (FIT_SEQUENCES[0], FIT_SEQUENCES[-1]) if not self.fits(count, FIT_CONTEXTS[0])]

    def devices_needed(self, sequences: int, context: int = FIT_CONTEXTS[0]) -> int:
        """The engine's advice, which only divides the memory. `WorkableDegree` has the degree that works."""
        return math.ceil(self.need(sequences, context) / self.usable)


class WorkableDegree(NamedTuple):
    """Tensor-parallel degrees for a number of sequences that one device does not hold."""

    sequences: int
    by_memory: int  # the need over one device's memory
    allowed: int | None  # the least from there on that the model can be split by
    workable: int | None  # the least of those at which every rank fits


class FormatRow(NamedTuple):
    pair: str  # `W8A16`
    weight: str
    activation: str
    nodes: int
    execution: str


@dataclass(frozen=True, slots=True)
class Inputs:
    label: str
    checkpoint: str
    only_by_path: bool  # the label does not find the model again
    precision: Precision
    formats: str
    device: Device
    roofline: Roofline
    measured: bool  # False when the roofline is the datasheet's
    constants: TimeConstants
    overridden: tuple[str, ...]  # the constants that circuit-ls.toml sets
    fp4_costing: str
    chain: tuple[str, ...]
    rule_count: int
    route_count: int
    rule_files: tuple[str, ...]
    sources: str
    settings: Mapping[str, str]
    class_settings: Mapping[str, str]  # those that the class changed
    origins: Mapping[str, str]  # empty for a recipe
    policy: TensorCorePolicy | None


@dataclass(frozen=True, slots=True)
class Report:
    inputs: Inputs
    missing_settings: tuple[str, ...]  # a whole sentence for each, which says what to add where
    notes: tuple[str, ...]  # whole sentences, also meant for standard error
    formats: tuple[FormatRow, ...]
    runs: tuple[RunResult, ...]  # one for each of `REPORT_RUNS`
    parallel: ParallelPlans | None  # None on one device
    prefill: tuple[Estimate, ...]
    weight_floor_bytes: float
    memory: MemoryFit
    degrees: tuple[WorkableDegree, ...]
    usable_by_device: Mapping[str, float]  # every device of the registry, in file order
    absent_kernels: tuple[tuple[Kernel, str], ...]  # each with its reason

    @property
    def weight_floor_us(self) -> float:
        return self.weight_floor_bytes / (self.inputs.roofline.dram_gbps * 1e3)

    @property
    def steps(self) -> list[tuple[RunResult, StepCost]]:
        return [(result, result.step) for result in self.runs if result.step]

    @property
    def violations(self) -> list[tuple[Run, AuditFinding]]:
        return [(result.run, finding) for result in self.runs for finding in result.violations]


class Outcome(StrEnum):
    """What became of a rule in one plan, in the order of how far it got."""

    NOT_IN_CLASS = "class"
    MODE = "mode"
    ROWS = "rows"
    SELECTOR = "selector"
    PATTERN = "pattern"
    DIMS = "dims"
    SETTING = "setting"
    LEVER = "lever"
    KERNEL = "kernel"
    RIVAL = "rival"
    REFUSED = "refused"
    CHOSEN = "chosen"


class Verdict(NamedTuple):
    outcome: Outcome
    reason: str  # a clause without a full stop; empty for a rule that the primary plan chooses
    groups: int = 0
    rivals: tuple[str, ...] = ()
    nearness: int = 0  # how close its pattern comes to the model; 0 if no node has its first op and role
