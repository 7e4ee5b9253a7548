"""This module answers `textDocument/references`."""

from lsprotocol import types

from circuit_ls.server.core import Server


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_REFERENCES)
    def references(params: types.ReferenceParams) -> list[types.Location] | None:
        from circuit_ls.ide.navigation import references_at

        file = server.checkouts.file(params.text_document.uri)
        cursor = file and file.cursor(params.position)
        if not (file and cursor):
            return None
        return [file.location(place) for place in references_at(cursor, params.context.include_declaration)]
