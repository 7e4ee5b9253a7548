"""This module checks that each contract of ACCURACY.toml tests a family's own kernels, on an op with a pipeline."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from circuit_ls.formats.companions.accuracy import ACCURACY
from circuit_ls.formats.layout import (
    folder_class,
)
from circuit_ls.formats.records import Family, Kernel
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import (
    Code,
    EntryFinding,
    Finding,
)
from circuit_ls.formats.schema.wording import closest, listed, quote
from circuit_ls.formats.terms import base_of, op_name
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import misspelt
from circuit_ls.project.memo import memoized
from circuit_ls.project.overlays import overlaid
from circuit_ls.project.snapshot import Project
from circuit_ls.project.units import family_index

_code = partial(Code, file="ACCURACY.toml", severity="warning")

UNKNOWN_FAMILY = _code(
    "contract-unknown-family", "A contract tests a family of its class.", 'family = "norms"', 'family = "norm"'
)
FOREIGN_KERNEL = _code(
    "contract-foreign-kernel",
    "A contract tests only kernels that its family lists.",
    'kernels = ["scan::step"]',
    'kernels = ["norm::rms"]',
)
NO_PIPELINE = _code(
    "contract-no-pipeline",
    "The test takes its precisions from the family's pipeline for this op and kernel, so some point must have one.",
    'op = "rope"',
    'op = "rms_norm"',
)


class _Families(NamedTuple):
    by_id: Mapping[str, Family | None]  # A family that has an error is None.
    knows_all: bool


@check(ACCURACY)
def contracts_fit_their_families(project: Project, document: Document) -> list[Finding]:
    return document.findings(_check_contracts, _families(project, folder_class(document.path)))


@memoized
def _families(project: Project, class_name: str) -> _Families:
    documents, index = project.family_documents(class_name), family_index(project, class_name)
    items = {name: item for name, (_, item) in overlaid(documents, "family").items()}
    by_id = {name: item.model if item.is_clean else None for name, item in items.items()}
    return _Families(by_id, bool(documents) and index.knows_all)


def _check_contracts(entry: CheckedEntry, families: _Families) -> Iterator[EntryFinding]:
    for contract in entry.views("contract"):
        name = contract.node("family")
        if name and (family := families.by_id.get(name.value)):
            yield from _check_kernels(contract, family)
        elif name and families.knows_all and name.value not in families.by_id:
            reason = f"the class has no family {quote(name.value)}"
            yield misspelt(UNKNOWN_FAMILY, name, reason, closest(name.value, families.by_id))


def _check_kernels(contract: View, family: Family) -> Iterator[EntryFinding]:
    own, op, lacking = [str(kernel) for kernel in family.kernels], contract.node("op"), []
    for item in contract.items("kernels"):
        if item.value not in own:
            reason = f"the family {quote(family.id)} does not list {quote(item.value)}"
            yield misspelt(FOREIGN_KERNEL, item, reason, closest(item.value, own))
        elif op and not _has_pipeline(family, Kernel.parse(item.value), op_name(op.value)):
            lacking.append(item.value)
    if op and lacking:
        meant = closest(op.value, {each.op for each in family.ops} - {op.value})
        reason = f"the family {quote(family.id)} declares no pipeline of {quote(op.value)} for {listed(lacking, 'and')}"
        yield misspelt(NO_PIPELINE, op, reason, meant)


def _has_pipeline(family: Family, kernel: Kernel, op: str) -> bool:
    """Returns true if the kernel has a pipeline for the op at some point. Its own entry overrides the point's."""
    for point in family.points:
        merged = {**(family.pipeline or {}), **point.pipeline, **family.kernel_pipelines.get(kernel, {})}
        heads = [key.partition(" ")[0] for key, pipeline in merged.items() if pipeline]
        if any(op in (head, base_of(head)) or head == base_of(op) for head in heads):
            return True
    return False
