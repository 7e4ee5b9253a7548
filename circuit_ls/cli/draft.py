"""This module implements `circuit-ls draft`, which drafts a rule for a site that has none, or a recipe for a config."""

import argparse
import sys
from typing import Any

from circuit_ls.cli.project_flags import add_target_arguments, chosen_run
from circuit_ls.cli.root_flag import add_root_argument, open_project, project_root
from circuit_ls.cli.streams import tell, tell_each
from circuit_ls.cli.writing import write_changes
from circuit_ls.control_characters import on_one_line
from circuit_ls.ide.drafting.insertions import Draft
from circuit_ls.ide.drafting.recipe import draft_recipe
from circuit_ls.ide.drafting.rule import draft_rule
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.planner.preflight import checked_device
from circuit_ls.project.snapshot import Project
from circuit_ls.report.json_text import json_text
from circuit_ls.syntax.lines import LineIndex


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(required=True, metavar="rule|recipe")
    rule = kinds.add_parser(
        "rule", help="a rule, its family's part and its audit row, for a site that has no rule or for a fusion"
    )
    rule.add_argument(
        "--site", required=True, metavar="SITE,...", help="`<block>.<node>`, as `gaps` lists it; several are fused"
    )
    rule.add_argument("--kernel", required=True, metavar="MODULE::FUNC", help="the kernel that is to run it")
    add_target_arguments(rule)
    rule.set_defaults(draft=_rule)
    recipe = kinds.add_parser("recipe", help="an [[instance]] and its precision table, from a checkpoint's config")
    add_root_argument(recipe)
    recipe.add_argument("--checkpoint", required=True, metavar="ID|PATH", help="a checkpoint id, or a config.json")
    recipe.add_argument("--hardware", metavar="ID", help="a device of the class that is to serve it")
    recipe.add_argument("--allow-network", action="store_true", help="fetch the config from the Hugging Face hub")
    recipe.set_defaults(draft=_recipe)
    for each in (rule, recipe):
        each.add_argument("--write", action="store_true", help="insert the draft into the files")
        each.add_argument("--format", choices=["text", "json"], default="text", help="default: text")


def run(arguments: argparse.Namespace) -> int:
    project = open_project(arguments.root)
    draft: Draft = arguments.draft(project, arguments)
    insertions = _insertions(project, draft)
    if arguments.write:
        write_changes(project, project_root(arguments.root), draft.changes)
    if arguments.format == "json":
        data = {"name": draft.name, "written": arguments.write, "insertions": insertions, "notes": draft.notes}
        sys.stdout.write(json_text(data))
        return 0
    pieces = (f"# {on_one_line(each['file'])}:{each['line']}\n{each['text'].strip()}\n" for each in insertions)
    sys.stdout.write("\n".join(pieces).replace("\r\n", "\n"))
    tell_each(draft.notes)
    tell(f"Wrote {', '.join(draft.changes)}." if arguments.write else "Nothing was written; `--write` inserts this.")
    return 0


def _rule(project: Project, arguments: argparse.Namespace) -> Draft:
    models = None
    if arguments.checkpoint is not None:
        models = [load_model(project, arguments.checkpoint, arguments.precision, allow_network=arguments.allow_network)]
    elif arguments.precision:
        models = [load_model(project, *ref) for ref in list_models(project) if ref.precision == arguments.precision]
    return draft_rule(project, arguments.site, arguments.kernel, models, arguments.hardware, chosen_run(arguments))


def _recipe(project: Project, arguments: argparse.Namespace) -> Draft:
    device_class = None if arguments.hardware is None else checked_device(project, arguments.hardware).class_name
    return draft_recipe(project, arguments.checkpoint, device_class, arguments.allow_network)


def _insertions(project: Project, draft: Draft) -> list[dict[str, Any]]:
    """Returns each piece of text that the draft inserts, with its position in the file as it is now."""
    found = []
    for path, edits in draft.changes.items():
        lines = LineIndex(project.files.read(path) or "", hide_bom=True)
        for start, _, text in sorted(edits, key=lambda edit: edit.start):
            line, column = lines.position(start)
            found.append({"file": path, "line": line + 1, "column": column + 1, "text": text})
    return found
