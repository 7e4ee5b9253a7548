"""This module lists the fused groups of each kind of layer, for a page that cannot draw them."""

from circuit_ls.report.document import Block, CodeSpan, Inline, Ref, Section, Span, joined, paragraph, table
from circuit_ls.report.figures import case_name, microseconds, percent
from circuit_ls.report.layer_kinds import LayerGroup, LayerKind, PlanByLayer


def layers_section(planned: PlanByLayer) -> Section:
    blocks: list[Block] = []
    for kind in planned.kinds:
        rows: list[list[Span | Inline]] = [
            [_nodes(planned, kind, group), rule_of(planned, group), unit_of(group), microseconds(group.time_us)]
            for group in kind.groups
        ]
        blocks += [paragraph(CodeSpan(kind.name), f": {kind_figures(kind)}."), table("nodes | rule | unit | µs:", rows)]
    return Section("layers", layers_title(planned), blocks)


def layers_title(planned: PlanByLayer) -> str:
    return f"The plan at {case_name(planned.plan.run)}" + ("" if planned.rank is None else f", on rank {planned.rank}")


def kind_figures(kind: LayerKind) -> str:
    each = " each" if len(kind.layers) > 1 else ""
    return f"{kind.extent}, {microseconds(kind.time_us)} µs{each}, {percent(kind.share)} of the step"


def rule_of(planned: PlanByLayer, group: LayerGroup) -> Inline:
    if group.rule is None:
        return ["no rule for ", Ref("gap", planned.plan.graph.nodes[group.nodes[0]].site)]
    return [Ref("rule", group.rule)]


def unit_of(group: LayerGroup) -> str:
    """Returns a group's compute unit without the instruction's name, which would not fit a narrow panel."""
    return (group.unit or "").partition(":")[0]


def neighbour(kind: LayerKind, node: int) -> str | None:
    """Says where a node lies if it is not in the layer."""
    return None if node in kind.nodes else "layer before" if node < kind.nodes.start else "next layer"


def _nodes(planned: PlanByLayer, kind: LayerKind, group: LayerGroup) -> Inline:
    names = ((planned.plan.graph.nodes[index].local, neighbour(kind, index)) for index in group.nodes)
    return joined(" + ", (f"{name} ({place})" if place else name for name, place in names))
