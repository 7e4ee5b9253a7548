"""This module implements `circuit-ls plan --golden`, which writes or compares the plans that the engine stores."""

import argparse
from pathlib import Path

from circuit_ls.cli.output import deliver
from circuit_ls.cli.progress import progress
from circuit_ls.cli.root_flag import open_project
from circuit_ls.cli.streams import tell
from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.schema.wording import counted
from circuit_ls.planner.compare.plan_set import PlanSet, golden_plans
from circuit_ls.report.golden import GoldenFile, drawings_of, golden_files, plan_files


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.golden
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--golden {folder} is not a folder")
    golden = golden_plans(open_project(arguments.root))
    jobs, unloaded = golden.jobs, golden.unloaded
    if not (jobs or unloaded):
        raise RefusedError(f"{INSTANCES_PATH} has no recipe with `golden = true` and runs to plan")
    plans = []
    with progress("planning", len(jobs)) as advance:
        for plan in golden_files(golden, jobs):
            plans.append(plan)
            advance()
    errors = [f"skipped {recipe.id}: {reason}" for recipe, reason in unloaded.items()] + _errors_in_files(golden)
    for line in (*_skipped(plans), *errors):
        tell(line)
    stored = sorted(path.name for path in folder.glob("*.txt"))
    # The files of a recipe that does not load have no known names.
    leftovers = [] if unloaded else sorted(set(plan_files(stored)) - {plan.file_name for plan in plans})
    for name in leftovers:
        tell(f"{folder / name} is the plan of no golden recipe; delete it")
    planned = [plan for plan in plans if plan.text is not None]
    stale = [plan for plan in planned if plan.is_stale(_stored(folder / plan.file_name))]
    for plan in stale:
        path = folder / plan.file_name
        has_changed = plan.file_name in stored
        if arguments.check:
            tell(f"{path} {'is stale' if has_changed else 'does not exist'}")
        else:
            deliver(str(plan.text), path, check=False)
        if has_changed and (drawings := drawings_of(plan.file_name, stored)):
            tell(f"the drawings of {path} are stale, and only the engine can write them: {', '.join(drawings)}")
    if arguments.check and stale:
        tell(f"{len(stale)} of {counted(len(planned), 'plan')} in {folder} must be written: run without --check")
    elif planned:
        tell(f"{counted(len(planned), 'plan')} in {folder} {'is' if len(planned) == 1 else 'are'} current")
    return int(bool(errors or not planned or (arguments.check and (stale or leftovers))))


def _errors_in_files(golden: PlanSet) -> list[str]:
    errors = list[str]()
    for job in {job.model: job for job in golden.jobs}.values():
        try:
            errors += golden.deployment(job).unknown_keys()
        except UserError as error:
            errors.append(str(error))
    return list(dict.fromkeys(errors))


def _skipped(plans: list[GoldenFile]) -> list[str]:
    """Returns one line for each reason why runs were skipped."""
    names: dict[str, list[str]] = {}
    for plan in plans:
        if plan.text is None:
            names.setdefault(plan.reason.partition("\n")[0].rstrip(":"), []).append(plan.file_name)
    return [f"skipped {counted(len(each), 'run')}: {reason}: {', '.join(each)}" for reason, each in names.items()]


def _stored(path: Path) -> str | None:
    try:
        return path.read_bytes().decode("utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None
