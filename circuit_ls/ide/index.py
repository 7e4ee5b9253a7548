"""This module works out which mentions of a name refer to the same thing, by the scope of the name's kind."""

from collections.abc import Iterable, Iterator, Sequence

from circuit_ls.formats.catalog import FORMATS
from circuit_ls.formats.circuits.names import BLOCK, NODE_ID
from circuit_ls.formats.companions.audit import audit_table
from circuit_ls.formats.layout import AUDIT_PATH, class_of, hardware_path
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.symbols import SymbolKind, kind_info
from circuit_ls.formats.traces import TRACE
from circuit_ls.ide.classes import class_for, classes_sharing
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.ide.file_links import FileLinks
from circuit_ls.ide.overrides import overridden_by
from circuit_ls.ide.owners import owners_of_name, written
from circuit_ls.project.snapshot import Project


def described_paths(project: Project) -> list[str]:
    """Returns the files that can share names. A trace shares none, and is slow to read."""
    return [path for format_ in FORMATS if format_ is not TRACE for path in project.paths_of(format_)]


def all_documents(project: Project, *first: Document) -> list[Document]:
    return project.documents([*(document.path for document in first), *described_paths(project)])


def mentions_in(documents: Iterable[Document], kind: SymbolKind, name: str | None = None) -> Iterator[Mention]:
    """Yields the mentions of a name in text order, or every mention of the kind if no name is given."""
    for document in documents:
        for part in document.parts:
            found = [each for each in part.checked.symbols if each.kind == kind and name in (None, each.name)]
            yield from (Mention(part, symbol) for symbol in sorted(found, key=lambda symbol: symbol.spelling))


def scope_of(project: Project, document: Document, kind: SymbolKind, name: str) -> list[Document]:
    """Returns the files in which the name may refer to the same thing."""
    scope = kind_info(kind).scope
    if scope in ("project", "linked") or kind == NODE_ID:
        return all_documents(project, document)
    if scope in ("item", "file"):
        return [document]
    class_name = class_for(project, document.path, kind, name)
    if class_name is None:
        return [document]
    classes = classes_sharing(project, class_name, kind, name)
    return [each for each in all_documents(project) if class_for(project, each.path, kind, name) in classes]


def mentions_of(project: Project, document: Document, mention: Mention) -> list[Mention]:
    """Returns every definition and use of the thing that the mention refers to."""
    kind, name = mention.symbol[:2]
    documents = scope_of(project, document, kind, name)
    found = list(mentions_in(documents, kind, name))
    if kind == "workspace":
        # Two families may give their workspaces the same name, so a rule is tied to one through its kernels.
        own = _kernels(mention)
        defining = [each for each in found if each.symbol.defines and (each == mention or own & _kernels(each))]
        kernels = own if mention.symbol.defines or not defining else set().union(*map(_kernels, defining))
        return [each for each in found if each == mention or kernels & _kernels(each)]
    if kind == NODE_ID:
        return _joined_nodes(FileLinks(project, documents), mention, found)
    if kind_info(kind).scope == "item":
        return [each for each in found if each.symbol.item is mention.symbol.item]
    if kind_info(kind).scope == "linked":
        links = FileLinks(project, documents)
        return found if any(map(links.is_of_every_model, found)) else links.connected(mention, found)
    return found


def _joined_nodes(links: FileLinks, start: Mention, mentions: Sequence[Mention]) -> list[Mention]:
    """Returns the mentions of one node id. An id is local to its block, unless a rule or legacy path joins several."""

    def means(use: Mention, node: Mention) -> bool:
        is_in_reach = links.is_of_every_model(use) or links.unit_of(node) in links.near([links.unit_of(use)])
        return (
            node.symbol.defines and not use.symbol.defines and is_in_reach and block_of(use) in (None, block_of(node))
        )

    def are_joined(one: Mention, other: Mention) -> bool:
        is_same_block = one.symbol.defines and one.symbol.item is other.symbol.item
        return is_same_block or one == other or means(one, other) or means(other, one)

    reached, fresh = list[Mention](), [start]
    while fresh:
        reached += fresh
        fresh = [each for each in mentions if each not in reached and any(are_joined(each, one) for one in fresh)]
    return [each for each in mentions if each in reached]


def block_of(node: Mention) -> str | None:
    """Returns the block that defines a node, or the block that is named beside a use of it."""
    (part, own), rule = node, node.item
    if own.defines:
        blocks = written(part.checked.root, "block", "table") or {}
        return next((name for name, table in blocks.items() if table is own.item), None)
    for element in rule.view.tables("pattern") if rule else ():
        if (local := element.table.value.get("local")) and local.start == own.token.start:
            return written(element, "block") or None
    return next((each.name for each in part.checked.symbols if each.kind == BLOCK and each.token == own.token), None)


def definitions_of(project: Project, document: Document, mention: Mention) -> list[Mention]:
    """Returns the definitions of a mention. For an id that overrides an inherited one, that is the inherited one."""
    kind, name = mention.symbol[:2]
    if kind in ("kernel", "emitter") and not mention.symbol.defines:
        owner = owners_of_name(project, document, kind, name).of(kind, name)
        return [owner.listing] if owner else []
    if base := overridden_by(project, mention):
        return [base]
    if mention.symbol.defines:
        return [mention.first]
    if kind == "workspace":
        manifests, kernels = owners_of_name(project, document, kind, name).manifests, _kernels(mention)
        found = [each for each in mentions_in(manifests[::-1], kind, name) if kernels & _kernels(each)]
    elif kind_info(kind).scope == "linked":
        found = nearby_mentions(project, document, mention.symbol.item, kind, name)
    else:
        found = mentions_of(project, document, mention)
    if kind == "setting" and (own := class_of(document.path)):
        found = [each for each in found if each.part.path == hardware_path(own) or not class_of(each.part.path)]
    return [each for each in found if each.is_definition]


def nearby_mentions(
    project: Project, document: Document, item: object, kind: SymbolKind, name: str | None = None
) -> list[Mention]:
    """Returns the mentions of a `linked` kind in this file and those linked to it.

    A file that has neither links nor a definition of its own sees the mentions in every file.
    """
    documents = all_documents(project, document)
    links = FileLinks(project, documents)
    near = links.around([links.unit(document.path, item)])
    found = list(mentions_in(documents, kind, name))
    own = [each for each in found if links.unit_of(each) in near]
    return own if len(near) > 1 or any(each.symbol.defines for each in own) else found


def audit_mentions(project: Project, document: Document, kind: SymbolKind, name: str) -> list[Place]:
    """Returns the places of a rule's rows in the audit table, which is Markdown and so has no symbols."""
    text = project.answer(AUDIT_PATH) if kind == "rule" else None
    table = audit_table(text) if isinstance(text, str) else None
    class_name = class_for(project, document.path, kind, name) if table else None
    if not (table and class_name):
        return []
    is_same_rule = class_for(project, AUDIT_PATH, kind, name) in classes_sharing(project, class_name, kind, name)
    return [Place(AUDIT_PATH, *row.id_span) for row in table.rows if row.id == name and is_same_rule]


def _kernels(mention: Mention) -> set[str]:
    """Returns the kernels of the rule or family that contains the mention."""
    part, own = mention
    return {symbol.name for symbol in part.checked.symbols if symbol.kind == "kernel" and symbol.item is own.item}
