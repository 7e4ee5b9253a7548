"""The outline, workspace symbols, folds and inlay hints."""

from collections.abc import Iterator, Sequence
from itertools import islice

from lsprotocol import types

from circuit_ls.ide.folds import folds_of
from circuit_ls.ide.hints import hints_in
from circuit_ls.ide.outline import Heading, outline_of, symbols_in
from circuit_ls.server.core import Server
from circuit_ls.server.features.common import client_can
from circuit_ls.server.open_file import OpenFile
from circuit_ls.syntax.nodes import Span

_KINDS = {
    "rule": types.SymbolKind.Method,
    "runtime": types.SymbolKind.Event,
    "route": types.SymbolKind.Event,
    "family": types.SymbolKind.Class,
    "device": types.SymbolKind.Struct,
    "kernel": types.SymbolKind.Function,
    "emitter": types.SymbolKind.Function,
    "param": types.SymbolKind.TypeParameter,
    "source": types.SymbolKind.Constant,
}
_MOST_SYMBOLS = 5000


def outline(
    server: Server, params: types.DocumentSymbolParams
) -> list[types.DocumentSymbol] | list[types.SymbolInformation] | None:
    file = server.checkouts.file(params.text_document.uri)
    if file is None:
        return None
    tree = [_symbol(file, heading) for heading in outline_of(file.project, file.path)]
    if client_can(server, "document_symbol.hierarchical_document_symbol_support"):
        return tree
    return list(_flattened(tree, params.text_document.uri, None))


def _flattened(
    tree: Sequence[types.DocumentSymbol], uri: str, container: str | None
) -> Iterator[types.SymbolInformation]:
    for each in tree:
        yield types.SymbolInformation(types.Location(uri, each.range), each.name, each.kind, container_name=container)
        yield from _flattened(each.children or (), uri, each.name)


def _symbol(file: OpenFile, heading: Heading) -> types.DocumentSymbol:
    return types.DocumentSymbol(
        name=heading.name,
        kind=_KINDS.get(heading.section, types.SymbolKind.Object),
        detail=heading.detail or None,
        range=file.range(*heading.span),
        selection_range=file.range(*heading.name_span),
        children=[_symbol(file, child) for child in heading.children] or None,
    )


def symbols(server: Server, params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
    found = []
    for checkout in server.checkouts.by_root.values():
        file = server.checkouts.file_in(checkout, "")
        for name, kind, container, place in islice(symbols_in(file.project, params.query), _MOST_SYMBOLS):
            symbol_kind = _KINDS.get(kind, types.SymbolKind.Object)
            found.append(types.SymbolInformation(file.location(place), name, symbol_kind, container_name=container))
    return found


def folds(server: Server, params: types.FoldingRangeParams) -> list[types.FoldingRange] | None:
    file = server.checkouts.file(params.text_document.uri)
    if file is None:
        return None
    shows_labels, line_of = client_can(server, "folding_range.folding_range.collapsed_text"), file.lines().line_of
    ranges = []
    for span, label, has_label_below in folds_of(file.project, file.path):
        first, last = map(line_of, span)
        # An editor that cannot label a fold keeps its first line in sight, so that line is the id's.
        if has_label_below and not shows_labels:
            first += 1
        if first < last:
            ranges.append(types.FoldingRange(first, last, collapsed_text=label))
    return ranges


def hints(server: Server, params: types.InlayHintParams) -> list[types.InlayHint] | None:
    file = server.checkouts.file(params.text_document.uri)
    if file is None:
        return None
    span = Span(file.offset(params.range.start), file.offset(params.range.end))
    return [
        types.InlayHint(file.range(offset, offset).start, label, types.InlayHintKind.Type, padding_left=True)
        for offset, label in hints_in(file.project, file.path, span)
    ]
