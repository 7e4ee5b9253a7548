"""Tells a client with a live preview when to ask for a new report."""

from weakref import WeakKeyDictionary

from circuit_ls.server.checkout import Checkout
from circuit_ls.server.core import Server


def register(server: Server) -> None:
    last_told = WeakKeyDictionary[Checkout, object]()

    def on_change(checkout: Checkout) -> None:
        if server.initialization_options.get("projectChanged") is not True:
            return
        # Merely opening a file changes nothing.
        unsaved = {path: text for path, text in checkout.buffers.items() if text != checkout.disk.answer(path)}
        state = checkout.disk_version, unsaved, server.settings.severities
        if state != last_told.get(checkout, (0, {}, server.settings.severities)):
            server.protocol.notify_plainly("circuit/projectChanged", {"root": checkout.root_uri})
        last_told[checkout] = state

    server.on_change.append(on_change)
