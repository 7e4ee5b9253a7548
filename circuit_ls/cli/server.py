"""This module implements `circuit-ls server`, which runs the language server."""

import argparse
import gc


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="speak over standard input and output, as it always does")
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)  # Some clients always pass this flag.


def run(_: argparse.Namespace) -> int:
    # Start-up creates many lasting objects and little garbage. The server turns collection on again afterwards.
    gc.disable()
    from circuit_ls.server.main import serve

    serve()
