"""Gives a project a git history, and edits its files."""

import os
import subprocess

from tests import needs

_OWN_CONFIG_ONLY = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *arguments):
    command = [needs.program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")} | _OWN_CONFIG_ONLY
    return subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, text=True).stdout


def committed(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message", "A version")
    return folder


def as_submodule(root, path, name=None):
    """Commits a folder in a repository of its own, and then the root with that folder as a submodule."""
    git(root, "init", "--quiet")
    git(root, "rm", "-r", "--quiet", "--cached", "--ignore-unmatch", path)
    git(root, "submodule", "--quiet", "add", "--force", "--name", name or path, committed(root / path), path)
    git(root, "submodule", "--quiet", "absorbgitdirs")
    return committed(root)


def span_in_entry(text, entry_id, old):
    """Of the first `old` after the entry's id."""
    start = text.index(old, text.index(f'id = "{entry_id}"'))
    return start, start + len(old)


def with_edit(text, entry_id, old, new):
    start, end = span_in_entry(text, entry_id, old)
    return text[:start] + new + text[end:]


def edit_entry(file, entry_id, old, new):
    file.write_text(with_edit(file.read_text("utf-8"), entry_id, old, new), "utf-8")
