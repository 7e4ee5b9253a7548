"""This module implements `circuit-ls why`, which says where a rule is chosen, or what stops it."""

import argparse
import sys

from circuit_ls.cli.many_plans import ask_plans
from circuit_ls.cli.project_flags import add_target_arguments, chosen_run, wants_buckets
from circuit_ls.cli.root_flag import open_project
from circuit_ls.cli.streams import tell
from circuit_ls.planner.compare.why import RuleUses, rules_named
from circuit_ls.planner.prefill import prefill_note
from circuit_ls.planner.runs import PREFILL_MODES
from circuit_ls.report.markdown import render_markdown
from circuit_ls.report.why import why_document, why_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", metavar="RULE", help="a rule's id")
    add_target_arguments(parser)
    parser.add_argument("--format", choices=["markdown", "json"], default="markdown", help="default: markdown")


def run(arguments: argparse.Namespace) -> int:
    one_run = None if wants_buckets(arguments) else chosen_run(arguments)
    project = open_project(arguments.root)
    versions = rules_named(project, arguments.rule)
    runs = [one_run] if one_run else []
    plans, unplanned = ask_plans(project, arguments, lambda job, each: (each.class_name, each.plan(job.run)), runs)
    if any(mode in PREFILL_MODES for each in versions for mode in each.modes) and (note := prefill_note(project)):
        tell(note)
    use = RuleUses((job, *planned) for job, planned in plans).of(arguments.rule)
    if arguments.format == "json":
        sys.stdout.write(why_json(use, unplanned))
    else:
        sys.stdout.write(render_markdown(why_document(use, unplanned)))
    return 0
