"""This module keeps one project's plans current. A worker does all the planning, and says what is outdated."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from circuit_ls.background.pool import WorkerPool, run_alone
from circuit_ls.background.results import Lens, PlanResults
from circuit_ls.background.tasks import (
    Drafted,
    DraftRecipe,
    DraftRule,
    FindOutdated,
    ListTargets,
    Page,
    PageOptions,
    PlanProject,
    Progress,
    ReadPaths,
    Select,
    Subject,
    Target,
    Targets,
    TargetSelection,
    Task,
    TaskKind,
    WriteImpact,
    WriteReport,
)
from circuit_ls.background.worker import Listener
from circuit_ls.errors import UserError
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.ide.plans.anchors import Anchor, placed
from circuit_ls.ide.plans.stages import Stage
from circuit_ls.project.snapshot import Project

Result = TypeVar("Result")

_TYPING_PAUSE_SECONDS = 0.15
_LENS_PATIENCE_SECONDS = 1.0
_IMPACT_NICENESS = 10


class Editor(Protocol):
    """This is all that the background planner needs from the server."""

    def subject(self) -> Subject: ...

    def watch(self, paths: ReadPaths) -> None:
        """Arranges that a change to any of these paths leads to a call of `BackgroundPlanner.changed`."""

    def refresh_pages(self) -> None: ...

    def refresh_lenses(self) -> None: ...

    def refresh_findings(self) -> None: ...


class BackgroundPlanner:
    """This planner asks the worker after any change which results are outdated. It never looks at a file itself."""

    def __init__(self, editor: Editor, pool: WorkerPool) -> None:
        self.is_planning = False
        self._editor = editor
        self._pool = pool
        self._selection = TargetSelection()
        self._selecting = asyncio.Lock()
        self._results = PlanResults()
        self._valid: set[TaskKind] = set()  # The worker has not yet called the last result of these kinds outdated.
        self._checked = asyncio.Event()  # This event is set once the worker has been asked about the latest change.
        self._are_pages_announced = False  # The editor was told to refresh its pages, and has not asked for one since.
        self._jobs: dict[TaskKind, asyncio.Task[Any]] = {}

    def changed(self, keep_planned: bool, refresh_pages: bool = False) -> None:
        """Takes note of any change in the project. With `refresh_pages`, the pages count as outdated at once."""
        if self.is_planning and not keep_planned:
            self._results = PlanResults()
            self._editor.refresh_findings()
            self._editor.refresh_lenses()
        self.is_planning = keep_planned
        if not keep_planned or PlanProject not in self._valid:
            self._outdate_plans()
        if refresh_pages:
            self._are_pages_announced = True
            self._editor.refresh_pages()
        self._checked.clear()
        self._update_after(_TYPING_PAUSE_SECONDS)

    def close(self) -> None:
        for job in self._jobs.values():
            job.cancel()

    async def report(self, wanted: Target, options: PageOptions, on_progress: Callable[[Progress], None]) -> Page:
        task = WriteReport(await self._subject_once_selected(), wanted, options)
        return await self._start(WriteReport, self._pool.run(task, self._listener(task, on_progress)))

    async def impact(self, base: str, options: PageOptions, on_progress: Callable[[Progress], None]) -> Page:
        """Compares in a process of its own, as two versions of every plan would add half to the worker's memory."""
        task = WriteImpact(self._subject(), base, options)
        return await self._start(WriteImpact, run_alone(task, self._listener(task, on_progress), _IMPACT_NICENESS))

    async def targets(self) -> Targets:
        task = ListTargets(await self._subject_once_selected())
        return await self._pool.run(task, self._listener(task))

    async def select(self, wanted: Target, remembered: bool) -> None:
        async with self._selecting:
            self._turn_to(await self._pool.run(Select(self._subject(), wanted, remembered)))

    async def draft_rule(self, wanted: Target, site: str, kernel: str | None, concurrency: int | None) -> Drafted:
        return await self._pool.run(DraftRule(await self._subject_once_selected(), wanted, site, kernel, concurrency))

    async def draft_recipe(self, checkpoint: str) -> Drafted:
        return await self._pool.run(DraftRecipe(self._subject(), checkpoint))

    async def check_lenses(self) -> None:
        """Waits until the worker has said if the lenses are outdated. If it is too busy, they count as outdated."""
        try:
            async with asyncio.timeout(_LENS_PATIENCE_SECONDS):
                while PlanProject in self._valid and not self._checked.is_set():
                    self._update_after(0)
                    await self._checked.wait()
        except TimeoutError:
            if not self._checked.is_set():
                self._outdate_plans()

    def lenses(self, project: Project, path: str) -> Iterator[Lens]:
        """Yields the file's lenses. Call `check_lenses` first, or an outdated figure may not be marked."""
        return self._results.lenses(project, path)

    def note(self, path: str, section: str, name: str) -> str | None:
        """Returns Markdown for an entry's hover. A hover cannot wait, so a figure that is not checked yet is marked."""
        return self._results.note(Anchor(path, section, name), is_checked=self._checked.is_set())

    def findings(self, project: Project, path: str) -> list[Finding]:
        return placed(project, [each for each in self._results.findings if each.place.path == path])

    def _subject(self) -> Subject:
        return replace(self._editor.subject(), selection=self._selection)

    async def _subject_once_selected(self) -> Subject:
        """Waits for a selection that is under way, so a client can select and ask for a report without a pause."""
        subject = self._subject()
        async with self._selecting:
            return replace(subject, selection=self._selection)

    def _turn_to(self, selection: TargetSelection) -> None:
        earlier, self._selection = self._selection, selection
        if selection.chosen != earlier.chosen:
            self._results.forget_chosen()
            self._outdate_plans()
            self._update_after(_TYPING_PAUSE_SECONDS)

    def _keep(self, selection: TargetSelection) -> None:
        """Takes a selection from the worker. The plans were already for its default, but not for an awaited id."""
        if selection.awaited == self._selection.awaited:
            self._selection = selection
        else:
            self._turn_to(selection)

    def _start(self, kind: TaskKind, work: Coroutine[None, None, Result]) -> asyncio.Task[Result]:
        """Starts the work, and cancels any older work of the same kind."""
        if older := self._jobs.get(kind):
            older.cancel()
        job = self._jobs[kind] = asyncio.create_task(work)
        return job

    def _listener(self, task: Task[object], on_event: Listener = lambda _: None) -> Listener:
        known = task.subject.selection

        def hear(event: object) -> None:
            nonlocal known
            if isinstance(event, TargetSelection):
                if known == self._selection:  # Otherwise the selection has changed since the task began.
                    self._keep(event)
                known = event
                return
            if not isinstance(event, ReadPaths):
                on_event(event)
                return
            self._editor.watch(event)
            if task.is_tracked:
                self._valid.add(type(task))
            if isinstance(task, WriteReport | WriteImpact | ListTargets):
                self._are_pages_announced = False
            # A file may have changed after the worker read it and before it was watched.
            if (update := self._jobs.get(PlanProject)) and update.done():
                self._update_after(_TYPING_PAUSE_SECONDS)

        return hear

    def _update_after(self, seconds: float) -> None:
        self._start(PlanProject, self._update(seconds))

    async def _update(self, pause: float) -> None:
        """Plans until the worker finds the plans valid. Planning that is cancelled loses little, thanks to the memo."""
        await asyncio.sleep(pause)
        await self._check()
        while self.is_planning and PlanProject not in self._valid:
            self._editor.refresh_lenses()
            task = PlanProject(self._subject())
            try:
                await self._pool.run(task, self._listener(task, self._add))
            except UserError as error:
                # The lenses show the error until the next change gives a reason to try again.
                for name in self._results.awaited:
                    self._add(Stage(name, why_unplanned=str(error)))
                return
            await self._check()

    async def _check(self) -> None:
        task = FindOutdated(self._subject(), frozenset(self._valid))
        try:
            outdated = await self._pool.run(task, self._editor.watch) if task.kinds else frozenset()
        except UserError:
            outdated = task.kinds
        self._valid -= outdated
        if PlanProject in outdated:
            self._outdate_plans()
        if outdated and not self._are_pages_announced:
            self._editor.refresh_pages()
        self._checked.set()

    def _add(self, stage: Stage) -> None:
        findings = self._results.findings
        self._results.add(stage)
        if self._results.findings != findings:
            self._editor.refresh_findings()
        if stage.name != "golden":
            self._editor.refresh_lenses()

    def _outdate_plans(self) -> None:
        self._valid.discard(PlanProject)
        self._results.outdate()
