"""This module compares the pipeline that a node requires with the one its kernels' family declares."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from circuit_ls.formats.records import Pipeline, Pipelines, Rule
from circuit_ls.formats.spellings import canonical_format, canonical_step
from circuit_ls.model.graph import Graph
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.kernels.families import CompiledFamily, is_preferred, node_point, serves_op
from circuit_ls.planner.kernels.required_pipeline import PipelineValue, RequiredPipeline
from circuit_ls.planner.shapes import Neighbours, Shape, op_names

_PLACEHOLDER = re.compile(r"\{([^}]*)\}")


def mismatch(
    rule: Rule,
    shape: Shape,
    required: RequiredPipeline,
    listing: Sequence[CompiledFamily],
    graph: Graph,
    settings: Mapping[str, str],
) -> str | None:
    """Returns why the rule's kernels cannot run the node as required. `listing` has the families that list them."""
    compiled = _family(listing, shape)
    if compiled is None:
        listed = "its kernels" if rule.kernels else f"its emitter `{rule.emitter}`"
        weight = f" with a {shape.node.weight} weight" if shape.node.weight else ""
        return f"no family that lists {listed} implements `{shape.node.name}`{weight}"
    if compiled.family.pipeline is None:
        return None
    try:
        point = node_point(compiled.family, shape, graph, settings)
    except PlanError as error:
        return str(error)
    try:
        differences = "; ".join(_differences(required, _declared(compiled, rule, shape, point), point))
    except _UndeclaredError as error:
        return f"the family `{compiled.family.id}` {error}"
    return f"the family `{compiled.family.id}` declares another pipeline ({differences})" if differences else None


class _UndeclaredError(Exception):
    """This error has a message that completes a sentence which begins with the family's name."""


def _family(listing: Sequence[CompiledFamily], shape: Shape) -> CompiledFamily | None:
    """Returns the first family with a preferred entry for the node, or else the first with any entry for it."""
    serving = [
        (not is_preferred(entry, shape), compiled)
        for compiled in listing
        for entry in compiled.family.ops
        if serves_op(entry, shape) and (not entry.weight or shape.node.weight in entry.weight)
    ]
    return min(serving, key=lambda ranked: ranked[0])[1] if serving else None


def _declared(compiled: CompiledFamily, rule: Rule, shape: Shape, point: dict[str, str]) -> Pipeline:
    points = [known for known in compiled.points if point.items() <= known.values.items()]
    if not points:
        values = ", ".join(f"{name}={value}" for name, value in sorted(point.items()))
        raise _UndeclaredError(
            f"has no point with `{values}` on this class" if values else "has no point on this class"
        )
    keys, op = _keys(shape.node.name, shape.neighbours), shape.node.name
    found = _entries((compiled.family.kernel_pipelines.get(kernel, {}) for kernel in rule.kernels), keys)
    if not found:
        found = _entries((known.pipeline for known in points), keys)
        if 0 < len(found) < len(points):
            raise _UndeclaredError(f"declares a pipeline of `{op}` at only some of the points that fit")
    found = found or _entries([compiled.family.pipeline or {}], keys)
    if not found:
        raise _UndeclaredError(f"declares no pipeline for `{op}`")
    if any(entry != found[0] for entry in found):
        raise _UndeclaredError(f"declares several pipelines for `{op}` here")
    if found[0] is None:
        raise _UndeclaredError(f"marks `{op}` as uninstantiated")
    return found[0]


def _keys(op_name: str, neighbours: Neighbours) -> tuple[str, ...]:
    """Returns the pipeline keys that name a node, the most specific first."""
    afters = [f" after {op}" for op in op_names(neighbours.producer)]
    feeds = [f" feeds {op}" for first in neighbours.consumers[:1] for op in op_names(first)]
    contexts = [*(after + feed for after in afters for feed in feeds), *feeds, *afters, ""]
    return tuple(op + context for op in op_names(op_name) for context in contexts)


def _entries(tables: Iterable[Pipelines], keys: Sequence[str]) -> list[Pipeline | None]:
    """Returns the best entry of each table that has one."""
    return [table[key] for table in tables if table and (key := next(filter(table.__contains__, keys), None))]


def _differences(required: RequiredPipeline, declared: Pipeline, point: dict[str, str]) -> Iterator[str]:
    def value_of(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in point:
            raise _UndeclaredError(f"uses `{placeholder[0]}`, which has no value for this node")
        return point[placeholder[1]]

    def compare(field: str, wanted: PipelineValue, written: str) -> Iterator[str]:
        stated = _PLACEHOLDER.sub(value_of, written) if "{" in written else written
        if wanted.text != stated and wanted.text not in (canonical_format(stated), canonical_step("weight", stated)):
            yield f"`{field}` is {stated} where {wanted.text} is required"

    def compare_all(side: str, wanted: tuple[PipelineValue, ...], written: tuple[str, ...]) -> Iterator[str]:
        if len(wanted) != len(written):
            yield f"`{side}` lists {len(written)} where the node has {len(wanted)}"
            return
        for position, pair in enumerate(zip(wanted, written, strict=True)):
            yield from compare(f"{side}[{position}]", *pair)

    yield from compare_all("in", required.inputs, declared.inputs)
    for step, wanted in required.steps.items():
        yield from compare(step, wanted, declared.steps.get(step, "missing"))
    yield from compare_all("out", required.outputs, declared.outputs)
