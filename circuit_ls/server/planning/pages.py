"""This module hands a report or an impact to the client, with the places that it names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from circuit_ls.background.tasks import Target
from circuit_ls.errors import Position
from circuit_ls.formats.schema.findings import Place
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.core import Server
from circuit_ls.syntax.lines import LineIndex

if TYPE_CHECKING:
    from circuit_ls.background.tasks import Page


def ids_json(target: Target) -> dict[str, str]:
    return {key: name for key, name in (("checkpoint", target.checkpoint), ("hardware", target.hardware)) if name}


class PagePresenter:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._cache_error: str | None = None
        self._files: set[Path] = set()
        server.on_exit.append(self._remove_files)

    def present(self, checkout: Checkout, buffers: Mapping[str, str], page: Page, show: bool) -> dict[str, Any]:
        """Shows the page if asked to, and returns the command's result. The page was made from `buffers`."""
        from circuit_ls.ide.plans.anchors import definitions

        self._files.update(filter(None, (page.path, page.html_path)))
        self._show(page, show)
        planned, current = _Places(self._server, checkout, buffers), _Places(self._server, checkout, {})
        links = definitions(checkout.project, page.names, page.target.hardware)
        result = {
            "uri": page.path and page.path.as_uri(),
            "markdown": page.markdown,
            "ok": page.failure is None,
            "failure": page.failure,
            "root": checkout.root_uri,
            "problems": [
                planned.json(each.place) | {"code": each.code, "message": each.message} for each in page.problems
            ],
            "places": list(planned.named(page.positions)),
            "links": [current.json(place) | {"kind": kind, "name": name} for (kind, name), place in links.items()],
        }
        return result if page.blocks is None else result | {"blocks": page.blocks}

    def _show(self, page: Page, show: bool) -> None:
        """Asks the client to show the page. Its answer is not awaited, since the result is the same either way."""
        # A live preview would otherwise repeat the warning on every edit.
        if page.unsaved_because and (show or page.unsaved_because != self._cache_error):
            self._server.warn(page.unsaved_because)
        self._cache_error = page.unsaved_because
        if show and page.path and self._server.capability("window.show_document.support"):
            self._server.window_show_document(types.ShowDocumentParams(page.path.as_uri(), take_focus=True))

    def _remove_files(self) -> None:
        for path in self._files:
            with suppress(OSError):
                path.unlink()


class _Places:
    """This class converts places to JSON. They count in `buffers`, even if the files have been edited since."""

    def __init__(self, server: Server, checkout: Checkout, buffers: Mapping[str, str]) -> None:
        self._encoding = server.checkouts.encoding
        self._checkout = checkout
        self._edited = {path: LineIndex(text) for path, text in buffers.items() if text != checkout.buffers.get(path)}

    def json(self, place: Place) -> dict[str, object]:
        positions = (self._lines(place.path).position(offset, self._encoding) for offset in place[1:])
        start, end = ({"line": line, "character": column} for line, column in positions)
        return {"uri": self._checkout.uri_of(place.path), "range": {"start": start, "end": end}}

    def named(self, positions: Iterable[Position]) -> Iterator[dict[str, object]]:
        """Yields the entry of `places` for each position that is in a file of the project."""
        for each in dict.fromkeys(positions):
            if self._checkout.project.exists(each.path):
                offset = self._lines(each.path).offset(each.line - 1, (each.column or 1) - 1)
                yield self.json(Place(each.path, offset, offset)) | {"text": str(each)}

    def _lines(self, path: str) -> LineIndex:
        return self._edited.get(path) or self._checkout.lines_of(path)
