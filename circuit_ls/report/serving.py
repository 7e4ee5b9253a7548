"""This module says in one sentence whether the engine serves a deployment. Every command prints these sentences."""

from collections.abc import Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.assessment import Assessment, Overview
from circuit_ls.planner.blockers import Blocker, BlockerKind
from circuit_ls.planner.deployment import Deployment
from circuit_ls.report.figures import SERVING_MODES

_LABELS = {
    BlockerKind.SETTING: "lacks a setting",
    BlockerKind.INSTRUCTION: "no instruction",
    BlockerKind.UNCOVERED: "no rule",
    BlockerKind.VIOLATION: "off tensor cores",
    BlockerKind.MEMORY: "does not fit",
}


def deployment_title(deployment: Deployment) -> str:
    count, device = len(deployment.ranks), deployment.device
    where = f"{count} x {device.name}" if count > 1 else device.name
    rank = "" if deployment.rank is None else f", rank {deployment.rank}"
    return f"{deployment.model.title} on {where} ({device.id}){rank}"


def overview_verdict(overview: Overview) -> str:
    """Backticks in the sentence mark code."""
    most, first = served_up_to(overview), first_blocker(overview)
    if first is None and not all(each.fits for each in overview.assessments):
        room = f"as many as memory holds at {tokens_text(overview.assessments[0].context)}"
        return f"Runs up to {counted(most, 'sequence')}, {room}. Nothing else stops a run that the engine plans."
    if first is None:
        return f"Runs up to {counted(most, 'sequence')}. The engine serves it in every run that it plans."
    if not most:
        return f"The engine refuses it{_only_at(overview, first)}: {first.message}."
    at = first.run.rows if first.run.mode in SERVING_MODES else first.run
    return f"Runs up to {counted(most, 'sequence')}. At {at} the engine refuses it: {first.message}."


def load_verdict(assessment: Assessment) -> str:
    if assessment.servable:
        return "The engine serves this load."
    first = assessment.blockers[0]
    return f"The engine refuses {'this load' if first.run == assessment.run else first.run}: {first.message}."


def short_verdict(blockers: Sequence[Blocker]) -> str:
    """Returns a few words for a table's cell."""
    return "refused: " + ", ".join(dict.fromkeys(label_of(each) for each in blockers)) if blockers else "serves"


def label_of(blocker: Blocker) -> str:
    return _LABELS[blocker.kind]


def first_blocker(overview: Overview) -> Blocker | None:
    """Returns the one at the fewest sequences, or else the first of the other modes."""
    return min(overview.blockers, key=lambda each: each.run.mode not in SERVING_MODES, default=None)


def served_up_to(overview: Overview) -> int:
    """Returns the most sequences below which no plain step is refused."""
    blockers = [each for each in overview.blockers if each.run.mode in SERVING_MODES]
    limit = min((each.run.rows for each in blockers), default=None)
    room = overview.assessments[0].most_sequences
    if limit and all(each.kind is BlockerKind.MEMORY for each in blockers if each.run.rows == limit):
        return room or 0
    served = (run.rows for run in overview.runs if run.mode in SERVING_MODES and (limit is None or run.rows < limit))
    most = max(served, default=0)
    return most if room is None else min(most, room)


def serving_fields(blockers: Sequence[Blocker]) -> dict[str, object]:
    """Returns the two JSON fields that every verdict has."""
    listed = [
        {
            "kind": kind,
            "message": message,
            "mode": run.mode,
            "rows": run.rows,
            "row_table": str(run.table) if run.table else None,
            "sites": sites,
        }
        for kind, message, run, sites in blockers
    ]
    return {"servable": not blockers, "blockers": listed}


def _only_at(overview: Overview, first: Blocker) -> str:
    is_everywhere = {each.run for each in overview.blockers} >= {r for r in overview.runs if r.mode in SERVING_MODES}
    return "" if is_everywhere else f" at {counted(first.run.rows, 'sequence')}"
