"""This module shows the progress of a long command on standard error."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from circuit_ls.cli.streams import escaping_streams, tell, unescaped

_SECONDS_BETWEEN_LINES = 2.0


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields a function to call after each step."""
    with progress_of_unknown_total(title) as show:
        steps = itertools.count(1)
        show(0, total)
        yield lambda: show(next(steps), total)


@contextmanager
def progress_of_unknown_total(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with the steps done and their total. A terminal gets a bar, and a log a few lines."""
    if not sys.stderr.isatty():
        yield _line_printer(title)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(file=unescaped(sys.stderr))
    # The bar replaces the streams with its own, which would obey the escape sequences in a remark.
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar, escaping_streams():
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _line_printer(title: str) -> Callable[[int, int], None]:
    last = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal last
        if done and time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            tell(f"{title}: {done} of {total}")

    return show
