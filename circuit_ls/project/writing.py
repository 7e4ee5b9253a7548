"""This module holds the one function that writes files. It writes every file or none."""

import errno
import os
import secrets
import shutil
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from circuit_ls.errors import UserError

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


class FileChange(NamedTuple):
    name: str  # Messages call the file by this name.
    path: Path
    old: bytes | None  # The file must still hold this, or be absent if it is None.
    new: bytes


class WriteError(UserError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} {reason}; no file was changed")
        self.reason = reason


def overwriting(path: Path, text: str) -> FileChange:
    """Returns the change that replaces whatever the file holds now with the text."""
    old = path.read_bytes() if path.is_file() else None
    return FileChange(str(path), path, old, text.encode(errors="backslashreplace"))


def write_files(changes: Iterable[FileChange], sync: bool = True) -> None:
    """Makes all the changes or raises an error. Without `sync` it does not wait for the disk, which suits a cache."""
    with _signals_postponed(), ExitStack() as copies:
        _write_all(list(map(_StagedFile, changes)), copies, sync)


class _StagedFile:
    """A staged file has its new text and a backup saved beside it, so that a full disk shows before any change."""

    def __init__(self, change: FileChange) -> None:
        self.name, self.old, self.new = change.name, change.old, change.new
        self.path = Path(os.path.realpath(change.path))
        stem = f".circuit-ls-{secrets.token_hex(6)}"
        self.draft, self.backup = self.path.with_name(f"{stem}.new"), self.path.with_name(f"{stem}.old")
        self.is_written_in_place = False

    def stage(self, copies: ExitStack, sync: bool) -> None:
        if self.old is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        for copy, text in ((self.draft, self.new), (self.backup, self.old)):
            if text is not None:
                with copy.open("xb") as stream:
                    copies.callback(copy.unlink, missing_ok=True)
                    stream.write(text)
                    if sync:
                        stream.flush()
                        os.fsync(stream.fileno())

    def check_unchanged(self) -> None:
        on_disk = self.path.read_bytes() if self.path.exists() else None
        if on_disk != self.old:
            raise WriteError(self.name, "has changed since it was read")
        if self.old is None:
            return
        if not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        own, draft = self.path.stat(), self.draft.stat()
        # Another file in its place would lose its hard links or its owner.
        self.is_written_in_place = own.st_nlink > 1 or (own.st_uid, own.st_gid) != (draft.st_uid, draft.st_gid)

    def take(self, copy: Path) -> None:
        if self.is_written_in_place:
            with self.path.open("r+b") as stream:
                stream.write(copy.read_bytes())
                stream.truncate()
            return
        if self.old is not None:
            shutil.copymode(self.path, copy)
        copy.replace(self.path)

    def restore(self) -> None:
        if self.old is None:
            self.path.unlink(missing_ok=True)
        elif self.path.read_bytes() != self.old:
            self.take(self.backup)


def _write_all(files: Sequence[_StagedFile], copies: ExitStack, sync: bool) -> None:
    begun: list[_StagedFile] = []
    try:
        for file in files:
            file.stage(copies, sync)
        for file in files:
            file.check_unchanged()
        for file in files:
            begun.append(file)
            file.take(file.draft)
    except BaseException as error:
        _restore(begun, copies)
        if isinstance(error, FileExistsError | NotADirectoryError):
            raise WriteError(file.name, "cannot be written: a part of its path is a file, not a folder") from None
        if isinstance(error, OSError):
            raise WriteError(file.name, f"cannot be written: {error.strerror or error}") from None
        raise


def _restore(files: Sequence[_StagedFile], copies: ExitStack) -> None:
    stuck = []
    for file in files:
        try:
            file.restore()
        except OSError:
            stuck.append(f"{file.name} (its old text is in {file.backup})")
    if stuck:
        copies.pop_all()
        raise UserError(f"the disk refused a change, and then refused to undo {', '.join(stuck)}")


@contextmanager
def _signals_postponed() -> Iterator[None]:
    received: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in received:
            signal.raise_signal(number)
