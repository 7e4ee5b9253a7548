"""This module answers `textDocument/hover`."""

from lsprotocol import types

from circuit_ls.server.capabilities import markup
from circuit_ls.server.core import Server


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        from circuit_ls.ide.hovers.hover import hover_at
        from circuit_ls.ide.markup import stacked

        file = server.checkouts.file(params.text_document.uri)
        cursor = file and file.cursor(params.position)
        found = cursor and hover_at(cursor)
        if not (file and found):
            return None
        notes = [note(file, *found.planned) for note in server.hover_notes] if found.planned else []
        formats = server.capability("text_document.hover.content_format")
        return types.Hover(markup(stacked(found.markdown, *notes), formats), file.range(*found.span))
