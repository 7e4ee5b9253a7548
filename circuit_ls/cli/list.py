"""This module implements `circuit-ls list`, which prints one line for each thing of a kind."""

import argparse
from collections.abc import Iterator, Sequence

from circuit_ls.cli.findings_output import Where, locator
from circuit_ls.cli.lookup import add_lookup_arguments, open_for_lookup, print_answer
from circuit_ls.cli.streams import tell
from circuit_ls.errors import UserError
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.vocabulary import ROLES
from circuit_ls.ide.listing import LISTS, Row, launched_by
from circuit_ls.project.snapshot import Project

_WIDEST_COLUMN = 44
_WORDS = {"ops": {name: op.doc for name, op in OPS.items()}, "roles": ROLES}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=[*LISTS, *_WORDS], help="what to list")
    parser.add_argument("--unused", action="store_true", help="only the rules, families or kernels that no plan uses")
    add_lookup_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.unused and arguments.what in ("models", "devices", *_WORDS):
        raise UserError("--unused is for rules, families and kernels")
    if words := _WORDS.get(arguments.what):
        meanings = [{"name": name, "meaning": meaning} for name, meaning in words.items()]
        print_answer(arguments, meanings, _aligned(list(words.items())))
        return 0
    project, root = open_for_lookup(arguments.root)
    rows, locate = list(LISTS[arguments.what](project)), locator(project, root)
    if arguments.unused:
        rows = _unused(project, arguments.what, rows)
    placed = [(row, locate(row.place)[0]) for row in rows]
    data = [{"name": row.name, "file": where.file, "line": where.line, **row.facts} for row, where in placed]
    print_answer(arguments, data, _lines(placed))
    return 0


def _unused(project: Project, what: str, rows: Sequence[Row]) -> list[Row]:
    """Returns the rows that no plan uses. A rule of a mode that is not planned counts as used."""
    from circuit_ls.cli.plan_findings import lens_stages
    from circuit_ls.ide.plans.anchors import Anchor

    stage = lens_stages(project, "rule")["all"]
    if stage.why_unplanned and not stage.is_chosen:
        raise UserError(f"--unused needs the plans, and there are none: {stage.why_unplanned}")
    if stage.why_unplanned:
        tell(f"some classes are not planned, so their rules count as used: {stage.why_unplanned}")

    def is_used(path: str, rule: str) -> bool:
        return stage.is_chosen.get(Anchor(path, "rule", rule)) is not False

    if what == "rules":
        return [row for row in rows if not is_used(row.place.path, row.name)]
    used = launched_by(project, is_used)[what]
    return [row for row in rows if row.name not in used]


def _lines(placed: Sequence[tuple[Row, Where]]) -> Iterator[str]:
    table = [
        [row.name, f"{where.file}:{where.line}", *(_cell(*fact) for fact in row.facts.items())] for row, where in placed
    ]
    return _aligned(table)


def _aligned(table: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*table, strict=True)]
    return ("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table)


def _cell(key: str, value: object) -> str:
    match value:
        case None | []:
            return "-"
        case [int(low), int(high), *_]:
            return f"{key} {low}-{high}"
        case list():
            return ",".join(value)
        case int() | float():
            return f"{key} {value:g}"
    return str(value)
