"""This module carries out each kind of task, inside a worker."""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any, NamedTuple

from circuit_ls.background import previews, tasks
from circuit_ls.background.pages import failure_page, page_of
from circuit_ls.background.selection import Chooser, model_title
from circuit_ls.background.snapshots import ProjectHistory, RecentProjects, paths_read
from circuit_ls.background.tasks import Drafted, Page, Progress, Target, TargetSelection, Task
from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.ide.plans.planning import plan_stages
from circuit_ls.model.loading import model_findings
from circuit_ls.model.model import Model
from circuit_ls.planner.compare.impact import Impact, compare_with_base
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.runs import REPORT_RUNS, Run
from circuit_ls.project.blocking import registry_errors
from circuit_ls.project.git import GitFiles, WorkingTree
from circuit_ls.project.snapshot import Project
from circuit_ls.report.impact.page import impact_document, impact_markdown
from circuit_ls.report.matrix import Cell, cells_of
from circuit_ls.report.pages import report_pages


class _Context(NamedTuple):
    project: Project
    chooser: Chooser
    history: ProjectHistory
    tell: Callable[[object], None]


def perform(
    task: Task[Any], projects: RecentProjects, check_cancelled: Callable[[], None], tell: Callable[[object], None]
) -> object:
    """Returns the task's result. `tell` sends an event to the worker's owner."""
    check_cancelled()
    history = projects.at(task.subject.root)
    project = history.next(task.subject)
    project.check_cancelled = check_cancelled
    chooser = Chooser(project, task.subject.root, task.subject.selection, tell)
    try:
        return _perform(task, _Context(project, chooser, history, tell))
    finally:
        check_cancelled()
        if task.is_tracked:
            history.record(type(task), project, dict(project.asked))
            tell(paths_read(project))


@singledispatch
def _perform(task: object, context: _Context) -> object:
    raise TypeError(f"{task!r} is no task")


@_perform.register
def _list_targets(task: tasks.ListTargets, context: _Context) -> tasks.Targets:
    return context.chooser.targets()


@_perform.register
def _select(task: tasks.Select, context: _Context) -> TargetSelection:
    return context.chooser.select(task.wanted, task.remembered)


@_perform.register
def _write_report(task: tasks.WriteReport, context: _Context) -> Page:
    project, options, target = context.project, task.options, None
    try:
        model, device, target = context.chooser.choose(task.wanted)
        deployment = deploy(project, model, device)
        for done, run in enumerate(REPORT_RUNS):
            context.tell(Progress(done, len(REPORT_RUNS), f"{model.label} on {device}, {run}"))
            deployment.plan(run)
        load = options.concurrency, options.context
        _, document, html, gaps = report_pages(deployment, *load, html=options.html, text_preview=options.blocks)
        page = page_of(document, options.blocks)
        page = page._replace(html=html, gaps=tuple(gaps.items()), problems=_errors(project, model))
    except UserError as error:
        page = failure_page("No report", error, options.blocks)
    target = target or context.chooser.current(task.wanted)
    page = page._replace(target=target, title=model_title(target), missing=context.chooser.missing(task.wanted))
    context.project.check_cancelled()
    return previews.saved(page, task.subject, "report")


def _errors(project: Project, model: Model) -> tuple[Finding, ...]:
    """Returns the errors that did not stop the report."""
    of_model = model_findings(project, model)
    return (*registry_errors(project), *of_model.unknown_keys)


@_perform.register
def _write_impact(task: tasks.WriteImpact, context: _Context) -> Page:
    try:
        impact = _impact(task, context)
        page = page_of(impact_document(impact, task.base), task.options.blocks)
        page = page._replace(markdown=impact_markdown(impact, task.base), problems=tuple(impact.errors.findings))
    except UserError as error:
        page = failure_page("No comparison", error, task.options.blocks)
    return previews.saved(page, task.subject, "impact")


def _impact(task: tasks.WriteImpact, context: _Context) -> Impact:
    """Compares the files as git sees them. This process ends with the task, so the impact cannot be tracked."""
    with GitFiles(task.subject.root, task.base) as base, WorkingTree(task.subject.root) as tree:
        project = context.history.next(task.subject, tree)
        try:
            return compare_with_base(project, base, task.base, lambda *progress: context.tell(Progress(*progress)))
        finally:
            context.tell(paths_read(project))


@_perform.register
def _draft_rule(task: tasks.DraftRule, context: _Context) -> Drafted:
    from circuit_ls.ide.drafting.rule import draft_rule

    model, device, _ = context.chooser.choose(task.wanted)
    drafting = partial(draft_rule, context.project, task.site, task.kernel, [model], device)
    try:
        name, changes, notes = drafting()
    except RefusedError:
        if task.concurrency is None:
            raise
        # The site may lack a rule only at the preview's load, which need not be one of the model's own runs.
        name, changes, notes = drafting(Run.of_sequences(task.concurrency))
    # If a rule for the site exists already, only its family changes.
    path = next((path for path in changes if format_of(path) is FUSIONS), next(iter(changes)))
    return Drafted(f"Draft the rule {name}", changes, path, notes)


@_perform.register
def _draft_recipe(task: tasks.DraftRecipe, context: _Context) -> Drafted:
    from circuit_ls.ide.drafting.recipe import draft_recipe

    checkpoint = context.chooser.path_of(task.checkpoint) or task.checkpoint
    name, changes, notes = draft_recipe(context.project, checkpoint)
    return Drafted(f"Draft the recipe {name}", changes, INSTANCES_PATH, notes)


@_perform.register
def _plan_project(task: tasks.PlanProject, context: _Context) -> None:
    for stage in plan_stages(context.project, lambda: context.chooser.choose(Target())[:2]):
        context.tell(stage)


@_perform.register
def _find_outdated(task: tasks.FindOutdated, context: _Context) -> frozenset[tasks.TaskKind]:
    outdated = frozenset(kind for kind in task.kinds if not context.history.is_valid(kind, context.project))
    context.tell(paths_read(context.project))  # A result can stay valid and yet depend on a new file, such as a header.
    return outdated


@_perform.register
def _report_model(task: tasks.ReportModel, context: _Context) -> list[Cell]:
    return cells_of(context.project, task.model)
