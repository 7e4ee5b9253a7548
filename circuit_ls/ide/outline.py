"""This module lists entries by id, for the outline of a file and for the symbols of a whole project."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from circuit_ls.formats.layout import class_of
from circuit_ls.formats.schema.checking import View, span_of
from circuit_ls.formats.schema.document import Format, Part
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.symbols import Symbol
from circuit_ls.formats.schema.types import MapOf
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.ide.described import TypedNode, typed_root
from circuit_ls.ide.folds import unbroken
from circuit_ls.ide.hovers.units import reach_of
from circuit_ls.ide.index import all_documents
from circuit_ls.ide.overrides import OVERLAID, inherited
from circuit_ls.ide.owners import Owners, owners_for, written
from circuit_ls.ide.rates import figure
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.report.figures import shortest
from circuit_ls.syntax.editing import is_headed, last_end
from circuit_ls.syntax.nodes import Span

# A table that defines no symbol is named by the first of these keys that it has.
_NAMING_KEYS = ("id", "macro", "match")
# These tables are listed even when they are not written under headers.
_INLINE_CHILDREN = ("param", "point", "workspace", "run", "require", "exempt", "node", "state")


class Heading(NamedTuple):
    name: str
    section: str  # This is the key that holds the table.
    detail: str
    span: Span
    name_span: Span
    children: list["Heading"]


class Found(NamedTuple):
    name: str
    kind: str
    container: str
    place: Place


def outline_of(project: Project, path: str) -> list[Heading]:
    document = project.document(path)
    if document is None:
        return []
    headings = []
    for part, heading in document.collect(_headings, _outline_context(project, path)):
        kind = OVERLAID.get(heading.section)
        if kind and (base := inherited(project, path, kind, heading.name)):
            heading = heading._replace(detail=_joined([heading.detail, f"overrides {class_of(base.part.path)}"]))
        headings.append(_placed(part, heading))
    return sorted(headings, key=lambda heading: heading.span)


@memoized
def _outline_context(project: Project, path: str) -> tuple[Format, Owners]:
    document = project.document(path)
    assert document
    owners = owners_for(project, document)
    owners.of_kind("kernel")
    return document.format, owners


def _placed(part: Part, heading: Heading) -> Heading:
    """Converts a heading to file offsets. It drops a name or child outside the heading, which editors refuse."""
    span, name = unbroken(part, heading.span), Span(*part.entry.in_file(*heading.name_span))
    children = sorted((_placed(part, child) for child in heading.children), key=lambda child: child.span)
    within = [child for child in children if _holds(span, child.span)]
    return Heading(*heading[:3], span, name if _holds(span, name) else span, within)


def _holds(outer: Span, inner: Span) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def _headings(entry: CheckedEntry, context: tuple[Format, Owners]) -> Iterator[Heading]:
    format_, owners = context
    for typed in _tables_under(typed_root(entry, format_)):
        # Under a key such as `block`, each table is an entry with a name of its own.
        named = [each for each in _tables_under(typed) if each.shape] if typed.shape is None else []
        is_map_of_entries = named and len(named) == len(typed.node.value) and is_headed(named[0].node)
        yield from (_heading(each, owners) for each in (named if is_map_of_entries else [typed]))


def _tables_under(typed: TypedNode) -> Iterator[TypedNode]:
    return (table for key in typed.node.value for table in typed.child(key).tables())


def _heading(typed: TypedNode, owners: Owners) -> Heading:
    view, section = typed.view, typed.name
    table, key = view.table, typed.holder and typed.holder.keys[section]
    span = Span(key.pair_start if key else table.start, last_end(table))
    # The values of a misplaced table have not been checked, so the heading shows none of them.
    if typed.shape is None or (typed.parent and typed.parent.node in typed.checker.failed):
        return Heading(section if section.strip() else '""', "", "", span, table.header, [])
    nested = (each for each in _tables_under(typed) if each.holder is None)
    children = [_heading(each, owners) for each in nested if is_headed(each.node) or each.name in _INLINE_CHILDREN]
    if key and isinstance(typed.described.holder, MapOf):
        return Heading(section if section.strip() else '""', typed.names[-2], "", span, span_of(key), children)
    name, name_span = _name_of(typed)
    return Heading(name, section, _joined(details_of(view, section, owners)), span, name_span, children)


def _name_of(typed: TypedNode) -> tuple[str, Span]:
    view, symbol = typed.view, typed.definition
    if symbol and symbol.name.strip():
        return symbol.name, symbol.token
    if key := next((key for key in _NAMING_KEYS if (written(view, key) or "").strip()), None):
        return written(view, key), span_of(view.table.value[key])
    return _name_by_content(view, typed.name), view.table.header


def _name_by_content(table: View, section: str) -> str:
    match section:
        case "point":
            words = [f"{name}={value}" for name, value in (table.get("values") or {}).items()]
        case "require" | "exempt":
            words = table.get("ops") or []
        case "legacy_path":
            words = [written(table, "arch"), written(table, "layer_kind")]
        case "run":
            words = [f"{key}={ends[0]}–{ends[1]}" for key in ("k", "n") if (ends := table.get(key))]
        case "pair" | "contract" | "m":
            words = table.get("rules") or [written(table, key) for key in ("family", "op", "kernel", "regime")]
        case _:
            words = []
    return f"{section} {', '.join(filter(None, words))}".rstrip()


def details_of(table: View, section: str, owners: Owners) -> Iterator[str | None]:
    if section == "device":
        gbps = figure(table, "memory_bandwidth_gbps")
        yield from (written(table, "name"), written(table, "class"), f"{shortest(gbps)} GB/s" if gbps else None)
    elif section in ("rule", "runtime", "family", "exempt"):
        unit = owners.group_unit(table) if section == "rule" else None
        yield from (unit and unit.compute, written(table, "compute"), written(table, "kind"), *reach_of(table))
    else:
        yield from (written(table, key) for key in ("op", "role", "kind", "how", "requires", "checkpoint", "target"))


def symbols_in(project: Project, query: str) -> Iterator[Found]:
    """Yields the defined names that contain the query's letters in order."""
    for document in all_documents(project):
        owners = owners_for(project, document)
        for part in document.parts:
            for symbol in part.checked.definitions:
                if symbol.name.strip() and _has_in_order(symbol.name, query) and Mention(part, symbol).is_definition:
                    words = (symbol.kind, class_of(part.path), *_context(part, symbol, owners))
                    yield Found(symbol.name, symbol.kind, _joined(words), Mention(part, symbol).place)


def _context(part: Part, symbol: Symbol, owners: Owners) -> Iterable[str | None]:
    """Returns the entry's details if the symbol is its id, and otherwise the id of the entry around the symbol."""
    item = Mention(part, symbol).item
    own = next((each for each in part.checked.definitions if each.item is symbol.item), symbol)
    if item and (item.id or own.name) == symbol.name:
        return details_of(item.view, item.section, owners)
    return [(item and item.id) or (own.name if symbol.item else part.path)]


def _joined(words: Iterable[str | None]) -> str:
    return " · ".join(filter(None, words))


def _has_in_order(name: str, query: str) -> bool:
    letters = iter(name.lower())
    return all(letter in letters for letter in "".join(query.lower().split()))
