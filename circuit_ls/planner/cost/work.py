"""This module works out what a node or a fused group moves, multiplies and launches. None of it depends on a device."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from circuit_ls.formats.ops import OPS
from circuit_ls.formats.work import Batch, Work
from circuit_ls.model.graph import Graph, group_size
from circuit_ls.model.node_sizes import NodeSizes
from circuit_ls.planner.cost.memory import cached_tokens
from circuit_ls.planner.cost.rates import Exchange, GroupWork
from circuit_ls.planner.settings import Settings
from circuit_ls.planner.shapes import Shape

_NO_PROMPTS = Batch(0, 0, 0)


class PlannedNode(NamedTuple):
    shape: Shape
    launch_rows: int | None  # One launch takes this many rows, or all of them if this is None.
    peak: str
    edges: tuple[tuple[int, str], ...]  # These go through memory, each in its stored format.
    weight_step: str | None  # This is the rule's `steps.weight`, such as `fp8/channel->f32`.

    @property
    def as_read(self) -> Shape:
        """Returns the shape with its weight in the format that the rule reads, which may not be the declared one."""
        shape = self.shape
        if not (self.weight_step and shape.node.weight):
            return shape
        return replace(shape, node=shape.node._replace(weight=self.weight_step.partition("->")[0]))


class PlannedGroup(NamedTuple):
    nodes: tuple[PlannedNode, ...]
    launches: int

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple([node.shape.site for node in self.nodes])


class WorkModel:
    """This model gives the work of one graph. `windows` gives each sliding layer the most tokens that it attends to."""

    def __init__(self, graph: Graph, settings: Settings, windows: tuple[tuple[int, int], ...]) -> None:
        self._graph, self._settings, self._windows = graph, settings, dict(windows)
        # The plans of a graph have most of their nodes and groups in common.
        self.alone = lru_cache(4096)(self._alone)
        self.group = lru_cache(4096)(self._group)

    def _alone(self, shape: Shape, batch: Batch) -> tuple[float, float]:
        """Returns the bytes and FLOPs of a node as the roofline counts them, with all of its edges."""
        work = self._sizes(shape).work(batch)
        return work.bytes, work.flops

    def _group(self, group: PlannedGroup, batch: Batch, prompts: Batch = _NO_PROMPTS) -> GroupWork:
        """Returns the group's work on the batch, and on the `prompts` that are prefilled in the same launches."""
        rows = batch.rows + prompts.rows
        moved, flops, exchanges, edges = 0.0, [], [], set[tuple[int, str]]()
        for planned in group.nodes:
            shape = planned.as_read
            node, launch_rows = shape.node, planned.launch_rows or rows
            if OPS[node.op].collective:
                payload = self._graph.edge_bytes(self._graph.edges[node.outputs[0]], launch_rows)
                exchanges.append(Exchange(node.op, group_size(node), payload, calls=-(-rows // launch_rows)))
                continue
            work = (
                self._with_prompts(shape, batch, prompts)
                if prompts.rows
                else self._in_launches(shape, batch, launch_rows)
            )
            moved += work.bytes
            # Each launch or copy of a snapshot reads and writes one sequence's state.
            moved += 2 * group.launches * self._sizes(shape).state_bytes("snapshot") if node.states else 0
            flops += [(planned.peak, work.flops)] if work.flops else []
            edges.update(planned.edges if self._sizes(shape).moves_edges else ())
        moved += sum(self.edge_bytes(index, stored, rows) for index, stored in edges)
        return GroupWork(moved, tuple(flops), group.launches, tuple(exchanges))

    def edge_bytes(self, index: int, stored: str, rows: int) -> int:
        return self._graph.edge_bytes(self._graph.edges[index]._replace(format=stored), rows)

    def _in_launches(self, shape: Shape, batch: Batch, launch_rows: int) -> Work:
        """Returns the node's work over launches of so many rows, each of which reads the weights again."""
        rows, sequences, context = batch
        one = self._node(shape, Batch(launch_rows, min(sequences, launch_rows), context))
        if launch_rows == rows:
            return one
        whole, rest = divmod(rows, launch_rows)
        last = self._node(shape, Batch(rest, min(sequences, rest), context)) if rest else Work()
        return Work(*(whole * first + second for first, second in zip(one, last, strict=True)))

    def _with_prompts(self, shape: Shape, batch: Batch, prompts: Batch) -> Work:
        decode, prefill = self._node(shape, batch), self._node(shape, prompts)
        together = self._node(shape, batch._replace(rows=batch.rows + prompts.rows))
        return Work(*map(sum, zip(decode, prefill, strict=True)))._replace(weights=together.weights)

    def _node(self, shape: Shape, batch: Batch) -> Work:
        """Returns the node's work without its edges. A state moves in its real format, and an update reads and writes
        it.
        """
        sizes = self._sizes(shape)
        if not shape.node.states:
            return sizes.own_work(batch)
        if self._windows and "window" not in shape.node.params:
            nodes = [self._graph.nodes[index] for index in shape.members]
            batch = batch._replace(context=round(cached_tokens(nodes, self._windows, batch.context)))
        work = sizes.own_work(batch)
        updated = 0 if work.cache else 2 * sizes.state_bytes("update") * batch.sequences
        return work._replace(cache=work.cache + sizes.state_bytes("write") * batch.rows, state=updated or work.state)

    def _sizes(self, shape: Shape) -> NodeSizes:
        return NodeSizes(self._graph, shape.node, self._settings)


work_model_of = lru_cache(32)(WorkModel)
