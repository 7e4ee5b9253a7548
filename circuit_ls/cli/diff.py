"""This module implements `circuit-ls diff`, which shows what the working tree's edits do to the plans."""

import argparse
import sys

from circuit_ls.cli.progress import progress_of_unknown_total
from circuit_ls.cli.root_flag import add_root_argument, project_root
from circuit_ls.cli.streams import tell
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, quote
from circuit_ls.planner.compare.impact import compare_with_base
from circuit_ls.project.git import GitFiles, WorkingTree
from circuit_ls.project.snapshot import Project
from circuit_ls.report.impact.json_output import impact_json
from circuit_ls.report.impact.page import impact_markdown

_HARMS = ("uncovered", "violation", "slower", "memory")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_root_argument(parser)
    add = parser.add_argument
    add("--base", default="HEAD", metavar="REV", help="the revision (default: HEAD); `REV...` is the merge base")
    add("--format", choices=["markdown", "json"], default="markdown", help="default: markdown")
    text = f"exit 1 on these harms, or on a plan that now fails: {', '.join(_HARMS)}"
    add("--fail-on", type=_harms, action="extend", default=[], metavar="HARM,...", help=text)


def run(arguments: argparse.Namespace) -> int:
    root, base = project_root(arguments.root, or_example=False), arguments.base
    with (
        GitFiles(root, base) as base_files,
        WorkingTree(root) as files,
        progress_of_unknown_total("comparing models") as show,
    ):
        impact = compare_with_base(Project(files), base_files, base, lambda done, total, _: show(done, total))
    as_json = arguments.format == "json"
    sys.stdout.write(impact_json(impact, base, base_files.commit) if as_json else impact_markdown(impact, base))
    for side, errors in (("", impact.errors), (f"at {quote(base)}, ", impact.base_errors)):
        if errors.lines:
            tell("\n".join([f"{side}the registries have errors:", *errors.lines]))
            return 1
    # A plan that now fails may hide any harm.
    found = [kind for kind, count in impact.harms.items() if count and kind in (*arguments.fail_on, "failed")]
    if arguments.fail_on and found:
        tell(f"--fail-on: the comparison found {listed(found, 'and')}")
        return 1
    return 0


def _harms(text: str) -> list[str]:
    words = [word.strip() for word in text.split(",")]
    for word in words:
        if word not in _HARMS:
            advice = did_you_mean(closest(word, _HARMS), f"expected {listed(_HARMS)}")
            raise argparse.ArgumentTypeError(f"{quote(word)} is no kind of harm{advice}")
    return words
