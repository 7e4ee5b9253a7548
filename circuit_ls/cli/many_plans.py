"""This module asks one question of each of the project's plans that the flags select."""

import argparse
from collections.abc import Callable, Collection
from typing import TypeVar

from circuit_ls.cli.progress import progress
from circuit_ls.control_characters import on_one_line
from circuit_ls.errors import Lines, RefusedError, UserError
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import Model, ModelRef
from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.planner.deployment import ModelOnClass
from circuit_ls.planner.preflight import checked_device, device_ids
from circuit_ls.planner.runs import Job, Run
from circuit_ls.project.snapshot import Project

Answer = TypeVar("Answer")


def ask_plans(
    project: Project,
    arguments: argparse.Namespace,
    ask: Callable[[Job, ModelOnClass], Answer],
    runs: Collection[Run] = (),
) -> tuple[list[tuple[Job, Answer]], list[str]]:
    """Returns the answers, and the reasons why plans are missing. `runs` replace each model's own on every device.

    A model that lacks the section of a run is mentioned only if all models lack it.
    """
    devices = device_ids(project) if arguments.hardware is None else [checked_device(project, arguments.hardware).id]
    refs: list[ModelRef | Model]
    if arguments.checkpoint is None:
        refs = [ref for ref in list_models(project) if arguments.precision in (None, ref.precision)]
    else:
        refs = [load_model(project, arguments.checkpoint, arguments.precision, allow_network=arguments.allow_network)]
    answers, unplanned, unsuited = [], list[str](), list[str]()
    with progress("planning models", len(refs)) as advance:
        for ref in refs:
            plans = project_plans(project, [ref], devices)
            unplanned += [f"{on_one_line(model.id)}: {reason}" for model, reason in plans.unloaded.items()]
            jobs = [each for each in plans.jobs if runs or arguments.mode in (None, each.run.mode)]
            for job in dict.fromkeys(each._replace(run=run) for each in jobs for run in runs or [each.run]):
                if runs and not plans.models[job.model].graph.section(job.run.section):
                    unsuited.append(f"{job}: the model has no {job.run.section} section")
                    continue
                try:
                    answers.append((job, ask(job, plans.deployment(job))))
                except UserError as error:
                    unplanned.append(str(error))
            advance()
    if not answers:
        reasons = [*map(Lines, unplanned), *unsuited, "the project has no model or no device to plan"]
        raise RefusedError(reasons[0])
    return answers, list(dict.fromkeys(unplanned))
