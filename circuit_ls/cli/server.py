"""`circuit-ls server`"""

import argparse
import gc


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="speak over standard input and output, as it always does")
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)  # some clients always pass it


def run(_: argparse.Namespace) -> int:
    # Starting up makes much that lasts and little to collect. The server turns collection on again.
    gc.disable()
    from circuit_ls.server.main import serve

    serve()
