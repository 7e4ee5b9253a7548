"""This module holds what the commands `list`, `show`, `refs` and `rename` share."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from circuit_ls.cli.findings_output import Where, printable
from circuit_ls.cli.root_flag import add_root_argument, project_root
from circuit_ls.cli.streams import tell
from circuit_ls.ide.index import described_paths
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.report.json_text import json_text

NAME_HELP = "a rule, route, family, device, recipe or module::func; KIND:NAME, such as family:gemv, says which"


def add_lookup_arguments(parser: argparse.ArgumentParser) -> None:
    add_root_argument(parser)
    parser.add_argument("--format", choices=["text", "json"], default="text", help="how to print it (default: text)")


def open_for_lookup(root: Path | None, or_example: bool = True) -> tuple[Project, Path]:
    """Opens the project, and warns of each file whose errors may hide a part of the answer."""
    folder = project_root(root, or_example)
    project = Project(DiskFiles(folder))
    for path in described_paths(project):
        document = project.document(path)
        if document is None:
            tell(f"{project.unreadable(path)}; it is left out")
        elif not document.is_well_formed:
            tell(f"{path} has a syntax error, so some of its names may be missing; run `circuit-ls check`")
    return project, folder


def start_of(where: Where) -> dict[str, object]:
    return {"file": where.file, "line": where.line, "column": where.column}


def print_answer(arguments: argparse.Namespace, data: object, lines: Iterable[str]) -> None:
    if arguments.format == "json":
        print(json_text(data), end="")
    else:
        print("".join(f"{printable(line)}\n" for line in lines), end="")
