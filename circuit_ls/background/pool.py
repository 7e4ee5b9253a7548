"""This module hands tasks to worker processes, the most urgent first."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from circuit_ls.background.tasks import Task
from circuit_ls.background.worker import Listener, Worker

Result = TypeVar("Result")
_MOST_WORKERS = 8


@dataclass(eq=False)
class _Request:
    task: Task[Any]
    on_event: Listener
    answer: asyncio.Future[Any] = field(default_factory=asyncio.Future)


class WorkerPool:
    """A pool runs tasks by urgency. An interrupted task starts again later, and finds its earlier work in the memo."""

    def __init__(self, size: int, niceness: int = 0) -> None:
        self._workers = [Worker(niceness) for _ in range(size)]
        self._idle = list(self._workers)
        self._requests: list[_Request] = []  # These are waiting or running, in the order of arrival.
        self._running: dict[_Request, tuple[Worker, asyncio.Task[Any]]] = {}

    async def run(self, task: Task[Result], on_event: Listener = lambda _: None) -> Result:
        """Runs the task, and raises UserError if the task does. Cancelling the call stops the work."""
        request = _Request(task, on_event)
        self._requests.append(request)
        try:
            self._assign()
            result: Result = await request.answer
        finally:
            self._requests.remove(request)
            self._assign()
        return result

    def kill(self) -> None:
        for worker in self._workers:
            worker.kill()

    async def close(self) -> None:
        await asyncio.gather(*(worker.close() for worker in self._workers))

    def _assign(self) -> None:
        first = sorted(self._requests, key=lambda request: request.task.gives_way)[: len(self._workers)]
        for request in self._running.keys() - first:
            worker, attempt = self._running.pop(request)
            attempt.cancel()
            self._idle.append(worker)
        for request in first:
            if request not in self._running and not request.answer.done():
                worker = self._idle.pop()
                attempt = asyncio.create_task(worker.run(request.task, request.on_event))
                attempt.add_done_callback(partial(_pass_on, request.answer))
                self._running[request] = worker, attempt


def _pass_on(answer: asyncio.Future[Any], attempt: asyncio.Task[Any]) -> None:
    if attempt.cancelled():
        return
    error = attempt.exception()
    if answer.done():
        return
    if error:
        answer.set_exception(error)
    else:
        answer.set_result(attempt.result())


async def run_alone(task: Task[Result], on_event: Listener, niceness: int) -> Result:
    """Runs the task in a process that ends with it, and so gives its memory back."""
    worker = Worker(niceness)
    try:
        return await worker.run(task, on_event)
    finally:
        await worker.close()


def run_all(tasks: Sequence[Task[Result]], on_done: Callable[[], None]) -> list[Result]:
    """Runs the tasks on the machine's cores, and returns the results in order. The first failure stops the rest."""
    return asyncio.run(_run_all(tasks, on_done))


async def _run_all(tasks: Sequence[Task[Result]], on_done: Callable[[], None]) -> list[Result]:
    pool = WorkerPool(min(len(tasks), _cores(), _MOST_WORKERS))

    async def run(task: Task[Result]) -> Result:
        result = await pool.run(task)
        on_done()
        return result

    try:
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(run(task)) for task in tasks]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    finally:
        await pool.close()
    return [each.result() for each in running]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
