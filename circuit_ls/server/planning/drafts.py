"""This module hands a drafted rule or recipe to the client as an edit. The server never writes a project's file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from lsprotocol import types

from circuit_ls.errors import UserError
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.core import Server
from circuit_ls.server.open_file import OpenFile
from circuit_ls.syntax.lines import LineIndex

if TYPE_CHECKING:
    from circuit_ls.background.tasks import Drafted


async def present_draft(
    server: Server, checkout: Checkout, buffers: Mapping[str, str], draft: Drafted, apply: bool
) -> dict[str, object]:
    """Returns a draft as a command's result, and applies it if asked to. It was drafted from `buffers`."""
    if checkout.reread(draft.changes):
        server.changed(checkout)
    if edited := [path for path in draft.changes if buffers.get(path) != checkout.buffers.get(path)]:
        raise UserError(f"{edited[0]} was edited while the draft was made; ask for it again")
    file = server.checkouts.file_in(checkout, draft.path)
    edit, location = _workspace_edit(file, draft), _first_todo(file, draft)
    if apply:
        await server.apply_edit(draft.label, edit)
    return {"label": draft.label, "edit": edit, "location": location, "notes": list(draft.notes)}


def _workspace_edit(file: OpenFile, draft: Drafted) -> types.WorkspaceEdit:
    edit = file.workspace_edit(draft.changes)
    new_files = [types.CreateFile(file.uri_of(path)) for path in draft.changes if not file.project.exists(path)]
    if not new_files:
        return edit
    edits = (
        types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri), each)
        for uri, each in (edit.changes or {}).items()
    )
    return types.WorkspaceEdit(document_changes=[*new_files, *edits])


def _first_todo(file: OpenFile, draft: Drafted) -> types.Location:
    """Returns where the draft's first `TODO` will be after the edit, or where the entry begins if it has none."""
    start, _, entry = min(draft.changes[draft.path])
    lead = entry[: entry.find("TODO")] if "TODO" in entry else entry[: len(entry) - len(entry.lstrip())]
    before = file.lines().text[:start] + lead
    lines = LineIndex(before, hide_bom=draft.path not in file.checkout.open)
    position = types.Position(*lines.position(len(before), file.encoding))
    return types.Location(file.uri_of(draft.path), types.Range(position, position))
