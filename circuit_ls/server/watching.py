"""Notices changes on disk. Neovim on Linux offers no file watching, so the server does its own."""

import asyncio
import logging
import os
import posixpath
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from circuit_ls.project.files import DiskFiles, normalize, walk_folders
from circuit_ls.server.checkout import Checkout

_KERNELS = "kernels"
# What editors write beside a file while it is open, or as they save it.
_SCRATCH_SUFFIXES = ("~", ".swp", ".swo", ".swx", ".tmp", "/4913")
_QUIET_MS = 60
_FIRST_REPORT_MS = 500


class Watcher:
    """Watches single folders, never trees: those of kernels/, and those in which something has been read."""

    def __init__(self, on_change: Callable[[Checkout], None]) -> None:
        self._on_change = on_change
        self._watches: dict[Checkout, _Watch] = {}

    def follow(self, checkout: Checkout, paths: Iterable[str] = ()) -> None:
        """Also watches these files and folders, and whatever the checkout has read since the last call."""
        if checkout.root is None:
            return
        if checkout not in self._watches:
            self._watches[checkout] = _Watch(checkout, checkout.root, lambda: self._on_change(checkout))
        self._watches[checkout].follow(paths)

    def drop(self, checkout: Checkout) -> None:
        if watch := self._watches.pop(checkout, None):
            watch.stop.set()


class _Watch:
    def __init__(self, checkout: Checkout, root: Path, on_change: Callable[[], None]) -> None:
        self.stop = threading.Event()
        self._checkout = checkout
        self._root = root
        self._on_change = on_change
        self._needed: set[str] = set()  # the paths that have been read, and the folders on the way to them
        self._listed: set[str] = {_KERNELS}
        self._folders: frozenset[str] = frozenset()

    def follow(self, paths: Iterable[str]) -> None:
        disk, followed = self._checkout.disk, set(paths)
        fresh = {*disk.texts, *disk.listings, *followed, _KERNELS} - self._needed
        self._listed.update(disk.listings, followed)
        for spelt in fresh:
            self._needed.add(spelt)
            path = normalize(spelt)
            while path:
                self._needed.add(path)
                path = posixpath.dirname(path)
        if fresh:
            self._aim()

    def _aim(self, anew: bool = False) -> None:
        files = DiskFiles(self._root)
        wanted = {"", *(folder for folder, _ in walk_folders(files, _KERNELS)), *self._needed}
        folders = frozenset(folder for folder in wanted if files.is_folder(folder))
        if anew or folders != self._folders:
            self._folders = folders
            self.stop.set()
            self.stop = threading.Event()
            arguments = ([self._root / folder for folder in folders], self.stop, asyncio.get_running_loop())
            threading.Thread(target=self._watch, args=arguments, daemon=True).start()

    def _watch(self, folders: list[Path], stop: threading.Event, loop: asyncio.AbstractEventLoop) -> None:
        def report(paths: set[str] | None) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._heard, paths)

        for polling in (None, True):
            try:
                _watch_folders([folder for folder in folders if folder.is_dir()], stop, polling, report)
                return
            except (OSError, RuntimeError) as error:
                logging.getLogger(__name__).warning("cannot watch %s: %s", self._root, error)

    def _heard(self, changed: set[str] | None) -> None:
        """None says that watching has begun. What changed before that was missed, and has to be looked for."""
        if self.stop.is_set():
            return
        paths = {Path(os.path.relpath(path, self._root)).as_posix() for path in changed or ()}
        was_missed = changed is None and not self._checkout.disk.still_holds(DiskFiles(self._root))
        if was_missed or any(map(self._matters, paths)):
            # A folder that was made again is a new one to the system.
            self._aim(anew=not paths.isdisjoint(self._folders))
            self._on_change()

    def _matters(self, path: str) -> bool:
        if path in self._needed:
            return True
        is_in_view = path.startswith(f"{_KERNELS}/") or posixpath.dirname(path) in self._listed
        return is_in_view and not path.endswith(_SCRATCH_SUFFIXES)


def _watch_folders(
    folders: list[Path], stop: threading.Event, polling: bool | None, report: Callable[[set[str] | None], None]
) -> None:
    from watchfiles import watch

    batches = watch(
        *folders,
        watch_filter=None,
        step=_QUIET_MS,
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
