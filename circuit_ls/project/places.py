"""This module finds the place of a key path, and names places and findings in the messages of errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeGuard

from circuit_ls.errors import Lines, Message, Position, RefusedError
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.file_checks import first_line
from circuit_ls.formats.schema.findings import Finding, Place, Rewrite
from circuit_ls.formats.schema.key_paths import KeyPath, Keys, UnplacedError
from circuit_ls.formats.schema.wording import capped_lines
from circuit_ls.project.contents import document_at, root_of
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.nodes import Table


class FindingsError(RefusedError):
    """This error is caused by findings, and its message has a line for each."""

    def __init__(self, message: Lines, findings: Sequence[Finding]) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


def findings_error(project: Project, findings: Sequence[Finding]) -> FindingsError:
    return FindingsError(Lines.of(*finding_lines(project, findings)), findings)


def finding_lines(project: Project, findings: Sequence[Finding]) -> list[str]:
    return capped_lines(findings, partial(described, project))


def position(project: Project, at: Place | KeyPath) -> Message:
    """Returns `file:line:column`, or the file alone if it cannot be read."""
    path, start, _ = place_of(project, at)
    if (document := document_at(project, path)) is None:
        return Message(path)
    line, column = document.lines.position(start)
    return Message(Position(path, line + 1, column + 1))


def described(project: Project, found: Finding) -> Message:
    return Message(position(project, found.place), ": ", found.message, f" [{found.code}]")


def place_of(project: Project, at: Place | KeyPath) -> Place:
    if isinstance(at, Place):
        return at
    document = document_at(project, at.path)
    assert document is not None
    if not at.keys:
        return first_line(document)
    part, holder, key = _holder(document, at.keys)
    node = holder.value[key]
    place = part.place(holder.keys[key] if at.is_key else node.header if isinstance(node, Table) else node)
    return (at.within and _inside_string(place, document.text, at.value, *at.within)) or place


def is_unplaced(found: Finding[KeyPath | Place]) -> TypeGuard[Finding[KeyPath]]:
    return isinstance(found.place, KeyPath)


def placed_finding(project: Project, found: Finding[KeyPath]) -> Finding:
    """Returns the finding at its offsets. The message names the other place too, since JSON output has only one."""
    placed = found.placed(partial(place_of, project))
    if found.place.within:
        placed = placed._replace(remedies=tuple(_placed_rewrites(project, found)))
    for other in placed.related:
        placed = placed._replace(message=Message(placed.message, " (at ", position(project, other.place), ")"))
    # An editor cannot open a file that is built in.
    return placed._replace(related=tuple(other for other in placed.related if not root_of(other.place.path)))


@contextmanager
def placing(project: Project) -> Iterator[None]:
    """Gives lines and columns to the findings that are raised inside it."""
    try:
        yield
    except UnplacedError as error:
        place = partial(place_of, project)
        found = (placed_finding(project, each) if is_unplaced(each) else each.placed(place) for each in error.findings)
        raise findings_error(project, tuple(dict.fromkeys(found))) from None


def _placed_rewrites(project: Project, found: Finding[KeyPath]) -> Iterator[Rewrite]:
    """Moves the edits of a finding inside a string from the string's value to the file."""
    at, document = found.place, document_at(project, found.place.path)
    assert document is not None
    string = place_of(project, replace(at, within=None))
    for each in found.remedies:
        if isinstance(each, Rewrite) and (place := _inside_string(string, document.text, at.value, *each.place[1:])):
            yield each._replace(place=place)


def _inside_string(string: Place, text: str, value: str, start: int, end: int) -> Place | None:
    """Returns the place of `value[start:end]`, or None if escapes make the written text differ from the value."""
    for newline in ("\n", "\r\n"):
        if (first := text.find(value.replace("\n", newline), string.start, string.end)) >= 0:
            return Place(string.path, *(first + len(value[:each].replace("\n", newline)) for each in (start, end)))
    return None


def _holder(document: Document, keys: Keys) -> tuple[Part, Any, Any]:
    """Returns the entry that has the value, the table or list that it is in, and its key or index there."""
    first, *rest = keys
    for part in document.parts:
        holder: Any = part.checked.root.table
        node = holder.value.get(first)
        if node is None or (rest and isinstance(rest[0], str) and rest[0] not in node.value):
            continue
        if rest and isinstance(rest[0], int) and rest[0] >= len(node.value):
            rest[0] -= len(node.value)
            continue
        for key in (first, *rest)[:-1]:
            holder = holder.value[key]
        return part, holder, (first, *rest)[-1]
    raise LookupError(f"{document.path} has no {keys}")
