"""This module finds the rule, route or family that an id refers to in the files that a class inherits."""

from collections.abc import Mapping

from circuit_ls.formats.layout import class_of
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.ide.classes import defining_documents
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.project.overlays import removals
from circuit_ls.project.snapshot import Project

# In these sections, a table replaces the inherited one that has the same id.
OVERLAID: Mapping[str, SymbolKind] = {"rule": "rule", "runtime": "route", "family": "family"}


def layers(project: Project, path: str, kind: SymbolKind) -> tuple[Document, ...]:
    """Returns the inherited files that this one overlays, starting with the base."""
    name = class_of(path)
    documents = () if name is None else defining_documents(project, name, kind)
    return tuple(document for document in documents if document.path != path)


def inherited(project: Project, path: str, kind: SymbolKind, name: str) -> Mention | None:
    for document in reversed(layers(project, path, kind)):
        if found := document.defined(kind, [name]):
            return Mention(*found[0])
        if kind == "rule" and any(item.value == name for item in removals(document)):
            break
    return None


def overridden_by(project: Project, mention: Mention) -> Mention | None:
    """Returns the inherited definition that a mention overrides, or that an item of `remove` drops."""
    part, symbol = mention
    return inherited(project, part.path, symbol.kind, symbol.name) if symbol.kind in OVERLAID.values() else None
