"""Carries the protocol over standard input and output, and ends the process when the editor goes."""

import asyncio
import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import copy_context
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.protocol import LanguageServerProtocol

_KEPT_BY_US = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_EXECUTE_COMMAND,
    types.EXIT,
)
_LARGEST_MESSAGE = 2**28


class Protocol(LanguageServerProtocol):
    def _get_handler(self, feature_name: str) -> Callable[[Any], Any]:
        """Passes over pygls's own handlers for documents, whose copy of the text is not exact, and for commands."""
        return self.fm.features[feature_name] if feature_name in _KEPT_BY_US else super()._get_handler(feature_name)

    @property
    def is_shut_down(self) -> bool:
        return self._shutdown

    def notify_plainly(self, method: str, params: dict[str, Any]) -> None:
        self._send_data({"jsonrpc": self.VERSION, "method": method, "params": params})

    def send_json(self, message: str) -> None:
        if self.writer:
            self.writer.write(f"Content-Length: {len(message)}\r\n\r\n{message}".encode("ascii"))

    def receive(self, body: bytes) -> None:
        """Unlike pygls, it answers a request that it cannot read, so that the client does not wait for ever."""
        data = None
        try:
            data = json.loads(body)
            self._dispatch(self.structure_message(data))
        except (ValueError, TypeError, AttributeError, RecursionError, JsonRpcException) as error:
            logging.getLogger(__name__).warning("a malformed message was dropped: %r", error.__cause__ or error)
            if isinstance(data, dict) and "method" in data and isinstance(data.get("id"), int | str):
                failure = JsonRpcInvalidParams("the parameters are not those that the protocol gives this method")
                self._send_response(data["id"], error=failure.to_response_error())

    def _dispatch(self, message: Any) -> None:
        """As `handle_message`, whose tests of the message's kind take longer than most requests do."""
        if self._shutdown or not hasattr(message, "method"):
            self.handle_message(message)
        elif hasattr(message, "id"):
            copy_context().run(self._handle_request, message.id, message.method, message.params)
        else:
            copy_context().run(self._handle_notification, message.method, message.params)


class _Output:
    def __init__(self, stream: BinaryIO, on_lost: Callable[[], None]) -> None:
        self._stream = stream
        self._on_lost = on_lost

    def write(self, data: bytes) -> None:
        try:
            self._stream.write(data)
            self._stream.flush()
        except OSError:
            self._on_lost()

    def close(self) -> None:
        self._stream.close()


def take_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Keeps the two streams for the protocol. Whatever else prints, here or in a child, goes to standard error."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return incoming, outgoing


def connect(protocol: Protocol, incoming: BinaryIO, outgoing: BinaryIO, on_lost: Callable[[], None]) -> None:
    """One daemon thread reads whole messages. pygls's pool takes three turns for each, and holds up the exit."""
    loop = asyncio.get_running_loop()
    protocol.set_writer(_Output(outgoing, on_lost))

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            try:
                for body in _messages(incoming):
                    loop.call_soon_threadsafe(protocol.receive, body)
            finally:
                loop.call_soon_threadsafe(on_lost)

    threading.Thread(target=read, daemon=True).start()


def _messages(stream: BinaryIO) -> Iterator[bytes]:
    length = 0
    while line := stream.readline():
        name, _, value = line.strip().partition(b":")
        if name.lower() == b"content-length" and value.strip().isdigit() and len(value) < 20:
            length = int(value)
        elif not name and length:
            if length > _LARGEST_MESSAGE:
                logging.getLogger(__name__).error("a message of %d bytes is over the limit; giving up", length)
                return
            yield stream.read(length)
            length = 0
