"""`circuit-ls why`: where a rule is chosen, or what stops it."""

import argparse
import sys

from circuit_ls.circuit.catalog import list_models
from circuit_ls.cli.opening import add_target_arguments, chosen_run, open_project
from circuit_ls.errors import RefusedError, UserError
from circuit_ls.planner.plan_set import PlanSet, plan_set
from circuit_ls.planner.planner import Planner
from circuit_ls.planner.runs import Job, Run
from circuit_ls.planner.why import explain, is_planned
from circuit_ls.report.markdown import render_markdown
from circuit_ls.report.why import why_document


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", metavar="RULE", help="a rule's id")
    add_target_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    one_run = chosen_run(arguments)
    planner = Planner(open_project(arguments.root))
    # An overlay may give the id other modes, and then it is planned if any of its versions is.
    rule = max(planner.rules_named(arguments.rule), key=is_planned)
    jobs, unloaded = _jobs(planner, arguments, one_run)
    unplanned = [f"{model}: {reason}" for model, reason in unloaded]
    verdicts = []
    for job in jobs if is_planned(rule) else ():
        try:
            verdicts.append((job, planner.verdict(job, rule.id)))
        except UserError as error:
            unplanned.append(str(error))
    if is_planned(rule) and not verdicts:
        raise RefusedError(unplanned[0] if unplanned else "the project has no model or no device to plan")
    sys.stdout.write(render_markdown(why_document(explain(rule, verdicts), list(dict.fromkeys(unplanned)))))
    return 0


def _jobs(planner: Planner, arguments: argparse.Namespace, one_run: Run | None) -> PlanSet:
    """The project's plans, narrowed by the flags."""
    devices = list(planner.devices) if arguments.hardware is None else [planner.device(arguments.hardware).id]
    if arguments.checkpoint is None:
        refs = [ref for ref in list_models(planner.project.files) if arguments.precision in (None, ref.precision)]
    else:
        refs = [planner.adopt(arguments.checkpoint, arguments.precision, arguments.allow_network)]
    found = plan_set(planner, refs, devices)
    if one_run is None:
        return found
    places = dict.fromkeys((job.model, job.device) for job in found.jobs)
    jobs = tuple(Job(model, device, one_run) for model, device in places)
    able = tuple(job for job in jobs if planner.model(job.model).graph.section(one_run.section))
    return found._replace(jobs=able or jobs)
