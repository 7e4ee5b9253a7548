"""This module decides which errors stop which plans. An error stops only what reads it.

The files under kernels/circuits/ are not counted here: a model is refused for its own when it is loaded.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from circuit_ls.formats.layout import CONFIG_PATH, DEVICES_PATH, families_path, fusions_path, hardware_path
from circuit_ls.formats.schema.codes import NEWER_KEY, NEWER_WORD, UNKNOWN_KEY
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.project import lineage
from circuit_ls.project.findings import file_findings
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project


class BlockingFindings(NamedTuple):
    """These are the findings that bear on a plan. Each list is in the order of their places."""

    stopping: tuple[Finding, ...] = ()
    unknown_keys: tuple[Finding, ...] = ()  # These are errors, but the plan goes on and names them.
    newer: tuple[Finding, ...] = ()  # The plan leaves these out because they are newer than circuit-ls.


def sorted_by_effect(project: Project, findings: Iterable[Finding]) -> BlockingFindings:
    """Groups findings by their effect on a plan. An error that the user has lowered counts only if it is fatal."""
    ordered = sorted(findings, key=lambda each: each.place)
    errors = [each for each in ordered if each.severity == "error"]
    errors = [each for each in errors if each.fatal or project.levels.get(each.code, "error") == "error"]
    return BlockingFindings(
        tuple(each for each in errors if each.code != UNKNOWN_KEY.name),
        tuple(each for each in errors if each.code == UNKNOWN_KEY.name),
        tuple(each for each in ordered if each.code in (NEWER_KEY.name, NEWER_WORD.name)),
    )


@memoized
def registry_findings(project: Project) -> BlockingFindings:
    """Returns the findings that bear on the plans of any class or device."""
    paths = (CONFIG_PATH, *project.registry_paths)
    return sorted_by_effect(project, (each for path in paths for each in _in_file(project, path)))


@memoized
def registry_errors(project: Project) -> tuple[Finding, ...]:
    """Returns every error of the registries, whether or not it stops a plan."""
    findings = registry_findings(project)
    return tuple(sorted((*findings.stopping, *findings.unknown_keys), key=lambda each: each.place))


@memoized
def class_findings(project: Project, class_name: str) -> BlockingFindings:
    """Returns the findings that bear on a plan for a class, with no device."""
    return sorted_by_effect(project, _in_class(project, class_name))


@memoized
def device_findings(project: Project, device_id: str) -> BlockingFindings:
    """Returns those of a device and its class. If no device has the id, the errors of every device count."""
    devices = project.document(DEVICES_PATH)
    own = [item.view for item in devices.unplaced_items("device") if item.id == device_id] if devices else []
    found = [each for each in _in_file(project, DEVICES_PATH) if _bears_on(project, each, device_id, bool(own))]
    class_name = own[0].get("class") if own else None
    return sorted_by_effect(
        project, (*found, *(_in_class(project, class_name) if class_name else _in_file(project, CONFIG_PATH)))
    )


@memoized
def _in_file(project: Project, path: str) -> tuple[Finding, ...]:
    return tuple(each for each in file_findings(project, path, errors_only=True) if each.severity != "warning")


def _in_class(project: Project, class_name: str) -> Iterator[Finding]:
    rule_classes, family_classes = lineage.rule_chain(project, class_name).classes, project.planning_chain(class_name)
    paths = (
        CONFIG_PATH,
        hardware_path(class_name),
        *map(fusions_path, rule_classes),
        *map(families_path, family_classes),
    )
    for path in paths:
        yield from _in_file(project, path)
    # A plan reads an ancestor's other files only to learn what it inherits.
    for name in dict.fromkeys((*rule_classes, *family_classes)):
        if name != class_name:
            yield from (
                each for each in _in_file(project, hardware_path(name)) if _may_be_in(project, each, "hardware")
            )
        if name not in rule_classes and not lineage.fusions_link(project, name).is_known:
            yield from _in_file(project, fusions_path(name))


def entry_of(project: Project, found: Finding) -> CheckedEntry | None:
    """Returns the entry that a finding is in, or None for a finding of the file as a whole."""
    document = project.document(found.place.path)
    at = document.part_at(found.place.start) if document else None
    return at[0].checked if at else None


def _may_be_in(project: Project, found: Finding, section: str) -> bool:
    document, entry = project.document(found.place.path), entry_of(project, found)
    return not (document and entry and document.part_with(section)) or entry.root.has(section)


def _bears_on(project: Project, found: Finding, device_id: str, is_defined: bool) -> bool:
    entry = entry_of(project, found)
    ids = [item.id for item in entry.items if item.section == "device"] if entry else []
    if not (entry and ids) or device_id in ids or len(entry.root.table.value) > 1:
        return True
    return not is_defined
