"""The state that the server's handlers share."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInternalError
from pygls.lsp.server import LanguageServer

from circuit_ls import __version__
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.checkouts import Checkouts
from circuit_ls.server.open_file import OpenFile
from circuit_ls.server.publishing import Publisher
from circuit_ls.server.settings import Settings
from circuit_ls.server.transport import Protocol
from circuit_ls.server.watching import Watcher


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("circuit-ls", __version__, protocol_cls=Protocol)
        self.watcher = Watcher(self.reread)
        self.publisher = Publisher(self.protocol.send_json, on_settled=self.watcher.follow)
        self.checkouts = Checkouts(self.publisher.findings)
        self.settings = Settings()
        self.initialization_options: dict[str, object] = {}
        # Called for a project that is found, or whose buffers, files or settings change; and for one that is let go.
        self.on_change: list[Callable[[Checkout], None]] = []
        self.on_drop: list[Callable[[Checkout], None]] = []
        self.on_exit: list[Callable[[], None]] = []
        # Each gives Markdown to go under the hover of the rule with this id.
        self.hover_notes: list[Callable[[OpenFile, str], str | None]] = []
        self.finished = asyncio.Event()

    def changed(self, checkout: Checkout, edited: str | None = None) -> None:
        self.publisher.refresh(checkout, edited)
        if checkout.root:
            # After the diagnostics of the edited file, which must not wait.
            asyncio.get_running_loop().call_soon(call_each, self.on_change, checkout)

    def reread(self, checkout: Checkout) -> None:
        checkout.reread()
        self.changed(checkout)

    def drop(self, checkout: Checkout) -> None:
        self.publisher.drop(checkout)
        self.watcher.drop(checkout)
        if checkout.root:
            call_each(self.on_drop, checkout)

    def warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"circuit-ls: {message}"))

    def report_server_error(self, error: Exception, source: object) -> None:
        """Only to the log: pygls would also raise a pop-up, on every keystroke."""
        if isinstance(error, JsonRpcInternalError):
            logging.getLogger(__name__).error("a handler failed: %s", error, exc_info=True)


def call_each(listeners: Iterable[Callable[..., None]], *arguments: Any) -> None:
    for listener in listeners:
        try:
            listener(*arguments)
        except Exception:
            logging.getLogger(__name__).exception("a listener failed and was skipped")
