"""This module sorts a plan's layers into kinds that are fused alike, so that each kind is shown only once."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from circuit_ls.formats.schema.wording import counted
from circuit_ls.model.graph import Node
from circuit_ls.planner.cost.expected import GroupTime
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.fusion.grouping import FusedGroup, is_placeholder
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.runs import Run


class LayerGroup(NamedTuple):
    """This is one fused group of a layer. It may also have nodes of a neighbouring layer."""

    nodes: tuple[int, ...]
    rule: str | None  # A placeholder has no rule.
    unit: str | None
    time_us: float


class LayerKind(NamedTuple):
    """These layers have the same blocks, groups and times. The nodes are those of the first one."""

    name: str  # The name joins those of the layer's blocks, as in `attn + ffn`.
    layers: tuple[int, ...]  # This is empty for a block outside the layers, such as the head.
    nodes: range
    groups: tuple[LayerGroup, ...]  # They are in launch order.
    time_us: float  # This is for one layer. A group that spans two layers counts in that of its first node.
    share: float  # All the layers of the kind take this share of the step.

    @property
    def extent(self) -> str:
        if len(self.layers) == 1:
            return f"layer {self.layers[0]}"
        return counted(len(self.layers), "layer") if self.layers else "once"

    @property
    def placeholder_count(self) -> int:
        return sum(group.rule is None for group in self.groups)


class PlanByLayer(NamedTuple):
    plan: Plan
    rank: int | None
    kinds: tuple[LayerKind, ...]  # They are in the order of their first layers.
    groups: tuple[GroupTime, ...]  # These are sums over the whole step, the slowest first.


def plan_by_layer(deployment: Deployment, run: Run, context: int) -> PlanByLayer:
    """Returns a plan sorted into kinds of layer. For a model that has ranks, it is the plan of rank 0."""
    rank = deployment.ranks[0]
    plan = rank.plan(run)
    expected, grouping = rank.cost(plan, context).expected, plan.grouping
    times = {
        _signature(plan, group): rank.rates.time_us(work)
        for (group, _), (_, work) in zip(grouping.alike, expected.works, strict=True)
    }
    groups = [_layer_group(plan, group, times[_signature(plan, group)]) for group in grouping.groups]
    alike: dict[object, list[LayerKind]] = {}
    for layer in _layers(plan, groups, expected.time_us):
        alike.setdefault(_traits(plan.graph.nodes, layer), []).append(layer)
    kinds = (
        same[0]._replace(layers=sum((each.layers for each in same), ()), share=len(same) * same[0].share)
        for same in alike.values()
    )
    return PlanByLayer(plan, rank.rank, tuple(kinds), expected.groups)


def _signature(plan: Plan, group: FusedGroup) -> tuple[object, ...]:
    return group.rule.id, *map(plan.shapes.of.__getitem__, group.nodes)


def _layer_group(plan: Plan, group: FusedGroup, time_us: float) -> LayerGroup:
    rule = None if is_placeholder(group.rule) else group.rule.id
    return LayerGroup(tuple(sorted(group.nodes)), rule, plan.kernels.families.unit_label(group.rule.kernels), time_us)


def _layers(plan: Plan, groups: Sequence[LayerGroup], step_us: float) -> Iterator[LayerKind]:
    """Yields each layer, and each block outside the layers, as a kind of its own."""
    group_of = plan.grouping.group_of
    blocks = (block for block in plan.graph.blocks if block.section == plan.grouping.section and block.nodes)
    for _, together in groupby(blocks, lambda block: block.template if block.layer is None else block.layer):
        parts = list(together)
        nodes, layer = range(parts[0].nodes.start, parts[-1].nodes.stop), parts[0].layer
        own = tuple(groups[number] for number in sorted(set(group_of[nodes.start : nodes.stop])))
        time_us = sum(group.time_us for group in own if group.nodes[0] in nodes)
        name = " + ".join(part.template for part in parts)
        yield LayerKind(name, () if layer is None else (layer,), nodes, own, time_us, time_us / step_us)


def _traits(nodes: Sequence[Node], layer: LayerKind) -> tuple[object, ...]:
    """Returns what identifies a kind of layer. It omits a neighbour's block, so the next layer does not affect it."""
    groups = (
        (group.rule, group.time_us, *[(nodes[index].local, index in layer.nodes) for index in group.nodes])
        for group in layer.groups
    )
    return layer.name, *groups
