"""This module keeps the latest pages of each server and project in the user's cache folder."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

import platformdirs

from circuit_ls.background.tasks import Page, Subject
from circuit_ls.project.writing import WriteError, overwriting, write_files

_MOST_FILES = 24


def saved(page: Page, subject: Subject, kind: str) -> Page:
    """Returns the page with the paths of its copies, or with the reason why they could not be written."""
    folder, root = _folder(), subject.root
    project = re.sub(r"[^\w.-]", "_", root.name, flags=re.ASCII)[:40]
    stem = f"{kind}-{project}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}-{subject.owner}"
    path, html_path = folder / f"{stem}.md", folder / f"{stem}.html"
    texts = {path: page.markdown} if page.html is None else {path: page.markdown, html_path: page.html}
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_files((overwriting(file, text) for file, text in texts.items()), sync=False)
    except OSError as error:
        return page._replace(unsaved_because=f"the cache folder {folder} cannot be written: {error.strerror}")
    except WriteError as error:
        return page._replace(unsaved_because=f"the cache folder {folder} {error.reason}")
    _prune(folder)
    return page._replace(path=path, html_path=html_path if html_path in texts else None)


def _folder() -> Path:
    folder = platformdirs.user_cache_path("circuit-ls", appauthor=False)
    # A relative XDG_CACHE_HOME is to be ignored.
    return (folder if folder.is_absolute() else Path.home() / ".cache" / "circuit-ls") / "previews"


def _prune(folder: Path) -> None:
    """Removes the oldest files, which a killed server may have left behind. Another server may be pruning too."""
    with contextlib.suppress(OSError):
        for path in sorted(folder.iterdir(), key=lambda path: path.lstat().st_mtime_ns)[:-_MOST_FILES]:
            path.unlink()
