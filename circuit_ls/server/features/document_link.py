"""This module answers `textDocument/documentLink` with the files that a document cites."""

from lsprotocol import types

from circuit_ls.server.core import Server


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_DOCUMENT_LINK)
    def document_link(params: types.DocumentLinkParams) -> list[types.DocumentLink] | None:
        from circuit_ls.ide.citations import links_in

        file = server.checkouts.file(params.text_document.uri)
        if file is None:
            return None
        return [
            types.DocumentLink(file.range(*span), file.uri_of(path) + (f"#L{line}" if line else ""), tooltip=path)
            for span, path, line in links_in(file.project, file.path)
        ]
