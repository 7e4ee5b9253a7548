"""This module works out what a model keeps in memory, both as the engine counts it and in its true sizes.

The engine counts a shared head twice, and charges a sliding layer for every token.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from circuit_ls.formats.records import Device
from circuit_ls.formats.work import Footprint
from circuit_ls.model.graph import DRAFT, MAIN, Graph, Node
from circuit_ls.model.model import Stated
from circuit_ls.model.node_sizes import NodeSizes
from circuit_ls.planner.settings import Settings

FIT_SEQUENCES = (1, 2, 4, 8, 16, 32, 64, 128)
FIT_CONTEXTS = (4096, 32768)


class MemoryFit(NamedTuple):
    """A fit compares what a model needs with a device's memory. All sizes are in bytes."""

    visible: float
    usable: float
    weights: float
    kv_per_token: float
    state_per_sequence: float

    def need(self, sequences: int, context: int) -> float:
        return self.weights + sequences * (self.kv_per_token * context + self.state_per_sequence)

    def fits(self, sequences: int, context: int) -> bool:
        return self.need(sequences, context) <= self.usable

    def largest_listed(self, context: int = FIT_CONTEXTS[0]) -> int | None:
        """Returns the largest of `FIT_SEQUENCES` that fits, as the engine's tables give it."""
        return max((count for count in FIT_SEQUENCES if self.fits(count, context)), default=None)

    def capacity(self, context: int) -> int | None:
        """Returns the exact number of sequences that fit, or None if a sequence takes no memory."""
        per_sequence = self.kv_per_token * context + self.state_per_sequence
        if self.weights > self.usable:
            return 0
        return int((self.usable - self.weights) // per_sequence) if per_sequence else None

    def advised(self) -> list[int]:
        """Returns the counts of sequences for which the engine's report advises more devices."""
        return [count for count in (FIT_SEQUENCES[0], FIT_SEQUENCES[-1]) if not self.fits(count, FIT_CONTEXTS[0])]

    def devices_needed(self, sequences: int, context: int = FIT_CONTEXTS[0]) -> int:
        """Returns the engine's advice, which only divides the memory and may be no degree that the model allows."""
        return math.ceil(self.need(sequences, context) / self.usable)


class Footprints:
    """This holds what each kind of node of a graph keeps in memory."""

    def __init__(self, graph: Graph, settings: Settings) -> None:
        alike: dict[object, list[Node]] = {}
        for node in graph.nodes:
            alike.setdefault((node.block, node.local, node.weight, node.section), []).append(node)
        self._kinds: list[tuple[list[Node], Footprint]] = [
            (nodes, NodeSizes(graph, nodes[0], settings).footprint()) for nodes in alike.values()
        ]

    @property
    def step_weights(self) -> int:
        """Returns the bytes of weights that a step of one row reads."""
        return sum(len(nodes) * each.step_weights for nodes, each in self._kinds if nodes[0].section == MAIN)

    def engine_fit(self, device: Device) -> MemoryFit:
        weights = sum(len(nodes) * each.weights for nodes, each in self._kinds)
        cache = sum(len(nodes) * each.kv_per_token for nodes, each in self._kinds)
        state = sum(len(nodes) * each.state_per_sequence for nodes, each in self._kinds)
        return MemoryFit(device.memory_gib * 2**30, device.usable_bytes, weights, cache, state)

    def true_fit(self, device: Device, stated: Stated, context: int) -> MemoryFit:
        """Returns the fit in true sizes. It holds only at this context, since a token's cache is a mean over that
        length.
        """
        weights = cache = state = 0.0
        for nodes, each in self._kinds:
            weights += 0 if _is_shared_head(nodes[0], stated) else len(nodes) * each.weights
            state += len(nodes) * each.state_per_sequence
            if each.kv_per_token:
                tokens = cached_tokens(nodes, stated.windows, min(context, each.window or context))
                cache += len(nodes) * each.kv_per_token * tokens
        return MemoryFit(device.memory_gib * 2**30, device.usable_bytes, weights, cache / context, state)


footprints_of = lru_cache(32)(Footprints)


def cached_tokens(nodes: Sequence[Node], windows: Mapping[int, int], context: int) -> float:
    """Returns the mean number of tokens that are cached, over nodes that differ only in their layer."""
    bounds = [context if node.layer is None else min(context, windows.get(node.layer, context)) for node in nodes]
    return sum(bounds) / len(bounds)


def _is_shared_head(node: Node, stated: Stated) -> bool:
    """Returns true for a draft head, which shares the model's head, and for a tied head, which shares the embedding."""
    is_tied = stated.tied_head or node.params.get("tied", "false") != "false"
    return node.op == "lm_head" and (node.section == DRAFT or is_tied)
