"""This module is the only way that files reach the core: from disk, from memory, or from open buffers over either.

Paths are relative to the project's root, with forward slashes. Only `read_named` reads outside the root.
"""

import errno
import os
import posixpath
import stat
from collections.abc import Container, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from circuit_ls.errors import UserError
from circuit_ls.limits import MAX_FILE_BYTES

NEVER_WALKED = frozenset({".git", "target", "node_modules", "__pycache__"})


class UnreadableFileError(UserError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.path = path
        self.reason = reason

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UnreadableFileError) and self.args == other.args

    def __hash__(self) -> int:
        return hash(self.args)


_Answer = str | UnreadableFileError | None


def text_of_answer(answer: _Answer) -> str | None:
    """Returns the text of a cached read, or raises its error as a copy so that the cached one gains no traceback."""
    if isinstance(answer, UnreadableFileError):
        raise UnreadableFileError(answer.path, answer.reason)
    return answer


class Listing(NamedTuple):
    """A listing holds the sorted names of the files and folders directly inside a folder."""

    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()


class Files(Protocol):
    def read(self, path: str) -> str | None:
        """Returns the exact text, with line endings and BOM, or None if absent. Raises UnreadableFileError."""

    def listing(self, folder: str) -> Listing:
        """Lists a folder, where "" is the root. A folder that does not exist has an empty listing."""


@lru_cache(maxsize=4096)
def normalize(path: str) -> str | None:
    """Returns the path without `.` and `..`, or None if it leaves the root."""
    clean = posixpath.normpath(path)
    if clean.startswith("/") or clean.partition("/")[0] == ".." or "\0" in clean:
        return None
    return "" if clean == "." else clean


def is_file(files: Files, path: str) -> bool:
    folder, _, name = (normalize(path) or "").rpartition("/")
    return name in files.listing(folder).files


def walk(files: Files, folder: str) -> Iterator[str]:
    """Yields the path of every file below a folder."""
    return (posixpath.join(current, name) for current, listing in walk_folders(files, folder) for name in listing.files)


def walk_folders(files: Files, folder: str) -> Iterator[tuple[str, Listing]]:
    """Yields a folder and those below it with their listings, leaving out build output and version control."""
    pending = [folder]
    while pending:
        current = pending.pop()
        listing = files.listing(current)
        yield current, listing
        pending += [posixpath.join(current, name) for name in reversed(listing.folders) if name not in NEVER_WALKED]


def decode(path: str, data: bytes) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise too_large(path)
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        reason = f"the file is not UTF-8 (byte 0x{data[error.start]:02x} on line {line}); save it as UTF-8"
        raise UnreadableFileError(path, reason) from None


def too_large(path: str) -> UnreadableFileError:
    return UnreadableFileError(path, f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")


class DiskFiles:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))

    def read(self, path: str) -> str | None:
        clean = normalize(path)
        if clean is None:
            return None
        try:
            # This fails far faster than resolving the path, and most cited files are absent from a partial checkout.
            os.lstat(f"{self.root}/{clean}")
            real = self._inside_root(clean)
            if real is None:
                raise UnreadableFileError(path, "it is a link to a place outside the project, which is never read")
            # Opening a pipe or a device would block.
            if not stat.S_ISREG((status := real.stat()).st_mode):
                return None
            if status.st_size > MAX_FILE_BYTES:
                raise too_large(path)
            return decode(path, real.read_bytes())
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
                return None
            raise UnreadableFileError(path, f"the file cannot be read: {error.strerror}") from None

    def listing(self, folder: str) -> Listing:
        clean = normalize(folder)
        real = None if clean is None else self._inside_root(clean)
        if real is None:
            return Listing()
        files, folders = [], []
        try:
            with os.scandir(real) as entries:
                for entry in entries:
                    if not _is_folder(entry):
                        files.append(entry.name)
                    elif not (entry.is_symlink() and self._leads_back(Path(entry), folder)):
                        folders.append(entry.name)
        except OSError:
            return Listing()
        return Listing(tuple(sorted(files)), tuple(sorted(folders)))

    def _inside_root(self, path: str) -> Path | None:
        real = Path(os.path.realpath(self.root / path))
        return real if real.is_relative_to(self.root) else None

    def _leads_back(self, link: Path, folder: str) -> bool:
        """Returns true if the link points to a folder on the way here, so that a walk would never end."""
        target = os.path.realpath(link)
        way = (self.root / step for step in (Path(folder), *Path(folder).parents))
        return any(Path(os.path.realpath(step)).is_relative_to(target) for step in way)


def read_named(path: Path) -> str | None:
    """Reads a file that the user has named, which may be anywhere. Links are followed, as cached files are links."""
    try:
        real = Path(os.path.realpath(path))
        return DiskFiles(real.parent).read(real.name)
    except ValueError:  # No file can have such a name.
        return None
    except UnreadableFileError as error:
        raise UnreadableFileError(str(path), error.reason) from None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """Returns true for a folder or a link to one. A link in a loop gives false, where `is_dir` would raise."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


class MemoryFiles:
    """This class serves texts from memory, on top of another source of files if one is given."""

    def __init__(self, texts: Mapping[str, str], base: Files | None = None) -> None:
        self.texts = dict(texts)
        self.base = base

    def read(self, path: str) -> str | None:
        text = self.texts.get(normalize(path) or "")
        if text is None:
            return self.base.read(path) if self.base else None
        if len(text) > MAX_FILE_BYTES:
            raise too_large(path)
        return text

    def listing(self, folder: str) -> Listing:
        below = self.base.listing(folder) if self.base else Listing()
        clean = normalize(folder)
        prefix = f"{clean}/" if clean else ""
        rests = [path.removeprefix(prefix) for path in self.texts if clean is not None and path.startswith(prefix)]
        if not rests:
            return below
        files = {*below.files, *(rest for rest in rests if "/" not in rest)}
        folders = {*below.folders, *(rest.partition("/")[0] for rest in rests if "/" in rest)}
        return Listing(tuple(sorted(files)), tuple(sorted(folders)))


class CachedFiles:
    """This class remembers every read, so that a snapshot stays consistent and typing needs no disk access."""

    def __init__(self, base: Files) -> None:
        self.base = base
        self.texts: dict[str, _Answer] = {}
        self.listings: dict[str, Listing] = {}

    def answer(self, path: str) -> _Answer:
        """Reads a file as `read` does, but returns an error instead of raising it."""
        if path not in self.texts:
            try:
                self.texts[path] = self.base.read(path)
            except UnreadableFileError as error:
                self.texts[path] = error.with_traceback(None)
        return self.texts[path]

    def read(self, path: str) -> str | None:
        return text_of_answer(self.answer(path))

    def listing(self, folder: str) -> Listing:
        if folder not in self.listings:
            self.listings[folder] = self.base.listing(folder)
        return self.listings[folder]

    def refresh(self, paths: Container[str] | None = None) -> bool:
        """Rereads these files and folders, or by default all of them, and returns true if any has changed."""
        fresh = CachedFiles(self.base)
        texts = {path: fresh.answer(path) for path in self.texts if paths is None or path in paths}
        listings = {path: fresh.listing(path) for path in self.listings if paths is None or path in paths}
        # An unchanged text keeps its old object, because the memo holds that one too.
        texts = {path: text for path, text in texts.items() if text != self.texts[path]}
        has_changed = bool(texts) or not listings.items() <= self.listings.items()
        self.texts |= texts
        self.listings |= listings
        return has_changed
