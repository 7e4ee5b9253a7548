"""This module shows a request's progress in the editor, and lets the user cancel it there."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from circuit_ls.server.core import Server

if TYPE_CHECKING:
    from circuit_ls.background.tasks import Progress

_PATIENCE_SECONDS = 1.0


@asynccontextmanager
async def progress(
    server: Server, title: str, token: types.ProgressToken | None
) -> AsyncIterator[Callable[[Progress], None]]:
    """Yields a function that reports progress. `token` is the client's own, if it sent one."""
    bar, request = server.work_done_progress, asyncio.current_task()
    shown = await _new_token(server) if token is None else token
    if shown is None or request is None:
        yield lambda _: None
        return
    bar.begin(shown, types.WorkDoneProgressBegin(title, cancellable=True, percentage=0))
    bar.tokens[shown].add_done_callback(lambda _: request.cancel())
    try:
        yield lambda event: bar.report(
            shown, types.WorkDoneProgressReport(message=event.doing, percentage=100 * event.done // event.total)
        )
    finally:
        bar.end(shown, types.WorkDoneProgressEnd())


async def _new_token(server: Server) -> str | None:
    if not server.capability("window.work_done_progress"):
        return None
    token = str(uuid.uuid4())
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await server.window_work_done_progress_create_async(types.WorkDoneProgressCreateParams(token))
    except (JsonRpcException, TimeoutError):
        return None
    return token
