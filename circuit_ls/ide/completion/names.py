"""This module suggests the words of a vocabulary, and the project's names for a kind of symbol."""

import math
from collections.abc import Iterable, Iterator

from circuit_ls.formats.circuits.names import NODE_ID
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.symbols import SymbolKind, kind_info
from circuit_ls.formats.schema.types import Type
from circuit_ls.ide import markup
from circuit_ls.ide.completion.request import CompletionRequest, CompletionWord
from circuit_ls.ide.cursor_context import CursorContext, Mention
from circuit_ls.ide.described import is_defining
from circuit_ls.ide.file_links import named_files
from circuit_ls.ide.hovers import names as cards
from circuit_ls.ide.hovers.hover import definition_card
from circuit_ls.ide.hovers.units import listed_summary
from circuit_ls.ide.index import all_documents, mentions_in, nearby_mentions, scope_of
from circuit_ls.ide.overrides import layers
from circuit_ls.ide.owners import kernels_of, owners_for, written
from circuit_ls.project.checks.settings import stated_settings
from circuit_ls.project.overlays import overlaid
from circuit_ls.report.document import CodeSpan
from circuit_ls.syntax.editing import is_headed


def candidates_for(request: CompletionRequest, type_: Type) -> Iterator[CompletionWord]:
    key = request.context.described.key
    for word, meaning in type_.words.items():
        yield CompletionWord(word, "word", key.name if key else "", markup.doc(meaning or (key.doc if key else "")))
    if type_.symbol and is_defining(type_) and type_.symbol not in ("setting", "lever"):
        yield from _undefined(request, type_.symbol)
    elif kind := type_.symbol or type_.embeds:
        yield from _names(request, kind)


def _names(request: CompletionRequest, kind: SymbolKind) -> Iterable[CompletionWord]:
    context, project = request.context, request.context.project
    match kind:
        case "kernel":
            return kernels(request)
        case "emitter":
            listed = owners_for(project, context.document).of_kind(kind)
            used = {name: each for name, each in _used(_rule_files(context), kind).items() if name not in listed}
            return [*_listed(context, kind, listed), *(_by_use(kind, name, each) for name, each in used.items())]
        case "lever":
            return [_by_use(kind, name, each) for name, each in _used(all_documents(project), kind, context).items()]
        case "setting":
            names = dict.fromkeys([*stated_settings(project), *_used(_rule_files(context), kind, context)])
            return [CompletionWord(name, "name", kind, cards.setting_card(project, name)) for name in names]
        case "class":
            is_parent = request.token.path[-1] == "inherits"
            names = dict.fromkeys(name for name in project.classes if not (is_parent and name == context.class_name))
            return [CompletionWord(name, "name", kind, cards.class_card(project, name) or "A class.") for name in names]
        case "source":
            names = dict.fromkeys(context.document.names(kind))
            return [
                CompletionWord(name, "name", kind, cards.source_card(context.document, name) or "A source.")
                for name in names
            ]
        case "rule" if context.document.format is FUSIONS:
            return _inherited_rules(context)
        case "param":
            return _params(request)
        case "file":
            return _paths(request)
    if kind_info(kind).location:
        files = named_files(project, kind).items()
        return [CompletionWord(name, "file", kind, cards.file_card(project, kind, name, path)) for name, path in files]
    return defined(request, kind)


def kernels(request: CompletionRequest) -> list[CompletionWord]:
    """Returns kernel names. A family, a launch or a table that names a family gets only that family's or rule's."""
    context, family, rule = request.context, request.entry("family"), request.entry("rule")
    if family:
        names = [item.value for item in family.items("kernels")]
    elif rule and "launches" in request.token.path:
        names = kernels_of(rule)
    elif "kernels" in request.token.path and (named := context.cursor.value_of((*request.token.path[:2], "family"))):
        owners = owners_for(context.project, context.document).of_kind("kernel")
        names = [name for name, owner in owners.items() if owner.id == named] or list(owners)
    else:
        names = [
            *owners_for(context.project, context.document).of_kind("kernel"),
            *_used(_rule_files(context), "kernel", context),
        ]
    return _listed(context, "kernel", names)


def _listed(context: CursorContext, kind: SymbolKind, names: Iterable[str]) -> list[CompletionWord]:
    owners = owners_for(context.project, context.document)
    return [
        CompletionWord(name, "name", *listed_summary(context.project, owners, kind, name))
        for name in dict.fromkeys(names)
    ]


def _undefined(request: CompletionRequest, kind: SymbolKind) -> list[CompletionWord]:
    """Returns candidates for a definition: names that are used but not defined, or inherited rules to override."""
    context = request.context
    if kind == "rule":
        own = set(context.document.names(kind))
        return [each for each in _inherited_rules(context) if each.name not in own]
    if kind in ("kernel", "emitter"):
        owners, used = owners_for(context.project, context.document), _used(_rule_files(context), kind)
        return [_by_use(kind, name, each) for name, each in used.items() if not owners.of(kind, name)]
    mentions = _in_reach(request, kind)
    known = {each.symbol.name for each in mentions if each.symbol.defines and not _is_being_typed(context, each)}
    return [
        _by_use(kind, name, each)
        for each in mentions
        if not each.symbol.defines and (name := each.symbol.name) not in known
    ]


def _in_reach(request: CompletionRequest, kind: SymbolKind) -> list[Mention]:
    context, scope = request.context, kind_info(kind).scope
    project, document = context.project, context.document
    if scope == "item" and not (kind == NODE_ID and context.class_name):
        own = (each for each in context.part.checked.symbols if each.kind == kind and each.item is context.item_table)
        return [Mention(context.part, symbol) for symbol in own]
    if scope == "linked":
        return nearby_mentions(project, document, context.item_table, kind)
    return list(mentions_in(scope_of(project, document, kind, ""), kind))


def _is_being_typed(context: CursorContext, mention: Mention) -> bool:
    return context.mention is not None and context.mention.symbol is mention.symbol


def _inherited_rules(context: CursorContext) -> list[CompletionWord]:
    found = overlaid(layers(context.project, context.document.path, "rule"), "rule")
    mentions = (
        Mention(part, symbol)
        for part, item in found.values()
        for symbol in part.checked.definitions
        if symbol.item is item.view.table
    )
    return [_defined(context, each, "inherited rule") for each in mentions]


def defined(request: CompletionRequest, kind: SymbolKind) -> list[CompletionWord]:
    context = request.context
    mentions = [each for each in _in_reach(request, kind) if each.is_definition]
    if kind_info(kind).is_ordered:
        # A step can use only earlier names, and the latest is the likeliest. A key of the item itself, such as a
        # block's `outputs`, can use them all.
        step = next((typed for typed in context.tables if typed.holder is None and typed.parent), None)
        is_step = step and (
            is_headed(step.node) or any(step.node.start < each.symbol.token.start < step.node.end for each in mentions)
        )
        end = step.node.start if step and is_step else math.inf
        mentions = sorted(
            (each for each in mentions if each.symbol.token.end <= end), key=lambda each: -each.symbol.token.start
        )
    return [_defined(context, each, kind_info(kind).noun) for each in mentions]


def workspaces(request: CompletionRequest) -> list[CompletionWord]:
    """Returns the workspaces of the families that list the rule's kernels."""
    context, rule = request.context, request.entry("rule")
    owners = owners_for(context.project, context.document)
    listings = [owner.listing for name in (kernels_of(rule) if rule else ()) if (owner := owners.of("kernel", name))]
    return [
        _defined(context, Mention(part, symbol), "workspace")
        for part, listing in listings
        for symbol in part.checked.definitions
        if symbol.kind == "workspace" and symbol.item is listing.item
    ]


def _params(request: CompletionRequest) -> Iterator[CompletionWord]:
    family = request.entry("family")
    kinds = {written(param, "name"): written(param, "kind") for param in (family.tables("param") if family else ())}
    for each in defined(request, "param"):
        if (kind := kinds.get(each.name)) != "runtime":
            yield each._replace(detail=f"{kind or ''} parameter".lstrip())


def _paths(request: CompletionRequest) -> Iterator[CompletionWord]:
    token, context = request.token, request.context
    folder, slash, _ = context.document.text[token.inside.start : context.offset].rpartition("/")
    listing = context.project.files.listing(folder)
    for name in (*(f"{each}/" for each in listing.folders), *listing.files):
        if not name.startswith("."):
            path, is_folder = folder + slash + name, name.endswith("/")
            yield CompletionWord(
                path, "folder" if is_folder else "file", "", markup.text(CodeSpan(path), " in this checkout.")
            )


def _defined(context: CursorContext, mention: Mention, detail: str) -> CompletionWord:
    return CompletionWord(mention.symbol.name, "name", detail, definition_card(context.project, mention))


def _rule_files(context: CursorContext) -> Iterable[Document]:
    return context.project.rule_documents(context.class_name) if context.class_name else [context.document]


def _used(documents: Iterable[Document], kind: SymbolKind, but: CursorContext | None = None) -> dict[str, Mention]:
    """Returns the first mention of each name, leaving out the one that is being typed."""
    typed = but and but.mention and but.mention.symbol
    found: dict[str, Mention] = {}
    for mention in mentions_in(documents, kind):
        if mention.symbol is not typed:
            found.setdefault(mention.symbol.name, mention)
    return found


def _by_use(kind: SymbolKind, name: str, mention: Mention) -> CompletionWord:
    item = mention.item
    user = markup.text(
        "Named by ", CodeSpan((item and item.id) or "an entry"), " in ", CodeSpan(mention.part.path), "."
    )
    return CompletionWord(name, "name", kind, markup.card(markup.labelled(kind.capitalize(), CodeSpan(name)), user))
