"""The way from a value or a problem back to its place, and how messages name a place."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from circuit_ls.control_characters import on_one_line
from circuit_ls.errors import Lines, RefusedError
from circuit_ls.formats.circuits.located import Broken, Keys, Located, Problem, ProblemError
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.file_checks import findings_of, first_line
from circuit_ls.formats.schema.findings import Finding, Place, Related, Rewrite, finding
from circuit_ls.formats.schema.wording import fault_lines
from circuit_ls.project.contents import document_at, entry_keys, root_of
from circuit_ls.project.findings import own_findings
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.nodes import Table


class FaultError(RefusedError):
    """The message has a line for each finding."""

    def __init__(self, message: str, findings: Sequence[Finding]) -> None:
        super().__init__(Lines(message))
        self.findings = tuple(findings)


def position(project: Project, at: Place | Located) -> str:
    """`file:line:column`, or the file alone if it cannot be read."""
    path, start, _ = place_of(project, at) if isinstance(at, Located) else at
    if (document := document_at(project, path)) is None:
        return path
    line, column = document.lines.position(start)
    return f"{path}:{line + 1}:{column + 1}"


def described(project: Project, fault: Finding | Problem) -> str:
    found = finding_of(project, fault) if isinstance(fault, Problem) else fault
    return on_one_line(f"{position(project, found.place)}: {found.message} [{found.code}]")


def place_of(project: Project, at: Located) -> Place:
    document = document_at(project, at.path)
    assert document is not None
    if not at.keys:
        return first_line(document)
    part, holder, key = _holder(document, at.keys)
    node = holder.value[key]
    return part.place(holder.keys[key] if at.is_key else node.header if isinstance(node, Table) else node)


def finding_of(project: Project, problem: Problem) -> Finding:
    code, at, message, remedies, other, within = problem
    place = place_of(project, at)
    if within and (document := document_at(project, at.path)):
        in_file = partial(_inside_string, place, document.text, at.value)
        rewrites = ((each, in_file(*each.place[1:])) for each in remedies if isinstance(each, Rewrite))
        remedies = tuple(each._replace(place=inside) for each, inside in rewrites if inside)
        place = in_file(*within) or place
    if other is None:
        return finding(code, place, message, remedies=remedies)
    related = Related(place_of(project, other), "the other place")
    shown = () if root_of(other.path) else (related,)
    return finding(code, place, f"{message} (at {position(project, related.place)})", shown, remedies)


@contextmanager
def placing(project: Project) -> Iterator[None]:
    """Gives lines and columns to the problems that are raised inside it."""
    try:
        yield
    except ProblemError as error:
        found = tuple(dict.fromkeys(_findings(project, error.problems)))
        raise FaultError("\n".join(fault_lines(found, partial(described, project))), found) from None


def findings_read_with(project: Project, path: str, keys: Keys) -> list[Finding]:
    """A file's own findings, without those in other blocks or recipes than the one with these keys."""
    document = document_at(project, path)
    assert document is not None
    others = {part.checked for part, own in entry_keys(document) if own and own[:1] == keys[:1] and own != keys}
    found = findings_of(document) if root_of(path) else own_findings(project, path)
    return [each for each in found if not ((at := document.part_at(each.place.start)) and at[0].checked in others)]


def _findings(project: Project, problems: Iterable[Problem | Broken]) -> Iterator[Finding]:
    for each in problems:
        if isinstance(each, Problem):
            yield finding_of(project, each)
            continue
        own = sorted(findings_read_with(project, *each), key=lambda found: found.place)
        yield from (found for found in own if found.severity == "error" or found.unknown)


def _inside_string(string: Place, text: str, value: str, start: int, end: int) -> Place | None:
    """The place of `value[start:end]`. None if escapes make the written text differ from the value."""
    for newline in ("\n", "\r\n"):
        if (first := text.find(value.replace("\n", newline), string.start, string.end)) >= 0:
            return Place(string.path, *(first + len(value[:each].replace("\n", newline)) for each in (start, end)))
    return None


def _holder(document: Document, keys: Keys) -> tuple[Part, Any, Any]:
    """The entry that has the value, the table or list that it is in, and its key or index there."""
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
