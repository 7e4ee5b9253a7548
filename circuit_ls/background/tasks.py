"""This defines the tasks of a worker and its answers. The server imports it, so it must not import the planner."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar

from circuit_ls.background.fingerprints import Digests
from circuit_ls.background.options import PageOptions, Target
from circuit_ls.errors import Position
from circuit_ls.formats.config import Levels
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.ide.plans.stages import Stage

if TYPE_CHECKING:
    from circuit_ls.ide.edits import Changes
    from circuit_ls.model.model import ModelRef
    from circuit_ls.report.matrix import Cell  # noqa: F401 (named in a base class)

Result = TypeVar("Result", covariant=True)


class Targets(NamedTuple):
    checkpoints: tuple[str, ...]
    devices: tuple[str, ...]
    draftable: tuple[str, ...]  # the checkpoints that have a config and no recipe
    current: Target
    missing: Target  # what is selected and is not in the project


class Page(NamedTuple):
    """A page is a text for the user, with its copies in the cache folder."""

    markdown: str
    failure: str | None = None  # why there is no result, as plain text
    problems: tuple[Finding, ...] = ()
    positions: tuple[Position, ...] = ()  # These are the positions that `failure` names.
    blocks: list[object] | None = None  # the same text, as JSON values
    names: tuple[tuple[str, str], ...] = ()  # the kind and id of each entry that it names
    html: str | None = None
    target: Target = Target()
    missing: Target = Target()
    gaps: tuple[tuple[str, str], ...] = ()  # the site and op of what no rule covers
    path: Path | None = None
    html_path: Path | None = None
    unsaved_because: str | None = None


class Drafted(NamedTuple):
    label: str
    changes: Changes
    path: str  # of the file that gets the entry
    notes: Sequence[str]


class Progress(NamedTuple):
    """This event says how far a task has come."""

    done: int
    total: int
    doing: str


class Planned(NamedTuple):
    """This event carries a stage, with what it was planned from."""

    stage: Stage
    definitions: Digests
    generation: int


@dataclass(frozen=True)
class Subject:
    """A project as the user has it."""

    root: Path
    buffers: Mapping[str, str] = field(default_factory=dict)  # the open files' texts, by path
    severities: Levels = field(default_factory=dict)
    selected: Target = field(default_factory=Target)
    owner: int = field(default_factory=os.getpid)  # tells apart the preview files of two servers


@dataclass(frozen=True)
class Task(Generic[Result]):
    """A task is work for a worker. Its last event is the `Fingerprints` of what it read."""

    gives_way: ClassVar[bool] = False  # to other tasks, which interrupt it
    subject: Subject

    @property
    def kind(self) -> str:
        return type(self).__name__


@dataclass(frozen=True)
class ListTargets(Task[Targets]):
    pass


@dataclass(frozen=True)
class Select(Task[Target]):
    """Gives the selection once `wanted` is laid over it. Unless `remembered`, an unknown id is an error."""

    wanted: Target
    remembered: bool


@dataclass(frozen=True)
class WriteReport(Task[Page]):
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


@dataclass(frozen=True)
class DraftRecipe(Task[Drafted]):
    checkpoint: str


@dataclass(frozen=True)
class PlanProject(Task[None]):
    """This plans the project. Each stage comes back as a `Planned` event, marked with this `generation`."""

    gives_way = True
    generation: int


@dataclass(frozen=True)
class Recheck(Task[bool]):
    """Whether the last task of a kind would get from the memo all that it got then. It stands in for that task."""

    earlier: str

    @property
    def kind(self) -> str:
        return self.earlier


@dataclass(frozen=True)
class ReportModel(Task["list[Cell]"]):
    """This task makes one model's row of the matrix."""

    model: ModelRef
