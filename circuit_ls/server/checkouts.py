"""This module works out which project each document and workspace folder belongs to."""

from pathlib import Path
from typing import NamedTuple

from circuit_ls.formats.config import Levels
from circuit_ls.formats.layout import DEVICES_PATH
from circuit_ls.ide.diagnostics import is_registry
from circuit_ls.project.findings import is_checked
from circuit_ls.project.roots import find_root, named_path, roots_below
from circuit_ls.server.buffers import Buffer
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.open_file import FindingsOf, OpenFile
from circuit_ls.server.uris import file_name, local_path, real_path
from circuit_ls.syntax.lines import Encoding

# A workspace folder may hold several checkouts side by side.
_SEARCH_DEPTH = 2


class Opened(NamedTuple):
    buffer: Buffer
    checkout: Checkout
    path: str


class Checkouts:
    def __init__(self, findings_of: FindingsOf) -> None:
        self.encoding: Encoding = "utf-16"
        self.by_root: dict[Path, Checkout] = {}
        self._findings_of = findings_of
        self._severities: Levels = {}
        self._opened: dict[Path | str, Opened] = {}
        self._folders: dict[Path | None, list[Checkout]] = {}
        self._last_edited: Checkout | None = None

    def all(self) -> list[Checkout]:
        return list(dict.fromkeys([*self.by_root.values(), *(opened.checkout for opened in self._opened.values())]))

    def opened(self, uri: str) -> Opened | None:
        return self._opened.get(_key(uri))

    def file(self, uri: str) -> OpenFile | None:
        """Returns the file for a request, or None if it is not checked or has newer text under another URI."""
        if opened := self.opened(uri):
            buffer, checkout, path = opened
            if checkout.open[path][-1].text != buffer.text:
                return None
        elif home := self._home(uri):
            checkout, path = home
        else:
            return None
        return self.file_in(checkout, path) if is_checked(path) else None

    def file_in(self, checkout: Checkout, path: str) -> OpenFile:
        return OpenFile(checkout, path, self.encoding, self._findings_of)

    def for_uri(self, uri: str | None) -> Checkout | None:
        """Returns the checkout of a URI. The default is the one edited last, or else the first one found."""
        if uri is None:
            return self._last_edited or next(iter(self.by_root.values()), None)
        if (opened := self.opened(uri)) and opened.checkout.root:
            return opened.checkout
        return next(iter(self._at_or_below(uri)), None)

    def open(self, buffer: Buffer) -> Opened | None:
        """Starts to track a buffer. Returns None for a document that is neither in a project nor a registry."""
        home = self._home(buffer.uri)
        if home is None and is_registry(name := file_name(buffer.uri)):
            home = Checkout(None, buffer.uri, self._severities), name
        if home is None:
            return None
        opened = self._opened[_key(buffer.uri)] = Opened(buffer, *home)
        self.edited(opened)
        return opened

    def edited(self, opened: Opened) -> None:
        opened.checkout.put(opened.path, opened.buffer)
        if opened.checkout.root:
            self._last_edited = opened.checkout

    def close(self, uri: str) -> Opened | None:
        if opened := self._opened.pop(_key(uri), None):
            opened.checkout.close(opened.path, opened.buffer)
        return opened

    def has_found_a_project(self, opened: Opened) -> bool:
        """Returns true if a document that was outside any project is now inside one."""
        return opened.checkout.root is None and self._home(opened.buffer.uri) is not None

    def add_folder(self, uri: str) -> list[Checkout]:
        found = self._folders[local_path(uri)] = self._at_or_below(uri)
        return found

    def remove_folder(self, uri: str) -> list[Checkout]:
        """Forgets a workspace folder, and returns those of its checkouts that no other folder or open file needs."""
        released = self._folders.pop(local_path(uri), [])
        held = {checkout for found in self._folders.values() for checkout in found}
        dropped = [checkout for checkout in released if checkout not in held and not checkout.open]
        self.by_root = {root: checkout for root, checkout in self.by_root.items() if checkout not in dropped}
        if self._last_edited in dropped:
            self._last_edited = None
        return dropped

    def set_severities(self, severities: Levels) -> None:
        self._severities = severities
        for checkout in self.all():
            checkout.set_severities(severities)

    def _home(self, uri: str) -> tuple[Checkout, str] | None:
        written_path = local_path(uri)
        if written_path is None:
            return None
        real = named_path(written_path)
        root = self._root_of(real)
        if root is None:
            return None
        checkout = self._checkout(root, uri)
        return checkout, checkout.known_as(real.relative_to(root).as_posix())

    def _at_or_below(self, uri: str) -> list[Checkout]:
        written_path = local_path(uri)
        if written_path is None:
            return []
        real = real_path(written_path)
        root = self._root_of(real)
        return [self._checkout(each, uri) for each in ([root] if root else roots_below(real, _SEARCH_DEPTH))]

    def _root_of(self, path: Path) -> Path | None:
        """Returns the root of the project that holds a path.

        A known root counts even without its DEVICES.toml, which a change of branch may remove for a moment.
        """
        if path.as_posix().endswith(f"/{DEVICES_PATH}"):
            return path.parents[1]
        return find_root(path) or next((folder for folder in (path, *path.parents) if folder in self.by_root), None)

    def _checkout(self, root: Path, nearby_uri: str) -> Checkout:
        if root not in self.by_root:
            self.by_root[root] = Checkout(root, _uri_like(root, nearby_uri), self._severities)
        return self.by_root[root]


def _key(uri: str) -> Path | str:
    return local_path(uri) or uri


def _uri_like(root: Path, nearby_uri: str) -> str:
    """Returns the root's URI in the form that the client used for a URI inside or above it, links included."""
    uri = nearby_uri.rstrip("/")
    while (path := local_path(uri)) and "/" in uri.partition("://")[2]:
        if root.is_relative_to(real := real_path(path)):
            return uri + root.as_uri().removeprefix(real.as_uri().rstrip("/"))
        uri = uri.rpartition("/")[0]
    return root.as_uri()
