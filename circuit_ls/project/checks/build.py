"""This module checks what the engine's build refuses across files, in a class's parent and its targets' layers."""

from collections.abc import Iterator, Mapping
from functools import partial

from circuit_ls.formats.build_codes import build_code
from circuit_ls.formats.hardware import HARDWARE, VENDORS, source_suffix
from circuit_ls.formats.layout import folder_class, hardware_path
from circuit_ls.formats.manifests import MANIFESTS, MODEL_MANIFEST
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.file_checks import first_line
from circuit_ls.formats.schema.findings import Code, Finding, Related, finding, replacements_for
from circuit_ls.formats.schema.wording import closest, did_you_mean, quote
from circuit_ls.project import lineage
from circuit_ls.project.checks import check
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import BuildTarget, has_sources, has_target, target_findings, targets_of

_code = partial(build_code, file="HARDWARE.toml")

CHAIN = _code(
    "class-chain",
    "A class inherits only from one that inherits from none. Its rules may still come from any class, through the "
    "`inherits` of its FUSIONS.toml.",
    'inherits = "child"',
    'inherits = "base"',
)
OTHER_SUFFIX = _code(
    "class-other-suffix",
    "A class compiles its parent's sources, so both have the same kind: `.metal` for the vendors `apple` and `metal`, "
    "and `.cu` for the others.",
    'inherits = "base"\nvendor = "apple"',
    'inherits = "base"',
)
NO_KERNEL_SOURCE = Code(
    "model-kernel-source-not-found",
    "The folder that `kernel_source` names has no quant, in this class or its parent, so nothing is built for the "
    "model. This is checked only in a checkout with CUDA sources.",
    'name = "tiny"\nkernel_source = "tinny"',
    'name = "tiny"',
    file="MODEL.toml",
    severity="warning",
)


@check(HARDWARE, gives_errors=True)
def parent_can_be_built_on(project: Project, document: Document) -> Iterator[Finding]:
    return _parent_findings(project, folder_class(document.path))


def _parent_findings(project: Project, name: str) -> Iterator[Finding]:
    (parent, place, _), (classes, is_whole, _) = lineage.hardware_link(project, name), lineage.chain(project, name)
    if not (parent and place and is_whole):
        return
    if grandparent := lineage.hardware_link(project, parent).place:
        message = (
            f"{quote(parent)} itself inherits, and the engine's build refuses a chain of classes; "
            f"inherit from {quote(classes[-1])}, and name {quote(parent)} in FUSIONS.toml to keep its rules"
        )
        yield finding(CHAIN, place, message, (Related(grandparent, "the parent inherits here"),))
    elif (own := _suffix(project, name)) and (inherited := _suffix(project, parent)) and own != inherited:
        message = (
            f"by its `vendor` this class compiles {quote(own)} files, but {quote(parent)} has {quote(inherited)} "
            "files; the engine's build refuses such a parent"
        )
        yield finding(OTHER_SUFFIX, place, message)


def _suffix(project: Project, class_name: str) -> str | None:
    """Returns the suffix of a class's sources, or None if an error or an unknown vendor leaves it in doubt."""
    hardware = project.hardware(class_name)
    return source_suffix(hardware.vendor) if hardware and hardware.vendor in (None, *VENDORS) else None


@check(HARDWARE, *MANIFESTS, gives_errors=True, is_slow=True)
def layers_can_be_built(project: Project, document: Document) -> tuple[Finding, ...]:
    return _layer_findings(project).get(document.path, ())


@memoized
def _layer_findings(project: Project) -> Mapping[str, tuple[Finding, ...]]:
    """Returns the findings of all layers by file, without repeats. A checkout without sources has none."""
    by_path: dict[str, dict[object, Finding]] = {}
    for name in project.classes if has_sources(project) else ():
        for target in targets_of(project, name) if _has_known_layers(project, name) else ():
            for found in (_in_a_file(project, each, target) for each in target_findings(project, target)):
                by_path.setdefault(found.place.path, {}).setdefault((found.place, found.message), found)
    return {path: tuple(found.values()) for path, found in by_path.items()}


def _has_known_layers(project: Project, name: str) -> bool:
    """Returns false for a wrong parent or vendor, which has its own finding and would make `[shadow]` look wrong."""
    is_whole = lineage.chain(project, name).is_whole
    return is_whole and _suffix(project, name) is not None and not any(_parent_findings(project, name))


def _in_a_file(project: Project, found: Finding, target: BuildTarget) -> Finding:
    """Moves a finding to its model's or class's file if its layer has no KERNEL.toml yet."""
    if project.exists(found.place.path):
        return found
    _, class_name, subfolder, *_ = found.place.path.split("/")
    models = (f"kernels/{class_name}/{subfolder}/MODEL.toml", f"kernels/{target.class_name}/{target.model}/MODEL.toml")
    documents = project.documents([hardware_path(class_name)] if subfolder == "common" else models)
    return found._replace(place=first_line(documents[0])) if documents else found


@check(MODEL_MANIFEST)
def kernel_source_exists(project: Project, document: Document) -> Iterator[Finding]:
    _, class_name, model, _ = document.path.split("/")
    for part, item in document.items("model"):
        node = item.view.node("kernel_source")
        if not (node and has_sources(project) and _has_known_layers(project, class_name)):
            continue
        if has_target(project, class_name, model) is False:
            folders = {
                name for each in project.chain(class_name) for name in project.listing(f"kernels/{each}").folders
            }
            meant = closest(node.value, sorted(folders - {node.value, "common"}))
            message = f"this model has no target, since no folder {quote(node.value)} has a quant{did_you_mean(meant)}"
            yield finding(NO_KERNEL_SOURCE, part.place(node), message, remedies=replacements_for(meant))
