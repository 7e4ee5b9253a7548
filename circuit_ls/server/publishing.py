"""This module publishes diagnostics, first for the edited file and then for other files whose findings changed."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator

from circuit_ls.formats.schema.findings import Finding
from circuit_ls.ide.diagnostics import findings_in
from circuit_ls.project.findings import checked_paths, is_checked
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.diagnostics_json import Json, diagnostics_json, publication_json
from circuit_ls.syntax.lines import Encoding

# The other files wait this long after an edit, so that a hover or the next keystroke is handled first.
_SWEEP_DELAY = 0.02


class Publisher:
    """The publisher checks one file per turn of the event loop, so that a request or a newer edit never waits long."""

    def __init__(self, send: Callable[[Json], None], on_settled: Callable[[Checkout], None]) -> None:
        self.encoding: Encoding = "utf-16"
        self.plan_findings: Callable[[Checkout, str], Iterable[Finding]] = lambda *_: ()
        self._send = send
        self._on_settled = on_settled
        self._edited: dict[tuple[Checkout, str], None] = {}
        self._sweeps: dict[Checkout, Iterator[str]] = {}
        # The last diagnostics sent are kept by path, then by URI.
        self._sent: dict[Checkout, dict[str, dict[str, list[Json]]]] = {}
        self._next_turn: asyncio.Handle | None = None

    def refresh(self, checkout: Checkout, edited: str | None = None) -> None:
        """Schedules a check of every file. `edited` is published even if unchanged, to tell the client its version."""
        if edited and is_checked(edited):
            self._edited[checkout, edited] = None
        self._sweeps[checkout] = self._paths(checkout)
        self._schedule()

    def findings(self, checkout: Checkout, path: str, quick: bool = False) -> list[Finding]:
        return findings_in(checkout.project, path, self.plan_findings(checkout, path), quick)

    def drop(self, checkout: Checkout) -> None:
        self._edited = {key: None for key in self._edited if key[0] is not checkout}
        self._sweeps.pop(checkout, None)
        for by_uri in self._sent.pop(checkout, {}).values():
            self._clear(by_uri)

    def _paths(self, checkout: Checkout) -> Iterator[str]:
        paths = (*filter(is_checked, checkout.open), *checked_paths(checkout.project), *self._sent.get(checkout, ()))
        yield from dict.fromkeys(paths)

    def _schedule(self, delay: float = 0) -> None:
        if self._next_turn:
            self._next_turn.cancel()
        loop = asyncio.get_running_loop()
        if self._edited:
            self._next_turn = loop.call_soon(self._turn)
        elif self._sweeps:
            self._next_turn = loop.call_later(delay, self._turn)

    def _turn(self) -> None:
        delay = _SWEEP_DELAY if self._edited else 0
        try:
            if self._edited:
                key = next(iter(self._edited))
                del self._edited[key]
                self._publish(*key, always=True)
            elif self._sweeps:
                self._sweep(next(iter(self._sweeps)))
        except Exception:
            logging.getLogger(__name__).exception("a file's diagnostics could not be published")
        self._schedule(delay)

    def _sweep(self, checkout: Checkout) -> None:
        if path := next(self._sweeps[checkout], None):
            self._publish(checkout, path)
        else:
            del self._sweeps[checkout]
            self._on_settled(checkout)

    def _publish(self, checkout: Checkout, path: str, always: bool = False) -> None:
        # A project's first diagnostics skip the slow checks. The pass over all files that follows adds their findings.
        quick = always and checkout not in self._sent
        sent = self._sent.setdefault(checkout, {})
        # A registry that the engine would not find is checked only while it is open.
        is_shown = path in checkout.open or path in checked_paths(checkout.project)
        diagnostics = diagnostics_json(
            checkout, self.findings(checkout, path, quick) if is_shown else [], self.encoding
        )
        buffers = checkout.open.get(path, [])
        versions: dict[str, int | None] = {each.uri: each.version for each in buffers if each.text == buffers[-1].text}
        versions = versions or {checkout.uri_of(path): None}
        earlier = sent.pop(path, {})
        self._clear(uri for uri in earlier if uri not in versions)
        for uri, version in versions.items():
            if always or diagnostics != earlier.get(uri, []):
                self._send(publication_json(uri, version, diagnostics))
        if diagnostics:
            sent[path] = dict.fromkeys(versions, diagnostics)

    def _clear(self, uris: Iterable[str]) -> None:
        for uri in uris:
            self._send(publication_json(uri, None, []))
