"""The lenses that speak of the chosen model."""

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
from circuit_ls.planner.errors import BlockedError, cause_of
from circuit_ls.planner.fusion.verdicts import PROGRESS
from circuit_ls.planner.model_planner import ModelPlanner
from circuit_ls.planner.planner import Planner
from circuit_ls.planner.prefill import bucket_runs
from circuit_ls.planner.results import FIT_CONTEXTS, GapClass, GapRow, Outcome, Report, Verdict
from circuit_ls.planner.runs import PREFILL_MODES, Run
from circuit_ls.report.document import Paragraph, prose
from circuit_ls.report.figures import mark
from circuit_ls.report.markdown import render_blocks
from circuit_ls.report.sections.coverage import share_without_rule


def devices_stage(planner: Planner, model: Model) -> Stage:
    titles = {}
    for device in planner.device_ids:
        with suppress(BlockedError):
            titles[device_anchor(device)] = _device_title(planner, model, device)
    return Stage("devices", titles, obstacle="" if len(titles) == len(planner.device_ids) else REGISTRY_ERRORS)


def chosen_stage(planner: Planner, model: Model, device: str) -> Stage:
    """Of the rules and families."""
    report, project = planner.report(model, device), planner.project
    class_name, where = report.inputs.device.class_name, f"{_short(model)} on {device}"
    titles = {
        Anchor(document.path, "family", family.id): f"not among the families of {device}"
        for document in project.documents(map(families_path, project.classes))
        for family in document.models("family")
    }
    for name, anchor in in_force(project, class_name, "family").items():
        titles[anchor] = next(_family_shares(report, name, where), f"no share of the step for {where}")
    planning, anchors = planner.planning(model, device), in_force(project, class_name, "rule")
    notes, by_run = {}, {result.run: planning.verdicts(result.run) for result in report.runs}
    for rule in planning.setup.rules:
        anchor = anchors[rule.id]
        # A rule is measured in the first of the report's runs that chooses it.
        if used := next((pair for pair in report.steps if rule.id in pair[1].rule_shares), None):
            result, step = used
            saved = saving(planning, result, rule.id)
            share = f"{share_text(step.rule_shares[rule.id])} of the step{mark(report.inputs.measured)}"
            groups = counted(by_run[result.run][rule.id].groups, "group")
            titles[anchor] = f"{groups}, {share} for {where}, {result.run} · {brief(saved)}"
            notes[anchor] = render_blocks([Paragraph([f"For {where}, {result.run}, ", *prose(saved), "."])])
        elif runs := _prefill_runs(planning, rule):
            titles[anchor] = _prefill_title(planning, rule, runs, where)
        else:
            titles[anchor] = _furthest({run: verdicts[rule.id] for run, verdicts in by_run.items()}, where)
    return Stage("chosen", titles, notes)


def _short(model: Model) -> str:
    return model.label.rpartition("/")[2]


def _device_title(planner: Planner, model: Model, device: str) -> str:
    try:
        report = planner.report(model, device)
    except BlockedError:
        raise
    except UserError as error:
        return f"{_short(model)} cannot be planned: {brief(cause_of(error))}"
    rates = " / ".join(f"{step.tokens_per_second:.0f}" for _, step in report.steps)
    sizes = "C" + "/".join(str(result.run.rows) for result in report.runs)
    title = f"{rates} tok/s at {sizes} · {_fit(report)} · {_short(model)}{mark(report.inputs.measured)}"
    if report.missing_settings:
        return f"the model lacks a setting, so the engine cannot run it · {title}"
    if not any(result.plan.placeholders for result in report.runs):
        return title
    shares = " / ".join(map(share_without_rule, report.runs))
    return f"{shares} of the step has no rule, so the engine cannot run it · {title}"


def _fit(report: Report) -> str:
    most = report.memory.capacity(FIT_CONTEXTS[0])
    if most == 0:
        degree = report.degrees[0].workable
        return f"does not fit, needs TP={degree}" if degree else "does not fit, at any TP"
    return f"fits C{most} at {tokens_text(FIT_CONTEXTS[0])}" if most else "fits at any C"


def _prefill_runs(planning: ModelPlanner, rule: Rule) -> list[Run]:
    """The report has no prefill plan, so a rule for prefill alone is judged on the buckets of its own rows."""
    modes = rule.modes if set(rule.modes) <= set(PREFILL_MODES) else ()
    runs = (run for mode in modes for run in bucket_runs(planning.project, planning.setup.hardware.name, mode))
    return [run for run in runs if rule.rows.holds(run.rows)]


def _prefill_title(planning: ModelPlanner, rule: Rule, runs: list[Run], where: str) -> str:
    try:
        return _furthest({run: planning.verdicts(run)[rule.id] for run in runs}, where)
    except UserError as error:
        return f"no prefill plan for {where}: {obstacle(error)}"


def _furthest(by_run: dict[Run, Verdict], where: str) -> str:
    run, verdict = max(by_run.items(), key=lambda pair: PROGRESS[pair[1].outcome])
    if verdict.outcome is Outcome.CHOSEN:
        return " ".join(filter(None, [counted(verdict.groups, "group"), brief(verdict.reason), f"for {where}, {run}"]))
    return f"not chosen here: {brief(verdict.reason)} ({where})"


def _family_shares(report: Report, family: str, where: str) -> Iterator[str]:
    """For each run in which a rule launches the family; then for each in which it is only the nearest one."""
    for is_launched in (True, False):
        for result, step in report.steps:
            rows = [row for row in step.gaps if row.family == family and bool(row.rule) == is_launched]
            if not rows:
                continue
            status = _measured(rows) if is_launched else "no rule launches it there"
            share = f"{share_text(sum(row.share for row in rows))} of the step"
            yield f"{share} · {status} · {where}, {result.run}{mark(report.inputs.measured)}"


def _measured(rows: list[GapRow]) -> str:
    shares = [row.share for row in rows if row.gap_class is GapClass.SHARED]
    if shares and len(shares) < len(rows):
        return f"kernels measured for {share_text(sum(shares))} of the step"
    return f"kernels {'measured' if shares else 'not measured'} at this point"
