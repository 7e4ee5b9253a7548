"""This module reads a project and its submodules as git sees them, at a revision or in the working tree."""

import os
import posixpath
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

from circuit_ls.errors import UserError
from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.layout import CONFIG_PATH
from circuit_ls.formats.schema.wording import quote
from circuit_ls.project.files import DiskFiles, Listing, UnreadableFileError, decode, normalize
from circuit_ls.project.repository import Repository
from circuit_ls.project.revisions import commit_named
from circuit_ls.project.roots import INITIALISE_SUBMODULES

_LINK_MODE = "120000"
_SUBMODULE_MODE = "160000"
_MOST_LINKS = 40
_MOST_REASONS = 5

_Children = defaultdict[str, set[str]]  # This maps each folder to the names in it.


class UnseenFilesError(UserError):
    """This error means that git cannot see a file that is needed, so a comparison could miss a harmful change."""


class _Blob(NamedTuple):
    repository: Repository
    id: str
    is_link: bool


class _Blobs:
    """This class reads files from the object stores of a repository and its submodules.

    Use it as a context manager, and print nothing inside. On leaving, it raises UnseenFilesError if git could not see
    something that was asked for. A read cannot raise that itself, since checks and plans go on past a failed read.
    """

    def __init__(self, root: Path, where: str) -> None:
        self._root, self._where = root, where
        self._repositories = [Repository(root)]
        self._blobs: dict[str, _Blob] = {}
        self._children = _Children(set)
        # A submodule is read only when a path leads into it, so one that the project does not use need not be fetched.
        self._unread_submodules: dict[str, Callable[[], None]] = {}
        self._is_plain = True  # A plain tree has neither links nor submodules.
        self._unseen: dict[str, None] = {}  # Each key says why git could not see something that was asked for.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        for repository in self._repositories:
            repository.close()
        # What git cannot see looks absent, so it is the likely cause of any other complaint.
        if self._unseen and (error is None or isinstance(error, UserError)) and type(error) is not UnseenFilesError:
            reasons, rest = list(self._unseen)[:_MOST_REASONS], len(self._unseen) - _MOST_REASONS
            more = [f"and {rest} more"] if rest > 0 else []
            raise UnseenFilesError("\n".join([*reasons, *more])) from None

    def read(self, path: str) -> str | None:
        real = self._without_links(path)
        if real is None and normalize(path) is not None:
            raise UnreadableFileError(path, "it is a link that loops or leaves the project, which is never read")
        return decode(path, self._content(real)) if real and real in self._blobs else None

    def listing(self, folder: str) -> Listing:
        real = self._without_links(folder)
        if real is None:
            return Listing()
        self._enter(real)
        steps = folder.split("/")
        way = [self._without_links("/".join(steps[:count])) or "" for count in range(len(steps) + 1)]
        files, folders = [], []
        for name in sorted(self._children.get(real, ())):
            target = self._without_links(posixpath.join(real, name))
            if target not in self._children:
                files.append(name)
            elif target and not any(f"{step}/".startswith(f"{target}/") for step in way):
                folders.append(name)
        return Listing(tuple(files), tuple(folders))

    def _add_blob(self, path: str, repository: Repository, mode: str, name: str) -> None:
        self._blobs[path] = _Blob(repository, name, mode == _LINK_MODE)
        self._is_plain &= mode != _LINK_MODE
        _add_path(self._children, path)

    def _add_submodule(self, path: str, read: Callable[[], None]) -> None:
        """Adds a submodule to be read on demand. Its `.git` is listed, since the outer ignore lists stop there."""
        self._unread_submodules[path] = read
        self._is_plain = False
        _add_path(self._children, f"{path}/.git")

    def _enter(self, folder: str) -> None:
        if read_submodule := self._unread_submodules.pop(folder, None):
            try:
                read_submodule()
            except UserError as error:
                self._unseen[str(error)] = None

    def _checked_out(self, path: str) -> Repository | None:
        """Returns the repository whose working tree is the folder at this path."""
        folder = self._root / path
        return Repository(folder, ".git") if os.path.lexists(folder / ".git") and not folder.is_symlink() else None

    def _without_links(self, path: str) -> str | None:
        """Resolves the links in a path. Returns None if the path leaves the root or its links loop."""
        if self._is_plain:
            return normalize(path)
        pending, real, links = path.split("/")[::-1], "", 0
        while pending:
            self._enter(real)
            step = normalize(posixpath.join(real, pending.pop()))
            if step is None or links > _MOST_LINKS:
                return None
            if step in self._blobs and self._blobs[step].is_link:
                target = os.fsdecode(self._content(step))
                if target.startswith("/"):
                    return None
                pending += target.split("/")[::-1]
                links += 1
            else:
                real = step
        return None if path.startswith("/") else real

    def _content(self, path: str) -> bytes:
        blob = self._blobs[path]
        content = blob.repository.content(blob.id, path)
        if content is None:
            error = UnreadableFileError(path, f"git does not hold its content {self._where}; fetch it first")
            self._unseen[str(error)] = None
            raise error
        return content


class GitFiles(_Blobs):
    """This class reads the files at a revision. A submodule is read at the commit that the revision records for it."""

    def __init__(self, root: Path, revision: str) -> None:
        self.commit = commit_named(Repository(root), revision)
        super().__init__(root, f"at {self.commit[:12]}")
        self._revision = revision
        self._add_commit(self._repositories[0], self.commit, "")

    def _add_commit(self, repository: Repository, commit: str, folder: str) -> None:
        for (mode, _, name), path in repository.records("ls-tree", "-r", "-z", commit):
            place = posixpath.join(folder, path)
            if mode != _SUBMODULE_MODE:
                self._add_blob(place, repository, mode, name)
            elif normalize(path):  # A submodule that holds the root itself is listed too, as `./` or `../`.
                git_dirs = partial(repository.submodule_git_dirs, commit, path)
                self._add_submodule(place, partial(self._read_submodule, place, name, git_dirs))

    def _read_submodule(self, path: str, commit: str, git_dirs: Callable[[], list[Path]]) -> None:
        """Finds a repository with the submodule's commit, since it may have been moved, removed or merged in."""
        checked_out = self._checked_out(path)
        kept = [Repository(folder, ".") for folder in git_dirs() if folder.is_dir()]
        for repository in filter(None, (checked_out, *kept, Repository(self._root))):
            if repository.object_named(f"{commit}^{{commit}}"):
                self._repositories.append(repository)
                self._add_commit(repository, commit, path)
                return
        if clone := checked_out or next(iter(kept), None):
            advice = f"run `{shlex.join(['git', '-C', str(clone.folder), 'fetch', 'origin', commit])}`"
        else:
            advice = f"where the submodule is checked out, {INITIALISE_SUBMODULES}"
        place = f"at {quote(self._revision)}, {quote(path)} is a submodule"
        raise UserError(f"{place} whose commit {commit[:12]} is not fetched; {advice}")


class WorkingTree(_Blobs):
    """This class reads the disk without what git ignores, and with what a sparse checkout leaves out.

    So a tree that git calls clean reads as HEAD does. `git status` is not used, because it could start the repository's
    filters. Git must see each of the `asked` files, and each registry or circuit file that is on disk and is read.
    """

    def __init__(self, root: Path, asked: Iterable[str] = ()) -> None:
        super().__init__(root, "in the index")
        self._disk = DiskFiles(root)
        self._known = _Children(set)
        # This says why git cannot see into a folder, keyed by its path with a final slash.
        self._closed: dict[str, str] = {}
        self._real_folder = cache(self._disk_folder)
        self._add_index(self._repositories[0], "")
        for path in asked:
            if not self._is_known(path):
                self._note_unseen(path)

    def read(self, path: str) -> str | None:
        text = None
        if self._is_known(path):
            text = self._disk.read(path)
        # An ignored circuit-ls.toml is one person's settings. It is read on neither side, and so hides no edit.
        elif path != CONFIG_PATH and format_of(path):
            self._note_unseen(path)
        return super().read(path) if text is None and self._children else text

    def listing(self, folder: str) -> Listing:
        known = self._known.get(self._real_folder(folder), set())
        on_disk, skipped = self._disk.listing(folder), super().listing(folder)
        folders = known.intersection(on_disk.folders).union(skipped.folders)
        files = known.intersection(on_disk.files).union(skipped.files)
        return Listing(tuple(sorted(files)), tuple(sorted(folders)))

    def _add_index(self, repository: Repository, folder: str) -> None:
        for (tag, mode, name, _), path in repository.records("ls-files", "-z", "-t", "--stage"):
            place, is_skipped = posixpath.join(folder, path), tag == "S"
            if mode != _SUBMODULE_MODE:
                if is_skipped:
                    self._add_blob(place, repository, mode, name)
            elif normalize(path) and (is_skipped or (self._root / place).is_dir()):  # Otherwise it was deleted.
                self._add_submodule(place, partial(self._read_submodule, place))
            _add_path(self._known, place)
        for path in filter(None, repository.output("ls-files", "-z", "--others", "--exclude-standard").split("\0")):
            _add_path(self._known, place := posixpath.join(folder, path))
            if place.endswith("/"):
                self._closed[place] = f"git cannot see into {quote(place)}, a repository that is not a submodule"

    def _read_submodule(self, path: str) -> None:
        try:
            repository = self._checked_out(path)
            if repository is None:
                raise UserError(f"{quote(path)} is a submodule that is not initialised; {INITIALISE_SUBMODULES}")
            self._repositories.append(repository)
            self._add_index(repository, path)
        except UserError as error:
            self._closed[f"{path}/"] = str(error)
            raise

    def _is_known(self, path: str) -> bool:
        folder, _, name = (normalize(path) or "").rpartition("/")
        return name in self._known.get(self._real_folder(folder), ())

    def _note_unseen(self, path: str) -> None:
        clean = normalize(path)
        if not (clean and os.path.isfile(self._root / clean)):  # noqa: PTH113 (unlike Path.is_file, it never raises)
            return
        folder = self._real_folder(posixpath.dirname(clean))
        reasons = (reason for closed, reason in self._closed.items() if f"{folder}/".startswith(closed))
        ignored = f"git ignores {quote(clean)}, so it cannot be compared; `git check-ignore -v` shows the pattern"
        self._unseen[next(reasons, ignored)] = None

    def _disk_folder(self, folder: str) -> str:
        """Returns where git lists the files of a folder that may be reached through links."""
        relative = Path(os.path.relpath(os.path.realpath(self._disk.root / folder), self._disk.root)).as_posix()
        for step in _way_to(relative):
            self._enter(step)
        return "" if relative == "." else relative


def _way_to(folder: str) -> Iterable[str]:
    return accumulate(folder.split("/"), posixpath.join)


def _add_path(children: _Children, path: str) -> None:
    while path:
        path, _, name = path.rpartition("/")
        is_known = path in children
        children[path].add(name)
        if is_known:
            break
