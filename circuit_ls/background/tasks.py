"""This module defines the tasks of a worker and its answers. The server imports it, so it must not import the
planner.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, Literal, NamedTuple, TypeVar

from circuit_ls.errors import Position
from circuit_ls.formats.config import Levels
from circuit_ls.formats.schema.findings import Finding

if TYPE_CHECKING:
    from circuit_ls.ide.edits import Changes
    from circuit_ls.model.model import ModelRef
    from circuit_ls.report.matrix import Cell  # noqa: F401 (named in a base class)

Result = TypeVar("Result", covariant=True)


class Target(NamedTuple):
    """A target says what to plan. None leaves that part to the default."""

    checkpoint: str | None = None
    hardware: str | None = None
    precision: Literal["recipe", "declared"] | None = None


class TargetSelection(NamedTuple):
    """A selection is the model and device that a project's plans are for. No edit to the project replaces them."""

    chosen: Target = Target()  # The user selected this, or it was the first default that could be planned.
    awaited: Target = Target()  # A client remembered these ids, and each is chosen once the project has it.
    is_device_selected: bool = False  # If not, another model gets its own default device.


class PageOptions(NamedTuple):
    html: bool = False  # If this is true, the page also comes as HTML.
    blocks: bool = False  # If this is true, the page also comes as JSON values.
    concurrency: int | None = None
    context: int | None = None  # This is in tokens.


class Targets(NamedTuple):
    checkpoints: tuple[str, ...]
    devices: tuple[str, ...]
    draftable: tuple[str, ...]  # These checkpoints have a config and no recipe.
    current: Target
    title: str | None  # This names the current model and says which formats it has.
    missing: Target  # This is chosen or awaited, but is not in the project.


class Page(NamedTuple):
    """A page is a text for the user, with its copies in the cache folder."""

    markdown: str
    failure: str | None = None  # This says in plain text why there is no result.
    problems: tuple[Finding, ...] = ()
    positions: tuple[Position, ...] = ()  # These are the positions that `failure` names.
    blocks: list[object] | None = None  # This is the same text as JSON values.
    names: tuple[tuple[str, str], ...] = ()  # These are the kind and id of each entry that the page names.
    html: str | None = None
    target: Target = Target()
    title: str | None = None  # This names the target's model and says which formats it has.
    missing: Target = Target()
    gaps: tuple[tuple[str, str], ...] = ()  # These are the site and op of each node that no rule covers.
    path: Path | None = None
    html_path: Path | None = None
    unsaved_because: str | None = None


class Drafted(NamedTuple):
    label: str
    changes: Changes
    path: str  # This file gets the entry.
    notes: Sequence[str]


class Progress(NamedTuple):
    """This event says how far a task has come."""

    done: int
    total: int
    doing: str


class ReadPaths(NamedTuple):
    """This event lists what a task has read, so that the server can watch it."""

    files: tuple[str, ...]
    folders: tuple[str, ...]
    named_files: tuple[str, ...]  # These are absolute paths, of a checkpoint that is not among the project's models.


@dataclass(frozen=True)
class Subject:
    """A subject is a project as the user has it, with unsaved edits and settings."""

    root: Path
    buffers: Mapping[str, str] = field(default_factory=dict)  # These are the open files' texts, by path.
    severities: Levels = field(default_factory=dict)
    selection: TargetSelection = field(default_factory=TargetSelection)
    owner: int = field(default_factory=os.getpid)  # This tells apart the preview files of two servers.


@dataclass(frozen=True)
class Task(Generic[Result]):
    """A task is work for a worker, which answers with a `Result`."""

    gives_way: ClassVar[bool] = False  # If this is true, any other task interrupts this one.
    # If this is true, the task ends with `ReadPaths`, and `FindOutdated` can ask about its result.
    is_tracked: ClassVar[bool] = False
    subject: Subject


TaskKind = type[Task[object]]


@dataclass(frozen=True)
class ListTargets(Task[Targets]):
    is_tracked = True


@dataclass(frozen=True)
class Select(Task[TargetSelection]):
    """This task returns the selection with `wanted` laid over it. Unless `remembered`, an unknown id is an error."""

    wanted: Target
    remembered: bool


@dataclass(frozen=True)
class WriteReport(Task[Page]):
    is_tracked = True
    wanted: Target
    options: PageOptions


@dataclass(frozen=True)
class WriteImpact(Task[Page]):
    base: str
    options: PageOptions


@dataclass(frozen=True)
class DraftRule(Task[Drafted]):
    wanted: Target
    site: str
    kernel: str | None
    concurrency: int | None


@dataclass(frozen=True)
class DraftRecipe(Task[Drafted]):
    checkpoint: str


@dataclass(frozen=True)
class PlanProject(Task[None]):
    """This task plans the project for the lenses, and sends each `Stage` as an event."""

    gives_way = True
    is_tracked = True


@dataclass(frozen=True)
class FindOutdated(Task[frozenset[TaskKind]]):
    """This task returns those of the kinds whose last result would now be different, or is not known to the worker."""

    kinds: frozenset[TaskKind]


@dataclass(frozen=True)
class ReportModel(Task["list[Cell]"]):
    """This task makes one model's row of the matrix."""

    model: ModelRef
