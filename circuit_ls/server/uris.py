"""This module converts URIs to paths, because clients write the URI of one file in many ways."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pygls.uris import to_fs_path


def local_path(uri: str) -> Path | None:
    """Returns a URI's path without resolving links, or None if it is not a file, as with `untitled:` or `git:`."""
    try:
        path = to_fs_path(uri) if urlsplit(uri).scheme == "file" else None
        return Path(path) if path and b"\0" not in os.fsencode(path) else None
    except ValueError:
        return None


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def file_name(uri: str) -> str:
    return unquote(uri.partition("?")[0].partition("#")[0].replace(":", "/").rpartition("/")[2])
