"""This module implements `circuit-ls refs`, which lists where a name is defined and used."""

import argparse

from circuit_ls.cli.findings_output import locator
from circuit_ls.cli.lookup import NAME_HELP, add_lookup_arguments, open_for_lookup, print_answer, start_of
from circuit_ls.ide.lookup import look_up, references_to

_LONGEST_LINE = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=NAME_HELP)
    add_lookup_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    project, root = open_for_lookup(arguments.root)
    found = list(map(locator(project, root), references_to(project, look_up(project, arguments.name))))
    lines = (f"{where}: {_excerpt(line, where.column)}" for where, line in found)
    print_answer(arguments, [start_of(where) for where, _ in found], lines)
    return 0


def _excerpt(line: str, column: int) -> str:
    start = 0 if len(line) <= _LONGEST_LINE else max(column - 1 - _LONGEST_LINE // 4, 0)
    end = start + _LONGEST_LINE
    return f"{'…' * (start > 0)}{line[start:end].strip()}{'…' * (end < len(line))}"
