"""This module gives each project a `BackgroundPlanner`, and turns its events into the protocol's messages."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

from circuit_ls.formats.schema.findings import Finding
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.core import Server

if TYPE_CHECKING:
    from circuit_ls.background.background_planner import BackgroundPlanner
    from circuit_ls.background.pool import WorkerPool

_WORKER_NICENESS = 5


class Planners:
    """This class holds the planners. It imports `background` on first use, so the first diagnostics do not wait."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._by_checkout: dict[Checkout, BackgroundPlanner] = {}
        server.on_change.append(self._changed)
        server.on_drop.append(self._drop)
        server.publisher.plan_findings = self._findings

    def of(self, checkout: Checkout) -> BackgroundPlanner:
        if checkout not in self._by_checkout:
            from circuit_ls.background.background_planner import BackgroundPlanner, Listeners

            assert checkout.root
            listeners = Listeners(
                inputs_changed=partial(self._send_project_changed, checkout),
                lenses_changed=self._refresh_lenses,
                findings_changed=partial(self._server.publisher.refresh, checkout),
                files_read=partial(self._server.watcher.follow, checkout),
                reread=partial(self._reread, checkout),
            )
            self._by_checkout[checkout] = BackgroundPlanner(checkout.root, checkout, self._pool, listeners)
        return self._by_checkout[checkout]

    @cached_property
    def _pool(self) -> WorkerPool:
        """Returns a pool of a single worker, so that the report and the lenses share their plans."""
        from circuit_ls.background.pool import WorkerPool

        pool = WorkerPool(1, _WORKER_NICENESS)
        self._server.on_exit.append(pool.kill)
        return pool

    def _changed(self, checkout: Checkout) -> None:
        server, planner = self._server, self.of(checkout)
        # A workspace may hold many checkouts, so only those in use are planned.
        is_in_use = planner.is_planning or bool(checkout.open) or checkout is server.checkouts.for_uri(None)
        planner.changed(keep_planned=server.settings.background_planning and is_in_use)

    def _drop(self, checkout: Checkout) -> None:
        if planner := self._by_checkout.pop(checkout, None):
            planner.close()

    def _findings(self, checkout: Checkout, path: str) -> list[Finding]:
        return self._by_checkout[checkout].findings(path) if checkout in self._by_checkout else []

    def _reread(self, checkout: Checkout, paths: set[str]) -> None:
        if checkout.reread(paths):
            self._server.changed(checkout)

    def _send_project_changed(self, checkout: Checkout) -> None:
        if self._server.initialization_options.get("projectChanged") is True:
            self._server.protocol.notify("circuit/projectChanged", {"root": checkout.root_uri})

    def _refresh_lenses(self) -> None:
        if self._server.capability("workspace.code_lens.refresh_support"):
            self._server.workspace_code_lens_refresh(None)
