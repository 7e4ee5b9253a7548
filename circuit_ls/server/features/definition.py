"""This module answers `textDocument/definition`."""

from lsprotocol import types

from circuit_ls.server.core import Server


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    def definition(params: types.DefinitionParams) -> list[types.Location] | None:
        from circuit_ls.ide.navigation import definitions_at

        file = server.checkouts.file(params.text_document.uri)
        cursor = file and file.cursor(params.position)
        if not (file and cursor):
            return None
        return [file.location(place) for place in definitions_at(cursor)] or None
