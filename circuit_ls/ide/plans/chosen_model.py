"""This module makes the lenses of the rules and families, for the chosen model and device."""

from collections.abc import Iterator, Sequence
from itertools import product

from circuit_ls.errors import UserError
from circuit_ls.formats.layout import families_path
from circuit_ls.formats.records import Rule
from circuit_ls.formats.schema.wording import counted
from circuit_ls.ide.plans.anchors import Anchor, in_force
from circuit_ls.ide.plans.savings import saving
from circuit_ls.ide.plans.stages import Stage
from circuit_ls.ide.plans.wording import brief, duration, share_text, why_unplanned
from circuit_ls.planner.cost.gap_report import GapRow
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.engine_runs import engine_runs
from circuit_ls.planner.errors import cause_of
from circuit_ls.planner.fusion.selection import Outcome, serves
from circuit_ls.planner.fusion.verdicts import PROGRESS, Verdict, verdict
from circuit_ls.planner.kernels.classification import GapClass
from circuit_ls.planner.prefill import bucket_runs
from circuit_ls.planner.report import CostedPlan, costed_plan
from circuit_ls.planner.runs import PREFILL_MODES, REPORT_RUNS, Run
from circuit_ls.report.document import Paragraph, prose
from circuit_ls.report.markdown import render_blocks
from circuit_ls.report.serving import deployment_title


def chosen_stage(deployment: Deployment) -> Stage:
    """Returns the lenses of the rules and families. The status bar names the model and the device, so they do not.

    A recipe with ranks is described by its first rank, because that is what the engine plans.
    """
    project, class_name, where = deployment.project, deployment.class_name, deployment_title(deployment.ranks[0])
    rank = deployment.ranks[0]
    steps = [costed_plan(rank, run) for run in REPORT_RUNS]
    titles = {
        Anchor(document.path, "family", family.id): f"not among the families of {deployment.device.id}"
        for document in project.documents(map(families_path, project.classes))
        for family in document.models("family")
    }
    for name, anchor in in_force(project, class_name, "family").items():
        titles[anchor] = next(_family_shares(steps, name), "no share of the step")
    anchors, notes = in_force(project, class_name, "rule"), {}
    for rule in deployment.rules:
        titles[anchors[rule.id]], note = _described(rank, steps, rule)
        notes[anchors[rule.id]] = render_blocks([Paragraph([f"For {where}", *prose(note), "."])])
    return Stage("chosen", titles, notes)


def _described(deployment: Deployment, steps: list[CostedPlan], rule: Rule) -> tuple[str, str]:
    """Returns the rule's title and its note. It is measured in the first of the report's runs that chooses it."""
    if step := next((each for each in steps if rule.id in each.plan.grouping.counts), None):
        time_us = sum(group.time_us for group in step.expected.groups if group.rule == rule.id)
        share = f"{share_text(time_us / step.expected.time_us)} of the step"
        groups = counted(step.plan.grouping.counts[rule.id], "group")
        saved = saving(deployment, step, rule.id)
        note = f", {step.run}, its {groups} take an expected {duration(time_us)}, or {share}; {saved}"
        return f"{duration(time_us)}, {share}{_at(step.run)}", note
    try:
        runs = _prefill_runs(deployment, rule) or engine_runs(deployment.project, deployment.model)
        run, best = _furthest(deployment, rule, runs)
    except UserError as error:
        return f"no plan here: {why_unplanned(error)}", f", there is no plan: {cause_of(error)}"
    if best.outcome is Outcome.CHOSEN:
        groups = counted(best.groups, "group")
        return f"{groups} in {run.mode}", f", {run}, it has {groups} {best.reason}".rstrip()
    return f"not chosen here: {brief(best.reason)}", f", it is not chosen: {best.reason}"


def _at(run: Run) -> str:
    return "" if run.rows == 1 else f" at {run.rows} sequences"


def _prefill_runs(deployment: Deployment, rule: Rule) -> list[Run]:
    """Returns the prefill buckets in a prefill-only rule's rows, since the report has no plan to judge it by."""
    modes = rule.modes if set(rule.modes) <= set(PREFILL_MODES) else ()
    runs = (run for mode in modes for run in bucket_runs(deployment.project, deployment.class_name, mode))
    return [run for run in runs if rule.rows.holds(run.rows)]


def _furthest(deployment: Deployment, rule: Rule, runs: Sequence[Run]) -> tuple[Run, Verdict]:
    served = [run for run in runs if serves(rule, run)] or [run for run in runs if run.mode in rule.modes][:1]
    verdicts = ((run, verdict(rule, deployment.plan(run))) for run in served or runs[:1])
    return max(verdicts, key=lambda pair: PROGRESS[pair[1].outcome])


def _family_shares(steps: list[CostedPlan], family: str) -> Iterator[str]:
    """Yields a family's share of each run, first where a rule launches it, then where it is only the nearest."""
    for is_launched, step in product((True, False), steps):
        if rows := [row for row in step.gaps if row.family == family and bool(row.rule) == is_launched]:
            served = {(row.site, row.rule and row.rule.id) for row in rows}
            groups = (each for each in step.expected.groups if any((site, each.rule) in served for site in each.sites))
            share = share_text(sum(group.time_us for group in groups) / step.expected.time_us)
            yield f"{share} of the step{_at(step.run)} · {_measured(rows) if is_launched else 'no rule launches it'}"


def _measured(rows: list[GapRow]) -> str:
    count = sum(row.gap_class is GapClass.SHARED for row in rows)
    if 0 < count < len(rows):
        return f"kernels measured at {count} of {len(rows)} sites"
    return f"kernels {'measured' if count else 'not measured'} at this point"
