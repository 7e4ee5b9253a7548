"""Keeps one project's plans current, and answers its requests. It imports no planner: a worker does all the work."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar, get_args

from circuit_ls.background.fingerprints import Fingerprints, changed_definitions, definition_digests, is_definition
from circuit_ls.background.options import PageOptions, Target
from circuit_ls.background.pool import WorkerPool, run_alone
from circuit_ls.background.results import Lens, PlanResults
from circuit_ls.background.tasks import (
    Drafted,
    DraftRecipe,
    DraftRule,
    ListTargets,
    Page,
    Planned,
    PlanProject,
    Progress,
    Recheck,
    Select,
    Subject,
    Targets,
    Task,
    WriteImpact,
    WriteReport,
)
from circuit_ls.background.worker import Listener
from circuit_ls.errors import UserError
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.ide.plans.anchors import Anchor, placed
from circuit_ls.ide.plans.stages import Stage, StageName
from circuit_ls.project.files import CachedFiles
from circuit_ls.project.snapshot import Project

Result = TypeVar("Result")

_TYPING_PAUSE_SECONDS = 0.15
_POLLING_SECONDS = 1.0
_IMPACT_NICENESS = 10
_PLANS = PlanProject.__name__


class Workspace(Protocol):
    """A project as an editor has it."""

    disk: CachedFiles

    @property
    def buffers(self) -> Mapping[str, str]: ...

    @property
    def project(self) -> Project: ...


class Listeners(NamedTuple):
    inputs_changed: Callable[[], None]  # a report or an impact may be out of date
    lenses_changed: Callable[[], None]
    findings_changed: Callable[[], None]
    files_read: Callable[[], None]  # the workspace has read more files, which should be watched
    reread: Callable[[set[str]], None]  # a worker may have read a newer version of these paths from disk


class BackgroundPlanner:
    """Each task says what it read. A change to anything else starts no work and tells no listener."""

    def __init__(self, root: Path, workspace: Workspace, pool: WorkerPool, listeners: Listeners) -> None:
        self.is_planning = False
        self._root = root
        self._workspace = workspace
        self._pool = pool
        self._tell = listeners
        self._selected = Target()
        self._selecting = asyncio.Lock()
        self._severities = dict(workspace.project.severities)
        self._texts: dict[str, object] = {}  # of the definitions, when the listener was last told
        self._read: dict[str, Fingerprints] = {}  # by the last task of each kind
        self._generation = 0  # counts the changes that outdate the plans while the definitions stay the same
        self._results = PlanResults(self._is_fresh)
        self._last_stage: Planned | None = None  # of the planning that is running, or that ran last
        self._planning: asyncio.Task[None] | None = None
        self._review: asyncio.Task[None] | None = None
        self._polling: asyncio.Task[None] | None = None
        self._writing: dict[str, asyncio.Task[Page]] = {}  # by kind

    def changed(self, keep_planned: bool) -> None:
        """To call after any change in the workspace. All but a comparison of texts waits for a pause in typing."""
        if self.is_planning and not keep_planned:
            self._stop_planning()
            self._results = PlanResults(self._is_fresh)
            self._tell.findings_changed()
            self._tell.lenses_changed()
        self.is_planning = keep_planned
        if self._severities != (severities := self._workspace.project.severities):
            self._severities = dict(severities)
            self._outdate_plans()
            self._tell.inputs_changed()
        if self._note_texts():
            # Left to run, it would go back to the old texts after each report, and take the memo with it.
            if self._planning and not self._planning.done():
                self._stop_planning()
            self._tell.inputs_changed()
        self._review_later()

    def close(self) -> None:
        self._stop_planning()
        for task in filter(None, (self._review, self._polling, *self._writing.values())):
            task.cancel()

    async def report(self, wanted: Target, options: PageOptions, on_progress: Callable[[Progress], None]) -> Page:
        task = WriteReport(await self._subject_once_selected(), wanted, options)
        return await self._newest(task, self._run(task, on_progress))

    async def impact(self, base: str, options: PageOptions, on_progress: Callable[[Progress], None]) -> Page:
        """It has a process of its own: the costs of every plan, twice, would add half to the worker's memory."""
        task = WriteImpact(self._subject, base, options)
        return await self._newest(task, run_alone(task, self._listener(task, on_progress), _IMPACT_NICENESS))

    async def targets(self) -> Targets:
        return await self._run(ListTargets(await self._subject_once_selected()))

    async def select(self, wanted: Target, remembered: bool) -> None:
        async with self._selecting:
            selected = await self._pool.run(Select(self._subject, wanted, remembered))
        if selected != self._selected:
            self._selected = selected
            self._outdate_plans()
            self._review_later()

    async def draft_rule(self, wanted: Target, site: str, kernel: str | None) -> Drafted:
        return await self._pool.run(DraftRule(await self._subject_once_selected(), wanted, site, kernel))

    async def draft_recipe(self, checkpoint: str) -> Drafted:
        return await self._pool.run(DraftRecipe(self._subject, checkpoint))

    def lenses(self, path: str) -> Iterator[Lens]:
        return self._results.lenses(self._workspace.project, path)

    def note(self, path: str, rule: str) -> str | None:
        """Markdown for the hover of a rule."""
        return self._results.note(Anchor(path, "rule", rule))

    def findings(self, path: str) -> list[Finding]:
        return placed(self._workspace.project, [each for each in self._results.findings if each.anchor.path == path])

    @property
    def _subject(self) -> Subject:
        return Subject(self._root, self._workspace.buffers, dict(self._workspace.project.severities), self._selected)

    async def _subject_once_selected(self) -> Subject:
        """A client that restores its choice need not wait for the answer before it asks for a report."""
        subject = self._subject
        async with self._selecting:
            return replace(subject, selected=self._selected)

    async def _newest(self, task: Task[Page], writing: Coroutine[None, None, Page]) -> Page:
        """A newer request for the same kind of page ends this one."""
        if older := self._writing.get(task.kind):
            older.cancel()
        self._writing[task.kind] = asyncio.create_task(writing)
        return await self._writing[task.kind]

    async def _run(self, task: Task[Result], on_news: Listener = lambda _: None) -> Result:
        return await self._pool.run(task, self._listener(task, on_news))

    def _listener(self, task: Task[object], on_news: Listener) -> Listener:
        def hear(news: object) -> None:
            if isinstance(news, Fingerprints):
                self._follow(task.kind, news)
            else:
                on_news(news)

        return hear

    def _note_texts(self) -> bool:
        """Whether a definition's text has changed. Even a comment moves the lines that a failed report names."""
        project, disk = self._workspace.project, self._workspace.disk
        paths = {*self._texts, *project.registry_paths, *filter(is_definition, self._workspace.buffers)}
        earlier, self._texts = self._texts, {path: project.answer(path) for path in paths}
        return any(text != earlier.get(path, disk.answer(path)) for path, text in self._texts.items())

    def _follow(self, kind: str, read: Fingerprints) -> None:
        project = self._workspace.project
        self._read[kind] = read
        self._texts = {path: project.answer(path) for path in read.definitions} | self._texts
        self._catch_up(changed_definitions(project, read.definitions) | read.changed_sources(project))
        self._tell.files_read()
        if read.named_files and (self._polling is None or self._polling.done()):
            self._polling = asyncio.create_task(self._poll_named_files())

    async def _poll_named_files(self) -> None:
        """A checkpoint may lie anywhere, and often on a network drive, where no watcher would hear of a change."""
        while any(read.named_files for read in self._read.values()):
            await asyncio.sleep(_POLLING_SECONDS)
            for kind, read in list(self._read.items()):
                if await asyncio.to_thread(read.has_changed_named_files) and self._read.get(kind) is read:
                    self._outdate(kind)
                    self._review_later()

    def _catch_up(self, differing: set[str]) -> None:
        """Either the worker's version of these paths is old, or the workspace's is."""
        if differing:
            self._tell.reread(differing)
            self._review_later()

    def _review_later(self) -> None:
        if self._review:
            self._review.cancel()
        self._review = asyncio.create_task(self._review_after_pause())

    async def _review_after_pause(self) -> None:
        await asyncio.sleep(_TYPING_PAUSE_SECONDS)
        for kind in list(self._read):
            if await self._is_outdated_by_sources(kind):
                self._outdate(kind)
        is_current = self._planning and (self._last_stage is None or self._is_fresh(self._last_stage))
        if self.is_planning and not is_current:
            self._stop_planning()
            self._planning = asyncio.create_task(self._plan())
            self._tell.lenses_changed()

    async def _is_outdated_by_sources(self, kind: str) -> bool:
        """A changed definition needs no question to the worker, and `changed` has already told of it."""
        project, read = self._workspace.project, self._read.get(kind)
        if not read or changed_definitions(project, read.definitions) or not read.changed_sources(project):
            return False
        news: list[Fingerprints] = []
        with suppress(UserError):
            if await self._pool.run(Recheck(self._subject, kind), news.append):
                self._follow(kind, news[-1]._replace(named_files=read.named_files))
                return False
        return True

    async def _plan(self) -> None:
        task = PlanProject(self._subject, self._generation)
        try:
            await self._run(task, self._add)
        except UserError as error:
            # The stages that are left say why, until the next edit gives cause to try again.
            names, definitions = get_args(StageName), definition_digests(self._workspace.project, self._texts)
            for name in names[names.index(self._last_stage.stage.name) + 1 :] if self._last_stage else names:
                self._add(Planned(Stage(name, obstacle=str(error)), definitions, task.generation))

    def _add(self, planned: Planned) -> None:
        findings, self._last_stage = self._results.findings, planned
        self._results.add(planned)
        if self._results.findings != findings:
            self._tell.findings_changed()
        if planned.stage.name != "golden":
            self._tell.lenses_changed()
        self._catch_up(changed_definitions(self._workspace.project, planned.definitions))

    def _is_fresh(self, planned: Planned) -> bool:
        project = self._workspace.project
        return planned.generation == self._generation and not changed_definitions(project, planned.definitions)

    def _outdate(self, kind: str) -> None:
        self._read.pop(kind, None)
        if kind == _PLANS:
            self._outdate_plans()
        self._tell.inputs_changed()

    def _outdate_plans(self) -> None:
        self._generation += 1
        self._stop_planning()

    def _stop_planning(self) -> None:
        if self._planning:
            self._planning.cancel()
        self._planning = self._last_stage = None
        self._read.pop(_PLANS, None)
