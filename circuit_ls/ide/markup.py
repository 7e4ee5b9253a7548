"""This module builds the Markdown of hovers and completion items. It escapes all text that comes from a registry."""

import re
from collections.abc import Iterable, Sequence

from circuit_ls.formats.schema.findings import Place
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import Bullets, CodeSpan, Inline, Span, paragraph, prose
from circuit_ls.report.markdown import inline, render_blocks


def card(*blocks: str | None) -> str:
    return "\n\n".join(filter(None, blocks))


def stacked(*cards: str | None) -> str:
    return "\n\n---\n\n".join(filter(None, cards))


def labelled(label: str, *spans: Span) -> str:
    """Returns a line that starts with a bold label. The label is not escaped, so it must not be a user's text."""
    return f"**{label}** {inline(list(spans))}".rstrip()


def text(*spans: Span) -> str:
    return render_blocks([paragraph(*spans)])


def doc(line: str) -> str:
    """Renders a line of our own documentation, in which backticks mark code."""
    return text(*prose(line))


def bullets(items: Iterable[Inline]) -> str:
    return render_blocks([Bullets(list(items))])


def figures(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Renders a table of names and numbers as code, because VS Code leaves no gap between a hover's table cells."""
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    lines = ("   ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in (header, *rows))
    return fenced("\n".join(lines), "text")


def fenced(source: str, language: str) -> str:
    fence = "`" * (max(map(len, re.findall("``+", source)), default=2) + 1)
    return f"{fence}{language}\n{source}\n{fence}"


def where(project: Project, place: Place) -> CodeSpan:
    source = project.files.answer(place.path)
    line = source.count("\n", 0, place.start) + 1 if isinstance(source, str) else 1
    return CodeSpan(f"{place.path}:{line}")
