"""This module asks the client to refresh its inlay hints when an edit to one file changes the hints of another."""

import asyncio
from weakref import WeakKeyDictionary

from circuit_ls.project.findings import checked_paths
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.core import Server
from circuit_ls.syntax.nodes import Span

_TYPING_PAUSE_SECONDS = 0.3


class _Shown:
    """This class remembers a project's texts and the hints of its open files, as of the last pause in typing."""

    def __init__(self) -> None:
        self.timer: asyncio.TimerHandle | None = None
        self._texts: dict[str, object] = {}
        self._hints: dict[str, object] = {}

    def update(self, checkout: Checkout) -> bool:
        """Records the current hints, and returns true if the client may be showing outdated ones.

        A client asks for new hints by itself only in the file that was edited.
        """
        from circuit_ls.ide.hints import hints_in

        project = checkout.project
        texts: dict[str, object] = {path: project.answer(path) for path in (*self._texts, *checked_paths(project))}
        earlier = self._texts or {path: checkout.disk.answer(path) for path in texts}
        edited = {path for path, text in texts.items() if text != earlier.get(path)}
        hints = {path: hints_in(project, path, Span(0, len(text))) for path, text in checkout.buffers.items()}
        is_outdated = any(found != self._hints.get(path, []) and edited - {path} for path, found in hints.items())
        self._texts, self._hints = texts, dict(hints)
        return is_outdated


def register(server: Server) -> None:
    shown = WeakKeyDictionary[Checkout, _Shown]()

    def compare(checkout: Checkout) -> None:
        if shown[checkout].update(checkout):
            server.workspace_inlay_hint_refresh(None)

    def on_change(checkout: Checkout) -> None:
        if server.capability("workspace.inlay_hint.refresh_support"):
            state = shown.setdefault(checkout, _Shown())
            if state.timer:
                state.timer.cancel()
            state.timer = asyncio.get_running_loop().call_later(_TYPING_PAUSE_SECONDS, compare, checkout)

    server.on_change.append(on_change)
