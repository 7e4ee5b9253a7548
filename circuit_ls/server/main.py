"""This module assembles the server and runs it."""

import asyncio
import gc
import logging
import os
import signal
from contextlib import suppress
from typing import BinaryIO, NoReturn

from circuit_ls.server import documents, features, hint_refresh, lifecycle, planning
from circuit_ls.server.core import Server, call_each
from circuit_ls.server.transport import connect, take_stdio

_START_UP_SECONDS = 1.0


def serve() -> NoReturn:
    streams = take_stdio()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", force=True)
    # pygls is silenced because it warns of every late cancellation, and repeats what `report_server_error` logs.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    logging.getLogger("watchfiles").setLevel(logging.ERROR)
    gc.freeze()
    asyncio.run(_run(*streams))


def _collect_rarely() -> None:
    """Makes garbage collection rare, because a full one walks every parsed token and shows as a pause in typing."""
    gc.set_threshold(20_000, 20, 20)
    gc.enable()


async def _run(incoming: BinaryIO, outgoing: BinaryIO) -> NoReturn:
    server = Server()
    for module in (lifecycle, documents, features, hint_refresh, planning):
        module.register(server)
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # Windows does not support these handlers.
            asyncio.get_running_loop().add_signal_handler(number, server.finished.set)
    asyncio.get_running_loop().call_later(_START_UP_SECONDS, _collect_rarely)
    connect(server.protocol, incoming, outgoing, on_lost=server.finished.set)
    await server.finished.wait()
    call_each(server.on_exit)
    # The reader and watcher threads may be in native code, where a normal exit cannot end them.
    os._exit(0 if server.protocol.is_shut_down else 1)
