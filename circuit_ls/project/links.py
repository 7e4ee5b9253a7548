"""This module follows symbolic links, so that an edit to a link's target counts as an edit to the link."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import NamedTuple

from circuit_ls.project.files import Files, MemoryFiles


class ResolvedPath(NamedTuple):
    """This record says where a path ends up once its links are followed. Its paths are absolute."""

    end: str
    steps: frozenset[str]  # These are the folders, links and file on the way. A change to any can change what is read.


class Links:
    """This class remembers how each path below a root resolves, whether or not there is a file at its end."""

    def __init__(self, root: Path) -> None:
        self.routes: dict[str, ResolvedPath] = {}
        self._root = str(root)
        self._targets: dict[str, str | None] = {}

    def route(self, path: str) -> ResolvedPath:
        if path not in self.routes:
            steps = set[str]()
            self.routes[path] = ResolvedPath(self._follow(self._root, path, steps), frozenset(steps))
        return self.routes[path]

    def refresh(self) -> bool:
        """Reads the links again, and returns true if any has changed."""
        if all(target == _target_of(step) for step, target in self._targets.items()):
            return False
        paths, self.routes, self._targets = self.routes, {}, {}
        for path in paths:
            self.route(path)
        return True

    def _follow(self, here: str, path: str, steps: set[str]) -> str:
        for name in PurePath(path).parts:
            step = os.path.normpath(os.path.join(here, name))  # noqa: PTH118 (strings are far quicker)
            if step not in self._targets:
                self._targets[step] = _target_of(step)
            # A link that is met again is part of a loop.
            target = None if step in steps else self._targets[step]
            steps.add(step)
            here = self._follow(here, target, steps) if target else step
        return here


def _target_of(path: str) -> str | None:
    try:
        return os.readlink(path)  # noqa: PTH115
    except (OSError, ValueError):
        return None


class EditedFiles(MemoryFiles):
    """This class lays open buffers over the disk. A buffer replaces its file under every path that leads there."""

    def __init__(self, buffers: Mapping[str, str], disk: Files, links: Links) -> None:
        super().__init__(buffers, disk)
        self._links = links
        self._open_as = {links.route(path).end: path for path in buffers}

    def read(self, path: str) -> str | None:
        if self._open_as and path not in self.texts:
            path = self._open_as.get(self._links.route(path).end, path)
        return super().read(path)
