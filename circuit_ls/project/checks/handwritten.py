"""This module checks that a fused kernel instantiates a template, unless FUSED_HANDWRITTEN.toml lists it."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from circuit_ls.formats.companions.handwritten import HANDWRITTEN
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.fusions.launches import kernel_in
from circuit_ls.formats.layout import (
    folder_class,
    fusions_path,
    handwritten_path,
)
from circuit_ls.formats.records import Kernel
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import (
    Code,
    DropItem,
    EntryFinding,
    Finding,
    finding,
)
from circuit_ls.formats.schema.wording import listed, near_miss, quote
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import finding_at, keys_in, misspelt
from circuit_ls.project.discovery import glob_finds
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.store import is_full_tree
from circuit_ls.project.units import family_index

NOT_INSTANTIATED = Code(
    "fused-not-instantiated",
    "A kernel of a rule with several ops instantiates a template, unless FUSED_HANDWRITTEN.toml lists it. Its "
    "`<module>.cu` begins `// metrale: instantiates <family> (<template>)`, includes that template, and has no loop, "
    "shared memory or assembly of its own. This is checked in a checkout with all its sources.",
    'pattern = [{ op = "ssm_update" }, { op = "gated_rms_norm" }]',
    'pattern = [{ op = "ssm_update" }]',
    file="FUSIONS.toml",
    severity="warning",
)
STALE = Code(
    "handwritten-stale",
    "The list holds only kernels that a rule with several ops launches, and that are not instantiations.",
    'handwritten = ["norm::rms", "sum::pair"]',
    'handwritten = ["norm::rms"]',
    file="FUSED_HANDWRITTEN.toml",
    severity="warning",
)

_FIRST_LINE = re.compile(r"\ufeff?// metrale: instantiates (\S+) \((.+)\)[ \t]*\r?$", re.MULTILINE)
_OWN_CODE = ("for (", "for(", "while (", "while(", "__shared__", "asm(")


class _Module(NamedTuple):
    reason: str | None  # This says why its files are not instantiations.
    families: tuple[str, ...] = ()  # These are the families that its files claim to instantiate.


@check(FUSIONS)
def fused_kernels_are_instantiated(project: Project, document: Document) -> list[Finding]:
    reasons = _unlisted_kernels(project, folder_class(document.path))
    return document.findings(_check_rules, reasons) if reasons else []


@check(HANDWRITTEN)
def listed_kernels_are_handwritten(project: Project, document: Document) -> Iterator[Finding]:
    name = folder_class(document.path)
    rule_files = project.rule_documents(name)
    fused = {kernel for each in rule_files for kernel in each.distinct(_fused_kernels)}
    for part, use in document.uses("kernel") if rule_files else ():
        kernel = Kernel.parse(use.name)
        if kernel in fused:
            if is_full_tree(project) and _why_not_instantiated(project, name, kernel) is None:
                message = f"{quote(kernel)} is an instantiation; drop it from this list"
                yield finding(STALE, part.place(use.token), message, remedies=(DropItem(),))
        elif all(each.knows_all("rule") for each in rule_files):
            meant = near_miss(
                use.name, {str(each) for each in fused} - {each.name for _, each in document.uses("kernel")}
            )
            reason = f"no rule with several ops launches {quote(kernel)}"
            yield part.finding(misspelt(STALE, use.token, reason, meant, "drop it from this list", DropItem()))


def _fused_tables(entry: CheckedEntry) -> Iterator[tuple[View, Kernel]]:
    for rule in entry.views("rule"):
        for table in rule.tables("kernels") if len(rule.items("pattern")) > 1 else ():
            if kernel := kernel_in(table):
                yield table, kernel


def _fused_kernels(entry: CheckedEntry, _: None) -> Iterator[Kernel]:
    return (kernel for _, kernel in _fused_tables(entry))


@memoized
def _unlisted_kernels(project: Project, class_name: str) -> Mapping[Kernel, str]:
    document = project.document(handwritten_path(class_name))
    if document is None or not is_full_tree(project) or not document.knows_all("handwritten"):
        return {}
    excused = {use.name for _, use in document.uses("kernel")}
    unlisted = [each for each in keys_in(project, fusions_path(class_name), _fused_kernels) if str(each) not in excused]
    return {each: reason for each in unlisted if (reason := _why_not_instantiated(project, class_name, each))}


def _check_rules(entry: CheckedEntry, reasons: Mapping[Kernel, str]) -> Iterator[EntryFinding]:
    for table, kernel in _fused_tables(entry):
        if kernel in reasons:
            message = f"the fused kernel {quote(kernel)} is no instantiation of a template: {reasons[kernel]}"
            yield finding_at(NOT_INSTANTIATED, table.table, message)


def _why_not_instantiated(project: Project, class_name: str, kernel: Kernel) -> str | None:
    reason, families = _module(project, class_name, kernel.module)
    index = family_index(project, class_name)
    owner = index.kernels.get(str(kernel))
    if reason or not index.knows_all:
        return reason
    wrong = next((family for family in families if not owner or family != owner.id), None)
    return wrong and f"its source names the family {quote(wrong)}, which does not list it"


@memoized
def _module(project: Project, class_name: str, module: str) -> _Module:
    paths = [path for path in glob_finds(project, f"kernels/{class_name}/*.cu") if path.endswith(f"/{module}.cu")]
    if not paths:
        return _Module(f"there is no {quote(f'{module}.cu')} under `kernels/{class_name}/`")
    families = []
    for path in paths:
        text = project.answer(path)
        first = _FIRST_LINE.match(text) if isinstance(text, str) else None
        if first is None:
            return _Module(f"{quote(path)} does not begin `// metrale: instantiates <family> (<template>)`")
        if f'#include "{first[2]}"' not in first.string:
            return _Module(f"{quote(path)} does not include {quote(first[2])}")
        if own := [code for code in _OWN_CODE if code in first.string]:
            return _Module(f"{quote(path)} has code of its own, {listed(own, 'and')}")
        families.append(first[1])
    return _Module(None, tuple(families))
