"""The editing requests. A handler finds the document, asks `ide`, and converts the answer."""

from importlib import import_module
from typing import Any

from lsprotocol import types

from circuit_ls.server.core import Server

# The method, its handler as `module.function`, and its options.
_REQUESTS: list[tuple[str, str, object]] = [
    (types.TEXT_DOCUMENT_HOVER, "hover.hover", None),
    (
        types.TEXT_DOCUMENT_COMPLETION,
        "completion.completion",
        types.CompletionOptions(trigger_characters=['"', "[", "{", ".", ":", "/"]),
    ),
    (types.TEXT_DOCUMENT_DEFINITION, "navigation.definition", None),
    (types.TEXT_DOCUMENT_REFERENCES, "navigation.references", None),
    (types.TEXT_DOCUMENT_DOCUMENT_LINK, "navigation.links", None),
    (types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, "structure.outline", None),
    (types.WORKSPACE_SYMBOL, "structure.symbols", None),
    (types.TEXT_DOCUMENT_FOLDING_RANGE, "structure.folds", None),
    (types.TEXT_DOCUMENT_INLAY_HINT, "structure.hints", None),
    (
        types.TEXT_DOCUMENT_CODE_ACTION,
        "editing.code_actions",
        types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix]),
    ),
    (types.TEXT_DOCUMENT_PREPARE_RENAME, "editing.prepare_rename", None),
    (types.TEXT_DOCUMENT_RENAME, "editing.rename", None),
]


def register(server: Server) -> None:
    for method, handler, options in _REQUESTS:
        _add(server, method, handler, options)


def _add(server: Server, method: str, handler: str, options: object) -> None:
    module, function = handler.split(".")

    @server.feature(method, options)
    def handle(params: Any) -> Any:
        # Imported on first use, so that the first diagnostics do not wait for it.
        return getattr(import_module(f"{__name__}.{module}"), function)(server, params)
