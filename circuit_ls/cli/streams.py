"""This module guards the standard streams, which a caller may have closed and users' text must not steer."""

import hashlib
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO, cast

from circuit_ls.control_characters import escape_controls, on_one_line, unicode_escape

# GitHub Actions obeys a line that starts with `::` after any spaces, and `##[` anywhere in a line.
_LOG_COMMAND = re.compile(r"(?m)^[^\S\n]*::|##\[")


class _EscapingStream(io.TextIOBase):
    """Every command writes through this stream, so that none has to remember to escape what an id may hold."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.has_text = False

    def write(self, text: str) -> int:
        self.has_text |= bool(text)
        visible = escape_controls(text)
        if "::" in visible or "##[" in visible:
            visible = _LOG_COMMAND.sub(lambda found: found[0][:-1] + unicode_escape(found[0][-1]), visible)
        self.stream.write(visible)
        return len(text)

    def flush(self) -> None:
        self.stream.flush()

    def close(self) -> None:
        """Does nothing, because the wrapped stream outlives this object and must not be flushed when it is
        collected.
        """

    def isatty(self) -> bool:
        return self.stream.isatty()

    def fileno(self) -> int:
        return self.stream.fileno()


def prepare_streams() -> None:
    """Sets the streams to UTF-8, and opens a closed one on the null device so that a command still gives its status."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # In this order each gets its own number back, which child processes count on.
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


@contextmanager
def escaping_streams() -> Iterator[None]:
    """Escapes control characters and CI log commands on standard output and standard error while it is active."""
    out, err = (cast(TextIO, _EscapingStream(unescaped(stream))) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        yield


def unescaped(stream: TextIO) -> TextIO:
    """Returns the stream for our own colours and annotations. The caller must escape the users' text in them."""
    return stream.stream if isinstance(stream, _EscapingStream) else stream


def has_printed() -> bool:
    """Returns true once the command has written to standard output."""
    return isinstance(sys.stdout, _EscapingStream) and sys.stdout.has_text


def print_patch(patch: str) -> None:
    """Prints a patch. It is escaped only on a terminal, because it applies only if every byte is kept."""
    if sys.stdout.isatty():
        sys.stdout.write(patch)
        return
    if _LOG_COMMAND.search(patch.replace("\r", "\n")):
        # The log obeys nothing between these two lines, which `git apply` and `patch` pass over.
        token = hashlib.sha256(patch.encode(errors="replace")).hexdigest()
        patch = f"::stop-commands::{token}\n{patch}::{token}::\n"
    unescaped(sys.stdout).write(patch)


def silence(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def tell_each(lines: Iterable[str]) -> None:
    """Writes each remark on a line of its own, whatever the names in it hold."""
    for line in lines:
        tell(on_one_line(line))


def tell(message: str) -> None:
    """Writes a remark to standard error. If nobody reads that, the command goes on."""
    try:
        print(f"circuit-ls: {message}", file=sys.stderr)
    except OSError:
        silence(sys.stderr)
