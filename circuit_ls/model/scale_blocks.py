"""This module finds the quantized weights that a split over devices cuts in the middle of a block of scales."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from circuit_ls.formats.schema.wording import listed
from circuit_ls.model.graph import Graph
from circuit_ls.model.mismatch import ModelMismatchError
from circuit_ls.model.node_sizes import NodeSizes
from circuit_ls.model.sizes import scale_block


def cut_scale_notes(whole: Graph, ranks: Sequence[Graph]) -> Iterator[str]:
    """Yields one note for each size of shard that is no whole number of blocks."""
    shapes, cuts = _weight_shapes(whole), dict[tuple[str, int, int], dict[str, None]]()
    # The last rank's shard ends where the weight does, which may be inside a block on one device too.
    for graph in dict.fromkeys(ranks[:-1]):
        for (site, format), shard in _weight_shapes(graph).items():
            for share, size, block in zip(
                shard, shapes.get((site, format), shard), scale_block(format) or (), strict=False
            ):
                if share != size and share % block:
                    cuts.setdefault((format, share, block), {})[site] = None
    for (format, share, block), sites in cuts.items():
        yield (
            f"On {len(ranks)} devices, a shard of {listed(sites, 'and')} is {share} wide, which is {share / block:g} "
            f"scale blocks of {block} in `{format}`. A server cannot load such a split unless it pads or requantizes "
            "the weights, and the figures count neither."
        )


def _weight_shapes(graph: Graph) -> dict[tuple[str, str], tuple[int, int]]:
    """Returns the shape of each weight with blocks or groups, by its site and its format."""
    shapes, sample = {}, graph.sample
    for node in sample.nodes:
        if node.weight and scale_block(node.weight):
            with suppress(ModelMismatchError):  # Costing the node reports this.
                shapes[node.site, node.weight] = NodeSizes(sample, node, None).weight_shape()
    return shapes
