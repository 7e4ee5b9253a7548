"""This module gives commands what background planning gives the editor: plan findings, lenses and hover notes."""

from collections.abc import Callable, Iterator, Sequence

from circuit_ls.cli.progress import progress
from circuit_ls.formats.layout import PAIRS_PATH
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.ide.plans.anchors import placed
from circuit_ls.ide.plans.findings import findings_of
from circuit_ls.ide.plans.golden import golden_findings
from circuit_ls.ide.plans.inspections import inspect
from circuit_ls.ide.plans.planning import plan_stages
from circuit_ls.ide.plans.rivals import overlaps_in, unlisted_pairs
from circuit_ls.ide.plans.stages import LENS_STAGES, Stage, StageName
from circuit_ls.ide.plans.wording import REGISTRY_ERRORS
from circuit_ls.planner.choice import choose
from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.planner.prefill import prefill_note
from circuit_ls.planner.runs import Job
from circuit_ls.project.snapshot import Project


def lens_stages(project: Project, section: str) -> dict[StageName, Stage]:
    """Plans what the lens and hover of a `rule`, `family` or `device` need, for the default model and device."""
    stages = dict[StageName, Stage]()
    planned = plan_stages(project, lambda: choose(project), _with_progress)
    while not stages.keys() >= set(LENS_STAGES[section]):
        stage = next(planned)
        stages[stage.name] = stage
    return stages


def plan_findings(project: Project, remark: Callable[[str], None]) -> list[Finding]:
    """Returns the findings of all plans, and passes to `remark` each reason why something could not be planned."""
    plans = project_plans(project)
    for model, reason in plans.unloaded.items():
        remark(f"the plans of {model.id} are not checked: {reason}")
    inspections = [inspect(plans, job) for job in _with_progress(plans.jobs)]
    if blocked := dict.fromkeys(each.job.device or each.class_name for each in inspections if each.is_blocked):
        where = "" if all(each.is_blocked for each in inspections) else f" on {', '.join(blocked)}"
        remark(f"the plans{where} are not checked: {REGISTRY_ERRORS}")
    for each in inspections:
        # Such a failure has no entry to put a finding on.
        if each.failure and not (each.failing_rule or each.job.device or each.is_blocked):
            remark(f"{each.job} is not checked: {each.failure}")
    if note := prefill_note(project):
        remark(note)
    pairs = unlisted_pairs(project, overlaps_in(project, inspections)) if project.exists(PAIRS_PATH) else ()
    return placed(project, [*findings_of(project, inspections, plans), *pairs, *golden_findings(project)])


def _with_progress(jobs: Sequence[Job]) -> Iterator[Job]:
    with progress("planning", len(jobs)) as advance:
        for job in jobs:
            yield job
            advance()
