"""This module holds one project as the editor sees it, with the open buffers laid over the files on disk."""

from collections.abc import Container
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.config import Levels
from circuit_ls.project.files import CachedFiles, DiskFiles, MemoryFiles
from circuit_ls.project.findings import checked_paths
from circuit_ls.project.links import EditedFiles, Links
from circuit_ls.project.memo import EditScope
from circuit_ls.project.snapshot import Project
from circuit_ls.server.buffers import Buffer
from circuit_ls.syntax.lines import LineIndex

# Half-typed paths pile up in the file cache while the server runs, so it is emptied at this size.
_MOST_CACHED_FILES = 20_000


class Checkout:
    """A checkout supplies the current version of a project. Without a `root`, it is one document outside any
    project.
    """

    def __init__(self, root: Path | None, root_uri: str, severities: Levels) -> None:
        self.root = root
        self.root_uri = root_uri.rstrip("/")  # The URI keeps the form in which the client wrote it.
        self._edit_scope: EditScope | None = None  # This lasts while only the buffer at `_typed_path` changes.
        self._typed_path = ""
        self._forget_disk()
        # A file can be open under two URIs. The buffer that was edited last is last in its list, and is the one used.
        self.open: dict[str, list[Buffer]] = {}
        self._severities = severities
        self._project: Project | None = None
        self._is_stale = True

    @property
    def buffers(self) -> dict[str, str]:
        """Returns the text of each open file, by path."""
        return {path: buffers[-1].text for path, buffers in self.open.items()}

    @property
    def project(self) -> Project:
        if self._project is None or self._is_stale:
            if len(self.disk.texts) > _MOST_CACHED_FILES:
                self._forget_disk()
            files = EditedFiles(self.buffers, self.disk, self.links) if self.root else MemoryFiles(self.buffers)
            self._project = Project(files, self._project, self._severities, self._edit_scope)
            self._is_stale = False
        return self._project

    def put(self, path: str, buffer: Buffer) -> None:
        """Records that a buffer has been opened or edited."""
        if self._edit_scope is None or path != self._typed_path:
            self._edit_scope, self._typed_path = EditScope(partial(self._is_same_file, path)), path
        self.open[path] = [*(other for other in self.open.get(path, ()) if other is not buffer), buffer]
        self._is_stale = True

    def close(self, path: str, buffer: Buffer) -> None:
        self.open[path].remove(buffer)
        if not self.open[path]:
            del self.open[path]
        self.reread({path})  # The file may have been saved too recently for the watcher to have reported it.
        self._invalidate()

    def reread(self, paths: Container[str] | None = None) -> bool:
        """Rereads these paths from disk, or by default all that were read, and returns true if any has changed."""
        has_changed = self.links.refresh() | self.disk.refresh(paths)
        if has_changed:
            self._invalidate()
        return has_changed

    def known_as(self, path: str) -> str:
        """Returns the path by which the engine reaches the file. For the target of a link, that is the link's path."""
        if (format_ := format_of(path)) and PurePosixPath(f"/{path}").match(f"/{format_.location}"):
            return path
        checked, end = checked_paths(self.project), self.links.route(path).end
        return path if path in checked else next((each for each in checked if self.links.route(each).end == end), path)

    def file_of(self, path: str) -> str:
        """Returns the file that a path leads to, which is the same for a link and its target."""
        return self.links.route(path).end

    def set_severities(self, severities: Levels) -> None:
        self._severities = severities
        self._invalidate()

    def uri_of(self, path: str) -> str:
        if path in self.open:
            return self.open[path][-1].uri
        return f"{self.root_uri}/{quote(path, errors='surrogateescape')}"

    def lines_of(self, path: str) -> LineIndex:
        """Returns a file's line index. A BOM takes a column only in an open buffer, as editors hide it on opening."""
        if path in self.open:
            return self.open[path][-1].lines
        if document := self.project.document(path):
            return document.lines
        text = self.project.files.answer(path)
        return LineIndex(text if isinstance(text, str) else "", hide_bom=True)

    def _is_same_file(self, typed: str, path: str = "") -> bool:
        return self.links.route(path).end == self.links.route(typed).end

    def _invalidate(self) -> None:
        self._edit_scope, self._is_stale = None, True

    def _forget_disk(self) -> None:
        self._invalidate()
        self.disk = CachedFiles(DiskFiles(self.root) if self.root else MemoryFiles({}))
        self.links = Links(self.root or Path())
