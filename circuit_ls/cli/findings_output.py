"""This module prints findings as text for people, as JSON, or as GitHub Actions annotations."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from circuit_ls.cli.streams import unescaped
from circuit_ls.control_characters import escape_controls
from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.formats.schema.wording import counted
from circuit_ls.project.snapshot import Project
from circuit_ls.report.json_text import json_text
from circuit_ls.syntax.lines import LineIndex

_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold blue", "hint": "bold cyan"}
_NOUNS = {"error": "error", "warning": "warning", "info": "note", "hint": "hint"}
_ANNOTATIONS = {"error": "error", "warning": "warning", "info": "notice", "hint": "notice"}
_LONGEST_LINE = 200
_MOST_PLACES = 24


class Where(NamedTuple):
    """This is a range in a file. Lines and columns count characters from 1, and the end is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Shown(NamedTuple):
    where: Where
    severity: str
    code: str
    message: str
    source_line: str
    related: tuple[tuple[Where, str], ...]
    fixes: Sequence[object] = ()  # The fixes are ready to be written as JSON.


def locator(project: Project, root: Path, folder: Path | None = None) -> Callable[[Place], tuple[Where, str]]:
    """Returns a function from a place to its position and line. Paths are relative to `folder` or the working one."""

    @cache
    def file_of(path: str) -> tuple[str, LineIndex]:
        file, here, text = root / path, folder or Path.cwd(), project.answer(path)
        name = file.relative_to(here) if file.is_relative_to(here) else file
        return name.as_posix(), LineIndex(text if isinstance(text, str) else "", hide_bom=True)

    def locate(place: Place) -> tuple[Where, str]:
        name, lines = file_of(place.path)
        where = Where(name, *(count + 1 for offset in place[1:] for count in lines.position(offset)))
        return where, lines.line_text(where.line - 1)

    return locate


def shown(
    project: Project,
    root: Path,
    findings: Sequence[Finding],
    folder: Path | None = None,
    fixes: Sequence[list[Any]] = (),
) -> Iterator[Shown]:
    locate = locator(project, root, folder)
    for each, own_fixes in zip_longest(findings, fixes):
        at, source_line = locate(each.place)
        related = tuple((locate(place)[0], message) for place, message in each.related)
        yield Shown(at, each.severity, each.code, each.message, source_line, related, own_fixes or ())


def _write_json(findings: Sequence[Shown], _: str) -> None:
    fields = ("severity", "code", "message", "fixes")
    data = [each.where._asdict() | {key: getattr(each, key) for key in fields} for each in findings]
    sys.stdout.write(json_text(data))


def _write_github(findings: Sequence[Shown], _: str) -> None:
    for (file, line, column, end_line, end_column), severity, code, message, *_rest in findings:
        # GitHub takes columns only for an annotation on one line.
        columns = f",col={column},endColumn={end_column}" if line == end_line else ""
        name = _escaped(file).replace(":", "%3A").replace(",", "%2C")
        properties = f"file={name},line={line},endLine={end_line}{columns},title={code}"
        print(f"::{_ANNOTATIONS[severity]} {properties}::{_escaped(message)}", file=unescaped(sys.stdout))


def _escaped(text: str) -> str:
    return escape_controls(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _write_text(findings: Sequence[Shown], scope: str) -> None:
    """Prints findings for people, with errors last, nearest the prompt. A repeated message is shown once."""
    counts = Counter(each.severity for each in findings)
    totals = ", ".join(counted(counts[severity], noun) for severity, noun in _NOUNS.items() if counts[severity])
    alike: dict[tuple[str, str, str], list[Shown]] = {}
    for each in sorted(findings, key=lambda each: -list(_STYLES).index(each.severity)):
        alike.setdefault((each.severity, each.code, each.message), []).append(each)
    pieces = [piece for first, *repeats in alike.values() for piece in _pieces(first, repeats)]
    pieces.append((f"{totals or 'Nothing to report'} {printable(scope)}.\n", "bold"))
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.text import Text

        Console(file=unescaped(sys.stdout), soft_wrap=True).print(Text.assemble(*pieces), end="")
    else:
        sys.stdout.write("".join(text for text, _ in pieces))


def _pieces(each: Shown, repeats: Sequence[Shown]) -> Iterator[tuple[str, str]]:
    """Yields the text of one finding in pieces, each with its style."""
    style, margin = _STYLES[each.severity], " " * len(str(each.where.line))
    yield f"{printable(str(each.where))}: ", "bold"
    yield f"{each.severity}[{each.code}]", style
    yield f": {printable(each.message)}\n", ""
    if each.source_line:
        before, token, after = map(printable, _excerpt(each))
        yield f"  {each.where.line} | ", "dim"
        yield f"{before}{token}{after}\n", ""
        yield f"  {margin} | ", "dim"
        yield f"{' ' * _width(before)}{'^' * max(_width(token), 1)}\n", style
    for where, message in each.related:
        yield f"  {margin} = {printable(message)}: {printable(str(where))}\n", "dim"
    if repeats:
        yield f"  {margin} = {printable(_other_places(each.where.file, repeats))}\n", "dim"
    yield "\n", ""


def _other_places(first_file: str, repeats: Sequence[Shown]) -> str:
    lines: dict[str, list[str]] = {}
    for each in repeats[:_MOST_PLACES]:
        lines.setdefault(each.where.file, []).append(str(each.where.line))
    places = [
        f"line{'s' * (len(numbers) > 1)} {', '.join(numbers)}" + ("" if file == first_file else f" of {file}")
        for file, numbers in lines.items()
    ]
    rest = "; `--format json` lists all" if len(repeats) > _MOST_PLACES else ""
    return f"and {len(repeats)} more, at {' and '.join(places)}{rest}"


def _excerpt(each: Shown) -> tuple[str, str, str]:
    """Returns the parts of the line before, at and after the finding, each cut to a readable length."""
    _, line, column, end_line, end_column = each.where
    start, end = column - 1, end_column - 1 if end_line == line else len(each.source_line)
    before, token, after = each.source_line[:start], each.source_line[start:end], each.source_line[end:]
    if len(before) > _LONGEST_LINE:
        before = f"…{before[-_LONGEST_LINE // 2 :]}"
    rest = token + after if len(token + after) <= _LONGEST_LINE else f"{(token + after)[:_LONGEST_LINE]}…"
    return before, rest[: len(token)], rest[len(token) :]


def printable(text: str) -> str:
    """Returns the text with its control characters replaced, so that a file cannot steer the terminal."""
    text = text.replace("\t", "    ")
    return text if text.isprintable() else "".join(each if each.isprintable() else "\ufffd" for each in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


WRITERS: dict[str, Callable[[Sequence[Shown], str], None]] = {
    "text": _write_text,
    "json": _write_json,
    "github": _write_github,
}
