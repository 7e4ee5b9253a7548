"""Picks the subcommand and turns every failure into a message and an exit status."""

import argparse
import atexit
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from circuit_ls import __version__
from circuit_ls.cli.streams import escaping_streams, prepare_streams, silence, tell
from circuit_ls.errors import UserError

# Each is a module here with `add_arguments` and `run`. Only the chosen one is imported, to start fast.
_COMMANDS = {
    "server": "run the language server",
    "check": "print the registries' errors and warnings",
    "plan": "print a model's hardware report or plan",
    "estimate": "estimate a model's speed and fit on each device",
    "diff": "show what the working tree's edits do to the plans",
    "list": "list the models, devices, rules, families or kernels",
    "show": "print an entry, with its hover and its lens",
    "refs": "list where a name is defined and used",
    "rename": "rename something in every file that names it",
    "why": "say where a rule is chosen, or what stops it",
    "gaps": "rank the work that would save the most time",
    "draft": "write a rule that covers a site, or a recipe for a checkpoint",
    "explain": "describe a diagnostic code",
    "example": "write the example project to a new folder",
}
# A command makes millions of objects and few cycles, so collecting at the default pace only slows it.
_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000


class _Log(logging.Handler):
    """Prints a logged failure as one line, without its traceback."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        if error and os.environ.get("CIRCUIT_LS_DEBUG"):
            raise error
        _fail(f"{record.getMessage()}: {error!r}" if error else record.getMessage(), 0)


def main(argv: Sequence[str] | None = None) -> int:
    prepare_streams()
    logging.basicConfig(handlers=[_Log()])
    with escaping_streams():
        return _run(list(sys.argv[1:] if argv is None else argv))


def _run(argv: list[str]) -> int:
    try:
        status = _dispatch(argv)
        sys.stdout.flush()
    except UserError as error:
        return _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        silence(sys.stdout)
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except MemoryError:
        return _fail("out of memory", 2)
    except Exception as error:
        if os.environ.get("CIRCUIT_LS_DEBUG"):
            raise
        return _fail(f"internal error: {error!r}. Set CIRCUIT_LS_DEBUG=1 to see where.", 2)
    return status


def _dispatch(argv: list[str]) -> int:
    if argv[:1] != ["server"]:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # or Python would walk them all once more as it exits
    parser = argparse.ArgumentParser(prog="circuit-ls", description="Check and plan Metrale's kernel registries.")
    parser.add_argument("--version", action="version", version=f"circuit-ls {__version__}")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        subparser = subcommands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv[:1] == [name]:
            command = importlib.import_module(f"circuit_ls.cli.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    arguments = parser.parse_args(argv)
    status: int = arguments.run(arguments)
    return status


def _fail(message: str, status: int) -> int:
    tell(message)
    return status
