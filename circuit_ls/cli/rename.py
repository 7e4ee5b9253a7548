"""This module implements `circuit-ls rename`, which renames something in every file that names it."""

import argparse

from circuit_ls.cli.findings_output import locator
from circuit_ls.cli.lookup import NAME_HELP, open_for_lookup
from circuit_ls.cli.root_flag import add_root_argument
from circuit_ls.cli.streams import tell
from circuit_ls.cli.writing import write_changes
from circuit_ls.control_characters import on_one_line
from circuit_ls.formats.layout import GOLDEN_FOLDER
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.wording import counted, quote
from circuit_ls.ide.lookup import Named, look_up, references_to, rename_everywhere
from circuit_ls.project.snapshot import Project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help=NAME_HELP)
    parser.add_argument("new", metavar="NEW", help="its new name")
    parser.add_argument("--diff", action="store_true", help="print the changes and write nothing")
    add_root_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    project, root = open_for_lookup(arguments.root, or_example=False)
    named, locate = look_up(project, arguments.old), locator(project, root)
    changes = rename_everywhere(project, named, arguments.new)
    sources = [each for each in references_to(project, named) if each.path not in changes]
    write_changes(project, root, changes, arguments.diff)
    if not changes:
        tell(f"{quote(named.name)} has that name already")
        return 0
    for path, edits in changes.items() if not arguments.diff else ():
        print(f"{on_one_line(locate(Place(path, 0, 0))[0].file)}: {counted(len(edits), 'change')}")
    for place in sources:
        tell(f"{locate(place)[0]} still has {quote(named.name)}: sources are not changed")
    if _is_in_golden_plans(project, named):
        tell(f"the golden plans still have {quote(named.name)}; write them again with `circuit-ls plan --golden`")
    return 0


def _is_in_golden_plans(project: Project, named: Named) -> bool:
    names = (name for name in project.files.listing(GOLDEN_FOLDER).files if name.endswith(".txt"))
    texts = (project.files.answer(f"{GOLDEN_FOLDER}/{name}") for name in names)
    return named.kind in ("rule", "route", "kernel") and any(
        isinstance(each, str) and named.name in each for each in texts
    )
