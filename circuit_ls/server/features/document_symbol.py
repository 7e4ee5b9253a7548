"""This module answers `textDocument/documentSymbol` with a file's outline."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lsprotocol import types

from circuit_ls.server.capabilities import symbol_kind
from circuit_ls.server.core import Server
from circuit_ls.server.open_file import OpenFile

if TYPE_CHECKING:
    from circuit_ls.ide.outline import Heading


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
    def document_symbol(
        params: types.DocumentSymbolParams,
    ) -> list[types.DocumentSymbol] | list[types.SymbolInformation] | None:
        from circuit_ls.ide.outline import outline_of

        file = server.checkouts.file(params.text_document.uri)
        if file is None:
            return None
        kinds = server.capability("text_document.document_symbol.symbol_kind.value_set")
        tree = [_symbol(file, heading, kinds) for heading in outline_of(file.project, file.path)]
        if server.capability("text_document.document_symbol.hierarchical_document_symbol_support"):
            return tree
        return list(_flattened(tree, params.text_document.uri, None))


def _symbol(file: OpenFile, heading: "Heading", kinds: Sequence[object] | None) -> types.DocumentSymbol:
    return types.DocumentSymbol(
        name=heading.name,
        kind=symbol_kind(heading.section, kinds),
        detail=heading.detail or None,
        range=file.range(*heading.span),
        selection_range=file.range(*heading.name_span),
        children=[_symbol(file, child, kinds) for child in heading.children] or None,
    )


def _flattened(
    tree: Sequence[types.DocumentSymbol], uri: str, container: str | None
) -> Iterator[types.SymbolInformation]:
    for each in tree:
        yield types.SymbolInformation(types.Location(uri, each.range), each.name, each.kind, container_name=container)
        yield from _flattened(each.children or (), uri, each.name)
