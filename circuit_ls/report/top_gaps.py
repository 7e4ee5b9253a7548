"""This module words the three things to work on, which a summary and a preview both lead with."""

from collections.abc import Sequence
from typing import NamedTuple

from circuit_ls.planner.assessment import Assessment, Load
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.gaps import Gap, cause_place, gaps_under
from circuit_ls.planner.runs import Run
from circuit_ls.project.places import position
from circuit_ls.report.document import Inline, Ref, prose
from circuit_ls.report.figures import case_name, percent
from circuit_ls.report.gaps import cause_text, work_text

NO_GAPS = "Every site has a rule, and no loop or CUDA-core kernel costs much."

_MOST_GAPS = 3
_LEAST_SHARE = 0.005


class TopGap(NamedTuple):
    """The work and the cause are a sentence each."""

    gap: Gap
    work: Inline
    cause: Inline


def top_gaps(deployment: Deployment, assessments: Sequence[Assessment]) -> list[TopGap]:
    """Names each gap at the run where it counts most."""
    found = [(gap, each.run) for each in assessments for gap in gaps_under(deployment, Load(each.run, each.context))]
    largest: dict[object, tuple[Gap, Run]] = {}
    for gap, run in sorted(found, key=lambda pair: -pair[0].share):
        if gap.share >= _LEAST_SHARE or not gap.is_saving:
            largest.setdefault(gap.key, (gap, run))
    return [_worded(deployment, gap, run) for gap, run in list(largest.values())[:_MOST_GAPS]]


def _worded(deployment: Deployment, gap: Gap, run: Run) -> TopGap:
    size = f"{'saves' if gap.is_saving else 'takes'} {percent(gap.share)} of the expected time at {case_name(run)}"
    place = cause_place(deployment, gap.cause)
    where: Inline = [" (", Ref("position", str(position(deployment.project, place))), ")"] if place else []
    return TopGap(gap, prose(f"{work_text(gap)}: {size}."), [*prose(cause_text(gap)), *where, "."])
