"""This module produces the plans that the engine keeps as files for its golden recipes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.model.model import Model
from circuit_ls.planner.compare.plan_set import PlanSet
from circuit_ls.planner.errors import cause_of
from circuit_ls.planner.runs import Job, Run
from circuit_ls.report.plan_text import plan_text

_DRAWING = ".display-"


class GoldenFile(NamedTuple):
    job: Job
    file_name: str
    text: str | None  # This is None for a run that is skipped, whose file is never stale.
    reason: str = ""  # This says why the run is skipped.

    def is_stale(self, stored: str | None) -> bool:
        """Returns true if the stored text differs from the plan, ignoring the CRLF that git may have put in."""
        return self.text is not None and self.text != (stored and stored.replace("\r\n", "\n"))


def golden_files(plans: PlanSet, jobs: Iterable[Job]) -> Iterator[GoldenFile]:
    for job in jobs:
        name = file_name(plans.models[job.model], job.run)
        try:
            recipe = plans.deployment(job)
            if not recipe.is_checked(job.run):
                reason = f"the kernel families of `{recipe.class_name}` lack the prefill kernels"
                yield GoldenFile(job, name, None, reason)
                continue
            plan = recipe.plan(job.run)
            if reasons := [why for each in plan.with_arms if (why := each.why_digest_is_unknown)]:
                yield GoldenFile(job, name, None, reasons[0])
            else:
                yield GoldenFile(job, name, plan_text(recipe, plan))
        except UserError as error:
            yield GoldenFile(job, name, None, cause_of(error))


def plan_files(names: Iterable[str]) -> list[str]:
    """Returns the names of stored plans. The engine keeps drawings of some plans in the same folder."""
    return [name for name in names if name.endswith(".txt") and _DRAWING not in name]


def drawings_of(plan_file: str, names: Iterable[str]) -> list[str]:
    """Returns the names of the engine's drawings of a stored plan. Only the engine can write them."""
    prefix = plan_file.removesuffix(".txt") + _DRAWING
    return [name for name in names if name.startswith(prefix) and name.endswith(".txt")]


def file_name(model: Model, run: Run) -> str:
    stem = ".".join(filter(None, (model.graph.arch, model.recipe and model.recipe.variant)))
    if run.table is None:
        return f"{stem}-{run.mode}-n{run.rows}.txt"
    runs = "_".join(f"{k}x{n}{'' if contiguous else 'f'}" for k, n, contiguous in run.table.runs)
    return f"{stem}-{run.mode}-{'' if run.table.carried else 'u-'}{runs}.txt"
