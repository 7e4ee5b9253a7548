"""This module answers `textDocument/inlayHint`."""

from lsprotocol import types

from circuit_ls.server.core import Server
from circuit_ls.syntax.nodes import Span


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    def inlay_hint(params: types.InlayHintParams) -> list[types.InlayHint] | None:
        from circuit_ls.ide.hints import hints_in

        file = server.checkouts.file(params.text_document.uri)
        if file is None:
            return None
        span = Span(file.offset(params.range.start), file.offset(params.range.end))
        return [
            types.InlayHint(file.range(offset, offset).start, label, types.InlayHintKind.Type, padding_left=True)
            for offset, label in hints_in(file.project, file.path, span)
        ]
