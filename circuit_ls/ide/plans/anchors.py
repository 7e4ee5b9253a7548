"""This module names entries in a way that survives edits, since plans are always a little behind the text."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.layout import DEVICES_PATH, class_of, hardware_path
from circuit_ls.formats.records import Exemption
from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.project.contents import document_at
from circuit_ls.project.overlays import overlaid
from circuit_ls.project.snapshot import Project

_POSITION = re.compile(r"(.+):([1-9][0-9]{0,8}):([1-9][0-9]{0,8})")
_POLICY, _RECIPES = "tensor_core_policy", "instance"
_SYMBOLS: dict[str, SymbolKind] = {"rule": "rule", "runtime": "route", "family": "family", "device": "device"}


class Anchor(NamedTuple):
    path: str
    section: str
    name: str


PlanFinding = Finding[Anchor]


def in_force(project: Project, class_name: str, section: str) -> dict[str, Anchor]:
    """Returns the definition that a class uses of each `rule`, `runtime` or `family`, by id."""
    documents = project.family_documents(class_name) if section == "family" else project.rule_documents(class_name)
    return {name: Anchor(part.path, section, name) for name, (part, _) in overlaid(documents, section).items()}


def device_anchor(device: str) -> Anchor:
    return Anchor(DEVICES_PATH, "device", device)


def recipe_anchor(recipe: str) -> Anchor:
    return Anchor(INSTANCES_PATH, _RECIPES, recipe)


def exemption_anchors(project: Project, class_name: str) -> dict[Anchor, Exemption]:
    """Returns a class's exemptions in file order. An exemption has no id, so it is named by what it covers."""
    hardware, anchors = project.hardware(class_name), dict[Anchor, Exemption]()
    for exemption in hardware.policy.exemptions if hardware and hardware.policy else ():
        anchor = Anchor(hardware_path(class_name), _POLICY, repr(exemption[:4]))
        while anchor in anchors:
            anchor = anchor._replace(name=f"{anchor.name} again")
        anchors[anchor] = exemption
    return anchors


def placed(project: Project, findings: Sequence[PlanFinding]) -> list[Finding]:
    """Returns the findings at the current places of their entries, leaving out those whose entry is gone."""
    places = _places(project, (each.place for each in findings))
    return [each.placed(places.__getitem__) for each in findings if each.place in places]


def _places(project: Project, anchors: Iterable[Anchor]) -> dict[Anchor, Place]:
    """Finds each anchor's id, exemption header or `golden` key. It runs often, so it searches each file once."""
    names: dict[tuple[str, str], set[str]] = {}
    for path, section, name in anchors:
        names.setdefault((path, section), set()).add(name)
    places: dict[Anchor, Place] = {}
    for (path, section), wanted in names.items():
        document = project.document(path)
        if document and section == _RECIPES:
            for part, item in document.items(section):
                if (recipe := item.view.get("recipe")) in wanted and (golden := item.view.node("golden")):
                    places.setdefault(Anchor(path, section, recipe), part.place(golden))
        elif document and section != _POLICY:
            for part, symbol in document.defined(_SYMBOLS[section], wanted):
                places.setdefault(Anchor(path, section, symbol.name), part.place(symbol.token))
        elif document and (policy := document.table(_POLICY)):
            exemptions = zip(exemption_anchors(project, class_of(path) or ""), policy[1].tables("exempt"), strict=False)
            places |= {anchor: policy[0].place(view.table.header) for anchor, view in exemptions}
    return places


def definitions(project: Project, names: Iterable[tuple[str, str]], device: str | None) -> dict[tuple[str, str], Place]:
    """Returns the places of these kinds and ids as the device's class sees them, or as any class does."""
    classes = [each.class_name for each in project.devices if each.id == device] or project.classes
    known = {
        (kind, name): anchor
        for class_name in reversed(classes)
        for kind, section in (("family", "family"), ("rule", "runtime"), ("rule", "rule"))
        for name, anchor in in_force(project, class_name, section).items()
    }
    anchors = {key: device_anchor(key[1]) if key[0] == "device" else known.get(key) for key in names}
    places = _places(project, filter(None, anchors.values()))
    found = {key: places[anchor] for key, anchor in anchors.items() if anchor in places}
    return found | {key: at for key in anchors if key[0] == "position" and (at := _place_at(project, key[1]))}


def _place_at(project: Project, position: str) -> Place | None:
    match = _POSITION.fullmatch(position)
    if not (match and (document := document_at(project, match[1]))):
        return None
    offset = document.lines.offset(int(match[2]) - 1, int(match[3]) - 1)
    return Place(match[1], offset, offset)
