"""This module starts a worker process, sends it tasks, and replaces it if it dies."""

import asyncio
import contextlib
import itertools
import logging
import os
import pickle
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import circuit_ls
from circuit_ls.background.process import GREETING, LENGTH, Reply, Request, frame
from circuit_ls.background.tasks import Task
from circuit_ls.errors import UserError

Result = TypeVar("Result")
Listener = Callable[[Any], None]

_ATTEMPTS = 3
_SECONDS_TO_STOP = 5.0
_PACKAGE = Path(circuit_ls.__file__).resolve().parent
# Ctrl-C reaches the whole process group, and only the owner should react to it.
_START = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[2:]
from circuit_ls.background.process import serve
serve(int(sys.argv[1]))
"""


class Worker:
    """A worker runs tasks one at a time, in order. Its process starts when it is needed, and again if it has died.

    A cancelled task stops between two plans. If that takes too long the process is killed, which loses its memo.
    """

    def __init__(self, niceness: int = 0) -> None:
        self._niceness = niceness
        self._process: Process | None = None
        self._turn = asyncio.Lock()
        self._numbers = itertools.count()
        self._unanswered: asyncio.Task[Reply | None] | None = None

    async def run(self, task: Task[Result], on_event: Listener = lambda _: None) -> Result:
        """Runs the task, and raises UserError if it does or if no process survives it. Cancelling stops the work."""
        async with self._turn:
            if self._unanswered:
                await asyncio.wait([self._unanswered])
            for _ in range(_ATTEMPTS):
                reply = await self._attempt(task, on_event)
                if reply and reply.kind == "failed":
                    raise reply.value
                if reply:
                    result: Result = reply.value
                    return result
        raise UserError(f"the planning process died {_ATTEMPTS} times in a row; the machine may be out of memory")

    def kill(self) -> None:
        # `Process.kill` may reap a process that has just died, which asyncio then logs as an error.
        if self._process and self._process.returncode is None:
            with contextlib.suppress(OSError):
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    async def close(self) -> None:
        self.kill()
        if self._unanswered:
            await asyncio.wait([self._unanswered])
        await self._reap()

    async def _reap(self) -> None:
        self.kill()
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
            await process.communicate()

    async def _attempt(self, task: Task[Any], on_event: Listener) -> Reply | None:
        """Sends the task once. The exchange outlives a cancelled call, so the stream never stops within a frame."""
        request, unwanted = Request(next(self._numbers), task), asyncio.Event()
        exchange = self._unanswered = asyncio.create_task(self._exchange(request, on_event, unwanted))
        try:
            return await asyncio.shield(exchange)
        except asyncio.CancelledError:
            unwanted.set()
            self._send(Request(request.number, None))
            overdue = asyncio.get_running_loop().call_later(_SECONDS_TO_STOP, self.kill)
            exchange.add_done_callback(lambda _: overdue.cancel())
            raise

    async def _exchange(self, request: Request, on_event: Listener, unwanted: asyncio.Event) -> Reply | None:
        """Returns the final reply, or None if the process died."""
        try:
            process = self._process or await self._start()
            if unwanted.is_set():
                return None
            self._send(request)
            while (reply := await _receive(process)).kind == "event":
                if not unwanted.is_set():
                    _tell(on_event, reply.value)
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            await self._reap()
            return None
        except OSError as error:
            return Reply("failed", UserError(f"the planning process cannot be started: {error}"))
        return reply

    async def _start(self) -> Process:
        python = (sys.executable, "-I", "-X", f"utf8={sys.flags.utf8_mode}")
        command = (*python, "-c", _START, str(self._niceness), *_import_path())
        self._process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, cwd=_PACKAGE)
        assert self._process.stdout
        await self._process.stdout.readuntil(GREETING)
        return self._process

    def _send(self, request: Request) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(frame(request))


async def _receive(process: Process) -> Reply:
    assert process.stdout
    (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
    reply: Reply = pickle.loads(await process.stdout.readexactly(length))
    return reply


def _tell(listener: Listener, event: object) -> None:
    try:
        listener(event)
    except Exception:
        logging.getLogger(__name__).exception("an event from a worker could not be handled")


def _import_path() -> list[str]:
    """Returns this process's import path without the working folder, which is usually the user's checkout."""
    folders = [Path(entry).resolve() for entry in sys.path]
    try:
        working = Path.cwd().resolve()
    except OSError:
        working = None
    return [str(folder) for folder in folders if folder != working or folder == _PACKAGE.parent]
