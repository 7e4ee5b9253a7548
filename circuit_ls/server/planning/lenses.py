"""This module serves code lenses and the plan notes of hovers, from what has been planned so far."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lsprotocol import types

from circuit_ls.server.core import Server
from circuit_ls.server.open_file import OpenFile
from circuit_ls.server.planning.planners import Planners

if TYPE_CHECKING:
    from circuit_ls.background.results import Lens


def register(server: Server, planners: Planners) -> None:
    @server.feature(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensOptions(resolve_provider=False))
    async def code_lenses(params: types.CodeLensParams) -> list[object]:
        file = server.checkouts.file(params.text_document.uri)
        if file and file.checkout.root:
            await planners.of(file.checkout).check_lenses()
            file = server.checkouts.file(params.text_document.uri)  # It may have been edited during the wait.
        if file is None or file.checkout.root is None or not server.settings.background_planning:
            return []
        return [_lens_json(file, lens) for lens in planners.of(file.checkout).lenses(file.project, file.path)]

    def hover_note(file: OpenFile, section: str, name: str) -> str | None:
        return planners.of(file.checkout).note(file.path, section, name) if file.checkout.root else None

    server.hover_notes.append(hover_note)


def _lens_json(file: OpenFile, lens: Lens) -> object:
    """Returns plain JSON, since lsprotocol's classes are slow to convert by the thousand."""
    start, end = (file.lines().position(offset, file.encoding) for offset in lens.place[1:])
    argument = {"uri": file.checkout.root_uri}
    if lens.anchor.section == "device":
        argument["hardware"] = lens.anchor.name
    # VS Code would draw `$(name)` as an icon.
    title = lens.title.replace("$(", "$ (")
    return {
        "range": {"start": {"line": start[0], "character": start[1]}, "end": {"line": end[0], "character": end[1]}},
        "command": {"title": title, "command": "circuit.report", "arguments": [argument]},
    }
