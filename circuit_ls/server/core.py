"""This module holds the state that the server's handlers share."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInternalError
from pygls.lsp.server import LanguageServer

from circuit_ls import __version__
from circuit_ls.errors import UserError
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.checkouts import Checkouts
from circuit_ls.server.open_file import OpenFile
from circuit_ls.server.protocol import Protocol, tolerant_converter
from circuit_ls.server.publishing import Publisher
from circuit_ls.server.settings import EditorSettings
from circuit_ls.server.watching import Watcher


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        self.converter = tolerant_converter()
        super().__init__("circuit-ls", __version__, protocol_cls=Protocol, converter_factory=lambda: self.converter)
        self.watcher = Watcher(self.changed)
        self.publisher = Publisher(self.protocol.send_json, on_settled=self.watcher.follow)
        self.checkouts = Checkouts(self.publisher.findings)
        self.settings = EditorSettings()
        self.initialization_options: dict[str, object] = {}
        # `on_change` is called when a project is found, and when its buffers, files or settings change.
        self.on_change: list[Callable[[Checkout], None]] = []
        self.on_drop: list[Callable[[Checkout], None]] = []
        self.on_exit: list[Callable[[], None]] = []
        # Each of these takes a rule's id, and returns Markdown to add under that rule's hover.
        self.hover_notes: list[Callable[[OpenFile, str, str], str | None]] = []
        self.finished = asyncio.Event()

    def changed(self, checkout: Checkout, edited: str | None = None) -> None:
        self.publisher.refresh(checkout, edited)
        if checkout.root:
            # The listeners run after the edited file's diagnostics, which must not wait for them.
            asyncio.get_running_loop().call_soon(call_each, self.on_change, checkout)

    def reread(self, checkout: Checkout) -> None:
        if checkout.reread():
            self.changed(checkout)

    def drop(self, checkout: Checkout) -> None:
        self.publisher.drop(checkout)
        self.watcher.drop(checkout)
        if checkout.root:
            call_each(self.on_drop, checkout)

    def capability(self, path: str) -> Any:
        """Returns the client's capability at a path such as `workspace.code_lens.refresh_support`, or None."""
        found: Any = self.client_capabilities
        for name in path.split("."):
            found = getattr(found, name, None)
        return found

    async def apply_edit(self, label: str, edit: types.WorkspaceEdit) -> None:
        try:
            result = await self.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, label))
        except JsonRpcException as error:
            result = types.ApplyWorkspaceEditResult(False, error.message)
        if not (result and result.applied):
            reason = f": {result.failure_reason}" if result and result.failure_reason else ""
            raise UserError(f"the editor did not apply the edit{reason}")

    def warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"circuit-ls: {message}"))

    def report_server_error(self, error: Exception, source: object) -> None:
        """Logs the error without the pop-up that pygls would show, which could appear on every keystroke."""
        if isinstance(error, JsonRpcInternalError):
            logging.getLogger(__name__).error("a handler failed: %s", error, exc_info=True)


def call_each(listeners: Iterable[Callable[..., None]], *arguments: Any) -> None:
    for listener in listeners:
        try:
            listener(*arguments)
        except Exception:
            logging.getLogger(__name__).exception("a listener failed and was skipped")
