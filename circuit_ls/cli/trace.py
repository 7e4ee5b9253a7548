"""This module implements `circuit-ls trace`, which lays a profiler's trace against the plans."""

import argparse
import sys
from pathlib import Path

from circuit_ls.cli.root_flag import add_root_argument, open_project
from circuit_ls.cli.streams import tell
from circuit_ls.errors import UserError
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.formats.traces import TRACE, TraceName, named_in
from circuit_ls.model.loading import load_model
from circuit_ls.model.traces import traced_recipes
from circuit_ls.planner.compare.trace import compare_trace
from circuit_ls.planner.compare.traced_step import checked_trace
from circuit_ls.planner.deployment import deploy
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.roots import find_root
from circuit_ls.project.snapshot import Project
from circuit_ls.report.trace import trace_json, trace_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a trace, named <model>--<device>--<label>.toml")
    add_root_argument(parser)
    add("--checkpoint", metavar="ID|PATH", help="the model (default: the recipe in the file's name)")
    add("--hardware", metavar="ID", help="a device id (default: the one in the file's name)")
    add("--rank", type=int, metavar="N", help="the profiled rank (default: the first with the trace's dims)")
    add("--format", choices=["text", "json"], default="text", help="default: text")


def run(arguments: argparse.Namespace) -> int:
    file: Path = arguments.file
    text = DiskFiles(file.parent).read(file.name)
    if text is None:
        raise UserError(f"{file} is not a file")
    folder = file.parent.resolve()
    root = find_root(folder)
    project = open_project(arguments.root or root)
    # Only a path from the root tells the checks that a newer engine may know a key.
    path = (folder / file.name).relative_to(root).as_posix() if root else file.as_posix()
    trace = checked_trace(project, Document(path, text, TRACE))
    model = load_model(project, arguments.checkpoint or _recipe(project, file.name))
    deployment = deploy(project, model, arguments.hardware or _named(file.name, "--hardware").device)
    comparison = compare_trace(deployment, trace, arguments.rank)
    rank, plans = comparison.step.deployment, [plan for plan, _ in comparison.step.plans]
    missing = rank.missing_setting_notes(plans)
    for note in (*missing, *rank.unknown_keys()):
        tell(note)
    sys.stdout.write(trace_json(comparison) if arguments.format == "json" else trace_text(comparison))
    return 1 if missing else 0


def _named(name: str, flag: str) -> TraceName:
    if named := named_in(name):
        return named
    raise UserError(f"{quote(name)} is not of the form `<model>--<device>--<label>.toml`, so {flag} is needed")


def _recipe(project: Project, name: str) -> str:
    model, recipes = _named(name, "--checkpoint").model, traced_recipes(project, name)
    if len(recipes) != 1:
        found = f"the recipes {listed(recipes, 'and')}" if recipes else "no recipe"
        raise UserError(f"{quote(model)} in the file's name matches {found}; name the model with --checkpoint")
    return recipes[0]
