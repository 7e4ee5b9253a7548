"""This module implements `circuit-ls plan`, which prints a model's report on a device, or one of its plans."""

import argparse
import sys
from pathlib import Path

from circuit_ls.cli.output import deliver
from circuit_ls.cli.project_flags import add_target_arguments, chosen_run, wants_buckets
from circuit_ls.cli.root_flag import open_project
from circuit_ls.cli.streams import tell, tell_each
from circuit_ls.errors import UserError
from circuit_ls.planner.choice import choose, choose_offline
from circuit_ls.planner.deployment import Deployment, ModelOnClass, deploy
from circuit_ls.planner.fusion.audit import OffTensorCores
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.prefill import bucket_runs, buckets
from circuit_ls.planner.report import Report, report_of
from circuit_ls.planner.runs import PREFILL_MODES, REPORT_RUNS, Run
from circuit_ls.project.snapshot import Project
from circuit_ls.report.hardware import report_document
from circuit_ls.report.json_output import report_json, run_json
from circuit_ls.report.markdown import render_markdown
from circuit_ls.report.plan_text import plan_text
from circuit_ls.report.sections.policy import violation_line

_FORMATS = ("summary", "report", "plan", "json", "html")
_FOR_ONE_PLAN = ("checkpoint", "hardware", "precision", "mode", "rows", "row_table", "rank", "offline", "format", "out")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    add = parser.add_argument
    add("--rank", type=int, metavar="N", help="plan one run on this rank of a recipe with [instance.parallel]")
    add("--offline", action="store_true", help="plan a recipe on its own class with no device, as stored plans are")
    add("--format", choices=_FORMATS, help="default: plan for one run; else summary on a terminal, or report")
    add("--out", type=_path, metavar="FILE", help="write to this file instead of standard output")
    add("--check", action="store_true", help="with --out, --matrix or --golden: write nothing, and fail if stale")
    folders = parser.add_mutually_exclusive_group().add_argument
    folders("--matrix", type=_path, metavar="DIR", help="write every model's report on every device, with a summary")
    folders("--golden", type=_path, metavar="DIR", help="write the golden recipes' plans, as the engine stores them")


def _path(text: str) -> Path:
    """Parses a path, refusing an empty one so that an unset shell variable cannot mean the working folder."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


def run(arguments: argparse.Namespace) -> int:
    if arguments.matrix is not None:
        from circuit_ls.cli import matrix

        _refuse_narrowing(arguments, "--matrix writes every model's report on every device")
        return matrix.run(arguments)
    if arguments.golden is not None:
        from circuit_ls.cli import golden

        _refuse_narrowing(arguments, "--golden writes every run of every golden recipe")
        return golden.run(arguments)
    one_run, project = _one_run(arguments), open_project(arguments.root)
    planned: ModelOnClass
    if one_run is None:
        is_read_on_screen = arguments.out is None and sys.stdout is not None and sys.stdout.isatty()
        planned = deployment = _deployment(project, arguments, None)
        report, text = _report(deployment, arguments.format or ("summary" if is_read_on_screen else "report"))
        missing, violations, notes = report.missing_settings, report.violations, report.notes
    else:
        if arguments.offline:
            planned = choose_offline(project, one_run, arguments.checkpoint, arguments.precision, tell)
        else:
            planned = _deployment(project, arguments, one_run)
        planned = planned if arguments.rank is None else planned.on_rank(arguments.rank)
        runs = bucket_runs(project, planned.class_name, one_run.mode) if wants_buckets(arguments) else [one_run]
        plans = list(map(planned.plan, runs))
        text = "\n".join(_plan_text(planned, plan, arguments.format or "plan") for plan in plans)
        violations, notes = [pair for plan in plans for pair in _violations(planned, plan)], planned.notes(plans)
        notes += _refusals(plans) if arguments.format != "json" else ()
        notes += _bucket_note(planned, runs)
        missing = planned.missing_setting_notes(plans)
    tell_each(missing)
    tell_each(f"tensor-core violation at {violation_line(where, finding)}" for where, finding in violations)
    tell_each(notes)
    return deliver(text, arguments.out, arguments.check) or int(bool(missing or violations or planned.unknown_keys()))


def _refuse_narrowing(arguments: argparse.Namespace, reason: str) -> None:
    for name in _FOR_ONE_PLAN:
        if (value := getattr(arguments, name)) is not None and value is not False:
            raise UserError(f"{reason}; leave out --{name.replace('_', '-')}")


def _one_run(arguments: argparse.Namespace) -> Run | None:
    """Returns the run that the flags name, or None for a whole report. For all buckets, it is a run of the first."""
    if arguments.check and arguments.out is None:
        raise UserError("--check compares with a file; name it with --out, or a folder with --matrix or --golden")
    if arguments.offline and arguments.hardware is not None:
        raise UserError("--offline plans with no device; leave out --hardware")
    if wants_buckets(arguments) and arguments.format == "json":
        raise UserError(
            f"--format json gives one plan, and --mode {arguments.mode} has one for each bucket; add --rows"
        )
    named = Run(arguments.mode, 1) if wants_buckets(arguments) else chosen_run(arguments)
    if not (named or arguments.offline or arguments.rank is not None or arguments.format == "plan"):
        return None
    if arguments.format in ("report", "html"):
        raise UserError("a report has its own three runs, on a device; use --format plan, summary or json for one run")
    return named or REPORT_RUNS[0]


def _deployment(project: Project, arguments: argparse.Namespace, run: Run | None) -> Deployment:
    named = arguments.checkpoint, arguments.hardware, arguments.precision
    return deploy(project, *choose(project, *named, arguments.allow_network, run, tell))


def _report(deployment: Deployment, format: str) -> tuple[Report, str]:
    if format == "html":
        from circuit_ls.report.pages import report_pages

        pages = report_pages(deployment, html=True)
        return pages.report, str(pages.html)
    report = report_of(deployment)
    if format == "summary":
        from circuit_ls.report.summary import report_summary

        return report, report_summary(report)
    return report, report_json(report) if format == "json" else render_markdown(report_document(report))


def _plan_text(planned: ModelOnClass, plan: Plan, format: str) -> str:
    if format == "summary":
        from circuit_ls.report.summary import run_summary

        return run_summary(planned, plan.run)
    if format == "json":
        return run_json(planned, plan.run, planned.missing_setting_notes([plan]) + planned.notes([plan]))
    return plan_text(planned, plan)


def _violations(planned: ModelOnClass, plan: Plan) -> list[tuple[Run, OffTensorCores]]:
    audit = planned.audit(plan) if isinstance(planned, Deployment) else None
    return [(plan.run, finding) for finding in audit.violations] if audit else []


def _refusals(plans: list[Plan]) -> tuple[str, ...]:
    refusals = (refusal for plan in plans for refusal in plan.refusals)
    return tuple(dict.fromkeys(f"rule `{refusal.rule}` is refused: {refusal.reason}" for refusal in refusals))


def _bucket_note(planned: ModelOnClass, runs: list[Run]) -> tuple[str, ...]:
    mode, rows, _ = runs[0]
    spans = buckets(planned.project, planned.class_name, mode) if mode in PREFILL_MODES else ()
    return tuple(
        f"the same rules apply from {span[0]} to {span[-1]} rows, and the engine fuses that bucket at its highest"
        for span in spans
        if rows in span[:-1]
    )
