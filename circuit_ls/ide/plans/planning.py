"""This module plans a whole project for the editor, starting with the chosen model and device."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from circuit_ls.errors import UserError
from circuit_ls.ide.plans.chosen_model import chosen_stage
from circuit_ls.ide.plans.devices import devices_stage
from circuit_ls.ide.plans.findings import findings_of
from circuit_ls.ide.plans.golden import golden_findings
from circuit_ls.ide.plans.inspections import inspect
from circuit_ls.ide.plans.measured import with_measured_times
from circuit_ls.ide.plans.rivals import overlaps_in, rival_notes, unlisted_pairs
from circuit_ls.ide.plans.rule_use import rule_use_stage
from circuit_ls.ide.plans.stages import Stage
from circuit_ls.ide.plans.wording import why_unplanned
from circuit_ls.model.model import Model
from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.runs import Job
from circuit_ls.project.snapshot import Project

Choose = Callable[[], tuple[Model, str]]


def plan_stages(
    project: Project, choose: Choose, with_progress: Callable[[Sequence[Job]], Iterable[Job]] = iter
) -> Iterator[Stage]:
    """Yields every stage in order. A stage that fails says why, and the later ones are still made."""
    yield from _chosen_stages(project, choose)
    plans = project_plans(project)
    inspections = [inspect(plans, job) for job in with_progress(plans.jobs)]
    stage, overlaps = rule_use_stage(project, inspections, len(plans.unloaded)), overlaps_in(project, inspections)
    notes = rival_notes(overlaps)
    yield stage._replace(
        notes={rule: f"{note}\n\n{notes[rule]}" if rule in notes else note for rule, note in stage.notes.items()},
        findings=(*findings_of(project, inspections, plans), *unlisted_pairs(project, overlaps)),
    )
    yield Stage("golden", findings=tuple(golden_findings(project)))


def _chosen_stages(project: Project, choose: Choose) -> Iterator[Stage]:
    try:
        model, device = choose()
    except UserError as error:
        yield from (Stage(name, why_unplanned=why_unplanned(error)) for name in ("chosen", "devices"))
        return
    try:
        deployment = deploy(project, model, device)
        yield with_measured_times(chosen_stage(deployment), deployment)
    except UserError as error:
        yield Stage("chosen", why_unplanned=why_unplanned(error))
    yield devices_stage(project, model)
