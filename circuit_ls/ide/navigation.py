"""This module implements go to definition and find references."""

from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.layout import hardware_path
from circuit_ls.formats.records import Kernel
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.symbols import Symbol
from circuit_ls.ide.citations import citation_at, cited_place
from circuit_ls.ide.classes import class_for
from circuit_ls.ide.cursor_context import CursorContext
from circuit_ls.ide.file_links import named_files
from circuit_ls.ide.index import audit_mentions, definitions_of, mentions_of
from circuit_ls.ide.overrides import overridden_by
from circuit_ls.ide.traces import traced_name
from circuit_ls.project.sources.kernels import entry_points


def definitions_at(context: CursorContext) -> list[Place]:
    if cited := citation_at(context):
        return list(filter(None, [cited_place(context.project, cited[0])]))
    if named := traced_name(context):
        # A library's kernel has no definition, so it leads to the rule that calls it.
        return definitions_at(named) or [Place(named.document.path, named.offset, named.offset)]
    mention = context.mention
    if mention is None:
        return []
    outside = _definitions_outside_the_index(context, mention.symbol)
    found = definitions_of(context.project, context.document, mention)
    return [each.place for each in found if not (outside and each == mention)] + outside


def references_at(context: CursorContext, with_definitions: bool = True) -> list[Place]:
    project, mention = context.project, context.mention
    if mention is None:
        return []
    found = mentions_of(project, context.document, mention)
    rows = audit_mentions(project, context.document, *mention.symbol[:2])
    if with_definitions:
        return [each.place for each in found] + rows + _definitions_outside_the_index(context, mention.symbol)
    # An overlay's id is also a reference to the id that it overrides, so it stays in the list.
    return [each.place for each in found if not each.is_definition or overridden_by(project, each)] + rows


def _definitions_outside_the_index(context: CursorContext, symbol: Symbol) -> list[Place]:
    """Returns the definitions that are not symbols: a kernel's entry points, a class's file, or a named file."""
    project, (kind, name) = context.project, symbol[:2]
    if kind == "kernel" and (class_name := class_for(project, context.document.path, kind, name)):
        found = (entry_points(project, each, Kernel.parse(name)) for each in project.planning_chain(class_name))
        return next(filter(None, found), [])
    if path := named_files(project, kind).get(name):
        return [Place(path, 0, 0)]
    if kind != "class":
        return []
    if context.document.format is FUSIONS and (rules := project.rule_documents(name)):
        return [Place(rules[-1].path, 0, 0)]
    hardware = project.document(hardware_path(name))
    if hardware is None:
        return []
    table = hardware.table("hardware")
    return [table[0].place(table[1].table.header) if table else Place(hardware.path, 0, 0)]
