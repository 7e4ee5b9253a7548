"""This module ranks the gaps of many plans."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from circuit_ls.formats.schema.findings import Place
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.gaps import Gap, cause_place, naming_unused_rule
from circuit_ls.planner.runs import Job


class RankedGap(NamedTuple):
    """This is one piece of work, over all the plans that it helps."""

    gap: Gap  # This is the gap of `largest`, with the sites and rules of the other plans after its own.
    models: tuple[str, ...]  # The model that gains most comes first.
    time_us: float  # This adds up the checkpoints, each in the plan where it counts most.
    largest: Job
    place: Place | None  # The cause is written here.


def ranked_gaps(plans: Iterable[tuple[Job, Deployment, list[Gap]]]) -> list[RankedGap]:
    found = defaultdict[object, list[tuple[Job, Deployment, Gap]]](list)
    for job, deployment, gaps in plans:
        for gap in gaps:
            found[gap.key].append((job, deployment, gap))
    return sorted(map(_ranked, found.values()), key=lambda each: (-each.time_us, each.gap.op, each.gap.kind))


def _ranked(plans: list[tuple[Job, Deployment, Gap]]) -> RankedGap:
    """Adds a gap up over its plans. A checkpoint counts once, although it may be several models."""
    plans.sort(key=lambda each: -each[2].time_us)
    by_checkpoint: dict[str, tuple[str, float]] = {}
    for job, deployment, gap in plans:
        by_checkpoint.setdefault(deployment.model.checkpoint, (job.model.id, gap.time_us))
    job, deployment, largest = plans[0]
    sites = dict.fromkeys(site for _, _, gap in plans for site in gap.sites)
    rules = dict.fromkeys(rule for _, _, gap in plans for rule in gap.rules)
    return RankedGap(
        gap=naming_unused_rule(largest, deployment.plan(job.run))._replace(sites=tuple(sites), rules=tuple(rules)),
        models=tuple(model for model, _ in by_checkpoint.values()),
        time_us=sum(time_us for _, time_us in by_checkpoint.values()),
        largest=job,
        place=cause_place(deployment, largest.cause),
    )
