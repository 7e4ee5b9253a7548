"""This module answers `workspace/symbol`."""

from itertools import islice

from lsprotocol import types

from circuit_ls.server.capabilities import symbol_kind
from circuit_ls.server.core import Server

_MAX_SYMBOLS = 5000


def register(server: Server) -> None:
    @server.feature(types.WORKSPACE_SYMBOL)
    def workspace_symbol(params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
        from circuit_ls.ide.outline import symbols_in

        kinds = server.capability("workspace.symbol.symbol_kind.value_set")
        files = [server.checkouts.file_in(checkout, "") for checkout in server.checkouts.by_root.values()]
        return [
            types.SymbolInformation(file.location(place), name, symbol_kind(kind, kinds), container_name=container)
            for file in files
            for name, kind, container, place in islice(symbols_in(file.project, params.query), _MAX_SYMBOLS)
        ]
