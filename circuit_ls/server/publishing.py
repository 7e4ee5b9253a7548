"""Sends diagnostics: the edited file's first, then those of other files where they have changed."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from circuit_ls.ide.diagnostics import checked_paths, findings_in, is_checked
from circuit_ls.registry.findings import Finding, Place
from circuit_ls.server.checkout import Checkout
from circuit_ls.syntax.lines import Encoding, LineIndex

Json = dict[str, Any]
_SEVERITIES = {"error": 1, "warning": 2, "info": 3, "hint": 4}


class Publisher:
    """Works through one file per turn of the event loop, so that a request or a newer edit never waits long."""

    def __init__(self, send: Callable[[Json], None], on_settled: Callable[[Checkout], None]) -> None:
        self.encoding: Encoding = "utf-16"
        self.plan_findings: Callable[[Checkout, str], Iterable[Finding]] = lambda *_: ()
        self._send = send
        self._on_settled = on_settled
        self._edited: dict[tuple[Checkout, str], None] = {}
        self._sweeps: dict[Checkout, Iterator[str]] = {}
        self._sent: dict[Checkout, dict[str, dict[str, list[Json]]]] = {}  # by path, then URI
        self._is_scheduled = False

    def refresh(self, checkout: Checkout, edited: str | None = None) -> None:
        """The `edited` file is published even if nothing in it has changed, to tell the client its version."""
        if edited and is_checked(edited):
            self._edited[checkout, edited] = None
        self._sweeps[checkout] = self._paths(checkout)
        self._schedule()

    def findings(self, checkout: Checkout, path: str) -> list[Finding]:
        return findings_in(checkout.project, path, self.plan_findings(checkout, path))

    def drop(self, checkout: Checkout) -> None:
        self._edited = {key: None for key in self._edited if key[0] is not checkout}
        self._sweeps.pop(checkout, None)
        for by_uri in self._sent.pop(checkout, {}).values():
            self._clear(by_uri)

    def _paths(self, checkout: Checkout) -> Iterator[str]:
        paths = (*filter(is_checked, checkout.open), *checked_paths(checkout.project), *self._sent.get(checkout, ()))
        yield from dict.fromkeys(paths)

    def _schedule(self) -> None:
        if not self._is_scheduled and (self._edited or self._sweeps):
            self._is_scheduled = True
            asyncio.get_running_loop().call_soon(self._turn)

    def _turn(self) -> None:
        self._is_scheduled = False
        try:
            if self._edited:
                key = next(iter(self._edited))
                del self._edited[key]
                self._publish(*key, always=True)
            elif self._sweeps:
                self._sweep(next(iter(self._sweeps)))
        except Exception:
            logging.getLogger(__name__).exception("a file's diagnostics could not be published")
        self._schedule()

    def _sweep(self, checkout: Checkout) -> None:
        if path := next(self._sweeps[checkout], None):
            self._publish(checkout, path)
        else:
            del self._sweeps[checkout]
            self._on_settled(checkout)

    def _publish(self, checkout: Checkout, path: str, always: bool = False) -> None:
        sent = self._sent.setdefault(checkout, {})
        # A registry that the engine would not find is checked only while it is open.
        is_shown = path in checkout.open or path in checked_paths(checkout.project)
        diagnostics = self._diagnostics(checkout, path) if is_shown else []
        buffers = checkout.open.get(path, [])
        versions: dict[str, int | None] = {each.uri: each.version for each in buffers if each.text == buffers[-1].text}
        versions = versions or {checkout.uri_of(path): None}
        earlier = sent.pop(path, {})
        self._clear({uri: shown for uri, shown in earlier.items() if uri not in versions})
        for uri, version in versions.items():
            if always or diagnostics != earlier.get(uri, []):
                self._send({"uri": uri, "diagnostics": diagnostics} | ({} if version is None else {"version": version}))
        if diagnostics:
            sent[path] = dict.fromkeys(versions, diagnostics)

    def _clear(self, uris: Iterable[str]) -> None:
        for uri in uris:
            self._send({"uri": uri, "diagnostics": []})

    def _diagnostics(self, checkout: Checkout, path: str) -> list[Json]:
        """As plain JSON: lsprotocol's classes would take longer to convert than the checks take to run."""
        indexes: dict[str, LineIndex] = {}

        def range_of(place: Place) -> Json:
            if place.path not in indexes:
                indexes[place.path] = checkout.lines_of(place.path)
            line, column = indexes[place.path].position(place.start, self.encoding)
            end_line, end_column = indexes[place.path].position(place.end, self.encoding)
            return {"start": {"line": line, "character": column}, "end": {"line": end_line, "character": end_column}}

        diagnostics = []
        for each in self.findings(checkout, path):
            diagnostic = {
                "range": range_of(each.place),
                "severity": _SEVERITIES[each.severity],
                "code": each.code,
                "source": "circuit-ls",
                "message": each.message,
            }
            if each.related:
                diagnostic["relatedInformation"] = [
                    {"location": {"uri": checkout.uri_of(place.path), "range": range_of(place)}, "message": message}
                    for place, message in each.related
                ]
            diagnostics.append(diagnostic)
        return diagnostics
