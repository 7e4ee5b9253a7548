"""This ranks the work on kernels and rules that would save the most expected time, over many plans."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from circuit_ls.planner.cost.expected import ExpectedTime
from circuit_ls.planner.runs import Job

_LEAST_SAVING_US = 0.5


class GapKind(StrEnum):
    UNCOVERED = "uncovered"
    PER_ROW = "per_row"
    CUDA_CORES = "cuda_cores"
    FUSION = "fusion"


_KINDS = {"no rule": GapKind.UNCOVERED, "per-row loop": GapKind.PER_ROW, "on CUDA cores": GapKind.CUDA_CORES}


class Gap(NamedTuple):
    """One kind of work on one op, or on a chain of ops that is joined by ` + `."""

    kind: GapKind
    op: str
    sites: tuple[str, ...]  # those of `largest` first
    rules: tuple[str, ...]  # that serve the sites today
    models: tuple[str, ...]  # the one that gains most first
    saves_us: float  # summed over the models, each in the plan where it saves most
    largest: Job


class _Saving(NamedTuple):
    kind: GapKind
    op: str
    sites: tuple[str, ...]
    rules: tuple[str | None, ...]
    time_us: float


def ranked_gaps(plans: Iterable[tuple[Job, ExpectedTime]]) -> list[Gap]:
    found = defaultdict[tuple[GapKind, str], dict[Job, list[_Saving]]](lambda: defaultdict(list))
    for job, expected in plans:
        for saving in _savings(expected):
            if saving.time_us >= _LEAST_SAVING_US:
                found[saving.kind, saving.op][job].append(saving)
    gaps = (_gap(kind, op, by_job) for (kind, op), by_job in found.items())
    return sorted(gaps, key=lambda gap: (-gap.saves_us, gap.op, gap.kind))


def _savings(expected: ExpectedTime) -> Iterator[_Saving]:
    for group in expected.groups:
        for kind, time_us in group.shortfalls():
            yield _Saving(_KINDS[kind], " + ".join(group.ops), group.sites, (group.rule,), time_us)
    for handoff in expected.handoffs:
        if not handoff.both_multiply and None not in handoff.rules:
            yield _Saving(GapKind.FUSION, " + ".join(handoff.ops), handoff.sites, handoff.rules, handoff.saves_us)


def _gap(kind: GapKind, op: str, by_job: dict[Job, list[_Saving]]) -> Gap:
    totals = {job: sum(saving.time_us for saving in savings) for job, savings in by_job.items()}
    jobs = sorted(totals, key=lambda job: -totals[job])
    by_model: dict[str, float] = {}
    for job in jobs:
        by_model.setdefault(job.model.id, totals[job])
    savings = [saving for job in jobs for saving in sorted(by_job[job], key=lambda saving: -saving.time_us)]
    return Gap(
        kind=kind,
        op=op,
        sites=tuple(dict.fromkeys(site for saving in savings for site in saving.sites)),
        rules=tuple(dict.fromkeys(rule for saving in savings for rule in saving.rules if rule)),
        models=tuple(by_model),
        saves_us=sum(by_model.values()),
        largest=jobs[0],
    )
