"""This module answers `textDocument/rename`, and the `textDocument/prepareRename` that comes before it."""

from collections.abc import Iterator
from contextlib import contextmanager

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from circuit_ls.server.core import Server


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
    def prepare_rename(params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder | None:
        from circuit_ls.ide.rename import renamed_at

        file = server.checkouts.file(params.text_document.uri)
        cursor = file and file.cursor(params.position)
        if not (file and cursor and cursor.mention):
            return None
        with _refusal_as_failure():
            span, name = renamed_at(cursor)
        return types.PrepareRenamePlaceholder(file.range(*span), name)

    @server.feature(types.TEXT_DOCUMENT_RENAME)
    def rename(params: types.RenameParams) -> types.WorkspaceEdit | None:
        from circuit_ls.ide.renaming.links import rename_through_links

        file = server.checkouts.file(params.text_document.uri)
        cursor = file and file.cursor(params.position)
        if not (file and cursor):
            return None
        with _refusal_as_failure():
            return file.workspace_edit(rename_through_links(cursor, params.new_name, file.checkout.file_of))


@contextmanager
def _refusal_as_failure() -> Iterator[None]:
    from circuit_ls.ide.renaming import RenameError

    try:
        yield
    except RenameError as error:
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None
