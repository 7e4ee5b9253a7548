"""This module holds what a worker keeps between tasks: each recent project's memo, and what its results depend on."""

import os
import time
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from circuit_ls.background.tasks import ReadPaths, Subject, TaskKind
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.project.files import DiskFiles, Files
from circuit_ls.project.links import EditedFiles, Links
from circuit_ls.project.memo import Reads, memoized
from circuit_ls.project.snapshot import Project

_MOST_PROJECTS = 3
# File systems count time coarsely, so a file this new could change again and keep its times.
_SETTLING_NS = 2 * 10**9


class _SavedFiles(DiskFiles):
    """Every read looks at the file's status on disk, so that a result never waits for the server's watcher."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._texts: dict[str, tuple[object, str | None]] = {}

    def read(self, path: str) -> str | None:
        try:
            status = os.stat(f"{self.root}/{path}")  # noqa: PTH116 (A string is far quicker than a Path.)
        except (OSError, ValueError):
            return super().read(path)
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        known_stamp, text = self._texts.get(path, (None, None))
        if stamp != known_stamp:
            is_settled = time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > _SETTLING_NS
            text = super().read(path)
            self._texts[path] = stamp if is_settled else None, text
        return text


class _Dependencies(NamedTuple):
    queries: Reads  # The task asked the memo for these, and got these values.
    paths: ReadPaths
    inputs: object  # This is what `_inputs` gave for those paths.


class ProjectHistory:
    """The history makes each version of one project from the last, and knows which results are still valid."""

    def __init__(self, root: Path) -> None:
        self._saved, self._links = _SavedFiles(root), Links(root)
        self._latest: Project | None = None
        self._dependencies: dict[TaskKind, _Dependencies] = {}

    def next(self, subject: Subject, saved: Files | None = None) -> Project:
        """Returns the subject's buffers laid over the disk, or over `saved`."""
        self._links.refresh()
        files = EditedFiles(subject.buffers, saved or self._saved, self._links)
        self._latest = Project(files, self._latest, subject.severities)
        return self._latest

    def record(self, kind: TaskKind, project: Project, queries: Reads) -> None:
        paths = paths_read(project)
        self._dependencies[kind] = _Dependencies(queries, paths, _inputs(project, paths))

    def is_valid(self, kind: TaskKind, project: Project) -> bool:
        """Returns true if the last task of this kind would give the same result in this version of the project."""
        known = self._dependencies.get(kind)
        if known is None:
            return False
        # The memo forgets large results, so without this test a result could be outdated though no file has changed.
        if _inputs(project, known.paths) == known.inputs:
            return True
        if project.is_still_valid(known.queries):
            self.record(kind, project, known.queries)
            return True
        del self._dependencies[kind]
        return False


class RecentProjects:
    def __init__(self) -> None:
        self._by_root = OrderedDict[Path, ProjectHistory]()

    def at(self, root: Path) -> ProjectHistory:
        history = self._by_root.setdefault(root, ProjectHistory(root))
        self._by_root.move_to_end(root)
        if len(self._by_root) > _MOST_PROJECTS:
            self._by_root.popitem(last=False)
        return history


def paths_read(project: Project) -> ReadPaths:
    return ReadPaths(tuple(project.seen.texts), tuple(project.seen.listings), tuple(project.named_files))


def _inputs(project: Project, paths: ReadPaths) -> object:
    return (
        [meaning(project, path) for path in paths.files],
        list(map(project.listing, paths.folders)),
        list(map(project.named_file, paths.named_files)),
        project.severities,
    )


@memoized
def meaning(project: Project, path: str) -> object:
    """Returns equal values for two TOML texts that differ only in layout, comments and the citations of rules."""
    document = project.document(path) if path.endswith(".toml") else None
    return list(document.gather(_entry_values, document.format)) if document else project.answer(path)


def _entry_values(entry: CheckedEntry, format_: Format) -> Iterator[str]:
    """Yields the values as text, because Python finds `true`, `1` and `1.0` equal."""
    if entry.has_errors:
        yield entry.root.checker.text
        return
    for key, value in entry.root.table.plain().items():
        are_rules = format_ is FUSIONS and key == "rule"
        yield repr((key, [{**rule, "cite": None} for rule in value] if are_rules else value))
