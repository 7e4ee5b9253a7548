"""This module finds the source files that a registry cites or lists, and the cited lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from circuit_ls.formats.citations import Citation, Citations, LineCitation, citations_in, line_citation
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.types import Type
from circuit_ls.ide.cursor_context import CursorContext
from circuit_ls.ide.described import typed_root, word_type
from circuit_ls.project.files import is_file, normalize
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.nodes import Span

_BLANK_ESCAPE = re.compile(r'\\[nt"\r\n]')
_PATH_AND_LINES = re.compile(r"(?<![^\s;()])[^\s;():]*+:[0-9][^\s;()]*+")


class Link(NamedTuple):
    span: Span
    path: str
    line: int | None  # Lines count from 1.


def cited_in(written: str, type_: Type) -> list[Citation]:
    """Returns the citations in a string. `written` is its source text between the quotes, with escapes intact."""
    if isinstance(type_, Citations):
        return list(_with_continuations(_BLANK_ESCAPE.sub("  ", written)))
    if isinstance(type_, LineCitation) or type_.symbol == "file":
        whole = Citation(written, (), 0, len(written))
        return [line_citation(written) or whole] if written else []
    return []


def _with_continuations(cite: str) -> Iterator[Citation]:
    """Yields the citations in a text, where a bare `:12-20` refers to the file that was cited last."""
    full = {citation.start: citation for citation in citations_in(cite)}
    yield from full.values()
    last = None
    for piece in _PATH_AND_LINES.finditer(cite) if full else ():
        if not piece[0].startswith(":"):
            last = full.get(piece.start())
        elif last:
            for more in citations_in(last.path + piece[0]):
                yield more._replace(start=piece.start(), end=piece.start() + more.end - len(last.path))


def citation_at(context: CursorContext) -> tuple[Citation, Span] | None:
    """Returns the citation under the cursor and its span. The line range under the cursor comes first in it."""
    token = context.token
    if not (token and token.role == "value" and token.quote and context.token_type):
        return None
    start, end = token.inside
    written, at = context.document.text[start:end], min(max(context.offset, start), end) - start
    for citation in cited_in(written, context.token_type):
        if citation.start <= at <= citation.end:
            passed = written[citation.start : at].partition(":")[2].count(",")
            ranges = citation.ranges[passed:] + citation.ranges[:passed]
            return citation._replace(ranges=ranges), Span(
                min(start + citation.start, context.offset), max(start + citation.end, context.offset)
            )
    return None


def cited_place(project: Project, citation: Citation) -> Place | None:
    """Returns the start of the first cited line, or of the last line if the file is shorter."""
    path = normalize(citation.path)
    source = project.files.answer(path) if path else None
    if not (path and isinstance(source, str)):
        return None
    line = citation.ranges[0][0] if citation.ranges else 1
    start = sum(len(passed) + 1 for passed in source.removesuffix("\n").split("\n")[:-1][: max(line - 1, 0)])
    return Place(path, start, start)


def links_in(project: Project, path: str) -> Iterator[Link]:
    """Yields a link for each citation of a file that exists."""
    document = project.document(path)
    for part, link in document.collect(_links, document.format) if document else ():
        if is_file(project.files, link.path):
            yield link._replace(span=Span(*part.entry.in_file(*link.span)))


def _links(entry: CheckedEntry, format_: Format) -> Iterator[Link]:
    checker = entry.root.checker
    for typed in (typed for typed in typed_root(entry, format_).walk() if typed.node.kind == "string"):
        start, end = checker.inside(typed.node)
        for citation in cited_in(checker.text[start:end], word_type(typed.described.type)):
            if target := normalize(citation.path):
                line = citation.ranges[0][0] if citation.ranges else None
                yield Link(Span(start + citation.start, start + citation.end), target, line)
