"""This module finds the family that lists each kernel of a class, and the unit that the kernel runs on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from circuit_ls.formats.families.units import unit_in
from circuit_ls.formats.layout import families_path
from circuit_ls.formats.records import Unit
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.vocabulary import COMPUTE_UNITS
from circuit_ls.project import lineage
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project


class FamilySummary(NamedTuple):
    """A summary holds what one family says, without places. A value that has an error is None."""

    id: str | None
    units: Mapping[str, Unit | None]  # The units are keyed by kernel.
    emitters: tuple[str, ...]
    workspaces: tuple[str, ...]


@dataclass(frozen=True)
class FamilyIndex:
    """This index holds only what the rule checks read, so it stays equal when the rest of a manifest changes."""

    kernels: Mapping[str, FamilySummary]
    emitters: Mapping[str, FamilySummary]
    knows_all: bool  # This is false while a family has an error, or a manifest cannot be found or read.


@memoized
def family_index(project: Project, class_name: str) -> FamilyIndex:
    classes, is_whole, _ = lineage.planning_chain(project, class_name)
    documents = project.family_documents(class_name)
    summaries = _families(documents)
    return FamilyIndex(
        kernels={kernel: summary for summary in reversed(summaries) for kernel in summary.units},
        emitters={emitter: summary for summary in reversed(summaries) for emitter in summary.emitters},
        knows_all=is_whole
        and not any(project.unreadable(families_path(name)) for name in classes)
        and all(document.knows_all("family") and not _lists_a_name_twice(document) for document in documents),
    )


def _lists_a_name_twice(document: Document) -> bool:
    """Returns true if a kernel or emitter is listed twice, which is an error that neither entry shows alone."""
    return any(len(document.name_set(kind)) < len(document.names(kind)) for kind in ("kernel", "emitter"))


def _families(documents: Sequence[Document]) -> list[FamilySummary]:
    """Returns the families that no overlay replaces. Two with one id in the same file both stay."""
    found: list[FamilySummary] = []
    for document in documents:
        replaced = document.name_set("family")
        found = [*(each for each in found if each.id not in replaced), *document.gather(_summaries, None)]
    return found


def _summaries(entry: CheckedEntry, _: None) -> Iterator[FamilySummary]:
    for family in entry.views("family"):
        kernels, emitters = ([item.value for item in family.items(key)] for key in ("kernels", "emitters"))
        yield FamilySummary(
            id=family.get("id"),
            units={kernel: unit_in(table) if (table := unit_table(family, kernel)) else None for kernel in kernels},
            emitters=tuple(emitters),
            workspaces=tuple(name for workspace in family.tables("workspace") if (name := workspace.get("name"))),
        )


def unit_table(family: View, kernel: str) -> View | None:
    """Returns the kernel's `kernel_compute` entry, or else its family. Returns None if an error may hide the entry."""
    overrides = family.child("kernel_compute")
    if overrides and overrides.has(kernel):
        return overrides.child(kernel)
    return family if family.clean("kernel_compute") else None


def group_unit(units: Iterable[Unit]) -> Unit | None:
    """Returns the highest of the units. Tensor cores outrank CUDA cores, which outrank memory."""
    return min(units, key=lambda unit: list(COMPUTE_UNITS).index(unit.compute), default=None)
