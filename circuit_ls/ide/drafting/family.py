"""This module drafts what a family must say for a kernel to run a gap's nodes: its op, its point and its pipeline."""

from collections.abc import Mapping, Sequence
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
from circuit_ls.planner.shapes import Shape, op_names
from circuit_ls.project.overlays import overlaid
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import build_of
from circuit_ls.syntax.editing import Edit

# This says where to declare a pipeline that differs from its family's. `context` means on the kernel, for the same
# neighbours only.
PipelinePlace = Literal["nowhere", "point", "kernel", "context"]
_NO_VALUE = "none"


def listing_family(gap: SiteGap, kernel: Kernel) -> Family | None:
    manifest = gap.deployment.project.manifest(gap.deployment.class_name)
    return next((family for family in manifest.families if kernel in family.kernels), None) if manifest else None


def new_family(project: Project, gaps: Sequence[SiteGap], kernel: Kernel, rows: Range) -> Changes:
    """Returns the edits that add a family for the kernel to the nearest manifest of the gaps' class."""
    gap = gaps[0]
    documents = project.family_documents(gap.deployment.class_name)
    steps = {step for each in gaps for step in OPS[each.shape.node.op].steps or ()}
    compute = "tensor_core" if steps & {"mma", "softmax"} else "memory" if steps == {"move"} else "cuda_core"
    source = _source_of(project, gap, kernel)
    files = [source] if project.exists(source) else unconfirmed([source], "name the kernel's source")
    stated: dict[str, Any] = {
        "id": free_name(kernel.func, overlaid(documents, "family")),
        "kernels": [str(kernel)],
        "rows": unconfirmed(list(rows), "give the rows that one launch takes"),
        "op": _op_entries(gaps),
        "point": [{"values": {}, "how": "instantiation", "files": files}],
    }
    drafted = Drafter(project, documents[-1], {"compute": compute}).family(stated, _pipelines(gaps))
    family: dict[Any, Any] = {}
    for key, value in drafted.items():
        is_pipeline = isinstance(key, tuple)
        family[key] = unconfirmed(value, "the nodes need these precisions; confirm them") if is_pipeline else value
        if key == "compute":
            family[key] = unconfirmed(value, "confirm the unit that the kernel runs on")
            family |= {"mma": TODO} if value == "tensor_core" else {}
    return new_entry(project, documents[-1].path, "family", family)


def extended_family(
    project: Project, gaps: Sequence[SiteGap], kernel: Kernel, family: Family, place: PipelinePlace
) -> Changes:
    """Adds only what the family lacks. Each addition is a claim about its kernels, so each has a `TODO`."""
    deployment = gaps[0].deployment
    part, item = overlaid(project.family_documents(deployment.class_name), "family")[family.id]
    document, text = project.documents([part.path])[0], part.entry.text
    table = next(each for each in typed_root(part.checked, document.format).walk() if each.node is item.view.table)
    edits: list[Edit] = []

    def claim(insertions: list[Edit], what: str) -> None:
        edits.extend(unconfirmed_edits(text, insertions, f"confirm that `{kernel}` {what}"))

    if (declared := family.pipeline) is not None:
        lacking = [gap for gap in gaps if declared.keys().isdisjoint(op_names(gap.shape.node.name))]
        claim(new_pairs(text, table, ("pipeline",), _pipelines(lacking)) if lacking else [], "has these precisions")
    if place in ("kernel", "context"):
        pipelines = _pipelines(gaps, place == "context")
        claim(new_pairs(text, table, ("kernel_pipeline", str(kernel)), pipelines), "has these precisions")
    implementing = deployment.kernels.families.implementing
    for entry in _op_entries(
        [gap for gap in gaps if all(each.family.id != family.id for each in implementing(gap.shape))]
    ):
        claim(new_item(text, table, "op", entry), f"implements `{entry['op']}`")
    unread, points = _points_needed(gaps, family)
    for index in unread:
        claim(new_pairs(text, table.child("param").child(index), (), {"absent": _NO_VALUE}), "runs without this param")
    for values in points:
        nearest = max(family.points, key=lambda point: len(point.values.items() & values.items()))
        point: dict[Any, Any] = {"values": {**nearest.values, **values}, "how": nearest.how}
        point["files"] = _point_files(project, gaps[0], kernel, nearest)
        point |= {("pipeline", key): each for key, each in _pipelines(gaps).items() if place == "point"}
        claim(new_item(text, table, "point", point), "is compiled for this point")
    return in_file(document, part, edits) if edits else {}


def _op_entries(gaps: Sequence[SiteGap]) -> list[dict[str, Any]]:
    return [_op_entry(gap.shape) for gap in gaps]


def _op_entry(shape: Shape) -> dict[str, Any]:
    node = shape.node
    if node.weight is None:
        return {"op": node.name}
    roles = {"roles": [node.role]} if node.role else {}
    return {"op": node.op, **roles, "weight": [node.weight], "activation": [shape.activation]}


def _pipelines(gaps: Sequence[SiteGap], only_in_context: bool = False) -> dict[str, Any]:
    """Puts an op's most common pipeline under its name, and any other under a key that names its neighbours too."""
    pipelines, seen = dict[str, Any](), set[str]()
    for each in (each for gap in gaps for each in gap.nodes):
        name, key = each.shape.node.name, _key_in_context(each.shape)
        if each.pipeline and not only_in_context:
            pipelines.setdefault(name, each.pipeline)
        if key not in seen and each.pipeline != pipelines.get(name):
            pipelines.setdefault(key, each.pipeline or {})
        seen.add(key)
    return pipelines


def _key_in_context(shape: Shape) -> str:
    producer, consumers, _ = shape.neighbours
    neighbours = (("after", producer), ("feeds", next(iter(consumers), None)))
    words = (f" {word} {op if op.startswith('linear') else base_of(op)}" for word, op in neighbours if op)
    return shape.node.name + "".join(words)


def _points_needed(gaps: Sequence[SiteGap], family: Family) -> tuple[list[int], list[Mapping[str, str]]]:
    """Returns the indexes of the parameters that need an `absent` value, and the points that the family lacks."""
    deployment, unread = gaps[0].deployment, list[int]()
    compiled = (each.points for each in deployment.kernels.families.members if each.family.id == family.id)
    known = [point.values for point in (*next(compiled, ()), *family.points)]
    needed: list[Mapping[str, str]] = []
    for shape in dict.fromkeys(each.shape for gap in gaps for each in gap.nodes):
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
    """Returns the kernel's own source if the checkout has it, and otherwise the files of the nearest point."""
    source = _source_of(project, gap, kernel)
    return [source] if project.exists(source) else list(nearest.files)


def _source_of(project: Project, gap: SiteGap, kernel: Kernel) -> str:
    deployment = gap.deployment
    if deployment.kernels.sources is not None:
        build = build_of(project, kernel_target(deployment.model, deployment.class_name))
        if module := build.modules.get(kernel.module):
            return module.path
    return f"kernels/{deployment.class_name}/common/{kernel.module}.cu"
