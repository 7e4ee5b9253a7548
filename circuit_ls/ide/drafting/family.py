"""What the families must say for a kernel to run a gap's nodes: its op, its point and its pipeline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from circuit_ls.formats.ops import OPS
from circuit_ls.formats.records import Family, Kernel, Point, Range
from circuit_ls.formats.terms import base_of
from circuit_ls.ide.described import typed_root
from circuit_ls.ide.drafting.insertions import free_name, new_entry, new_item, new_pairs, unconfirmed, unconfirmed_edits
from circuit_ls.ide.drafts import TODO, Drafter
from circuit_ls.ide.edits import Changes, in_file
from circuit_ls.planner.compare.uncovered import SiteGap
from circuit_ls.planner.deployment import kernel_target
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.kernels.families import node_point
from circuit_ls.planner.shapes import Shape
from circuit_ls.project.overlays import overlaid
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import build_of
from circuit_ls.syntax.editing import Edit

# Where a pipeline that differs from its family's is declared. `context` is the kernel's, beside the same neighbours.
PipelinePlace = Literal["nowhere", "point", "kernel", "context"]
_NO_VALUE = "none"


def listing_family(gap: SiteGap, kernel: Kernel) -> Family | None:
    manifest = gap.deployment.project.manifest(gap.deployment.class_name)
    return next((family for family in manifest.families if kernel in family.kernels), None) if manifest else None


def new_family(project: Project, gap: SiteGap, kernel: Kernel, rows: Range) -> Changes:
    """In the nearest manifest of the gap's class."""
    documents = project.family_documents(gap.deployment.class_name)
    steps = OPS[gap.shape.node.op].steps or ()
    compute = "tensor_core" if "mma" in steps or "softmax" in steps else "memory" if steps == ("move",) else "cuda_core"
    source = _source_of(project, gap, kernel)
    files = [source] if project.exists(source) else unconfirmed([source], "name the kernel's source")
    stated: dict[str, Any] = {
        "id": free_name(kernel.func, overlaid(documents, "family")),
        "kernels": [str(kernel)],
        "rows": unconfirmed(list(rows), "give the rows that one launch takes"),
        "op": [_op_entry(gap.shape)],
        "point": [{"values": {}, "how": "instantiation", "files": files}],
    }
    drafted = Drafter(project, documents[-1], {"compute": compute}).family(stated, _pipelines(gap))
    family: dict[Any, Any] = {}
    for key, value in drafted.items():
        is_pipeline = isinstance(key, tuple)
        family[key] = unconfirmed(value, "the nodes need these precisions; confirm them") if is_pipeline else value
        if key == "compute":
            family[key] = unconfirmed(value, "confirm the unit that the kernel runs on")
            family |= {"mma": TODO} if value == "tensor_core" else {}
    return new_entry(project, documents[-1].path, "family", family)


def extended_family(project: Project, gap: SiteGap, kernel: Kernel, family: Family, place: PipelinePlace) -> Changes:
    """Adds only what the family lacks. Each addition is a claim about its kernels, so each has a `TODO`."""
    deployment, name = gap.deployment, gap.shape.node.name
    part, item = overlaid(project.family_documents(deployment.class_name), "family")[family.id]
    document, text = project.documents([part.path])[0], part.entry.text
    table = next(each for each in typed_root(part.checked, document.format).walk() if each.node is item.view.table)
    edits: list[Edit] = []

    def claim(insertions: list[Edit], what: str) -> None:
        edits.extend(unconfirmed_edits(text, insertions, f"confirm that `{kernel}` {what}"))

    if family.pipeline is not None and family.pipeline.keys().isdisjoint((name, gap.shape.node.role and "linear")):
        claim(new_pairs(text, table, ("pipeline",), _pipelines(gap)), "has these precisions")
    if place in ("kernel", "context"):
        pipelines = _pipelines(gap, place == "context")
        claim(new_pairs(text, table, ("kernel_pipeline", str(kernel)), pipelines), "has these precisions")
    if all(each.family.id != family.id for each in deployment.kernels.families.implementing(gap.shape)):
        claim(new_item(text, table, "op", _op_entry(gap.shape)), f"implements `{name}`")
    unread, points = _points_needed(gap, family)
    for index in unread:
        claim(new_pairs(text, table.child("param").child(index), (), {"absent": _NO_VALUE}), "runs without this param")
    for values in points:
        nearest = max(family.points, key=lambda point: len(point.values.items() & values.items()))
        point: dict[Any, Any] = {"values": {**nearest.values, **values}, "how": nearest.how}
        point["files"] = _point_files(project, gap, kernel, nearest)
        point |= {("pipeline", key): each for key, each in _pipelines(gap).items() if place == "point"}
        claim(new_item(text, table, "point", point), "is compiled for this point")
    return in_file(document, part, edits) if edits else {}


def _op_entry(shape: Shape) -> dict[str, Any]:
    node = shape.node
    if node.weight is None:
        return {"op": node.name}
    roles = {"roles": [node.role]} if node.role else {}
    return {"op": node.op, **roles, "weight": [node.weight], "activation": [shape.activation]}


def _pipelines(gap: SiteGap, only_in_context: bool = False) -> dict[str, Any]:
    """The most common under the op's name, and any other under its neighbours' too."""
    usual = None if only_in_context else gap.nodes[0].pipeline
    pipelines = {gap.shape.node.name: usual} if usual else {}
    seen = set()
    for each in gap.nodes:
        if (key := _key_in_context(each.shape)) not in seen and each.pipeline != usual:
            pipelines.setdefault(key, each.pipeline or {})
        seen.add(key)
    return pipelines


def _key_in_context(shape: Shape) -> str:
    producer, consumers, _ = shape.neighbours
    neighbours = (("after", producer), ("feeds", next(iter(consumers), None)))
    words = (f" {word} {op if op.startswith('linear') else base_of(op)}" for word, op in neighbours if op)
    return shape.node.name + "".join(words)


def _points_needed(gap: SiteGap, family: Family) -> tuple[list[int], list[Mapping[str, str]]]:
    """The parameters, by index, that need an `absent` value, and the values of the points that the family lacks."""
    deployment, unread = gap.deployment, list[int]()
    compiled = (each.points for each in deployment.kernels.families.members if each.family.id == family.id)
    known = [point.values for point in (*next(compiled, ()), *family.points)]
    needed: list[Mapping[str, str]] = []
    for shape in dict.fromkeys(each.shape for each in gap.nodes):
        values: dict[str, str] = {}
        for index, param in enumerate(family.params):
            try:
                values |= node_point(
                    replace(family, params=(param,)), shape, deployment.model.graph, deployment.settings
                )
            except PlanError:
                unread += [] if index in unread else [index]
                values |= {} if param.kind == "runtime" else {param.name: _NO_VALUE}
        if not any(values.items() <= each.items() for each in (*known, *needed)):
            needed.append(values)
    return unread, needed


def _point_files(project: Project, gap: SiteGap, kernel: Kernel, nearest: Point) -> list[str]:
    """The kernel's own source, if the family or the checkout has it."""
    source = _source_of(project, gap, kernel)
    return [source] if project.exists(source) else list(nearest.files)


def _source_of(project: Project, gap: SiteGap, kernel: Kernel) -> str:
    deployment = gap.deployment
    if deployment.kernels.sources is not None:
        build = build_of(project, kernel_target(deployment.model, deployment.class_name))
        if module := build.modules.get(kernel.module):
            return module.path
    return f"kernels/{deployment.class_name}/common/{kernel.module}.cu"
