"""This module defines the flags that say what to plan."""

import argparse

from circuit_ls.cli.root_flag import add_root_argument
from circuit_ls.errors import UserError
from circuit_ls.formats.row_table import RowTableError, parse_row_table
from circuit_ls.limits import MAX_ROWS
from circuit_ls.planner.runs import PLANNED_MODES, PREFILL_MODES, Run


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    add_root_argument(parser)
    add = parser.add_argument
    add("--checkpoint", metavar="ID|PATH", help="a recipe id, a checkpoint id, or a config.json or its folder")
    add("--hardware", metavar="ID", help="a device id")
    add("--precision", choices=["declared", "recipe"], help="whose formats to plan (default: the recipe's, if any)")
    add("--allow-network", action="store_true", help="fetch the checkpoint's config files from the Hugging Face hub")
    add("--mode", choices=PLANNED_MODES, help="one run's mode")
    add(
        "--rows",
        type=int,
        metavar="N",
        help="its rows (default: 1 for decode and draft; each bucket for prefill)",
    )
    add("--row-table", metavar="T", help="the runs of a verify_batch, such as '4x3 2x1!'")


def wants_buckets(arguments: argparse.Namespace) -> bool:
    """Returns true if the flags name a prefill mode without rows, which means each of its buckets."""
    return arguments.mode in PREFILL_MODES and arguments.rows is None and arguments.row_table is None


def chosen_run(arguments: argparse.Namespace) -> Run | None:
    """Returns the run that the flags name, or None if they name none."""
    mode, rows = arguments.mode, arguments.rows
    if arguments.row_table is not None:
        if rows is not None or mode not in (None, "verify_batch"):
            raise UserError("--row-table gives the rows of a verify_batch; leave out --mode and --rows")
        try:
            return Run.of_table(parse_row_table(arguments.row_table))
        except RowTableError as error:
            raise UserError(f"--row-table: {error}") from None
    if mode is None and rows is None:
        return None
    if mode == "verify_batch":
        raise UserError("--mode verify_batch needs --row-table, such as '4x3 2x1!'")
    if rows is None and mode not in ("decode", "draft"):
        raise UserError(f"--mode {mode} needs --rows")
    if rows is not None and not 1 <= rows <= MAX_ROWS:
        raise UserError(f"--rows must be from 1 to {MAX_ROWS}, not {rows}")
    return Run(mode or "decode", rows or 1)
