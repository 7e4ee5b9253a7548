"""This module picks the subcommand, and turns every failure into a message and an exit status."""

import argparse
import atexit
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from circuit_ls import __version__
from circuit_ls.cli.streams import escaping_streams, has_printed, prepare_streams, silence, tell
from circuit_ls.errors import UserError

# Each command is a module with `add_arguments` and `run`. Only the chosen one is imported, to start fast.
_COMMANDS = {
    "server": "run the language server",
    "check": "print the registries' errors and warnings",
    "plan": "print a model's hardware report or plan",
    "estimate": "estimate a model's speed and fit on each device",
    "diff": "show what the working tree's edits do to the plans",
    "list": "list the models, devices, rules, families, kernels, ops or roles",
    "show": "print an entry, with its hover and its lens",
    "refs": "list where a name is defined and used",
    "rename": "rename something in every file that names it",
    "why": "say where a rule is chosen, or what stops it",
    "gaps": "rank the work that would save the most time",
    "trace": "lay a profiler's trace against the plans",
    "draft": "write a rule that covers a site, or a recipe for a checkpoint",
    "explain": "describe a diagnostic code",
    "example": "write the example project to a new folder",
}
# A command makes millions of objects and few cycles, so collecting at the default pace only slows it.
_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000


class _Log(logging.Handler):
    """This handler prints a logged failure as one line, without its traceback."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        if error and os.environ.get("CIRCUIT_LS_DEBUG"):
            raise error
        tell(f"{record.getMessage()}: {error!r}" if error else record.getMessage())


class _UsageError(Exception):
    def __init__(self, parser: argparse.ArgumentParser, message: str) -> None:
        self.parser, self.message = parser, message


class _ArgumentParser(argparse.ArgumentParser):
    """This parser raises an error where argparse would exit, so that the error can also be given as JSON."""

    def error(self, message: str) -> NoReturn:
        raise _UsageError(self, message)


def main(argv: Sequence[str] | None = None) -> int:
    prepare_streams()
    logging.basicConfig(handlers=[_Log()])
    with escaping_streams():
        return _run(list(sys.argv[1:] if argv is None else argv))


def _run(argv: list[str]) -> int:
    try:
        status = _dispatch(argv)
        sys.stdout.flush()
    except _UsageError as error:
        _print_as_json(argv, error.message)
        argparse.ArgumentParser.error(error.parser, error.message)
    except UserError as error:
        return _fail(argv, str(error), error.exit_status)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        silence(sys.stdout)
        return 141
    except OSError as error:
        return _fail(argv, f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except MemoryError:
        return _fail(argv, "out of memory", 2)
    except Exception as error:
        if os.environ.get("CIRCUIT_LS_DEBUG"):
            raise
        return _fail(argv, f"internal error: {error!r}. Set CIRCUIT_LS_DEBUG=1 to see where.", 2)
    return status


def _dispatch(argv: list[str]) -> int:
    if argv[:1] != ["server"]:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # Python would otherwise walk all objects once more as it exits.
    parser = _ArgumentParser(prog="circuit-ls", description="Check and plan Metrale's kernel registries.")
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


def _fail(argv: list[str], message: str, status: int) -> int:
    _print_as_json(argv, message)
    tell(message)
    return status


def _print_as_json(argv: list[str], message: str) -> None:
    """Prints the error if JSON was asked for and no data is out yet. The other flags may be bad, so none is read."""

    parser = _ArgumentParser(add_help=False)
    parser.add_argument("--format")
    with suppress(_UsageError):
        if parser.parse_known_args(argv)[0].format == "json" and not has_printed():
            from circuit_ls.report.json_text import json_text

            try:
                print(json_text({"error": {"message": message}}), end="", flush=True)
            except OSError:
                silence(sys.stdout)
