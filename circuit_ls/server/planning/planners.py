"""This module gives each project a `BackgroundPlanner`, and connects it to the watcher and to the client."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from circuit_ls.background.tasks import ReadPaths, Subject
from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.core import Server

if TYPE_CHECKING:
    from circuit_ls.background.background_planner import BackgroundPlanner
    from circuit_ls.background.pool import WorkerPool

_WORKER_NICENESS = 5
_POLLING_SECONDS = 1.0


class Planners:
    """The planner and the pool are imported on first use, so that the first diagnostics do not wait for them."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._projects: dict[Checkout, _PlannedProject] = {}
        server.on_change.append(lambda checkout: self._project(checkout).changed())
        server.on_drop.append(self._drop)
        server.publisher.plan_findings = self._findings

    def of(self, checkout: Checkout) -> BackgroundPlanner:
        return self._project(checkout).planner

    def _project(self, checkout: Checkout) -> _PlannedProject:
        if checkout not in self._projects:
            self._projects[checkout] = _PlannedProject(self._server, checkout, self._pool)
        return self._projects[checkout]

    @cached_property
    def _pool(self) -> WorkerPool:
        """Returns a pool of a single worker, so that the report and the lenses share their plans."""
        from circuit_ls.background.pool import WorkerPool

        pool = WorkerPool(1, _WORKER_NICENESS)
        self._server.on_exit.append(pool.kill)
        return pool

    def _drop(self, checkout: Checkout) -> None:
        if project := self._projects.pop(checkout, None):
            project.close()

    def _findings(self, checkout: Checkout, path: str) -> list[Finding]:
        return self.of(checkout).findings(checkout.project, path) if checkout in self._projects else []


class _PlannedProject:
    """This is the `Editor` of one project's background planner."""

    def __init__(self, server: Server, checkout: Checkout, pool: WorkerPool) -> None:
        from circuit_ls.background.background_planner import BackgroundPlanner

        self.planner = BackgroundPlanner(self, pool)
        self._server = server
        self._checkout = checkout
        self._severities = dict(checkout.project.severities)
        self._texts: dict[str, object] = {}  # These are the registries, circuits and configs as of the last change.
        self._polling: dict[str, asyncio.Task[None]] = {}

    def changed(self) -> None:
        server, checkout = self._server, self._checkout
        # A workspace may hold many checkouts, so only those in use are planned.
        is_in_use = self.planner.is_planning or bool(checkout.open) or checkout is server.checkouts.for_uri(None)
        self.planner.changed(server.settings.background_planning and is_in_use, refresh_pages=self._note_edits())

    def close(self) -> None:
        self.planner.close()
        for polling in self._polling.values():
            polling.cancel()

    def subject(self) -> Subject:
        assert self._checkout.root
        return Subject(self._checkout.root, self._checkout.buffers, dict(self._checkout.project.severities))

    def watch(self, paths: ReadPaths) -> None:
        """Starts to watch these paths by reading each once, since the watcher follows whatever the checkout has
        read.
        """
        project = self._checkout.project
        self._texts = self._definitions(paths.files) | self._texts
        for path in paths.files:
            project.answer(path)
        for folder in paths.folders:
            project.listing(folder)
        self._server.watcher.follow(self._checkout)
        for path in set(paths.named_files) - self._polling.keys():
            self._polling[path] = asyncio.create_task(self._poll(path))

    def refresh_pages(self) -> None:
        if self._server.initialization_options.get("projectChanged") is True:
            self._server.protocol.notify("circuit/projectChanged", {"root": self._checkout.root_uri})

    def refresh_lenses(self) -> None:
        if self._server.capability("workspace.code_lens.refresh_support"):
            self._server.workspace_code_lens_refresh(None)

    def refresh_findings(self) -> None:
        self._server.publisher.refresh(self._checkout)

    def _note_edits(self) -> bool:
        """Returns true after an edit that the protocol announces at once. Even a comment moves line numbers."""
        project, disk = self._checkout.project, self._checkout.disk
        texts, severities = self._texts, self._severities
        self._texts = self._definitions({*texts, *project.registry_paths, *self._checkout.open})
        self._severities = dict(project.severities)
        is_edited = any(text != texts.get(path, disk.answer(path)) for path, text in self._texts.items())
        return is_edited or severities != self._severities

    def _definitions(self, paths: Iterable[str]) -> dict[str, object]:
        """Returns the texts of those paths that are registries, circuits or configs."""
        wanted = (path for path in paths if path.endswith(".json") or (path.endswith(".toml") and format_of(path)))
        return {path: self._checkout.project.answer(path) for path in wanted}

    async def _poll(self, path: str) -> None:
        """Polls a checkpoint's file, which may be on a network drive where no watcher would see a change."""
        known = await asyncio.to_thread(_status, path)
        while True:
            await asyncio.sleep(_POLLING_SECONDS)
            earlier, known = known, await asyncio.to_thread(_status, path)
            if known != earlier:
                self.changed()


def _status(path: str) -> object:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
