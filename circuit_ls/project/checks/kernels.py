"""This module checks that a rule's kernels exist in the sources or, where there are no sources, that they are no typos.

The reader of CUDA is slow to import, so the functions that need it import it.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.fusions.launches import kernel_in, kernel_replacements
from circuit_ls.formats.layout import families_path, folder_class, fusions_path
from circuit_ls.formats.records import Kernel
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Code, EntryFinding, Finding
from circuit_ls.formats.schema.wording import Suggestion, did_you_mean, near_miss, quote
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import finding_at, keys_in
from circuit_ls.project.lineage import reference_class
from circuit_ls.project.memo import memoized, memoized_last
from circuit_ls.project.snapshot import Project
from circuit_ls.project.store import is_full_tree
from circuit_ls.project.units import family_index

_code = partial(Code, file="FUSIONS.toml", severity="warning")

NOT_COMPILED = _code(
    "kernel-not-compiled",
    "No target of the class compiles this kernel, so the rule is never chosen. In a checkout with all its sources, a "
    "kernel of the base class must be compiled by the `target` of some recipe.",
    '{ module = "norm", func = "rms_wide" }',
    '{ module = "norm", func = "rms" }',
)
NEAR_MISS = _code(
    "kernel-near-miss",
    "No inherited family or rule has this kernel, and one has a kernel that is spelt almost alike. This is checked for "
    "a class with no families of its own, where there are no sources to look in.",
    '{ module = "norm", func = "rsm" }',
    '{ module = "norm", func = "rms" }',
)
UNCHECKED = _code(
    "kernel-unchecked",
    "The kernel's CUDA module is past a size limit, such as that on the text which its macros expand to, and the part "
    "that was read does not define the kernel. nvcc may or may not compile it.",
    "",
    "",
)


class _MissingKernel(NamedTuple):
    code: Code
    message: str
    meant: Suggestion | None


@check(FUSIONS)
def overlay_kernels_exist(project: Project, document: Document) -> list[Finding]:
    reasons = _missing_in_overlay(project, folder_class(document.path))
    return document.findings(_check_rules, reasons) if reasons else []


@check(FUSIONS, is_slow=True)
def recipes_compile_the_kernels(project: Project, document: Document) -> list[Finding]:
    reasons = _missing_in_recipes(project, folder_class(document.path))
    return document.findings(_check_rules, reasons) if reasons else []


def _check_rules(entry: CheckedEntry, reasons: Mapping[Kernel, _MissingKernel]) -> Iterator[EntryFinding]:
    for table in (table for rule in entry.views("rule") for table in rule.tables("kernels")):
        if (kernel := kernel_in(table)) and kernel in reasons:
            code, message, meant = reasons[kernel]
            yield finding_at(
                code, table.table, message + did_you_mean(meant), *kernel_replacements(table, kernel, meant)
            )


def _kernels(entry: CheckedEntry, _: None) -> Iterator[Kernel]:
    return (Kernel.parse(symbol.name) for symbol in entry.symbols if symbol.kind == "kernel")


@memoized
def _missing_in_overlay(project: Project, class_name: str) -> Mapping[Kernel, _MissingKernel]:
    if project.exists(families_path(class_name)):
        return {}
    kernels = keys_in(project, fusions_path(class_name), _kernels)
    return {kernel: reason for kernel in kernels if (reason := _in_overlay(project, class_name, kernel))}


@memoized
def _missing_in_recipes(project: Project, class_name: str) -> Mapping[Kernel, _MissingKernel]:
    if not (is_full_tree(project) and class_name == reference_class(project)):
        return {}
    kernels = keys_in(project, fusions_path(class_name), _kernels)
    # A kernel that is in no family already has a finding for that, so it gets no second one.
    listed = family_index(project, class_name).kernels
    found = _in_no_recipe(project, class_name, kernels)
    return {kernel: reason for kernel, reason in found.items() if str(kernel) in listed}


def _in_overlay(project: Project, class_name: str, kernel: Kernel) -> _MissingKernel | None:
    from circuit_ls.project.sources.kernels import class_compiles, class_defines, compiled_kernels

    is_compiled = class_compiles(project, class_name, kernel)
    if is_compiled:
        return None
    if is_compiled is None and (unchecked := _unchecked(project, class_name, kernel)):
        return unchecked
    known = _inherited_kernels(project, class_name)
    if is_compiled is False:
        others = dict.fromkeys((*map(str, compiled_kernels(project, class_name, kernel.module)), *known))
        # A kernel that a hidden source defines is not misspelt.
        is_defined = class_defines(project, class_name, kernel)
        meant = None if is_defined else near_miss(str(kernel), [name for name in others if name != str(kernel)])
        meant = meant if meant and class_compiles(project, class_name, Kernel.parse(meant)) else None
        return _MissingKernel(
            NOT_COMPILED, f"no target of {quote(class_name)} compiles the kernel {quote(kernel)}", meant
        )
    if str(kernel) in known or not family_index(project, class_name).knows_all:
        return None
    meant = near_miss(str(kernel), known)
    return (
        _MissingKernel(NEAR_MISS, f"no inherited family or rule has the kernel {quote(kernel)}", meant)
        if meant
        else None
    )


def _unchecked(project: Project, class_name: str, kernel: Kernel) -> _MissingKernel | None:
    from circuit_ls.project.sources.builds import has_sources
    from circuit_ls.project.sources.kernels import limit_hiding

    limit = has_sources(project) and limit_hiding(project, class_name, kernel)
    return _MissingKernel(UNCHECKED, f"the kernel {quote(kernel)} cannot be checked: {limit}", None) if limit else None


@memoized_last(2)
def _in_no_recipe(project: Project, class_name: str, kernels: frozenset[Kernel]) -> dict[Kernel, _MissingKernel]:
    from circuit_ls.project.sources.builds import BuildTarget
    from circuit_ls.project.sources.kernels import target_compiles

    targets = [BuildTarget(*each.split("/")) for each in _recipe_targets(project)]
    reasons = {}
    for kernel in kernels if targets else ():
        verdicts = (target_compiles(project, target, kernel) for target in targets)
        verdict = next((each for each in verdicts if each is not False), False)
        if verdict is False:
            reasons[kernel] = _MissingKernel(
                NOT_COMPILED, f"no recipe's `target` compiles the kernel {quote(kernel)}", None
            )
        elif verdict is None and (unchecked := _unchecked(project, class_name, kernel)):
            reasons[kernel] = unchecked
    return reasons


@memoized
def _inherited_kernels(project: Project, class_name: str) -> Mapping[str, None]:
    own = fusions_path(class_name)
    inherited = (each.path for each in project.rule_documents(class_name) if each.path != own)
    launched = sorted(str(kernel) for path in inherited for kernel in keys_in(project, path, _kernels))
    return dict.fromkeys((*family_index(project, class_name).kernels, *launched))


@memoized
def _recipe_targets(project: Project) -> tuple[str, ...]:
    """Returns the targets of the recipes, or none while a recipe has an error."""
    document = project.document(INSTANCES_PATH)
    if document is None or not document.knows_all("instance"):
        return ()
    written = dict.fromkeys(str(item.view.get("target")) for item in document.unplaced_items("instance"))
    return tuple(written) if all(each.count("/") == 2 for each in written) else ()
