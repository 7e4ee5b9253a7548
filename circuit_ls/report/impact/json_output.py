"""This module writes an impact in full as JSON."""

from circuit_ls.planner.capacity import Capacity
from circuit_ls.planner.compare.changes import PlanChange
from circuit_ls.planner.compare.impact import Impact, OneSided
from circuit_ls.planner.compare.moves import Runner
from circuit_ls.report.impact.changes import sites_moved
from circuit_ls.report.impact.verdict import verdict, verdict_word
from circuit_ls.report.json_output import job_fields
from circuit_ls.report.json_text import json_text
from circuit_ls.report.markdown import inline

_Object = dict[str, object]


def impact_json(impact: Impact, base: str, commit: str) -> str:
    data = {
        "base": base,
        "commit": commit,
        "verdict": verdict_word(impact),
        "summary": inline(verdict(impact, base)),
        "harm": impact.harms,
        "errors": impact.errors.lines,
        "base_errors": impact.base_errors.lines,
        "left_out": impact.left_out,
        "hints": impact.hints,
        "compared": impact.compared,
        "unplanned": impact.unplanned,
        "changes": [_group(group) for group in impact.grouped()],
        "memory": [
            {
                "model": model.id,
                "precision": model.precision,
                "device": device,
                "before": _fit(before),
                "after": _fit(after),
            }
            for model, device, before, after in impact.fits
        ],
        "gained": [_one_sided(each) for each in impact.one_sided if each.is_gained],
        "lost": [_one_sided(each) for each in impact.one_sided if not each.is_gained],
    }
    return json_text(data)


def _group(group: list[PlanChange]) -> _Object:
    moves = [
        {"sites": sites, "before": list(map(_runner, move.before)), "after": list(map(_runner, move.after))}
        for move, sites in sites_moved(group).items()
    ]
    return {"moves": moves, "plans": list(map(_plan, group))}


def _runner(runner: Runner) -> _Object:
    return {"rule": runner.rule or None, "runs_on": runner.runs_on or None}


def _plan(change: PlanChange) -> _Object:
    return {
        **job_fields(change.job),
        "route": change.route,
        "measured": change.measured,
        "before": change.before._asdict(),
        "after": change.after._asdict(),
        "refused": [refusal._asdict() for refusal in change.refusals],
        "numerics": [each._asdict() for each in change.numerics],
        "lost_sites": list(change.lost_sites),
        "gained_sites": sorted(change.gained_sites),
        "new_violations": [
            {"site": each.site, "rule": each.rule, "kernels": list(map(str, each.kernels))}
            for each in change.new_violations
        ],
    }


def _one_sided(each: OneSided) -> _Object:
    return {**job_fields(each.job), "model": each.model, "reason": each.reason}


def _fit(capacity: Capacity) -> _Object:
    fit = capacity.whole
    return {
        "usable_bytes": fit.usable,
        "weight_bytes": fit.weights,
        "kv_bytes_per_token": fit.kv_per_token,
        "state_bytes_per_sequence": fit.state_per_sequence,
        "most_sequences": {str(context): most for context, most in capacity.most_sequences.items()},
    }
