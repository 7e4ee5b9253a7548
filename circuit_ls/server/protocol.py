"""This module adds to pygls the rules of LSP 3.17 that it leaves out, using only its public members."""

import json
import logging
from enum import Enum, EnumType

from cattrs import Converter
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, default_converter

# pygls's own handlers keep an inexact copy of each text, cannot cancel a command, and leave workers running at exit.
_REPLACED_HANDLERS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_EXECUTE_COMMAND,
    types.EXIT,
)


class Protocol(LanguageServerProtocol):
    def __init__(self, server: LanguageServer, converter: Converter) -> None:
        super().__init__(server, converter)
        self.is_initialized = False
        self.is_shut_down = False
        for method in _REPLACED_HANDLERS:
            del self.fm.builtin_features[method]

    def send_json(self, message: dict[str, object]) -> None:
        """Sends a message that is already made of JSON values, without the conversion that pygls would try on it."""
        if self.writer:
            body = json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":"), check_circular=False)
            self.writer.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode("ascii"))

    def receive(self, body: bytes) -> None:
        """Handles one message. Unlike pygls, it answers even a malformed request, so the client never waits forever."""
        data = None
        try:
            data = json.loads(body)
            method = data.get("method")
            if refusal := self._refusal(method):
                self._refuse(data, *refusal)
                return
            self.handle_message(self.structure_message(data))
        except (ValueError, TypeError, AttributeError, RecursionError, JsonRpcException) as error:
            logging.getLogger(__name__).warning("a malformed message was dropped: %r", error.__cause__ or error)
            reason = "the parameters are not those that the protocol gives this method"
            self._refuse(data, types.ErrorCodes.InvalidParams, reason)
        else:
            self.is_initialized |= method == types.INITIALIZE
            self.is_shut_down |= method == types.SHUTDOWN

    def _refusal(self, method: object) -> tuple[types.ErrorCodes, str] | None:
        if method == types.EXIT:
            return None
        if self.is_shut_down:
            return types.ErrorCodes.InvalidRequest, "the server has been shut down"
        if method == types.INITIALIZE and self.is_initialized:
            return types.ErrorCodes.InvalidRequest, "`initialize` may be sent only once"
        if method != types.INITIALIZE and not self.is_initialized:
            return types.ErrorCodes.ServerNotInitialized, "`initialize` must come first"
        return None

    def _refuse(self, data: object, code: types.ErrorCodes, reason: str) -> None:
        """Sends an error response if the message is a request. A notification or a response gets no answer."""
        if isinstance(data, dict) and "method" in data and isinstance(data.get("id"), int | str):
            self.send_json({"id": data["id"], "error": {"code": code, "message": reason}})


def tolerant_converter() -> Converter:
    """Returns a converter that passes unknown enum values through unchanged, since a client may be newer than us."""
    converter: Converter = default_converter()  # type: ignore[no-untyped-call]
    # Detailed validation makes the converter slower to generate, and its errors are never shown.
    converter.detailed_validation = False
    for kind in vars(types).values():
        if isinstance(kind, EnumType):
            converter.register_structure_hook(kind, _member_or_value)
            converter.register_unstructure_hook(kind, lambda member: getattr(member, "value", member))
    return converter


def _member_or_value(value: object, kind: type[Enum]) -> object:
    try:
        return kind(value)
    except ValueError:
        return value
