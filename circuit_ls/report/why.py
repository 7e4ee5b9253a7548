"""This module words where a rule is chosen, and what stops it elsewhere."""

from collections.abc import Iterable, Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.model.model import ModelRef
from circuit_ls.planner.compare.why import RuleUse, Stop
from circuit_ls.planner.runs import PLANNED_MODES, Job, Run
from circuit_ls.report.document import Block, Bullets, Inline, Paragraph, Ref, ReportDocument, Section, prose
from circuit_ls.report.json_output import job_fields
from circuit_ls.report.json_text import json_text

_HOVER_ITEMS = 4


def why_document(use: RuleUse, unplanned: Sequence[str] = ()) -> ReportDocument:
    """Returns the document of a rule's use. `unplanned` holds the reasons why plans are missing from the count."""
    lists = {"Chosen": _chosen(use), "Stopped": [_stop(stop) for stop in use.stops]}
    lists["Not counted"] = [prose(reason) for reason in unplanned]
    sections = [Section(title.lower(), title, [Bullets(items)]) for title, items in lists.items() if items]
    return ReportDocument(["Rule ", Ref("rule", use.rule, code=True)], [_summary(use)], sections)


def why_json(use: RuleUse, unplanned: Sequence[str]) -> str:
    data = {
        "schema": 1,
        "rule": use.rule,
        "summary": use.summary,
        "plans": use.plans,
        "chosen": [{**job_fields(job), "groups": verdict.groups} for job, verdict in use.chosen],
        "stopped": [
            {"outcome": outcome, "reason": reason, "rivals": rivals, "plans": list(map(job_fields, jobs))}
            for outcome, reason, rivals, jobs in use.stops
        ],
        "not_counted": list(unplanned),
    }
    return json_text(data)


def why_blocks(use: RuleUse) -> list[Block]:
    """Returns a short form of a rule's use, for a hover."""
    items = _chosen_in_brief(use)[:_HOVER_ITEMS]
    items += [_stop(stop) for stop in use.stops[: _HOVER_ITEMS - len(items) // 2]]
    return [_summary(use), Bullets(items)] if items else [_summary(use)]


def _summary(use: RuleUse) -> Paragraph:
    text = use.summary
    return Paragraph(prose(f"{text[0].upper()}{text[1:]}."))


def _chosen(use: RuleUse) -> list[Inline]:
    """Returns one item for each model and set of devices on which the rule is used in the same way."""
    uses: dict[tuple[str, str | None], dict[tuple[int, str], list[Run]]] = {}
    for job, verdict in use.chosen:
        model = job.model.title if job.rank is None else f"{job.model.title}, rank {job.rank},"
        uses.setdefault((model, job.device), {}).setdefault((verdict.groups, verdict.reason), []).append(job.run)
    devices: dict[tuple[str, str], list[str]] = {}
    for (model, device), runs in uses.items():
        parts = [f"{counted(groups, 'group')} at {_runs(at)} {arm}".rstrip() for (groups, arm), at in runs.items()]
        devices.setdefault((model, "; ".join(parts)), []).append(device or "no device")
    return [[f"{model} on {', '.join(names)}: ", *prose(how)] for (model, how), names in devices.items()]


def _chosen_in_brief(use: RuleUse) -> list[Inline]:
    """Returns one item for each model, which counts its plans instead of naming their runs."""
    by_model: dict[ModelRef, list[Job]] = {}
    for job, _ in use.chosen:
        by_model.setdefault(job.model, []).append(job)
    items: list[Inline] = []
    for model, jobs in by_model.items():
        modes = ", ".join(dict.fromkeys(job.run.mode for job in jobs))
        devices = counted(len({job.device for job in jobs}), "device")
        items.append([f"{model.title}: {counted(len(jobs), 'plan')} on {devices}, in {modes}"])
    return items


def _stop(stop: Stop) -> Inline:
    first, others = stop.jobs[0], len(stop.jobs) - 1
    where = f"{first}, and {others} more" if others else str(first)
    return [f"{stop.outcome}, in {counted(len(stop.jobs), 'plan')}: ", *prose(stop.reason), f" ({where})"]


def _runs(runs: Iterable[Run]) -> str:
    sizes: dict[str, list[str]] = {}
    for run in sorted(runs, key=lambda run: (PLANNED_MODES.index(run.mode), run.rows)):
        sizes.setdefault(run.mode, []).append(f"`{run.table}`" if run.table else f"n={run.rows}")
    return ", ".join(f"{mode} {' '.join(listed)}" for mode, listed in sizes.items())
