"""Names entries in a way that outlives edits, since plans are always a little behind the text."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from circuit_ls.ide.plans.codes import PLAN_CODES
from circuit_ls.project.layout import DEVICES_PATH, class_of, hardware_path
from circuit_ls.project.overlays import overlaid
from circuit_ls.project.snapshot import Project
from circuit_ls.registry.findings import Finding, Place, finding
from circuit_ls.registry.model import Exemption
from circuit_ls.registry.symbols import SymbolKind

_POLICY = "tensor_core_policy"
_SYMBOLS: dict[str, SymbolKind] = {"rule": "rule", "runtime": "route", "family": "family", "device": "device"}


class Anchor(NamedTuple):
    path: str
    section: str
    name: str


class PlanFinding(NamedTuple):
    code: str
    anchor: Anchor
    message: str


def in_force(project: Project, class_name: str, section: str) -> dict[str, Anchor]:
    """By id, the definition that a class uses of each `rule`, `runtime` or `family`."""
    documents = project.family_documents(class_name) if section == "family" else project.rule_documents(class_name)
    return {name: Anchor(part.path, section, name) for name, (part, _) in overlaid(documents, section).items()}


def device_anchor(device: str) -> Anchor:
    return Anchor(DEVICES_PATH, "device", device)


def exemption_anchors(project: Project, class_name: str) -> dict[Anchor, Exemption]:
    """In file order. An exemption has no id, so it is named by what it covers."""
    hardware, anchors = project.hardware(class_name), dict[Anchor, Exemption]()
    for exemption in hardware.policy.exemptions if hardware and hardware.policy else ():
        anchor = Anchor(hardware_path(class_name), _POLICY, repr(exemption[:4]))
        while anchor in anchors:
            anchor = anchor._replace(name=f"{anchor.name} again")
        anchors[anchor] = exemption
    return anchors


def place_of(project: Project, anchor: Anchor) -> Place | None:
    """The entry's id, or an exemption's header. None once the entry is gone."""
    document = project.document(anchor.path)
    if document is None:
        return None
    if anchor.section != _POLICY:
        return document.definition(_SYMBOLS[anchor.section], anchor.name)
    anchors, policy = list(exemption_anchors(project, class_of(anchor.path) or "")), document.table(_POLICY)
    if policy is None or anchor not in anchors:
        return None
    return policy[0].place(policy[1].tables("exempt")[anchors.index(anchor)].table.header)


def placed(project: Project, findings: Iterable[PlanFinding]) -> Iterator[Finding]:
    for code, anchor, message in findings:
        if place := place_of(project, anchor):
            yield finding(PLAN_CODES[code], place, message)


def locate(project: Project, kind: str, name: str, device: str | None) -> Place | None:
    """A device, or the family, rule or route of that id as the device's class sees it. With no device, any class."""
    if kind == "device":
        return place_of(project, device_anchor(name))
    classes = [each.class_name for each in project.devices if each.id == device] or project.classes
    sections = ("family",) if kind == "family" else ("rule", "runtime")
    anchors = (in_force(project, each, section).get(name) for each in classes for section in sections)
    anchor = next(filter(None, anchors), None)
    return place_of(project, anchor) if anchor else None
