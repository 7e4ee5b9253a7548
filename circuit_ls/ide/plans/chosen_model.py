"""This module makes the lenses that describe the chosen model."""

from collections.abc import Iterator
from contextlib import suppress

from circuit_ls.errors import UserError
from circuit_ls.formats.layout import families_path
from circuit_ls.formats.records import Rule
from circuit_ls.formats.schema.wording import counted
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.ide.plans.anchors import Anchor, device_anchor, in_force
from circuit_ls.ide.plans.savings import saving
from circuit_ls.ide.plans.stages import Stage
from circuit_ls.ide.plans.wording import REGISTRY_ERRORS, brief, obstacle, share_text
from circuit_ls.model.model import Model
from circuit_ls.planner.cost.gap_report import GapRow
from circuit_ls.planner.cost.memory import FIT_CONTEXTS
from circuit_ls.planner.deployment import Deployment, deploy
from circuit_ls.planner.errors import BlockedError, cause_of
from circuit_ls.planner.fusion.selection import Outcome
from circuit_ls.planner.fusion.verdicts import PROGRESS, Verdict, verdict
from circuit_ls.planner.kernels.classification import GapClass
from circuit_ls.planner.prefill import bucket_runs
from circuit_ls.planner.preflight import device_ids
from circuit_ls.planner.report import Report, report_of
from circuit_ls.planner.runs import PREFILL_MODES, Run
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import Paragraph, prose
from circuit_ls.report.figures import mark
from circuit_ls.report.markdown import render_blocks
from circuit_ls.report.sections.coverage import share_without_rule


def devices_stage(project: Project, model: Model) -> Stage:
    titles = {}
    for device in device_ids(project):
        with suppress(BlockedError):
            titles[device_anchor(device)] = _device_title(project, model, device)
    return Stage("devices", titles, obstacle="" if len(titles) == len(device_ids(project)) else REGISTRY_ERRORS)


def chosen_stage(deployment: Deployment) -> Stage:
    """Returns the lenses of the rules and families for the chosen model on the chosen device."""
    report, project, device = report_of(deployment), deployment.project, deployment.device.id
    class_name, where = deployment.class_name, f"{_short(deployment.model)} on {device}"
    titles = {
        Anchor(document.path, "family", family.id): f"not among the families of {device}"
        for document in project.documents(map(families_path, project.classes))
        for family in document.models("family")
    }
    for name, anchor in in_force(project, class_name, "family").items():
        titles[anchor] = next(_family_shares(report, name, where), f"no share of the step for {where}")
    anchors = in_force(project, class_name, "rule")
    notes, shares = {}, [(result, result.roofline.rule_shares) for result in report.runs]
    for rule in deployment.rules:
        anchor = anchors[rule.id]
        # A rule is measured in the first of the report's runs that chooses it.
        if used := next((pair for pair in shares if rule.id in pair[1]), None):
            result, by_rule = used
            saved = saving(deployment, result, rule.id)
            share = f"{share_text(by_rule[rule.id])} of the step{mark(report.deployment.rates.is_measured)}"
            groups = counted(result.plan.grouping.counts[rule.id], "group")
            titles[anchor] = f"{groups}, {share} for {where}, {result.run} · {brief(saved)}"
            notes[anchor] = render_blocks([Paragraph([f"For {where}, {result.run}, ", *prose(saved), "."])])
        elif runs := _prefill_runs(deployment, rule):
            titles[anchor] = _prefill_title(deployment, rule, runs, where)
        else:
            titles[anchor] = _furthest({each.run: verdict(rule, each.plan) for each in report.runs}, where)
    return Stage("chosen", titles, notes)


def _short(model: Model) -> str:
    return model.label.rpartition("/")[2]


def _device_title(project: Project, model: Model, device: str) -> str:
    try:
        report = report_of(deploy(project, model, device))
    except BlockedError:
        raise
    except UserError as error:
        return f"{_short(model)} cannot be planned: {brief(cause_of(error))}"
    rates = " / ".join(f"{step.roofline.tokens_per_second:.0f}" for step in report.runs)
    sizes = "C" + "/".join(str(result.run.rows) for result in report.runs)
    title = f"{rates} tok/s at {sizes} · {_fit(report)} · {_short(model)}{mark(report.deployment.rates.is_measured)}"
    if report.missing_settings:
        return f"the model lacks a setting, so the engine cannot run it · {title}"
    if not any(result.plan.placeholder_count for result in report.runs):
        return title
    shares = " / ".join(map(share_without_rule, report.runs))
    return f"{shares} of the step has no rule, so the engine cannot run it · {title}"


def _fit(report: Report) -> str:
    most = report.memory.capacity(FIT_CONTEXTS[0])
    if most == 0:
        degree = report.degrees[0].workable
        return f"does not fit, needs TP={degree}" if degree else "does not fit, at any TP"
    return f"fits C{most} at {tokens_text(FIT_CONTEXTS[0])}" if most else "fits at any C"


def _prefill_runs(deployment: Deployment, rule: Rule) -> list[Run]:
    """Returns the prefill buckets in a prefill-only rule's rows, since the report has no plan to judge it by."""
    modes = rule.modes if set(rule.modes) <= set(PREFILL_MODES) else ()
    runs = (run for mode in modes for run in bucket_runs(deployment.project, deployment.class_name, mode))
    return [run for run in runs if rule.rows.holds(run.rows)]


def _prefill_title(deployment: Deployment, rule: Rule, runs: list[Run], where: str) -> str:
    try:
        return _furthest({run: verdict(rule, deployment.plan(run)) for run in runs}, where)
    except UserError as error:
        return f"no prefill plan for {where}: {obstacle(error)}"


def _furthest(by_run: dict[Run, Verdict], where: str) -> str:
    run, best = max(by_run.items(), key=lambda pair: PROGRESS[pair[1].outcome])
    if best.outcome is Outcome.CHOSEN:
        return " ".join(filter(None, [counted(best.groups, "group"), brief(best.reason), f"for {where}, {run}"]))
    return f"not chosen here: {brief(best.reason)} ({where})"


def _family_shares(report: Report, family: str, where: str) -> Iterator[str]:
    """Yields a family's share of each run, first where a rule launches it, then where it is only the nearest."""
    for is_launched in (True, False):
        for result in report.runs:
            rows = [row for row in result.gaps if row.family == family and bool(row.rule) == is_launched]
            if not rows:
                continue
            status = _measured(rows) if is_launched else "no rule launches it there"
            share = f"{share_text(sum(row.share for row in rows))} of the step"
            yield f"{share} · {status} · {where}, {result.run}{mark(report.deployment.rates.is_measured)}"


def _measured(rows: list[GapRow]) -> str:
    shares = [row.share for row in rows if row.gap_class is GapClass.SHARED]
    if shares and len(shares) < len(rows):
        return f"kernels measured for {share_text(sum(shares))} of the step"
    return f"kernels {'measured' if shares else 'not measured'} at this point"
