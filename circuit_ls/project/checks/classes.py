"""This module checks that classes exist, do not inherit from themselves, and have what their devices need."""

from collections.abc import Iterator
from functools import partial

from circuit_ls.formats.families.file import FAMILIES
from circuit_ls.formats.hardware import HARDWARE
from circuit_ls.formats.layout import DEVICES_PATH, families_path, folder_class, hardware_path
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.file_checks import first_line
from circuit_ls.formats.schema.findings import AddKeys, Code, Finding, Place, Related, finding, replacements_for
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, quote
from circuit_ls.formats.vocabulary import CLASS_DEFAULTS
from circuit_ls.project import lineage
from circuit_ls.project.checks import check
from circuit_ls.project.snapshot import Project

_code = partial(Code, file="HARDWARE.toml")

NOT_FOUND = _code(
    "class-not-found",
    "A class is a folder under `kernels/` with a HARDWARE.toml. Devices and other classes name it by that folder.",
    'inherits = "bass"',
    'inherits = "base"',
)
CYCLE = _code(
    "class-cycle",
    "Following `inherits` from class to class, in HARDWARE.toml or in FUSIONS.toml, must come to an end.",
    'inherits = "child"',
    'inherits = "base"',
)
NO_FAMILIES = _code(
    "class-no-families",
    "A device is planned with the families and the roofline of its class, or of a class that this one inherits from.",
    'arch = "sm_120"',
    'arch = "sm_120"\ninherits = "base"',
)
MISSING_DEFAULT = _code(
    "class-missing-default",
    "Three policy settings take their values from the class. A model that has one cannot be planned without it.",
    "[defaults]",
    "[defaults]\nssm_batched_recurrent = true",
    severity="warning",
)
FOREIGN_BUNDLE_CLASS = Code(
    "bundle-foreign-class",
    "An atom bundle is implemented by the class of its manifest, or by a class that inherits directly from that one.",
    'classes = ["base", "other"]',
    'classes = ["base", "child"]',
    file="KERNEL_FAMILIES.toml",
    severity="warning",
)


def not_found(project: Project, name: str, place: Place, key: str) -> Finding:
    known = [each for each in project.classes if project.exists(hardware_path(each))]
    meant = closest(name, known)
    reason = f"{quote(key)} names the class {quote(name)}, but there is no {quote(hardware_path(name))}"
    advice = did_you_mean(meant, f"the classes are {listed(known, 'and')}" if known else "")
    return finding(NOT_FOUND, place, reason + advice, remedies=replacements_for(meant))


def cycle(classes: tuple[str, ...], place: Place, others: list[Place]) -> Finding:
    message = f"`inherits` leads back to this class: {' -> '.join(map(quote, (*classes, classes[0])))}"
    return finding(CYCLE, place, message, tuple(Related(other, "the cycle goes on here") for other in others))


@check(HARDWARE, gives_errors=True)
def parent_exists_without_cycle(project: Project, document: Document) -> Iterator[Finding]:
    name = folder_class(document.path)
    parent, place, _ = lineage.hardware_link(project, name)
    if parent is None or place is None:
        return
    if not project.exists(hardware_path(parent)):
        yield not_found(project, parent, place, "inherits")
    elif (chain := lineage.chain(project, name)).returns:
        others = (lineage.hardware_link(project, other).place for other in chain.classes[1:])
        yield cycle(chain.classes, place, list(filter(None, others)))


@check(HARDWARE, gives_errors=True)
def has_families(project: Project, document: Document) -> Iterator[Finding]:
    name = folder_class(document.path)
    classes, is_whole, _ = lineage.planning_chain(project, name)
    table, users = document.table("hardware"), _users(project, name)
    if table and users and is_whole and not any(project.exists(families_path(each)) for each in classes):
        message = (
            f"a device uses the class {quote(name)}, which has no `common/KERNEL_FAMILIES.toml` and inherits none; "
            "add that file, or `inherits`"
        )
        yield finding(NO_FAMILIES, table[0].place(table[1].table.header), message, users, (AddKeys(("inherits",)),))


@check(HARDWARE)
def has_defaults(project: Project, document: Document) -> Iterator[Finding]:
    users, table = _users(project, folder_class(document.path)), document.table("defaults")
    if table:
        missing, place = [*filter(table[1].lacks, CLASS_DEFAULTS)], table[0].place(table[1].table.header)
    else:
        missing, place = [*CLASS_DEFAULTS] if document.lacks("defaults") else [], first_line(document)
    if users and missing:
        message = f"`[defaults]` lacks {listed(missing, 'and')}, so a model with such a setting cannot be planned here"
        yield finding(MISSING_DEFAULT, place, message, users, (AddKeys(tuple(missing) if table else ("defaults",)),))


def _users(project: Project, class_name: str) -> tuple[Related, ...]:
    devices = project.document(DEVICES_PATH)
    return tuple(
        Related(part.place(use.token), "a device of this class")
        for part, use in (devices.uses("class") if devices else ())
        if use.name == class_name
    )


@check(FAMILIES)
def bundles_are_for_own_classes(project: Project, document: Document) -> Iterator[Finding]:
    own = folder_class(document.path)
    for part, bundle in document.items("atom_bundle"):
        for item in bundle.view.items("classes"):
            parent = lineage.hardware_link(project, item.value).parent
            is_in_doubt = project.exists(hardware_path(item.value)) and not lineage.chain(project, item.value).is_whole
            if own not in (item.value, parent) and not is_in_doubt:
                message = f"{quote(item.value)} in `classes` is neither {quote(own)} nor a class that inherits from it"
                yield finding(FOREIGN_BUNDLE_CLASS, part.place(item), message)
