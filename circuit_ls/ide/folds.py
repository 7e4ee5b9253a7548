"""This module finds what can be folded in a file: tables under headers, and values of several lines."""

from collections.abc import Iterator
from typing import NamedTuple

from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Format, Part
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.ide.described import typed_root
from circuit_ls.ide.owners import written
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import is_headed, last_end
from circuit_ls.syntax.nodes import Span, Table


class Fold(NamedTuple):
    span: Span
    label: str | None = None
    has_label_below: bool = False  # This is true if the label's `id` is on the fold's second line.


def folds_of(project: Project, path: str) -> list[Fold]:
    document = project.document(path)
    found = document.collect(_folds, document.format) if document else []
    return [fold._replace(span=unbroken(part, fold.span)) for part, fold in found]


def _folds(entry: CheckedEntry, format_: Format) -> Iterator[Fold]:
    checker = entry.root.checker
    for node in (typed.node for typed in typed_root(entry, format_).walk() if typed.parent):
        if isinstance(node, Table) and node.style == "header":
            label = written(View(node, checker), "id") or None
            is_below = label is not None and checker.text.count("\n", node.end, node.value["id"].start) == 1
            yield Fold(Span(node.start, last_end(node)), label, is_below)
        elif not is_headed(node) and checker.text.find("\n", node.start, node.end) >= 0:
            yield Fold(Span(node.start, node.end))


def unbroken(part: Part, span: Span) -> Span:
    """Converts an entry's span to the file's, cut short where another entry separates a table from its sub-tables."""
    entry = part.entry
    start, end = entry.in_file(*span)
    for piece, piece_start, next_start in zip(entry.pieces, entry.starts, entry.starts[1:], strict=False):
        if start < piece_start + len(piece) < next_start:
            return Span(start, min(end, piece_start + len(piece.rstrip())))
    return Span(start, end)
