"""This module carries the protocol over standard input and output."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO

from circuit_ls.server.protocol import Protocol

_MAX_MESSAGE_BYTES = 2**28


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
    """Reserves the two streams for the protocol, and sends all other output, even a child's, to standard error."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return incoming, outgoing


def connect(protocol: Protocol, incoming: BinaryIO, outgoing: BinaryIO, on_lost: Callable[[], None]) -> None:
    """Reads messages in one daemon thread, because pygls's thread pool is slower and holds up the exit."""
    loop = asyncio.get_running_loop()
    protocol.set_writer(_Output(outgoing, on_lost))

    def read() -> None:
        with suppress(RuntimeError):  # This error means that the event loop has closed.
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
            if length > _MAX_MESSAGE_BYTES:
                logging.getLogger(__name__).error("a message of %d bytes is over the limit; giving up", length)
                return
            yield stream.read(length)
            length = 0
