"""Code lenses, and the plan note under a rule's hover. Both answer at once, from what has been planned so far."""

from lsprotocol import types

from circuit_ls.ide.plans.anchors import Anchor
from circuit_ls.ide.plans.board import Board, Lens
from circuit_ls.server.core import Server
from circuit_ls.server.open_file import OpenFile
from circuit_ls.server.planning.surveyor import Surveyor


def register(server: Server, surveyor: Surveyor) -> None:
    @server.feature(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensOptions(resolve_provider=False))
    def code_lenses(params: types.CodeLensParams) -> list[object]:
        file = server.checkouts.file(params.text_document.uri)
        if file is None or file.checkout.root is None or not server.settings.background_planning:
            return []
        board = surveyor.boards.get(file.checkout) or Board()
        return [
            _converted(file, lens) for lens in board.lenses(file.project, file.path, surveyor.inputs(file.checkout))
        ]

    def hover_note(file: OpenFile, rule: str) -> str | None:
        board = surveyor.boards.get(file.checkout)
        return board.note(Anchor(file.path, "rule", rule), surveyor.inputs(file.checkout)) if board else None

    server.hover_notes.append(hover_note)


def _converted(file: OpenFile, lens: Lens) -> object:
    """As plain JSON, since lsprotocol's classes are slow to convert by the thousand."""
    start, end = (file.lines().position(offset, file.encoding) for offset in lens.place[1:])
    argument = {"uri": file.checkout.root_uri} | (
        {"hardware": lens.anchor.name} if lens.anchor.section == "device" else {}
    )
    # VS Code would draw `$(name)` as an icon.
    title = lens.title.replace("$(", "$ (")
    return {
        "range": {"start": {"line": start[0], "character": start[1]}, "end": {"line": end[0], "character": end[1]}},
        "command": {"title": title, "command": "circuit.report", "arguments": [argument]},
    }
