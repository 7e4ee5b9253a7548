"""Definitions, references and document links."""

from lsprotocol import types

from circuit_ls.ide.citations import links_in
from circuit_ls.ide.navigation import definitions_at, references_at
from circuit_ls.server.core import Server
from circuit_ls.server.features.common import locate


def definition(server: Server, params: types.DefinitionParams) -> list[types.Location] | None:
    if located := locate(server, params):
        file, spot = located
        return [file.location(place) for place in definitions_at(spot)] or None
    return None


def references(server: Server, params: types.ReferenceParams) -> list[types.Location] | None:
    if located := locate(server, params):
        file, spot = located
        return [file.location(place) for place in references_at(spot, params.context.include_declaration)]
    return None


def links(server: Server, params: types.DocumentLinkParams) -> list[types.DocumentLink] | None:
    file = server.checkouts.file(params.text_document.uri)
    if file is None:
        return None
    return [
        types.DocumentLink(file.range(*span), file.uri_of(path) + (f"#L{line}" if line else ""), tooltip=path)
        for span, path, line in links_in(file.project, file.path)
    ]
