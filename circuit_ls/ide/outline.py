"""A file's entries by id: its outline, its folds, and the symbols of a whole project."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from circuit_ls.ide.described import Site, root_site
from circuit_ls.ide.hovers.units import reach_of
from circuit_ls.ide.overrides import OVERLAID, inherited
from circuit_ls.ide.owners import Owners, declared_in, owners_for, written
from circuit_ls.ide.rates import figure
from circuit_ls.ide.spot import Mention
from circuit_ls.project.layout import class_of
from circuit_ls.project.snapshot import Project
from circuit_ls.registry.checking import View
from circuit_ls.registry.document import Document, Part
from circuit_ls.registry.findings import Place
from circuit_ls.registry.symbols import Symbol
from circuit_ls.report.figures import shortest
from circuit_ls.syntax.editing import is_headed, last_end
from circuit_ls.syntax.nodes import Array, Span, Table

# The first of these that a table has is its name.
_NAMING_KEYS = ("id", "macro")
_NESTED_LISTS = ("param", "point", "workspace", "run", "require", "exempt")


class Heading(NamedTuple):
    name: str
    section: str  # the key that it stands under
    detail: str
    span: Span
    name_span: Span
    children: list["Heading"]


class Fold(NamedTuple):
    span: Span
    label: str | None = None
    label_at: int | None = None  # where the label is written


class Found(NamedTuple):
    name: str
    kind: str
    container: str
    place: Place


def outline_of(project: Project, path: str) -> list[Heading]:
    document = project.document(path)
    if document is None:
        return []
    owners, headings = owners_for(project, document), []
    for part in document.parts:
        for site in _tables_under(root_site(part.checked, document.format)):
            heading = _heading(part, site, owners)
            kind = OVERLAID.get(heading.section)
            if kind and (base := inherited(project, path, kind, heading.name)):
                heading = heading._replace(detail=_joined([heading.detail, f"overrides {class_of(base.part.path)}"]))
            headings.append(heading)
    return sorted(headings, key=lambda heading: heading.span)


def _tables_under(site: Site, keys: tuple[str, ...] | None = None) -> Iterator[Site]:
    for child in map(site.child, (key for key in site.node.value if keys is None or key in keys)):
        items = map(child.child, range(len(child.node.value))) if isinstance(child.node, Array) else [child]
        yield from (item for item in items if isinstance(item.node, Table))


def _heading(part: Part, site: Site, owners: Owners) -> Heading:
    table = site.node
    assert isinstance(table, Table)
    view, section = View(table, part.checked.root.checker), site.names[-1]
    keys = ("name",) if section in ("param", "workspace") else _NAMING_KEYS
    key = next((key for key in keys if (written(view, key) or "").strip()), None)
    span = _extent(part, site)
    name_span = Span(*part.place(table.value[key] if key else table.header)[1:])
    children = (_heading(part, child, owners) for child in _tables_under(site, _NESTED_LISTS) if len(site.names) == 1)
    return Heading(
        name=written(view, key) if key else _name_by_content(view, section),
        section=section,
        detail=_joined(_details(part, view, section, owners)),
        span=span,
        name_span=name_span if name_span.end <= span.end and name_span.start >= span.start else span,
        children=sorted(
            (child for child in children if span.start <= child.span.start < span.end), key=lambda child: child.span
        ),
    )


def _extent(part: Part, site: Site) -> Span:
    """Up to where another entry comes between the table and the rest of its sub-tables."""
    first = site.holder.keys[site.name].pair_start if site.holder else site.node.start
    start, end = part.entry.in_file(first, last_end(site.node))
    for piece, piece_start, next_start in zip(
        part.entry.pieces, part.entry.starts, part.entry.starts[1:], strict=False
    ):
        if start < piece_start + len(piece) < next_start:
            return Span(start, min(end, piece_start + len(piece.rstrip())))
    return Span(start, end)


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
        case _:
            words = []
    return f"{section} {', '.join(filter(None, words))}".rstrip()


def _details(part: Part, table: View, section: str, owners: Owners) -> Iterator[str | None]:
    if section == "device":
        gbps = figure(table, "memory_bandwidth_gbps")
        yield from (written(table, "name"), written(table, "class"), f"{shortest(gbps)} GB/s" if gbps else None)
    elif section in ("rule", "runtime", "family", "exempt"):
        declared = declared_in(part, table)
        unit = owners.group_unit(table) if section == "rule" else declared and declared.unit
        yield from (unit and unit.compute, written(table, "kind"), *reach_of(table))
    else:
        yield from (written(table, key) for key in ("kind", "how", "requires"))


def folds_of(project: Project, path: str) -> list[Fold]:
    """Tables under headers, and values. Those that take only one line are among them."""
    document = project.document(path)
    return [fold for part in document.parts for fold in _folds(document, part)] if document else []


def _folds(document: Document, part: Part) -> Iterator[Fold]:
    text = part.checked.root.checker.text
    for site in root_site(part.checked, document.format).walk():
        node = site.node
        if site.parent and isinstance(node, Table) and node.style == "header":
            name = written(View(node, part.checked.root.checker), "id")
            label = (name, part.place(node.value["id"]).start) if name else ()
            yield Fold(_extent(part, site), *label)
        elif site.parent and not is_headed(node) and text.find("\n", node.start, node.end) >= 0:
            yield Fold(Span(*part.place(node)[1:]))


def symbols_in(project: Project, query: str) -> Iterator[Found]:
    """What the registries define, if its name has the query's letters in order."""
    for document in filter(None, map(project.document, project.registry_paths)):
        owners = owners_for(project, document)
        for part in document.parts:
            for symbol in part.checked.definitions:
                if symbol.name.strip() and _has_in_order(symbol.name, query):
                    words = (symbol.kind, class_of(part.path), *_context(part, symbol, owners))
                    yield Found(symbol.name, symbol.kind, _joined(words), Mention(part, symbol).place)


def _context(part: Part, symbol: Symbol, owners: Owners) -> Iterable[str | None]:
    """The details of an entry for its id; for another name, the id of the entry that it is in."""
    item = Mention(part, symbol).item
    if item is None:
        return ()
    return _details(part, item.view, item.section, owners) if item.id == symbol.name else (item.id,)


def _joined(words: Iterable[str | None]) -> str:
    return " · ".join(filter(None, words))


def _has_in_order(name: str, query: str) -> bool:
    letters = iter(name.lower())
    return all(letter in letters for letter in "".join(query.lower().split()))
