"""Runs a command in this process, and gives what a shell would see."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from circuit_ls.cli.main import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(argument) for argument in arguments])
    assert "internal error" not in err.getvalue()
    return Ran(status, out.getvalue(), err.getvalue())


def edit(path, old, new):
    """Replaces the first `old`, and gives its line."""
    text = path.read_text()
    path.write_text(text.replace(old, new, 1))
    return text.count("\n", 0, text.index(old)) + 1
