"""This module notices changes on disk. Neovim on Linux offers no file watching, so the server does its own."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from circuit_ls.server.checkout import Checkout

_QUIET_MS = 60
_LONGEST_WAIT_MS = 300  # This caps the wait for a pause in events, which a busy log file would never allow.
_FIRST_REPORT_MS = 500


class Watcher:
    """The watcher watches the folders on the way to each path that a checkout has read, but never whole trees.

    `on_change` is called after the checkout has reread what changed, and only if the content differs.
    """

    def __init__(self, on_change: Callable[[Checkout], None]) -> None:
        self._on_change = on_change
        self._watches: dict[Checkout, _Watch] = {}

    def follow(self, checkout: Checkout) -> None:
        """Extends the watch to whatever the checkout has read since the last call."""
        if checkout.root is None:
            return
        if checkout not in self._watches:
            self._watches[checkout] = _Watch(checkout, checkout.root, lambda: self._on_change(checkout))
        self._watches[checkout].follow()

    def drop(self, checkout: Checkout) -> None:
        if watch := self._watches.pop(checkout, None):
            watch.stop.set()


class _Watch:
    def __init__(self, checkout: Checkout, root: Path, on_change: Callable[[], None]) -> None:
        self.stop = threading.Event()
        self._checkout = checkout
        self._root = root
        self._on_change = on_change
        self._followed: set[str] = set()
        self._folders: frozenset[str] = frozenset()

    def follow(self) -> None:
        disk, links = self._checkout.disk, self._checkout.links
        paths = {*disk.texts, *disk.listings, *links.routes}
        if paths != self._followed:
            self._followed = paths
            self._update_folders()

    def _update_folders(self, restart: bool = False) -> None:
        disk, links = self._checkout.disk, self._checkout.links
        steps = {step for path in self._followed for step in links.route(path).steps}
        wanted = {*map(os.path.dirname, steps), *(links.route(path).end for path in disk.listings)}
        folders = frozenset(each for each in filter(os.path.isdir, wanted) if Path(each).is_relative_to(self._root))
        if restart or folders != self._folders:
            self._folders = folders
            self.stop.set()
            self.stop = threading.Event()
            arguments = (folders, self.stop, asyncio.get_running_loop())
            threading.Thread(target=self._watch, args=arguments, daemon=True).start()

    def _watch(self, folders: frozenset[str], stop: threading.Event, loop: asyncio.AbstractEventLoop) -> None:
        def report(changed: set[str] | None) -> None:
            with suppress(RuntimeError):  # This error means that the event loop has closed.
                loop.call_soon_threadsafe(self._on_events, changed)

        for polling in (None, True):
            try:
                _watch_folders(list(filter(os.path.isdir, folders)), stop, polling, report)
                return
            except (OSError, RuntimeError) as error:
                logging.getLogger(__name__).warning("cannot watch %s: %s", self._root, error)

    def _on_events(self, changed: set[str] | None) -> None:
        """Rereads the changed paths. None means that watching has just begun, so every path is read again."""
        if self.stop.is_set():
            return
        self.follow()
        has_changed = self._checkout.reread(None if changed is None else self._reached_by(changed))
        # The system treats a recreated folder as a new one, so its watch must be restarted.
        was_replaced = not self._folders.isdisjoint(changed or ())
        if has_changed or was_replaced or changed is None or any(map(os.path.isdir, changed)):
            self._update_folders(restart=was_replaced)
        if has_changed:
            self._on_change()

    def _reached_by(self, changed: set[str]) -> set[str]:
        """Returns the project's paths that lead through a changed path, or to the folder that holds one."""
        folders = set(map(os.path.dirname, changed))
        routes = self._checkout.links.routes.items()
        return {path for path, route in routes if route.end in folders or not route.steps.isdisjoint(changed)}


def _watch_folders(
    folders: list[str], stop: threading.Event, polling: bool | None, report: Callable[[set[str] | None], None]
) -> None:
    from watchfiles import watch

    batches = watch(
        *folders,
        watch_filter=None,
        step=_QUIET_MS,
        debounce=_LONGEST_WAIT_MS,
        stop_event=stop,
        rust_timeout=_FIRST_REPORT_MS,
        yield_on_timeout=True,
        force_polling=polling,
        recursive=False,
        ignore_permission_denied=True,
    )
    for count, changes in enumerate(batches if folders else ()):
        if changes:
            report({path for _, path in changes})
        if count == 0:
            report(None)
