"""Asks one question of each of the project's plans, narrowed by the flags."""

import argparse
from collections.abc import Callable, Collection
from typing import TypeVar

from circuit_ls.cli.progress import progress
from circuit_ls.control_characters import on_one_line
from circuit_ls.errors import Lines, RefusedError, UserError
from circuit_ls.model.catalog import list_models
from circuit_ls.planner.plan_set import plan_set
from circuit_ls.planner.planner import Planner
from circuit_ls.planner.runs import Job, Run

Answer = TypeVar("Answer")


def ask_plans(
    planner: Planner, arguments: argparse.Namespace, ask: Callable[[Job], Answer], runs: Collection[Run] = ()
) -> tuple[list[tuple[Job, Answer]], list[str]]:
    """The answers, and the reasons for which plans are missing. `runs` replace each model's own on every device.

    A model that lacks the section of a run counts as missing only if all do.
    """
    devices = list(planner.device_ids) if arguments.hardware is None else [planner.device(arguments.hardware).id]
    if arguments.checkpoint is None:
        refs = [ref for ref in list_models(planner.project) if arguments.precision in (None, ref.precision)]
    else:
        refs = [planner.adopt(arguments.checkpoint, arguments.precision, arguments.allow_network)]
    answers, unplanned, unsuited = [], list[str](), list[str]()
    with progress("planning models", len(refs)) as advance:
        for ref in refs:
            plans = plan_set(planner, [ref], devices)
            unplanned += [f"{on_one_line(model)}: {reason}" for model, reason in plans.unplanned]
            jobs = [each for each in plans.jobs if runs or arguments.mode in (None, each.run.mode)]
            for job in dict.fromkeys(each._replace(run=run) for each in jobs for run in runs or [each.run]):
                if runs and not planner.model(ref).graph.section(job.run.section):
                    unsuited.append(f"{job}: the model has no {job.run.section} section")
                    continue
                try:
                    answers.append((job, ask(job)))
                except UserError as error:
                    unplanned.append(str(error))
            advance()
    if not answers:
        reasons = [*map(Lines, unplanned), *unsuited, "the project has no model or no device to plan"]
        raise RefusedError(reasons[0])
    return answers, list(dict.fromkeys(unplanned))
