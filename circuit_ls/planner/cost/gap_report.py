"""This module makes the engine's gap report, which has each site's roofline time and how well the families serve it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from circuit_ls.formats.records import Rule
from circuit_ls.planner.cost.roofline import NodePrices, PricedNode, RooflineTime, in_order
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.kernels.classification import Classifier, GapClass


class GapRow(NamedTuple):
    """A row has the nodes of one site in one pair of formats. The first of them decides the class and the rule."""

    site: str
    op: str
    formats: tuple[str, str] | None  # These are the weight's and the activation's.
    execution: str | None
    nodes: int
    time_us: float
    share: float
    uncovered_share: float | None  # This is the share of the step that its placeholders take, if it has any.
    bytes: float
    flops: float
    peak: str
    rule: Rule | None  # A placeholder has no rule.
    unit: str | None  # This is the compute unit as a plan prints it. A rule without kernels has none.
    gap_class: GapClass
    family: str | None
    differences: tuple[tuple[str, str, str], ...]
    one_row_families: tuple[str, ...]


def gap_rows(plan: Plan, roofline: RooflineTime, prices: NodePrices) -> tuple[GapRow, ...]:
    """Returns a row for each site, the slowest first."""
    by_row = defaultdict[object, list[PricedNode]](list)
    for node in roofline.nodes:
        shape = node.shape
        by_row[shape.site, shape.node.weight, shape.node.weight and shape.activation].append(node)
    classifier = Classifier(plan.kernels.families, plan.graph, plan.settings, plan.run.rows)
    rows = [_row(nodes, roofline.time_us, prices, classifier) for nodes in by_row.values()]
    return tuple(sorted(rows, key=lambda row: (-row.time_us, row.site, row.formats or ())))


def share_of(rows: Iterable[GapRow], *classes: GapClass) -> float:
    return sum(row.share for row in rows if row.gap_class in classes)


def _row(nodes: list[PricedNode], step_us: float, prices: NodePrices, classifier: Classifier) -> GapRow:
    shape, rule = nodes[0].shape, None if is_placeholder(nodes[0].rule) else nodes[0].rule
    time_us, moved, flops = map(in_order, zip(*[node.cost for node in nodes], strict=True))
    classification = classifier.of_covered(shape, rule) if rule else classifier.of_uncovered(shape)
    execution = prices.executions.get(shape)
    uncovered = [node.cost.time_us for node in nodes if is_placeholder(node.rule)]
    return GapRow(
        site=shape.site,
        op=shape.node.name,
        formats=(shape.node.weight, shape.activation) if shape.node.weight and shape.activation else None,
        execution=execution.text if execution else None,
        nodes=len(nodes),
        time_us=time_us,
        share=time_us / step_us,
        uncovered_share=in_order(uncovered) / step_us if uncovered else None,
        bytes=moved,
        flops=flops,
        peak=prices.peak(shape),
        rule=rule,
        unit=classifier.families.unit_label(rule.kernels) if rule else None,
        **classification._asdict(),
    )
