"""This module adds up a plan's expected time from what each fused group moves, multiplies and launches."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from circuit_ls.formats.ops import OPS
from circuit_ls.formats.records import Rule
from circuit_ls.formats.work import Batch
from circuit_ls.model.graph import MAIN
from circuit_ls.planner.cost.rates import CUDA_CORES, GroupWork, Rates
from circuit_ls.planner.cost.roofline import NodePrices
from circuit_ls.planner.cost.work import PlannedGroup, PlannedNode
from circuit_ls.planner.fusion.grouping import FusedGroup, is_placeholder
from circuit_ls.planner.fusion.launches import copies, launches
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.runs import PREFILL_MODES, Run
from circuit_ls.planner.shapes import Shape

_PEAK_OF_FORMAT = {"fp8": "fp8", "nvfp4": "nvfp4"}
_OFF_TENSOR_CORES = ("cuda_core", "memory")


class CountedWork(NamedTuple):
    times: float
    work: GroupWork


class GroupTime(NamedTuple):
    """These groups run one rule on nodes of the same sites and formats. The counts and times are their sums."""

    sites: tuple[str, ...]
    ops: tuple[str, ...]
    rule: str | None  # A placeholder has no rule, and is timed as one batched launch on tensor cores.
    groups: int
    launches: int  # Copies count as launches.
    loops: bool  # This is true if a group runs once for each row, or for each chunk of rows.
    on_cuda_cores: bool
    time_us: float
    batched_us: float  # This would be the time if the groups did not loop.
    tensor_core_us: float  # This would be the time if the groups ran on tensor cores.


class Handoff(NamedTuple):
    """A group hands these edges through memory to the next one. The figures are sums over all such groups."""

    sites: tuple[str, str]  # The first node writes the edges, and the second reads them.
    ops: tuple[str, str]
    all_sites: tuple[str, ...]  # These are of both groups. A kernel for fewer would only move the boundary.
    rules: tuple[str | None, ...]  # A placeholder has no rule.
    both_multiply: bool  # If each group reads a weight or a cache, one kernel is unlikely to do both.
    groups: int
    bytes: int  # One fused group would not read and write these bytes.
    saves_us: float  # This is the time of those bytes, and of one launch.


def total_us(works: list[CountedWork], rates: Rates) -> float:
    return math.fsum(count * rates.time_us(work) for count, work in works)


class ExpectedTime:
    """This is the expected time of one step of a plan. It times one group for all that have its rule and shapes."""

    def __init__(self, plan: Plan, prices: NodePrices, rates: Rates, context: int) -> None:
        self._plan, self._prices, self._work, self._rates = plan, prices, prices.work, rates
        self._graph, self._shapes, self._grouping = plan.graph, plan.shapes.of, plan.grouping
        self._context = context

    @cached_property
    def works(self) -> list[CountedWork]:
        """Returns the work of each kind of group, which does not depend on the device's rates."""
        return [
            CountedWork(count, self._work.group(planned, self._batch(group))) for group, count, planned in self._kinds
        ]

    @cached_property
    def time_us(self) -> float:
        return total_us(self.works, self._rates)

    @property
    def by_sites(self) -> list[tuple[tuple[str, ...], float]]:
        """Returns only the sites and the time of each of `groups`, which is much less work."""
        pairs = zip(self._kinds, self.works, strict=True)
        return [(planned.sites, count * self._rates.time_us(work)) for (_, _, planned), (count, work) in pairs]

    @cached_property
    def groups(self) -> tuple[GroupTime, ...]:
        """Returns the time of each kind of group, the slowest first."""
        rows = [self._timed(*kind, work) for kind, (_, work) in zip(self._kinds, self.works, strict=True)]
        return tuple(sorted(rows, key=lambda row: -row.time_us))

    @property
    def handoffs(self) -> tuple[Handoff, ...]:
        # Where several rules run one shape, the group of the commonest rule is taken.
        commonest_last = sorted(self._grouping.alike, key=lambda pair: pair[1])
        group_of = {self._shapes[index]: group for group, _ in commonest_last for index in group.nodes}
        kinds = self._grouping.alike_by_follower
        return tuple(each for group, count in kinds for each in self._handoff(group, count, group_of))

    def added_by_prompts(self, prompt: int, per_step: float) -> list[CountedWork]:
        """Returns the work that a step gains if `per_step` prompts ride along, batched and on tensor cores.

        The prompts share the step's launches and its read of the weights, so the step without them is taken off again.
        """
        prompts = Batch(round(max(per_step, 1) * prompt), 1, prompt // 2)
        works = []
        for group, count, planned in self._kinds:
            # The head takes only a prompt's last row.
            if any(node.shape.node.layer is not None for node in planned.nodes):
                best, steps = self._batched(group, self._on_tensor_cores(group, planned)), count * min(per_step, 1)
                works.append(CountedWork(steps, self._work.group(best, self._batch(group), prompts)))
                works.append(CountedWork(-steps, self._work.group(best, self._batch(group))))
        return works

    @cached_property
    def _kinds(self) -> list[tuple[FusedGroup, int, PlannedGroup]]:
        return [(group, count, self._planned(group)) for group, count in self._grouping.alike]

    def _run(self, group: FusedGroup) -> Run:
        """Returns the run as the group sees it. In a prefill, whatever follows the last layer takes only the
        last row.
        """
        run = self._plan.run
        return run._replace(rows=1) if run.mode in PREFILL_MODES and min(group.nodes) >= self._head else run

    def _batch(self, group: FusedGroup) -> Batch:
        """Returns the group's batch. A row of a prefill from position 0 attends, on average, to half of the rows."""
        run = self._run(group)
        return Batch(run.rows, run.sequences, self._plan.run.rows // 2 if run.mode == "prefill" else self._context)

    @cached_property
    def _head(self) -> int:
        """Returns the index of the first node after the last layer."""
        main = self._graph.section(MAIN)
        return next((index + 1 for index in reversed(main) if self._graph.nodes[index].layer is not None), main.stop)

    def _timed(self, group: FusedGroup, count: int, planned: PlannedGroup, work: GroupWork) -> GroupTime:
        def time_as(variant: PlannedGroup) -> float:
            return count * self._rates.time_us(self._work.group(variant, self._batch(group)))

        time_us = count * self._rates.time_us(work)
        loops = any(node.launch_rows for node in planned.nodes)
        on_cuda_cores = any(peak == CUDA_CORES for peak, _ in work.flops)
        return GroupTime(
            sites=planned.sites,
            ops=tuple([node.shape.node.name for node in planned.nodes]),
            rule=None if is_placeholder(group.rule) else group.rule.id,
            groups=count,
            launches=count * work.launches,
            loops=loops,
            on_cuda_cores=on_cuda_cores,
            time_us=time_us,
            batched_us=time_as(self._batched(group, planned)) if loops else time_us,
            tensor_core_us=time_as(self._on_tensor_cores(group, planned)) if on_cuda_cores else time_us,
        )

    def _planned(self, group: FusedGroup) -> PlannedGroup:
        """Describes a group for costing. It reads each edge from outside it, and writes each edge that it does not
        fuse.
        """
        (rule, indices), run = group, self._run(group)
        graph, stored, fused = self._graph, self._grouping.stored, self._grouping.fused
        on_cuda_cores = is_off_tensor_cores(rule, self._plan)
        nodes, passes = [], 1
        for index, element in zip(indices, rule.pattern, strict=True):
            node = graph.nodes[index]
            edges = [(edge, stored[edge]) for edge in node.inputs if graph.edges[edge].producer not in indices]
            edges += [(edge, stored[edge]) for edge in node.outputs if edge not in fused]
            peak = CUDA_CORES if on_cuda_cores else self._tensor_core_peak(index)
            if launch_rows := self._launch_rows(rule, self._shapes[index], run.rows):
                passes = max(passes, -(-run.rows // launch_rows))
            nodes.append(PlannedNode(self._shapes[index], launch_rows, peak, tuple(edges), element.steps.get("weight")))
        if rule.repeat == "once":
            # Only a legacy path loops over such a rule.
            return PlannedGroup(tuple(nodes), passes * _launches_at_once(rule) + copies(rule, run))
        return PlannedGroup(tuple(nodes), (0 if _only_exchanges(rule) else launches(rule, run)) + copies(rule, run))

    def _batched(self, group: FusedGroup, planned: PlannedGroup) -> PlannedGroup:
        nodes = tuple(node._replace(launch_rows=None) for node in planned.nodes)
        return PlannedGroup(nodes, _launches_at_once(group.rule) + min(copies(group.rule, self._run(group)), 1))

    def _on_tensor_cores(self, group: FusedGroup, planned: PlannedGroup) -> PlannedGroup:
        pairs = zip(planned.nodes, map(self._tensor_core_peak, group.nodes), strict=True)
        return planned._replace(nodes=tuple(node._replace(peak=peak) for node, peak in pairs))

    def _launch_rows(self, rule: Rule, shape: Shape, all_rows: int) -> int | None:
        """Returns the rows that one launch takes, or None if it takes them all."""
        rows = 1 if shape in self._plan.legacy_loops else rows_of_a_launch(rule, all_rows)
        return rows if rows < all_rows else None

    def _tensor_core_peak(self, index: int) -> str:
        """Names the node's peak, for which a rule or a setting may choose another format than the declared one."""
        shape = self._shapes[index]
        required = self._plan.pipelines[index] if shape.node.weight else None
        activation = required.steps["act"].text if required and "act" in required.steps else shape.activation
        if activation == shape.activation:
            return self._prices.peak(shape)
        return _PEAK_OF_FORMAT.get(str(activation).partition("/")[0], "bf16")

    def _handoff(self, group: FusedGroup, count: int, group_of: dict[Shape, FusedGroup]) -> Iterator[Handoff]:
        """Yields the handoff to the node that follows the group's last one, if it reads what the group writes."""
        graph, reader = self._graph, max(group.nodes) + 1
        edges = [
            edge for edge in dict.fromkeys(graph.nodes[reader].inputs) if graph.edges[edge].producer in group.nodes
        ]
        following = group_of.get(self._shapes[reader]) if edges else None
        if following is None:
            return
        inside = {self._shapes[index] for index in (*group.nodes, *following.nodes)}
        moved = 0
        for index in edges:
            edge = graph.edges[index]
            escapes = edge.is_output or any(self._shapes[consumer] not in inside for consumer in edge.consumers)
            size = self._work.edge_bytes(index, self._grouping.stored[index], self._run(group).rows)
            moved += size if escapes else 2 * size
        first, second = graph.nodes[graph.edges[edges[0]].producer], graph.nodes[reader]
        rules = group.rule, following.rule
        saved_launches = int(all(map(_launches_at_once, rules)))
        yield Handoff(
            sites=(first.site, second.site),
            ops=(first.name, second.name),
            all_sites=tuple(dict.fromkeys(self._shapes[index].site for index in (*group.nodes, *following.nodes))),
            rules=tuple(None if is_placeholder(rule) else rule.id for rule in rules),
            both_multiply=self._multiplies(group) and self._multiplies(following),
            groups=count,
            bytes=count * moved,
            saves_us=count * self._rates.time_us(GroupWork(moved, (), saved_launches)),
        )

    def _multiplies(self, group: FusedGroup) -> bool:
        nodes = (self._graph.nodes[index] for index in group.nodes)
        return any(node.weight or any(access == "read" for _, access in node.states) for node in nodes)


def rows_of_a_launch(rule: Rule, all_rows: int) -> int:
    if rule.repeat.startswith("chunk"):
        return min(int(rule.repeat.removeprefix("chunk")), all_rows)
    return 1 if rule.repeat.startswith("per_row") else all_rows


def is_off_tensor_cores(rule: Rule, plan: Plan) -> bool:
    return plan.kernels.families.unit_label(rule.kernels) in _OFF_TENSOR_CORES


def _launches_at_once(rule: Rule) -> int:
    if _only_exchanges(rule):
        return 0
    return 1 if is_placeholder(rule) else len(rule.kernels)


def _only_exchanges(rule: Rule) -> bool:
    """Returns true for a rule of collectives alone, whose fixed cost already includes the launch."""
    return all(OPS[element.op].collective for element in rule.pattern)
