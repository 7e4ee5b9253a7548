"""This module computes the engine's roofline, which costs each node alone, by its bytes or by its FLOPs."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.formats.records import Roofline, Rule
from circuit_ls.formats.vocabulary import LAYER_KINDS
from circuit_ls.formats.work import Batch
from circuit_ls.model.graph import MAIN
from circuit_ls.planner.cost.execution import Execution
from circuit_ls.planner.cost.work import WorkModel
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.shapes import Shape, Shapes

_KIND_ORDER = [None, *LAYER_KINDS]


class NodeCost(NamedTuple):
    time_us: float
    bytes: float
    flops: float


class NodePrices(NamedTuple):
    """This prices the nodes of one graph on one device."""

    work: WorkModel
    roofline: Roofline
    executions: Mapping[Shape, Execution]

    def peak(self, shape: Shape) -> str:
        """Names the peak that the node is costed at: `bf16`, `fp8` or `nvfp4`."""
        return self.executions[shape].peak if shape in self.executions else "bf16"

    def cost(self, shape: Shape, batch: Batch) -> NodeCost:
        moved, flops = self.work.alone(shape, batch)
        tflops = getattr(self.roofline, f"{self.peak(shape)}_tflops")
        return NodeCost(max(moved / (self.roofline.dram_gbps * 1e3), flops / (tflops * 1e6)), moved, flops)

    def prefill_us(self, shapes: Shapes, tokens: int) -> float:
        """Returns the engine's time for a prefill, which needs no plan. On average a token attends to half the
        prompt.
        """
        batch, main = Batch(tokens, 1, tokens // 2), shapes.graph.section(MAIN)
        times = {shape: self.cost(shape, batch).time_us for shape in shapes.all if shape.node.section == MAIN}
        return in_order(times[shapes.of[index]] for index in main)


@dataclass(slots=True, eq=False)
class PricedNode:
    """This is the price of all the nodes that have one shape and one rule."""

    shape: Shape
    rule: Rule
    cost: NodeCost
    loop: str | None  # This names the rule or the legacy path that runs the node once for each row.
    added_us: float  # This is the time that the loop adds.


class RowLoop(NamedTuple):
    """These sites of one layer kind run once for each row."""

    layer_kind: str | None
    added_us: float
    share: float
    sites: tuple[str, ...]
    rules: tuple[str, ...]  # Each is the id of a rule, or `legacy <cite>`.


class RooflineTime:
    """This is the roofline time of one step of a plan. Each figure is worked out when it is first read."""

    def __init__(self, plan: Plan, prices: NodePrices, context: int) -> None:
        self._plan, self._prices, self._context = plan, prices, context

    @cached_property
    def time_us(self) -> float:
        time_us = self._sum([node.cost.time_us for node in self._priced])
        if not time_us:
            raise RefusedError("the model moves no bytes, so its step has no time")
        return time_us

    @property
    def tokens_per_second(self) -> float:
        return self._plan.run.rows / (self.time_us / 1e6)

    @cached_property
    def uncovered_share(self) -> float:
        """Returns the share of the step that placeholders take."""
        if not self._plan.placeholder_count:
            return 0.0
        return self._sum([node.cost.time_us * is_placeholder(node.rule) for node in self._priced]) / self.time_us

    @property
    def nodes(self) -> list[PricedNode]:
        """Returns an entry for each node of the plan, in node order."""
        return list(map(self._priced.__getitem__, self._plan.grouping.pairs[1]))

    @property
    def loops(self) -> tuple[RowLoop, ...]:
        by_kind = defaultdict[str | None, list[PricedNode]](list)
        for node in self.nodes:
            if node.loop:
                by_kind[node.shape.node.layer_kind].append(node)
        rows = []
        for kind, nodes in by_kind.items():
            added = in_order([node.added_us for node in nodes])
            sites, loops = sorted({node.shape.site for node in nodes}), sorted({str(node.loop) for node in nodes})
            rows.append(RowLoop(kind, added, added / self.time_us, tuple(sites), tuple(loops)))
        return tuple(sorted(rows, key=lambda row: (-row.added_us, _KIND_ORDER.index(row.layer_kind))))

    @cached_property
    def _priced(self) -> list[PricedNode]:
        mode, rows, _ = self._plan.run
        batch = Batch(rows, rows if mode == "multi_seq" else 1, self._context)
        return [self._price(shape, rule, batch) for shape, rule in self._plan.grouping.pairs[0]]

    def _sum(self, times: list[float]) -> float:
        """Adds up a time for each node, given the time of each of `_priced`."""
        return in_order(map(times.__getitem__, self._plan.grouping.pairs[1]))

    def _price(self, shape: Shape, rule: Rule, batch: Batch) -> PricedNode:
        batched = self._prices.cost(shape, batch)
        if batch.rows > 1 and rule.repeat in ("per_row", "per_row_but_last"):
            loop = rule.id
        elif path := self._plan.legacy_loops.get(shape):
            loop = f"legacy {path.cite}"
        else:
            return PricedNode(shape, rule, batched, None, 0.0)
        cost = NodeCost(*(batch.rows * each for each in self._prices.cost(shape, Batch(1, 1, batch.context))))
        return PricedNode(shape, rule, cost, loop, cost.time_us - batched.time_us)


def in_order(times: Iterable[float]) -> float:
    """Adds one by one, as the engine does. `sum` compensates from Python 3.12 on, which would break exact ties."""
    return reduce(operator.add, times, 0.0)
