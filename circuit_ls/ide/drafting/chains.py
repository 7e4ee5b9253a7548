"""This module finds neighbouring nodes by their sites, and writes the pattern that takes them as one group."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from circuit_ls.errors import RefusedError
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.planner.fusion.matches import NodeChain
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.shapes import Shape, Shapes, is_quantized


def element_of(shape: Shape, names_site: bool) -> dict[str, Any]:
    """Returns a node's pattern element. Without `names_site`, it also matches similar nodes of other blocks."""
    node, activation = shape.node, shape.activation
    element = {
        "op": node.op,
        "role": node.role,
        "format": None if node.role else node.name.partition(":")[2],
        "local": None if node.weight and not names_site else node.local,
        "block": node.block if names_site else None,
        "weight": node.weight,
        "input": activation if is_quantized(activation) else None,
    }
    return {key: value for key, value in element.items() if value}


def patterns_of(plan: Plan, sites: Sequence[str]) -> list[list[dict[str, Any]]]:
    """Returns a pattern for each way in which the sites occur together, the most common first.

    The list is empty if the plan's section lacks a site. An error says why sites that it has cannot be one group.
    """
    shapes, section = plan.shapes, plan.graph.section(plan.run.section)
    if not set(sites) <= {shapes.of[index].site for index in section}:
        return []
    found = [_connected(shapes, index, sites, section) for index in section if shapes.of[index].site == sites[0]]
    chains = [chain for chain in found if len(chain) == len(sites)]
    if not chains:
        joined = [shapes.of[index].site for index in max(found, key=len)]
        apart = next(site for site in sites if site not in joined)
        raise RefusedError(f"{quote(apart)} shares no edge with {listed(joined)}; name the sites between them too")
    patterns = [list(_elements(plan, chain)) for chain in chains]
    by_text = {repr(pattern): pattern for pattern in patterns}
    return [by_text[text] for text, _ in Counter(map(repr, patterns)).most_common()]


def _connected(shapes: Shapes, start: int, sites: Sequence[str], section: range) -> NodeChain:
    """Returns at most one node of each site, in the order in which they run."""
    taken = {shapes.of[start].site: start}
    while len(taken) < len(sites):
        near = (index for index in _neighbours(shapes, list(taken.values())) if index in section)
        index = next(
            (each for each in near if shapes.of[each].site in sites and shapes.of[each].site not in taken), None
        )
        if index is None:
            break
        taken[shapes.of[index].site] = index
    return tuple(sorted(taken.values()))


def _neighbours(shapes: Shapes, members: Sequence[int]) -> Iterator[int]:
    """Readers and producers come first, because a fusion saves the edge between them."""
    inputs = [shapes.graph.edges[edge] for index in members for edge in shapes.graph.nodes[index].inputs]
    yield from (reader for index in members for reader in shapes.readers[index])
    yield from (edge.producer for edge in inputs)
    yield from (reader for edge in inputs for reader in edge.consumers)


def _elements(plan: Plan, chain: NodeChain) -> Iterator[dict[str, Any]]:
    shapes, graph, stored = plan.shapes, plan.graph, plan.grouping.stored
    for position, index in enumerate(chain):
        element, node = element_of(shapes.of[index], names_site=True), graph.nodes[index]
        leaving = [
            edge
            for edge in node.outputs
            if graph.edges[edge].is_output or not set(graph.edges[edge].consumers) <= set(chain)
        ]
        # The rules downstream read the format that today's rule writes.
        if rewritten := [stored[edge] for edge in leaving if stored[edge] != graph.edges[edge].format]:
            element["writes"] = rewritten[0]
        if leaving and index != chain[-1]:
            element["keep"] = True
        if position and not any(index in shapes.readers[earlier] for earlier in chain[:position]):
            element["sibling"] = True
        yield element
