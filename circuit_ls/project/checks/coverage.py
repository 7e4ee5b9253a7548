"""This module checks that some family lists each kernel, emitter and workspace that a rule or an exemption names."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.fusions.launches import kernel_in, kernel_replacements
from circuit_ls.formats.hardware import HARDWARE
from circuit_ls.formats.layout import families_path, folder_class
from circuit_ls.formats.records import Kernel
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Code, EntryFinding, Finding, ListKernel, replacements_for
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, near_miss, quote
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import finding_at, misspelt
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.units import FamilyIndex, family_index

_code = partial(Code, file="FUSIONS.toml", severity="warning")

KERNEL_IN_NO_FAMILY = _code(
    "kernel-in-no-family",
    "A family says where a kernel runs and at what precision, so every kernel of a rule is in one. "
    "This is checked for a class that has both a FUSIONS.toml and a KERNEL_FAMILIES.toml of its own.",
    '{ module = "norm", func = "rms_v2" }',
    '{ module = "norm", func = "rms" }',
)
EMITTER_IN_NO_FAMILY = _code(
    "emitter-in-no-family",
    "A rule that launches no kernel is tied to its family by its emitter.",
    'emitter = "embed_lookup"',
    'emitter = "embed_rows"',
)
SCRATCH_NOT_WORKSPACE = _code(
    "scratch-not-workspace",
    "A rule's scratch memory is a workspace of a family that lists one of its kernels.",
    'scratch = ["partial_sums"]',
    'scratch = ["partials"]',
)
UNKNOWN_EXEMPT_KERNEL = Code(
    "exempt-unknown-kernel",
    "The engine accepts an exemption for a kernel that no family of the class lists, but it can excuse nothing.",
    'kernels = ["gemm::vector", "gemm::scalar"]',
    'kernels = ["gemm::vector"]',
    file="HARDWARE.toml",
    severity="warning",
)


class _Manifests(NamedTuple):
    known: FamilyIndex
    path: str  # This is the path of the nearest manifest.


@check(FUSIONS)
def rules_are_covered(project: Project, document: Document) -> list[Finding]:
    name = folder_class(document.path)
    if not (project.exists(families_path(name)) and family_index(project, name).knows_all):
        return []
    found = document.findings(_check_rules, _families(project, name))
    return [_unless_defined(project, name, each) if len(each.remedies) > 1 else each for each in found]


def _unless_defined(project: Project, class_name: str, found: Finding) -> Finding:
    """Drops the suggested correction if the sources define the kernel, which is then new rather than misspelt."""
    from circuit_ls.project.sources.kernels import class_defines

    remedy = found.remedies[-1]
    if isinstance(remedy, ListKernel) and class_defines(project, class_name, remedy.kernel):
        return found._replace(message=_in_no_family(remedy.kernel, None), remedies=(remedy,))
    return found


def _in_no_family(kernel: Kernel, meant: str | None) -> str:
    return f"no family lists the kernel {quote(kernel)}{did_you_mean(meant, 'add it to one in KERNEL_FAMILIES.toml')}"


@memoized
def _families(project: Project, class_name: str) -> _Manifests:
    return _Manifests(family_index(project, class_name), families_path(class_name))


@check(HARDWARE)
def exemptions_name_listed_kernels(project: Project, document: Document) -> list[Finding]:
    name = folder_class(document.path)
    if not (project.family_documents(name) and family_index(project, name).knows_all):
        return []
    return document.findings(_check_exemptions, family_index(project, name))


def _check_rules(entry: CheckedEntry, families: _Manifests) -> Iterator[EntryFinding]:
    for rule in entry.views("rule"):
        yield from _check_kernels(rule, families)
        yield from _check_emitter(rule, families.known)
        yield from _check_scratch(rule, families.known)


def _check_kernels(rule: View, families: _Manifests) -> Iterator[EntryFinding]:
    index = families.known
    for table in rule.tables("kernels"):
        kernel = kernel_in(table)
        if kernel and str(kernel) not in index.kernels:
            meant = near_miss(str(kernel), index.kernels)
            remedies = (*kernel_replacements(table, kernel, meant), ListKernel(kernel, families.path))
            yield finding_at(KERNEL_IN_NO_FAMILY, table.table, _in_no_family(kernel, meant), *remedies)


def _check_emitter(rule: View, index: FamilyIndex) -> Iterator[EntryFinding]:
    emitter = rule.node("emitter")
    if not emitter or rule.get("kernels") != [] or emitter.value in index.emitters:
        return
    meant = closest(emitter.value, index.emitters)
    reason = f"this rule has no kernels, and no family lists its `emitter` {quote(emitter.value)}"
    yield misspelt(EMITTER_IN_NO_FAMILY, emitter, reason, meant, "add it to a family's `emitters`")


def _check_scratch(rule: View, index: FamilyIndex) -> Iterator[EntryFinding]:
    if not rule.has("scratch") or rule.get("kernels") is None:
        return
    families = [index.kernels.get(str(kernel_in(table))) for table in rule.tables("kernels")]
    if None in families:
        return
    known = sorted({name for family in families if family for name in family.workspaces})
    for item in rule.items("scratch"):
        name, dot, rest = item.value.partition(".")
        if name not in known:
            meant = closest(name, known)
            advice = did_you_mean(meant, f"expected {listed(known)}" if known else "they have none")
            message = f"{quote(name)} in `scratch` is not a workspace of this rule's families{advice}"
            yield finding_at(
                SCRATCH_NOT_WORKSPACE, item, message, *replacements_for(meant and meant.within(after=dot + rest))
            )


def _check_exemptions(entry: CheckedEntry, index: FamilyIndex) -> Iterator[EntryFinding]:
    for exemption in (each for policy in entry.views("tensor_core_policy") for each in policy.tables("exempt")):
        for item in exemption.items("kernels"):
            if item.value not in index.kernels:
                reason = f"no family lists {quote(item.value)}, so exempting it has no effect"
                yield misspelt(UNKNOWN_EXEMPT_KERNEL, item, reason, closest(item.value, index.kernels))
