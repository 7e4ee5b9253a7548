"""This module works out which files git ignores, by reading the checkout's own ignore lists."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from typing import TYPE_CHECKING

from circuit_ls.project.memo import memoized
from circuit_ls.project.store import Store

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def not_ignored(store: Store, folder: str, names: Iterable[str], ending: str = "") -> list[str]:
    """Returns those of some names in a folder that git does not ignore. Names of folders need the `ending` "/"."""
    way = _folders_in_repository(store, folder)
    places = [(_exclude_path(store, way[0]), way[0]), *((f"{above}.gitignore", above) for above in way)]
    lists = [(patterns, above) for path, above in reversed(places) if (patterns := _patterns(store, path))]

    def is_ignored(path: str) -> bool:
        verdicts = (patterns.check_file(path.removeprefix(above)).include for patterns, above in lists)
        return next((verdict for verdict in verdicts if verdict is not None), False)

    return [name for name in names if not is_ignored(f"{folder}/{name}{ending}")]


def _folders_in_repository(store: Store, folder: str) -> list[str]:
    """Returns the folders down to this one, from the nearest with a `.git`: no list reaches into a submodule."""
    way = [""]
    for step in folder.split("/"):
        path = way[-1] + step
        way = [f"{path}/"] if _is_repository(store, path) else [*way, f"{path}/"]
    return way


@memoized
def _is_repository(store: Store, folder: str) -> bool:
    return any(".git" in names for names in store.listing(folder))


def _exclude_path(store: Store, top: str) -> str:
    """Returns the path of a repository's `info/exclude`. A submodule's `.git` is a file that names the real folder."""
    pointer = store.answer(f"{top}.git")
    git_dir = pointer.removeprefix("gitdir:").strip() if isinstance(pointer, str) else ".git"
    return posixpath.normpath(posixpath.join(top, git_dir, "info/exclude"))


@memoized
def _patterns(store: Store, path: str) -> GitIgnoreSpec | None:
    text = store.answer(path)
    lines = text.removeprefix("\ufeff").splitlines() if isinstance(text, str) else []
    if all(not line.strip() or line.startswith("#") for line in lines):
        return None
    from pathspec import GitIgnoreSpec

    patterns = GitIgnoreSpec.from_lines([])
    for line in lines:
        try:
            patterns += GitIgnoreSpec.from_lines([line])
        except ValueError:
            continue  # Git passes over a malformed pattern too.
    return patterns
