"""This module implements `circuit-ls gaps`, which ranks the work that would save the most expected time."""

import argparse
import sys

from circuit_ls.cli.findings_output import locator
from circuit_ls.cli.many_plans import ask_plans
from circuit_ls.cli.project_flags import add_target_arguments, chosen_run
from circuit_ls.cli.root_flag import open_project, project_root
from circuit_ls.cli.streams import tell
from circuit_ls.planner.compare.gaps import ranked_gaps
from circuit_ls.planner.deployment import Deployment, ModelOnClass
from circuit_ls.planner.gaps import Gap, gaps_of
from circuit_ls.planner.runs import PREFILL_MODES, Job
from circuit_ls.report.gaps import gaps_json, gaps_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.add_argument("--format", choices=["text", "json"], default="text", help="default: text")


def run(arguments: argparse.Namespace) -> int:
    one_run = chosen_run(arguments)
    project = open_project(arguments.root)

    def gaps_in(job: Job, planned: ModelOnClass) -> tuple[Deployment, list[Gap]] | None:
        """Returns a plan's gaps. A recipe with ranks counts only by its ranks, and a prefill only on request."""
        if not isinstance(planned, Deployment) or planned.split or (job.run.mode in PREFILL_MODES and not one_run):
            return None
        return planned, gaps_of(planned, planned.plan(job.run))

    answers, unplanned = ask_plans(project, arguments, gaps_in, [one_run] if one_run else [])
    for reason in unplanned:
        tell(f"not counted: {reason}")
    gaps = ranked_gaps((job, *answer) for job, answer in answers if answer)
    locate = locator(project, project_root(arguments.root))
    write = gaps_json if arguments.format == "json" else gaps_text
    sys.stdout.write(write(gaps, lambda place: locate(place)[0][:2]))
    return 0
