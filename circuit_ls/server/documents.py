"""This module tracks the documents that the editor opens, edits and closes."""

from lsprotocol import types

from circuit_ls.server.buffers import Buffer
from circuit_ls.server.core import Server


def register(server: Server) -> None:
    checkouts = server.checkouts

    def open_(buffer: Buffer) -> None:
        close(buffer.uri)
        if opened := checkouts.open(buffer):
            server.changed(opened.checkout, opened.path)

    def close(uri: str) -> None:
        if opened := checkouts.close(uri):
            if opened.checkout.root:
                server.changed(opened.checkout, opened.path)
            else:
                server.drop(opened.checkout)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        open_(Buffer(document.uri, document.text, document.version))

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        opened = checkouts.opened(params.text_document.uri)
        if opened is None:
            return
        opened.buffer.edit(params.content_changes, params.text_document.version, checkouts.encoding)
        if checkouts.has_found_a_project(opened):
            open_(opened.buffer)
        else:
            checkouts.edited(opened)
            server.changed(opened.checkout, opened.path)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        close(params.text_document.uri)

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def did_change_files(_: types.DidChangeWatchedFilesParams) -> None:
        """Rereads every project, since the client may see changes that our watcher misses, as on a network drive."""
        for checkout in checkouts.by_root.values():
            server.reread(checkout)
