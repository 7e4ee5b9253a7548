"""This module holds the plans that have reached the server. Lenses and hovers answer from it, and mark old figures."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from circuit_ls.formats.layout import DEVICES_PATH, class_of
from circuit_ls.formats.schema.findings import Place
from circuit_ls.ide.plans.anchors import Anchor, PlanFinding
from circuit_ls.ide.plans.stages import LENS_STAGES, Stage, StageName, clipped, hover_note, lens_title, with_reason
from circuit_ls.project.snapshot import Project

_UPDATING, _OUTDATED = "(updating…)", "(outdated)"


class Lens(NamedTuple):
    anchor: Anchor
    place: Place
    title: str


class PlanResults:
    """This holds the latest version of each stage. A stage is fresh from its arrival until `outdate` is called."""

    def __init__(self) -> None:
        self._fresh: dict[StageName, Stage] = {}
        self._latest: dict[StageName, Stage] = {}
        self._last_good: dict[StageName, Stage] = {}  # These figures stay on show while an error stops the plans.

    def add(self, stage: Stage) -> None:
        self._fresh[stage.name] = self._latest[stage.name] = stage
        if not stage.why_unplanned:
            self._last_good[stage.name] = stage

    def outdate(self) -> None:
        self._fresh.clear()

    def forget_chosen(self) -> None:
        """Drops the figures of the chosen model and device, because a lens would pass them off as those of the next."""
        for stages in (self._latest, self._last_good):
            stages.pop("chosen", None)
            stages.pop("devices", None)

    @property
    def awaited(self) -> list[StageName]:
        return [name for name in get_args(StageName) if name not in self._fresh]

    @property
    def findings(self) -> list[PlanFinding]:
        return [finding for stage in self._latest.values() for finding in stage.findings]

    def lenses(self, project: Project, path: str) -> Iterator[Lens]:
        document = project.document(path) if path == DEVICES_PATH or class_of(path) else None
        for section in LENS_STAGES:
            for part, item in document.items(section) if document else ():
                if item.id is not None and (token := item.view.node("id")):
                    anchor = Anchor(path, section, item.id)
                    yield Lens(anchor, part.place(token), self._title(anchor))

    def note(self, anchor: Anchor, is_checked: bool) -> str | None:
        fresh, main = self._fresh if is_checked else {}, LENS_STAGES[anchor.section][0]
        if main in fresh and anchor in fresh[main].titles:
            return f"**Plans** {hover_note(anchor, fresh)}"
        note = hover_note(anchor, self._latest if lens_title(anchor, self._latest) else self._last_good)
        return f"**Plans** {_OUTDATED if main in fresh else _UPDATING} {note}" if note else None

    def _title(self, anchor: Anchor) -> str:
        names, title = LENS_STAGES[anchor.section], lens_title(anchor, self._latest)
        if title and all(name in self._fresh for name in names):
            return title
        if title or names[0] not in self._fresh:
            title = title or lens_title(anchor, self._last_good)
            return f"{_UPDATING} {title}" if title else "planning…"
        why_unplanned, title = self._fresh[names[0]].why_unplanned, lens_title(anchor, self._last_good)
        if why_unplanned and title:
            return f"{_OUTDATED} {with_reason(title, why_unplanned)}"
        return clipped(f"not planned: {why_unplanned}") if why_unplanned else "not planned"
