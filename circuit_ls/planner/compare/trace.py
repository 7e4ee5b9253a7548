"""This module lays a trace's kernels against the groups of the plans that its step ran."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.formats.records import Rule
from circuit_ls.formats.traces import Trace, TracedKernel
from circuit_ls.planner.compare.traced_step import TracedStep, nearest_trace, traced_step
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.launches import kernel_launches
from circuit_ls.planner.fusion.plan import Plan


@dataclass(eq=False)
class _Group:
    """This sums up the groups of one run that have the same sites, which a trace cannot tell apart."""

    sites: tuple[str, ...]
    rules: list[Rule] = field(default_factory=list)
    launches: Counter[str] = field(default_factory=Counter)  # The keys are kernels, named as in a trace.
    expected_us: float = 0.0
    floor_us: float = 0.0
    traced: list[TracedKernel] = field(default_factory=list)  # Some of these may also belong to other groups.


class TraceRow(NamedTuple):
    """A row has the kernels of one group, or those that several groups share. Each figure is for one step.

    A group's launches, expected time and floor count in one row only, which is its own if it has one.
    """

    sites: tuple[str, ...]
    rules: tuple[str, ...]
    kernels: tuple[TracedKernel, ...]
    counted_rules: tuple[str, ...]  # The expected time is that of these rules.
    launches: int
    expected_us: float
    floor_us: float
    is_shared: bool
    is_partial: bool  # This is true if a shared row may have more of the time of the groups that count here.
    has_changed: bool  # This is true if the rules do not launch what the trace saw.

    @property
    def total_us(self) -> float:
        return math.fsum(each.total_us for each in self.kernels)

    @property
    def exclusive_us(self) -> float:
        return math.fsum(each.exclusive_us for each in self.kernels)

    @property
    def gain_us(self) -> float:
        return self.exclusive_us - self.floor_us

    @property
    def is_comparable(self) -> bool:
        """Returns true if the measured time is that of today's rules, and has an expected time beside it."""
        return bool(self.kernels and self.counted_rules) and not self.has_changed


class TraceComparison(NamedTuple):
    trace: Trace
    step: TracedStep
    rows: tuple[TraceRow, ...]  # The row with the most to gain comes first.
    unmatched: dict[str, float]  # This has the exclusive time of each kernel that belongs to no group.

    @property
    def expected_us(self) -> float:
        return math.fsum(row.expected_us for row in self.rows)

    @property
    def idle_us(self) -> float:
        return max(self.trace.step_us - math.fsum(each.exclusive_us for each in self.trace.kernels), 0.0)

    @property
    def unmatched_us(self) -> float:
        return math.fsum(self.unmatched.values())

    @property
    def changed_us(self) -> float:
        return math.fsum(row.exclusive_us for row in self.rows if row.has_changed)


def compare_trace(deployment: Deployment, trace: Trace, rank: int | None = None) -> TraceComparison:
    step = traced_step(deployment, trace, rank)
    groups = [each for plan, times in step.plans for each in _groups(step, plan, times, trace.launch_floor_us)]
    by_owners, unmatched = defaultdict[frozenset[_Group], list[TracedKernel]](list), defaultdict[str, float](float)
    for kernel in trace.kernels:
        if owners := _owners(kernel, groups):
            by_owners[frozenset(owners)].append(kernel)
        else:
            unmatched[kernel.kernel] += kernel.exclusive_us
        for group in owners:
            group.traced.append(kernel)
    with_own_row = {group for group in groups if frozenset([group]) in by_owners or not group.traced}
    changed = _changed(groups, by_owners, trace.steps)
    rows = [
        _row([group], [group], by_owners.get(frozenset([group]), []), changed)
        for group in groups
        if group in with_own_row
    ]
    for owners_of_row, kernels in _shared(by_owners, with_own_row):
        named = [group for group in groups if group in owners_of_row]
        rows.append(_row(named, [group for group in named if group not in with_own_row], kernels, changed))
    rows.sort(key=lambda row: (not row.kernels, -row.gain_us))
    return TraceComparison(trace, step, tuple(rows), dict(sorted(unmatched.items(), key=lambda pair: -pair[1])))


def nearest_comparison(deployment: Deployment, context: int | None = None) -> TraceComparison | None:
    """Compares the project's trace that is nearest to the context. One that cannot be planned stops nothing else."""
    with suppress(UserError):
        if trace := nearest_trace(deployment, context):
            return compare_trace(deployment, trace)
    return None


def _groups(step: TracedStep, plan: Plan, times: int, launch_floor_us: float) -> Iterable[_Group]:
    """Returns the groups of a plan, counted as often as a step runs it."""
    deployment, groups = step.deployment, dict[tuple[str, ...], _Group]()
    expected, prices = deployment.cost(plan, step.context).expected, deployment.prices(plan.settings)
    kinds = zip(plan.grouping.alike, expected.by_sites, expected.works, strict=True)
    for ((rule, nodes), count), (sites, time_us), (_, work) in kinds:
        group, launched = groups.setdefault(sites, _Group(sites)), kernel_launches(rule, plan.run)
        tflops = max(getattr(prices.roofline, f"{prices.peak(plan.shapes.of[index])}_tflops") for index in nodes)
        floor_us = max(
            work.bytes / (prices.roofline.dram_gbps * 1e3),
            sum(flops for _, flops in work.flops) / (tflops * 1e6),
            launched.total() * launch_floor_us,
        )
        group.rules.append(rule)
        group.launches.update({kernel: times * count * each for kernel, each in launched.items()})
        group.expected_us += times * time_us
        group.floor_us += times * count * floor_us
    return groups.values()


def _owners(kernel: TracedKernel, groups: Sequence[_Group]) -> list[_Group]:
    """Returns the groups that a kernel's time may belong to. A `site` counts even if its rule has other kernels."""
    holders = [group for group in groups if kernel.site is None or kernel.site in group.sites]
    launchers = [group for group in holders if group.launches[kernel.kernel]]
    return launchers if kernel.site is None else launchers or holders


def _changed(
    groups: Sequence[_Group], by_owners: dict[frozenset[_Group], list[TracedKernel]], steps: int
) -> set[_Group]:
    """Returns the groups that ran a kernel which their rules lack, or whose rules launch more than the trace saw.

    The engine also launches some kernels outside its plans, so more calls than planned are no sign of a change.
    """
    changed = {group for group in groups if any(not group.launches[each.kernel] for each in group.traced)}
    claims = [(frozenset([group]), name) for group in groups for name in +group.launches]
    claims += [(owners, each.kernel) for owners, kernels in by_owners.items() for each in kernels]
    for owners, name in claims:
        seen = (each for others, kernels in by_owners.items() if others & owners for each in kernels)
        calls = round(steps * sum(each.calls for each in seen if each.kernel == name))
        # The window may cut off a part of its first or last step.
        if calls < sum(group.launches[name] for group in owners) * max(steps - 1, 1):
            changed |= owners
    return {group for group in changed if group.traced}


def _shared(
    by_owners: dict[frozenset[_Group], list[TracedKernel]], with_own_row: set[_Group]
) -> list[tuple[frozenset[_Group], list[TracedKernel]]]:
    """Returns the rows of shared kernels. Two are joined if a group's expected time would otherwise count in both."""
    rows: list[tuple[frozenset[_Group], list[TracedKernel]]] = []
    for owners, kernels in by_owners.items():
        if len(owners) > 1:
            joined = [row for row in rows if (row[0] & owners) - with_own_row]
            rows = [row for row in rows if row not in joined]
            earlier = [kernel for row in joined for kernel in row[1]]
            rows.append((owners.union(*(row[0] for row in joined)), [*earlier, *kernels]))
    return rows


def _row(named: list[_Group], counted: list[_Group], kernels: list[TracedKernel], changed: set[_Group]) -> TraceRow:
    return TraceRow(
        sites=tuple(dict.fromkeys(site for group in named for site in group.sites)),
        rules=_rule_ids(named),
        kernels=tuple(kernels),
        counted_rules=_rule_ids(counted),
        launches=sum(group.launches.total() for group in counted),
        expected_us=math.fsum(group.expected_us for group in counted),
        floor_us=math.fsum(group.floor_us for group in counted),
        is_shared=len(named) > 1,
        is_partial=any(kernel not in kernels for group in counted for kernel in group.traced),
        has_changed=not changed.isdisjoint(counted or named),
    )


def _rule_ids(groups: Iterable[_Group]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(rule.id for group in groups for rule in group.rules if not is_placeholder(rule)))
