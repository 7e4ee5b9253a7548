"""Shows how far a long command has come, on standard error."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from circuit_ls.cli.output import tell

_SECONDS_BETWEEN_LINES = 2.0


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each step. A terminal gets a bar, and a log a line every few seconds."""
    if not sys.stderr.isatty():
        yield _liner(title, total)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)


def _liner(title: str, total: int) -> Callable[[], None]:
    steps, last = itertools.count(1), time.monotonic()

    def advance() -> None:
        nonlocal last
        done = next(steps)
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            tell(f"{title}: {done} of {total}")

    return advance
