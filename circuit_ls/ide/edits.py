"""This module combines edits of a project's files, and checks that they keep the TOML valid."""

from collections.abc import Iterable

from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit, apply
from circuit_ls.syntax.entries import Entries, Entry

Changes = dict[str, list[Edit]]  # The edits are keyed by path.


def changed_texts(project: Project, changes: Changes) -> dict[str, str]:
    return {path: apply(project.files.read(path) or "", edits) for path, edits in changes.items()}


def with_changes(project: Project, changes: Changes) -> Project:
    """Returns the project as it would be. It shares what is unchanged, and pushes none of the project's results out."""
    return Project(MemoryFiles(changed_texts(project, changes), project.files), project.branch(), project.severities)


def merged(*several: Changes) -> Changes:
    changes: Changes = {}
    for path, edits in (each for one in several for each in one.items()):
        changes.setdefault(path, []).extend(edits)
    return changes


def keeps_the_syntax(project: Project, path: str, edits: Iterable[Edit]) -> bool:
    """Returns true if the edits add no syntax error. Only the entries that they change are parsed again."""
    entries = _entries(project, path)
    edited = Entries(apply(project.files.read(path) or "", edits), _is_misspelt, entries, _split_keys(path))
    if edited.edited is None:
        old, new = ({entry.key: entry for entry in each} for each in (entries, edited))
        changed = [[own[key] for key in own.keys() - other.keys()] for own, other in ((old, new), (new, old))]
    else:
        changed = [list(map(each.at, edited.edited)) for each in (entries, edited)]
    after = _syntax_findings(changed[1])
    before = _syntax_findings(changed[0]) if after else []
    # Finishing a half-typed line removes one error, which must not excuse a key that is then defined twice.
    return len(after) <= len(before) and sum(after) <= sum(before)


def _syntax_findings(entries: Iterable[Entry]) -> list[bool]:
    """Returns one flag for each syntax error, which is true if the error is a duplicate definition."""
    return [found.first is not None for entry in entries for found in entry.parse().findings]


@memoized
def _entries(project: Project, path: str) -> Entries:
    """Groups a file as a TOML reader would, without a `Document`'s guesses at lost and misspelt headers."""
    earlier = project.earlier_result
    previous = earlier if isinstance(earlier, Entries) else None
    return Entries(project.files.read(path) or "", _is_misspelt, previous, _split_keys(path))


def _is_misspelt(_: str) -> bool:
    return False


def _split_keys(path: str) -> tuple[str, ...]:
    format_ = format_of(path)
    return format_.split_keys if format_ else ()


def in_file(document: Document, part: Part, edits: Iterable[Edit]) -> Changes:
    """Converts edits of an entry into edits of its file, with that file's line endings."""
    newline = document.lines.newline
    moved: list[Edit] = []
    for start, end, text in edits:
        # One cut may span pieces of the entry that lie apart in the file.
        passed = 0
        for piece in part.entry.pieces[:-1]:
            passed += len(piece)
            if start < passed < end:
                moved.append(Edit(*part.entry.in_file(start, passed)))
                start = passed
        moved.append(Edit(*part.entry.in_file(start, end), text.replace("\n", newline)))
    return {document.path: moved}
