"""`circuit-ls gaps`: the work that would save the most expected time."""

import argparse
import sys

from circuit_ls.cli.many_plans import ask_plans
from circuit_ls.cli.project_flags import add_target_arguments, chosen_run
from circuit_ls.cli.root_flag import open_project
from circuit_ls.cli.streams import tell
from circuit_ls.planner.compare.gaps import ranked_gaps
from circuit_ls.planner.cost.expected import ExpectedTime
from circuit_ls.planner.deployment import Deployment, ModelOnClass
from circuit_ls.planner.runs import REPORT_RUNS, Job
from circuit_ls.report.gaps import gaps_json, gaps_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.add_argument("--format", choices=["text", "json"], default="text", help="default: text")


def run(arguments: argparse.Namespace) -> int:
    one_run = chosen_run(arguments)
    project = open_project(arguments.root)
    runs = [one_run] if one_run else REPORT_RUNS
    steps, unplanned = ask_plans(project, arguments, _expected_time, runs)
    for reason in unplanned:
        tell(f"not counted: {reason}")
    gaps = ranked_gaps((job, step) for job, step in steps if step)
    sys.stdout.write(gaps_json(gaps) if arguments.format == "json" else gaps_text(gaps))
    return 0


def _expected_time(job: Job, planned: ModelOnClass) -> ExpectedTime | None:
    """Returns None for a recipe whose class has no device, and for one rank of a model that also counts whole."""
    return (
        planned.cost(planned.plan(job.run)).expected if isinstance(planned, Deployment) and job.rank is None else None
    )
