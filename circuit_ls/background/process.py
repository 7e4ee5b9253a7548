"""This module is the main loop of a worker, which takes requests until its owner goes away.

The two talk over the worker's standard streams. Each message is a pickle, sent after its length.
"""

import gc
import os
import pickle
import queue
import struct
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from circuit_ls.background.tasks import Task
from circuit_ls.errors import RefusedError, UserError

# Planning makes millions of objects and few cycles, so collecting at the default pace only slows it.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
# Start-up hooks may print before the worker has moved its standard output aside. Frames begin after this.
GREETING = b"\0circuit-ls worker\0"
LENGTH = struct.Struct("!Q")


class Request(NamedTuple):
    number: int
    task: Task[Any] | None  # None cancels the task of that number.


class Reply(NamedTuple):
    """A request is answered by any number of events, and then by one reply of another kind."""

    kind: Literal["event", "done", "cancelled", "failed"]
    value: Any = None


def frame(message: Request | Reply) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


class _Cancelled(BaseException):
    """This is not an Exception, so that no handler on the way mistakes it for an error."""


class _Channel:
    """The channel takes the standard streams for itself, so that nothing printed or spawned can disturb them."""

    def __init__(self) -> None:
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.requests = queue.SimpleQueue[Request]()
        self._cancelled = -1
        self._write(GREETING)
        threading.Thread(target=self._listen, daemon=True).start()

    def reply(self, reply: Reply) -> None:
        self._write(frame(reply))

    def tell(self, event: object) -> None:
        self.reply(Reply("event", event))

    def check_cancelled(self, request: Request) -> None:
        if self._cancelled == request.number:
            raise _Cancelled

    def _listen(self) -> None:
        """Reads requests until the input ends, which it does with the owner, however that was killed."""
        try:
            while header := self._input.read(LENGTH.size):
                request: Request = pickle.loads(self._input.read(*LENGTH.unpack(header)))
                if request.task is None:
                    self._cancelled = request.number
                else:
                    self.requests.put(request)
        finally:
            os._exit(0)

    def _write(self, data: bytes) -> None:
        try:
            self._output.write(data)
            self._output.flush()
        except OSError:
            os._exit(0)


def serve(niceness: int) -> None:
    if hasattr(os, "nice"):
        os.nice(niceness)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # These are imported before the listener starts to unpickle, because two threads that import can deadlock.
    from circuit_ls.background.handlers import perform
    from circuit_ls.background.snapshots import RecentProjects

    channel, projects = _Channel(), RecentProjects()
    while True:
        request = channel.requests.get()
        assert request.task
        check_cancelled = partial(channel.check_cancelled, request)
        channel.reply(_outcome(partial(perform, request.task, projects, check_cancelled, channel.tell)))
        if channel.requests.empty():
            gc.collect(0)  # Collecting while idle keeps the pause out of the next report.


def _outcome(work: Callable[[], object]) -> Reply:
    """Errors go back as their base classes, which the owner can unpickle without importing the planner."""
    try:
        return Reply("done", work())
    except _Cancelled:
        return Reply("cancelled")
    except UserError as error:
        return Reply("failed", (RefusedError if isinstance(error, RefusedError) else UserError)(str(error)))
    except MemoryError:
        return Reply("failed", UserError("the planning process ran out of memory"))
    except Exception as error:
        traceback.print_exc()
        return Reply("failed", UserError(f"internal error while planning: {error!r}"))
