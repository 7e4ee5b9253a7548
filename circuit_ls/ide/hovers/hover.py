"""This module chooses the hover for a position."""

from typing import NamedTuple

from circuit_ls.formats.fusions.launches import KERNEL
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.entry import Item
from circuit_ls.formats.schema.symbols import kind_info
from circuit_ls.ide import markup
from circuit_ls.ide.citations import citation_at
from circuit_ls.ide.cursor_context import CursorContext, Mention
from circuit_ls.ide.described import describe
from circuit_ls.ide.file_links import named_files
from circuit_ls.ide.hovers import keys, names, roofline, units
from circuit_ls.ide.index import definitions_of, nearby_mentions
from circuit_ls.ide.owners import Owner, owners_for, owners_of_name
from circuit_ls.ide.traces import traced_name
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.nodes import Span

# A hover on one of these keys, or on any key of `[roofline]`, describes the whole entry.
_NAMING_KEYS = ("id", "name", "memory_bandwidth_gbps", "peak_tflops", "ridge_flop_per_byte", "measured")


class Hover(NamedTuple):
    markdown: str
    span: Span
    planned: tuple[str, str] | None = None  # On a whole rule or device, this is its section and its id.


def hover_at(context: CursorContext) -> Hover | None:
    if cited := citation_at(context):
        return Hover(names.citation_card(context.project, cited[0]), cited[1])
    token, item, mention = context.token, context.item, context.mention
    span = token and Span(token.start, token.end)
    key = _key_card(context)
    naming = item and _naming_span(context, item)
    if item and naming and (card := item_card(context.project, context.document, context.part, item)):
        planned = (item.section, item.id) if item.id and item.section in ("rule", "device") else None
        return Hover(markup.stacked(card, key), naming, planned)
    if mention and not _is_another_key_of_a_launch(context) and (card := mention_card(context, mention)):
        is_the_key = mention.symbol.name == (token and token.text)
        return Hover(
            markup.stacked(card, None if is_the_key else key),
            span or Span(*context.part.place(mention.symbol.token)[1:]),
        )
    if token and span:
        word = context.token_type and keys.word_card(token.text, context.token_type, context.described.key)
        # A value that has no card of its own gets the card of its key.
        card = key or word or _card_of_value_key(context)
        return Hover(card, span) if card else None
    return None


def _key_card(context: CursorContext) -> str | None:
    token = context.token
    if token is None or token.role == "value":
        return None
    return keys.key_card(token.text, context.described) or keys.unread_key_card(token.text, context.described)


def _card_of_value_key(context: CursorContext) -> str | None:
    path = context.token.path if context.token else ()
    while path and isinstance(path[-1], int):
        path = path[:-1]
    described = describe(context.document, path)
    return keys.key_card(str(path[-1]), described) if path and described.key else None


def _naming_span(context: CursorContext, item: Item) -> Span | None:
    header, token = item.view.table.header, context.token
    if header.start <= context.inside < header.end:
        return Span(*context.part.place(header)[1:])
    if token is None:
        return None
    names = [step for step in token.path if isinstance(step, str)]
    if item.section == "roofline" or (len(names) > 1 and names[1] in _NAMING_KEYS):
        return Span(token.start, token.end)
    return None


def _is_another_key_of_a_launch(context: CursorContext) -> bool:
    is_table = context.mention is not None and len(context.mention.symbol.spelling) > 1
    return is_table and context.token is not None and context.token.path[-1] not in KERNEL.keys


def item_card(project: Project, document: Document, part: Part, item: Item) -> str | None:
    match item.section:
        case "device":
            return roofline.device_card(project, document, item.view)
        case "roofline":
            return roofline.roofline_card(project, document, item.view)
        case "rule":
            return units.rule_card(project, owners_for(project, document), part, item)
        case "runtime":
            return units.route_card(project, part, item)
        case "family":
            return units.family_card(project, part, item)
    own = next((each for each in part.checked.definitions if each.item is item.view.table), None)
    return (
        names.table_card(project, document, Mention(part, own))
        if own and item.section in (own.kind, "instance")
        else None
    )


def mention_card(context: CursorContext, mention: Mention) -> str | None:
    if named := traced_name(context):
        return named.mention and mention_card(named, named.mention)
    project, (part, symbol) = context.project, mention
    match symbol.kind:
        case "kernel" | "emitter":
            owners = owners_of_name(project, context.document, symbol.kind, symbol.name)
            owner = owners.of(symbol.kind, symbol.name)
            if symbol.defines and symbol.item:
                owner = Owner(mention, View(symbol.item, part.checked.root.checker))
            if owner or symbol.kind == "kernel":
                return units.listed_card(project, owners, symbol.kind, symbol.name, owner)
        case "source":
            return names.source_card(context.document, symbol.name)
        case "class":
            return names.class_card(project, symbol.name)
        case "setting":
            return names.setting_card(project, symbol.name)
        case "lever" | "file":
            return None
        case _:
            return name_card(project, context.document, mention)
    return None


def name_card(project: Project, document: Document, mention: Mention) -> str | None:
    kind, name = mention.symbol[:2]
    if path := named_files(project, kind).get(name):
        return names.file_card(project, kind, name, path)
    found = [mention.first] if mention.symbol.defines else definitions_of(project, document, mention)
    if not found:
        return None
    home = project.document(found[0].part.path) if kind_info(kind).scope == "linked" else None
    others = nearby_mentions(project, home, found[0].symbol.item, kind, name) if home else []
    return markup.card(definition_card(project, found[0]), names.given_values(project, others))


def definition_card(project: Project, definition: Mention) -> str:
    (part, symbol), item = definition, definition.item
    document = project.document(part.path)
    assert document
    is_entry = symbol.kind in ("rule", "route", "family", "device")
    card = item_card(project, document, part, item) if item and is_entry else None
    return card or names.table_card(project, document, definition)
