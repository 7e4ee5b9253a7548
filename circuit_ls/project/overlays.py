"""This module lays each file of a class over those that it inherits, to give the class's rules, routes and families."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from circuit_ls.formats.layout import families_path
from circuit_ls.formats.records import Family, Manifest, Route, Rule
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.entry import Item
from circuit_ls.syntax.nodes import TomlNode

PlacedItem = tuple[Part, Item]


class RuleSet(NamedTuple):
    rules: tuple[Rule, ...]
    routes: tuple[Route, ...]
    files: tuple[str, ...]  # The base class's file comes first.


def removals(document: Document) -> list[TomlNode]:
    return [item for item in document.part(0).checked.root.items("remove") if item.kind == "string"]


def overlaid(documents: Sequence[Document], section: str) -> dict[str, PlacedItem]:
    """Returns the items by id, from documents given base first. A replacement keeps the place of what it replaces."""
    merged: dict[str, PlacedItem] = {}
    for document in documents:
        for removed in removals(document) if section == "rule" else ():
            merged.pop(removed.value, None)
        merged.update((item.id, (part, item)) for part, item in document.items(section) if item.id is not None)
    return merged


def rule_set_of(documents: Sequence[Document]) -> RuleSet:
    rules, routes = (
        tuple(item.model for _, item in overlaid(documents, section).values() if item.model)
        for section in ("rule", "runtime")
    )
    return RuleSet(rules, routes, tuple(document.path for document in documents))


def manifest_of(documents: Sequence[Document], class_name: str) -> Manifest | None:
    """Merges the manifests of a class into one.

    `hardware` comes from the farthest file and the roofline from the nearest. Inherited evidence is dropped, because it
    holds only on the class that it was measured on.
    """
    rooflines = documents[-1].models("roofline") if documents else ()
    if not rooflines:
        return None
    own = families_path(class_name)
    families: list[Family] = [
        item.model if part.path == own or not item.model.evidence else replace(item.model, evidence=())
        for part, item in overlaid(documents, "family").values()
        if item.model
    ]
    legacy_paths = tuple(path for document in documents for path in document.models("legacy_path"))
    return Manifest(measured_on(documents[0]) or "", rooflines[0], tuple(families), legacy_paths)


def measured_on(manifest: Document) -> str | None:
    name: str | None = manifest.part(0).checked.root.get("hardware")
    return name
