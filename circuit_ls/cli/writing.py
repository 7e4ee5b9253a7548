"""This module checks changes to a project, and then writes them or prints them as a patch."""

import difflib
import io
import os
from collections.abc import Mapping
from pathlib import Path

from circuit_ls.cli.streams import print_patch
from circuit_ls.ide.edits import Changes, changed_texts, keeps_the_syntax
from circuit_ls.project.snapshot import Project
from circuit_ls.project.writing import FileChange, WriteError, write_files
from circuit_ls.syntax.editing import Edit


def write_changes(project: Project, root: Path, changes: Changes, diff: bool = False) -> None:
    write_texts(project, root, changed_texts(project, changes), diff)


def write_texts(project: Project, root: Path, texts: Mapping[str, str], diff: bool = False) -> None:
    """Writes new texts over the files as `project` read them. With `diff`, it only prints the changes."""
    changes: dict[object, FileChange] = {}
    for path, text in texts.items():
        old, file = project.files.read(path), Path(os.path.realpath(root / path))
        if old == text:
            continue
        if not file.is_relative_to(os.path.realpath(root)):
            raise WriteError(path, f"leads through a link to {file}, which is outside the project")
        if path.endswith(".toml") and not keeps_the_syntax(project, path, [Edit(0, len(old or ""), text)]):
            raise WriteError(path, "would get a syntax error from this change")
        change = FileChange(path, file, None if old is None else old.encode(), text.encode())
        identity = file.stat()[1:3] if file.exists() else file
        if (first := changes.setdefault(identity, change)).new != change.new:
            raise WriteError(path, f"is the same file as {first.name}, and needs other changes")
    if not diff:
        write_files(changes.values())
        return
    for name, _, before, after in changes.values():
        print_patch(unified_diff((before or b"").decode(), after.decode(), f"a/{name}", f"b/{name}"))


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    # `str.splitlines` would also split at a form feed or U+2028, and `patch` does not.
    before, after = (io.StringIO(text, newline="\n").readlines() for text in (old, new))
    lines = difflib.unified_diff(before, after, old_name, new_name)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
