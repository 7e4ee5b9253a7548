"""textDocument/hover."""

from lsprotocol import types

from circuit_ls.ide.hovers.hover import hover_at
from circuit_ls.ide.markup import stacked
from circuit_ls.server.core import Server
from circuit_ls.server.features.common import locate, markdown


def hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    located = locate(server, params)
    found = located and hover_at(located[1])
    if not (located and found):
        return None
    file = located[0]
    notes = [note(file, found.rule_id) for note in server.hover_notes] if found.rule_id else []
    return types.Hover(markdown(stacked(found.markdown, *notes)), file.range(*found.span))
