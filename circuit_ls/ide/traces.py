"""This module follows a trace's kernel to the rule that launches it, and its site to the node in the circuit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from circuit_ls.errors import UserError
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.traces import TRACED_KERNEL, TRACED_SITE, named_in
from circuit_ls.ide.cursor_context import CursorContext
from circuit_ls.ide.owners import written
from circuit_ls.model.loading import load_model
from circuit_ls.model.traces import traced_recipes
from circuit_ls.project.contents import root_of
from circuit_ls.project.places import place_of
from circuit_ls.project.snapshot import Project


def traced_name(context: CursorContext) -> CursorContext | None:
    """Returns the position in a rule or circuit that has the name under the cursor, if that is in a trace."""
    if context.mention is None or context.mention.symbol.kind not in (TRACED_KERNEL, TRACED_SITE):
        return None
    project, (kind, name) = context.project, context.mention.symbol[:2]
    place = next((_launches if kind == TRACED_KERNEL else _nodes)(project, context.document.path, name), None)
    document = place and project.document(place.path)
    return CursorContext(project, document, place.start + 1) if place and document else None


def _launches(project: Project, path: str, func: str) -> Iterator[Place]:
    """Yields the launches in the rules of the trace's device, or in those of every class if that is unknown."""
    named = named_in(path)
    classes = [
        device.class_name for device in project.devices if named and device.id == named.device
    ] or project.classes
    for document in (each for name in classes for each in reversed(project.rule_documents(name))):
        for part, rule in document.items("rule"):
            for table, key in (("kernels", "func"), ("comm", "kernel")):
                launches = (each for each in rule.view.tables(table) if written(each, key) == func)
                yield from (part.place(each.table.value[key]) for each in launches)


def _nodes(project: Project, path: str, site: str) -> Iterator[Place]:
    """Yields the ids of a site's nodes. A quantizer is in no file, so it leads to the node whose output it reads."""
    for recipe in traced_recipes(project, path):
        with suppress(UserError):
            graph = load_model(project, recipe).graph
            for node in (each for each in graph.nodes if each.site == site.partition("@")[0]):
                at = node.at or (graph.nodes[graph.edges[node.inputs[0]].producer].at if node.inputs else None)
                if at and not root_of(at.path):
                    yield place_of(project, replace(at, keys=(*at.keys, "id")))
