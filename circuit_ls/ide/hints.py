"""This module makes the inlay hints: a rule's compute unit after its kernels, and the ridge point after a peak."""

from collections.abc import Iterator
from typing import NamedTuple

from circuit_ls.formats.schema.entry import Item
from circuit_ls.ide.cursor_context import CursorContext
from circuit_ls.ide.owners import Owners, owners_for
from circuit_ls.ide.rates import device_rates, ridge_text, roofline_rates
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.nodes import Span, TomlNode


class Hint(NamedTuple):
    offset: int
    label: str


def hints_in(project: Project, path: str, span: Span) -> list[Hint]:
    document = project.document(path)
    if document is None:
        return []
    owners = owners_for(project, document)
    near, at = set(), span.start
    while at < min(span.end + 1, len(document.text)):
        context = CursorContext(project, document, at)
        near.add(context.part)
        at = context.block.end
    hints = (
        Hint(part.place(node).end, label)
        for part in near
        for item in part.checked.items
        for node, label in _labels(item, owners)
    )
    return sorted(hint for hint in hints if span.start <= hint.offset <= span.end)


def _labels(item: Item, owners: Owners) -> Iterator[tuple[TomlNode, str]]:
    if item.section == "rule":
        kernels, unit = item.view.node("kernels"), owners.group_unit(item.view)
        if kernels and unit:
            yield kernels, unit.compute
    elif item.section in ("device", "roofline"):
        for peak in (device_rates if item.section == "device" else roofline_rates)(item.view).peaks:
            if peak.node and peak.ridge:
                yield peak.node, f"ridge {ridge_text(peak.ridge)} FLOP/byte"
