"""This package has one module for each request. A handler finds the document, asks `ide`, and converts the answer.

Handlers import `ide` when they are first called, so that the first diagnostics do not wait for it.
"""

from circuit_ls.server.core import Server
from circuit_ls.server.features import (
    code_action,
    completion,
    definition,
    document_link,
    document_symbol,
    execute_command,
    folding_range,
    hover,
    inlay_hint,
    references,
    rename,
    workspace_symbol,
)


def register(server: Server) -> None:
    for module in (
        code_action,
        completion,
        definition,
        document_link,
        document_symbol,
        execute_command,
        folding_range,
        hover,
        inlay_hint,
        references,
        rename,
        workspace_symbol,
    ):
        module.register(server)
