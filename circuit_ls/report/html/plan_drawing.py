"""This module draws each kind of layer: a row for each node in launch order, and a frame around each fused group.

Sizes are in pixels. The frames start at x = 0 and are as wide as the panel, and the lanes lie to the left of them.
"""

from collections import Counter
from collections.abc import Iterator

from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.report.figures import microseconds
from circuit_ls.report.html import plot
from circuit_ls.report.html.lanes import assign_lanes
from circuit_ls.report.html.markup import Markup, tag, together, tracked
from circuit_ls.report.html.plot import legend
from circuit_ls.report.html.sections import inline
from circuit_ls.report.layer_kinds import LayerGroup, LayerKind, PlanByLayer
from circuit_ls.report.sections.layers import kind_figures, layers_title, neighbour, rule_of, unit_of

_NODE_LEFT, _NODE_WIDTH, _NODE_HEIGHT, _NODE_GAP = 8, 176, 20, 9
_NODE_CHARACTERS = 26
_FRAME_PADDING, _FRAME_GAP = 7, 5
_LANE_PITCH, _ALL_LANES = 9, 45
_CORNER = 5
# The first row represents everything that runs before the layer.
_INPUT_ROW = 0
_MEANINGS = (("green", "a fused group or edge"), ("grey", "an edge through memory"), ("red", "no rule"))
_NOTE = "Groups are in launch order, with their expected times. A dashed node belongs to the layer before or after."


def plan_drawing(planned: PlanByLayer) -> Markup:
    """Draws the plan, unfolding the slowest kind of layer and the slowest of those that lack a rule."""
    by_time = sorted(planned.kinds, key=lambda kind: -kind.share)
    unfolded = [by_time[0], *[kind for kind in by_time if kind.placeholder_count][:1]]
    # An edit may split off a few layers. The commonest kind of each name keeps its id, so it stays unfolded.
    ids, uses = {}, Counter[str]()
    for kind in sorted(planned.kinds, key=lambda kind: -len(kind.layers)):
        uses[kind.name] += 1
        ids[kind.nodes] = f"layer-{kind.name.replace(' ', '')}-{uses[kind.name]}"
    kinds = (_kind(planned, kind, ids[kind.nodes], kind in unfolded) for kind in planned.kinds)
    note = tag("p", _NOTE, class_="note")
    return tag("section", tag("h2", layers_title(planned)), *kinds, legend(_MEANINGS), note, id="layers")


def _kind(planned: PlanByLayer, kind: LayerKind, key: str, is_unfolded: bool) -> Markup:
    gaps = kind.placeholder_count
    alarm = tag("span", f" {gaps} with no rule", class_="bad") if gaps else ""
    layers = f"Layers {', '.join(map(str, kind.layers))}" if len(kind.layers) > 1 else None
    summary = tag("summary", tag("b", kind.name), " ", tag("span", kind_figures(kind), title=layers), alarm)
    drawing = tag("div", _Drawing(planned, kind, key).svg(), class_="scroll")
    return tag("details", summary, drawing, id=key, open="" if is_unfolded else None)


class _Drawing:
    def __init__(self, planned: PlanByLayer, kind: LayerKind, key: str) -> None:
        self._planned, self._plan, self._kind, self._key = planned, planned.plan, kind, key
        self._rows: dict[int, int] = {}  # This gives each node its row.
        self._tops = [0]  # This gives each row its upper side.
        bottom = _NODE_HEIGHT
        for group in kind.groups:
            for position, node in enumerate(group.nodes):
                self._rows[node] = len(self._tops)
                self._tops.append(bottom + (_NODE_GAP if position else 2 * _FRAME_PADDING + _FRAME_GAP))
                bottom = self._tops[-1] + _NODE_HEIGHT
        self._height = bottom + _FRAME_PADDING + 1
        self._reads = self._edges_between_rows()

    def svg(self) -> Markup:
        frames, nodes = map(self._frame, self._kind.groups), map(self._node, self._rows)
        label = f"The nodes and fused groups of {self._kind.name}"
        return tag("svg", *frames, *self._arrows(), self._input(), *nodes, height=self._height, aria_label=label)

    def _edges_between_rows(self) -> dict[tuple[int, int], list[int]]:
        graph, reads = self._plan.graph, dict[tuple[int, int], list[int]]()
        for node, row in self._rows.items():
            for edge in dict.fromkeys(graph.nodes[node].inputs):
                reads.setdefault((self._rows.get(graph.edges[edge].producer, _INPUT_ROW), row), []).append(edge)
        return reads

    def _frame(self, group: LayerGroup) -> Markup:
        top = self._tops[self._rows[group.nodes[0]]] - _FRAME_PADDING
        height = self._tops[self._rows[group.nodes[-1]]] + _NODE_HEIGHT + _FRAME_PADDING - top
        nodes = self._plan.graph.nodes
        # A group that gains or loses a node gets another key, so a live preview marks its time as new.
        key = " ".join([self._key, *(nodes[index].site for index in group.nodes if index in self._kind.nodes)])
        if group.nodes[0] not in self._kind.nodes:
            key += " from before"
        time = tag("b", tracked(key, microseconds(group.time_us)), " µs")
        slowest = max(each.time_us for each in self._kind.groups)
        bar = tag("meter", value=100 * group.time_us / slowest if slowest else 0, max=100, aria_hidden="true")
        label = tag(
            "div",
            tag("div", inline(rule_of(self._planned, group)), title=group.rule, class_="rule"),
            tag("div", bar, time, tag("span", unit_of(group), title=group.unit), class_="cost"),
        )
        box: dict[str, str | float] = {"y": top, "width": "100%", "height": height}
        style = "red" if group.rule is None else "green" if len(group.nodes) > 1 else "grey"
        return tag("g", tag("rect", rx=6, **box), tag("foreignObject", label, **box), class_=f"group {style}")

    def _input(self) -> Markup:
        edges = [edge for (writer, _), edges in self._reads.items() if writer == _INPUT_ROW for edge in edges]
        if not edges:
            return Markup()
        return plot.text(plot.shortened(f"in: {_edge_names(self._plan, edges)}", 60), _NODE_LEFT + 4, 14, "quiet")

    def _node(self, index: int) -> Markup:
        node, top = self._plan.graph.nodes[index], self._tops[self._rows[index]]
        place = neighbour(self._kind, index)
        name = plot.shortened(node.local, _NODE_CHARACTERS)
        room = _NODE_CHARACTERS - len(name) - 1
        op = node.op if len(node.op) <= room and node.op not in name else ""
        tip = [f"{node.site}: {node.name}", node.weight and f"weight {node.weight}", place and f"in the {place}"]
        if node.outputs:
            tip.append(f"writes {_edge_names(self._plan, list(node.outputs))}")
        return tag(
            "g",
            tag("title", "; ".join(filter(None, tip))),
            tag("rect", x=_NODE_LEFT, y=top, width=_NODE_WIDTH, height=_NODE_HEIGHT, rx=3),
            plot.text(name, _NODE_LEFT + 6, top + 14),
            plot.text(op, _NODE_LEFT + _NODE_WIDTH - 6, top + 14, "quiet end op") if op else "",
            class_="node neighbour" if place else "node",
        )

    def _arrows(self) -> Iterator[Markup]:
        """Yields the arrows. Those of one writer share a lane, and light up together under the pointer."""
        lanes = assign_lanes({writer: reader for writer, reader in sorted(self._reads) if reader != writer + 1})
        pitch = min(_LANE_PITCH, _ALL_LANES / (max(lanes.values(), default=0) + 1))
        by_writer: dict[int, list[Markup]] = {}
        for (writer, reader), edges in self._reads.items():
            start, end = self._tops[writer], self._tops[reader]
            path = _down(start, end) if reader == writer + 1 else _around(start, end, -pitch * (lanes[writer] + 1))
            style = "green" if self._plan.grouping.fused.issuperset(edges) else "grey"
            tip = tag("title", _edge_names(self._plan, edges))
            by_writer.setdefault(writer, []).append(tag("path", tip, d=path, class_=style))
        return (tag("g", together(*arrows), class_="edges") for arrows in by_writer.values())


def _edge_names(plan: Plan, edges: list[int]) -> str:
    names = (f"{plan.graph.edges[edge].id.rpartition('.')[2]} {plan.grouping.stored[edge]}" for edge in edges)
    return ", ".join(dict.fromkeys(names))


def _down(start: int, end: int) -> str:
    """Returns the path of an arrow between the nodes that have these upper sides."""
    return f"M{_NODE_LEFT + 24} {start + _NODE_HEIGHT}V{end - 1}m-3 -4l3 4l3 -4"


def _around(start: int, end: int, lane: float) -> str:
    """Returns the path of an arrow that leaves low on one node's side, follows a lane, and enters high on another's."""
    leaves, enters, bend = start + _NODE_HEIGHT - 5, end + 6, _CORNER
    return (
        f"M{_NODE_LEFT} {leaves}H{lane + bend:.1f}q-{bend} 0 -{bend} {bend}"
        f"V{enters - bend}q0 {bend} {bend} {bend}H{_NODE_LEFT - 1}m-4 -3l4 3l-4 3"
    )
