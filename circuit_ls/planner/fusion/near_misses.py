"""This module says how close a pattern comes to a graph, and where it fails."""

from typing import NamedTuple

from circuit_ls.formats.records import Element
from circuit_ls.model.graph import group_size
from circuit_ls.planner.fusion.matching import ELEMENT_KEYS, BrokenChain, Matcher, failing_key
from circuit_ls.planner.shapes import Shape

CHAIN_FORMS = 1_000_000  # This is the nearness of a pattern that fits the model.


class NearMiss(NamedTuple):
    nearness: int  # The nearness grows with the elements that match. It is 0 if no node has the first op and role.
    reason: str  # The reason is empty for a pattern that forms a chain.


def near_miss(matcher: Matcher) -> NearMiss:
    matches, broken, _ = matcher.alone
    if matches.chains:
        return NearMiss(CHAIN_FORMS, "")
    if broken:
        longest = max(broken, key=lambda each: (len(each.chain), _keys_of_next(matcher, each)))
        return NearMiss(1 + 100 * len(longest.chain) + _keys_of_next(matcher, longest), _why_broken(matcher, longest))
    shapes = matcher.shapes.by_op.get((matcher.section, matcher.pattern[0].op), [])
    keys = max((_keys_passed(matcher.pattern[0], shape) for shape in shapes), default=0)
    reason = _why_no_node(matcher, 0, shapes, f"the model's {matcher.section} section")
    return NearMiss(1 + keys if keys > ELEMENT_KEYS.index("role") else 0, reason)


def _why_broken(matcher: Matcher, broken: BrokenChain) -> str:
    nodes, (kind, chain, position, outsider) = matcher.shapes.graph.nodes, broken
    if kind == "element":
        sites = ", ".join(f"`{nodes[index].site}`" for index in chain)
        where = f"the block of {sites}" if matcher.pattern[position].sibling else f"what reads {sites}"
        return _why_no_node(matcher, position, _next_shapes(matcher, chain), where)
    element, site = _element(matcher, position), nodes[chain[position]].site
    if outsider is None:
        return f"{element} needs `keep = true`: `{site}` makes an output of the circuit"
    if kind == "escape":
        return f"{element} needs `keep = true`: `{nodes[outsider].site}`, outside the pattern, also reads `{site}`"
    return f"{element} would close a cycle: `{site}` reads `{nodes[outsider].site}`, which waits for the group itself"


def _why_no_node(matcher: Matcher, position: int, shapes: list[Shape], where: str) -> str:
    element = matcher.pattern[position]
    nearest = max(shapes, key=lambda shape: _keys_passed(element, shape), default=None)
    key = failing_key(element, nearest) if nearest else None
    if nearest is None or key in (None, "op"):
        return f"{_element(matcher, position)} fails on `op`: there is no such node in {where}"
    if key == "role":
        return f"{_element(matcher, position)} fails on `role`: no {' or '.join(element.roles)} node is in {where}"
    node = nearest.node
    if key == "unlowered":
        return f"{_element(matcher, position)} cannot take `{node.site}`, which the circuit marks `unlowered`"
    derived = {"format": node.name.partition(":")[2], "input": nearest.activation, "ranks": group_size(node)}
    has = derived.get(key) or getattr(node, key, None)
    wanted = _shown(getattr(element, key)) if getattr(element, key) else "a plain format"
    return f"{_element(matcher, position)} fails on `{key}`: it wants {wanted}, and `{node.site}` has {_shown(has)}"


def _next_shapes(matcher: Matcher, chain: list[int]) -> list[Shape]:
    shapes = (matcher.shapes.of[index] for index in matcher.next_nodes(chain))
    return [shape for shape in shapes if shape.node.section == matcher.section]


def _keys_of_next(matcher: Matcher, broken: BrokenChain) -> int:
    """Counts the keys that the best of the next nodes passes, of the element at which the chain broke."""
    if broken.kind != "element":
        return len(ELEMENT_KEYS)
    element = matcher.pattern[broken.position]
    return max((_keys_passed(element, shape) for shape in _next_shapes(matcher, broken.chain)), default=0)


def _keys_passed(element: Element, shape: Shape) -> int:
    return ELEMENT_KEYS.index(failing_key(element, shape) or "op")


def _element(matcher: Matcher, position: int) -> str:
    return f"pattern element {position + 1} (`{matcher.pattern[position].op}`)"


def _shown(value: object) -> str:
    if isinstance(value, dict):
        value = ", ".join(f"{key}={text}" for key, text in value.items())
    return f"`{value}`" if value else "none"
