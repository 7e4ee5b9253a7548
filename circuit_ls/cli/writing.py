"""Writes changes into a project: every file or none."""

import difflib
import errno
import io
import os
import secrets
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from circuit_ls.cli.streams import print_patch
from circuit_ls.errors import UserError
from circuit_ls.ide.edits import Changes, changed_texts, keeps_the_syntax
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


def write_changes(project: Project, root: Path, changes: Changes, diff: bool = False) -> None:
    write_texts(project, root, changed_texts(project, changes), diff)


def write_texts(project: Project, root: Path, texts: Mapping[str, str], diff: bool = False) -> None:
    """`project` holds the files as they were read. With `diff`, the changes are only printed."""
    files: dict[object, _File] = {}
    for path, text in texts.items():
        old = project.files.read(path)
        if old != text:
            file = _File(root, path, old, text)
            if not file.path.is_relative_to(os.path.realpath(root)):
                raise _refusal(path, f"leads through a link to {file.path}, which is outside the project")
            if path.endswith(".toml") and not keeps_the_syntax(project, path, [Edit(0, len(old or ""), text)]):
                raise _refusal(path, "would get a syntax error from this change")
            if (first := files.setdefault(file.identity, file)).new != file.new:
                raise _refusal(path, f"is the same file as {first.name}, and needs other changes")
    if diff:
        for file in files.values():
            print_patch(unified_diff(file.old or "", file.new, f"a/{file.name}", f"b/{file.name}"))
        return
    with _signals_postponed(), ExitStack() as copies:
        _write_all(list(files.values()), copies)


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    # `str.splitlines` would also split at a form feed or U+2028, and `patch` does not.
    before, after = (io.StringIO(text, newline="\n").readlines() for text in (old, new))
    lines = difflib.unified_diff(before, after, old_name, new_name)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


class _File:
    """Its new text and a copy of its old one are saved beside it first, so a full disk shows before any change."""

    def __init__(self, root: Path, name: str, old: str | None, new: str) -> None:
        self.name, self.old, self.new = name, old, new
        self.path = Path(os.path.realpath(root / name))
        stem = f".circuit-ls-{secrets.token_hex(6)}"
        self.draft, self.backup = self.path.with_name(f"{stem}.new"), self.path.with_name(f"{stem}.old")
        self.is_written_in_place = False

    @property
    def identity(self) -> object:
        return self.path.stat()[1:3] if self.path.exists() else self.path

    def stage(self, copies: ExitStack) -> None:
        if self.old is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        for copy, text in ((self.draft, self.new), (self.backup, self.old)):
            if text is not None:
                with copy.open("xb") as stream:
                    copies.callback(copy.unlink, missing_ok=True)
                    stream.write(text.encode())
                    stream.flush()
                    os.fsync(stream.fileno())

    def check_unchanged(self) -> None:
        on_disk = self.path.read_bytes() if self.path.exists() else None
        if on_disk != (None if self.old is None else self.old.encode()):
            raise _refusal(self.name, "has changed since it was read")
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
        elif self.path.read_bytes() != self.old.encode():
            self.take(self.backup)


def _write_all(files: Sequence[_File], copies: ExitStack) -> None:
    begun: list[_File] = []
    try:
        for file in files:
            file.stage(copies)
        for file in files:
            file.check_unchanged()
        for file in files:
            begun.append(file)
            file.take(file.draft)
    except BaseException as error:
        _restore(begun, copies)
        if isinstance(error, OSError):
            raise _refusal(file.name, f"cannot be written: {error.strerror or error}") from None
        raise


def _restore(files: Sequence[_File], copies: ExitStack) -> None:
    stuck = []
    for file in files:
        try:
            file.restore()
        except OSError:
            stuck.append(f"{file.name} (its old text is in {file.backup})")
    if stuck:
        copies.pop_all()
        raise UserError(f"the disk refused a change, and then refused to undo {', '.join(stuck)}")


def _refusal(name: str, reason: str) -> UserError:
    return UserError(f"{name} {reason}; no file was changed")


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
