"""The plans that the engine keeps as files for its golden recipes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.model.model import Model
from circuit_ls.planner.errors import cause_of
from circuit_ls.planner.planner import Planner
from circuit_ls.planner.runs import Job, Run
from circuit_ls.report.plan_text import plan_text

_DRAWING = ".display-"


class GoldenPlan(NamedTuple):
    job: Job
    file_name: str
    text: str | None  # None for a run that is skipped, whose file is never stale
    reason: str = ""  # why it is skipped

    def is_stale(self, stored: str | None) -> bool:
        """Git may have checked the file out with CRLF."""
        return self.text is not None and self.text != (stored and stored.replace("\r\n", "\n"))


def golden_plans(planner: Planner, jobs: Iterable[Job]) -> Iterator[GoldenPlan]:
    """`jobs` are of `plan_set.golden_jobs`."""
    for job in jobs:
        name = file_name(planner.model(job.model), job.run)
        try:
            planning = planner.planning_of(job)
            if not planning.setup.planner.is_checked(job.run):
                reason = f"the kernel families of `{planning.setup.hardware.name}` lack the prefill kernels"
                yield GoldenPlan(job, name, None, reason)
            elif reasons := [why for each in planning.plans(job.run) if (why := each.plan.why_digest_is_unknown)]:
                yield GoldenPlan(job, name, None, reasons[0])
            else:
                yield GoldenPlan(job, name, plan_text(planning.setup, planning.plans(job.run)))
        except UserError as error:
            yield GoldenPlan(job, name, None, cause_of(error))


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
