"""This module implements `circuit-ls explain`, which describes a diagnostic code."""

import argparse
import sys

from circuit_ls.cli.streams import unescaped
from circuit_ls.errors import UserError
from circuit_ls.formats.schema.wording import closest, did_you_mean, quote
from circuit_ls.ide.diagnostics import all_codes
from circuit_ls.ide.manual import code_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("code", nargs="?", metavar="CODE", help="such as rule-bad-repeat (default: list the codes)")


def run(arguments: argparse.Namespace) -> int:
    codes = all_codes()
    if arguments.code is None:
        print("\n".join(f"{name:32}{codes[name].severity}" for name in sorted(codes)))
        return 0
    if arguments.code not in codes:
        advice = did_you_mean(closest(arguments.code, codes), "`circuit-ls explain` lists the codes")
        raise UserError(f"there is no code {quote(arguments.code)}{advice}")
    page = code_page(codes[arguments.code], level=1)
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console(file=unescaped(sys.stdout)).print(Markdown(page))
    else:
        sys.stdout.write(page)
    return 0
