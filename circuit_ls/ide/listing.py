"""This module makes one row of facts for each model, device, rule, family or kernel."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from circuit_ls.formats.layout import DEVICES_PATH, class_of, families_path, fusions_path
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.ide.index import all_documents, mentions_in
from circuit_ls.ide.owners import class_owners, kernels_of, owners_for, written
from circuit_ls.ide.rates import figure
from circuit_ls.model.checkpoint.locate import CONFIG, checkpoint_folders
from circuit_ls.project.snapshot import Project


class Row(NamedTuple):
    name: str
    place: Place
    facts: Mapping[str, Any]  # The facts are plain values, and None means unknown.


def _models(project: Project) -> Iterator[Row]:
    for mention, view in _defined(all_documents(project), "recipe"):
        facts = {"precision": "recipe", **{key: written(view, key) for key in ("checkpoint", "arch", "target")}}
        yield Row(mention.symbol.name, mention.place, facts)
    for name, folder in checkpoint_folders(project).items():
        facts = {"precision": "declared", "checkpoint": name, "arch": None, "target": None}
        yield Row(name, Place(f"{folder}/{CONFIG}", 0, 0), facts)


def _devices(project: Project) -> Iterator[Row]:
    for mention, view in _defined(project.documents([DEVICES_PATH]), "device"):
        facts = {"class": written(view, "class"), "product": written(view, "name")}
        figures = {
            "memory_gb": figure(view, "memory_gb_datasheet"),
            "bandwidth_gbps": figure(view, "memory_bandwidth_gbps"),
        }
        yield Row(mention.symbol.name, mention.place, facts | figures)


def _rules(project: Project) -> Iterator[Row]:
    for document in project.documents(map(fusions_path, project.classes)):
        owners = owners_for(project, document)
        owners.of_kind("kernel")
        for mention, view in _defined([document], "rule"):
            unit = owners.group_unit(view)
            elements = ((written(each, "op"), written(each, "role")) for each in view.tables("pattern"))
            facts = {
                "class": class_of(document.path),
                "ops": [":".join(filter(None, each)) for each in elements],
                **{key: view.get(key) for key in ("rows", "modes", "priority")},
                "unit": unit and unit.compute,
            }
            yield Row(mention.symbol.name, mention.place, facts)


def _families(project: Project) -> Iterator[Row]:
    for mention, view in _defined(project.documents(map(families_path, project.classes)), "family"):
        facts = {
            "class": class_of(mention.part.path),
            "ops": list(dict.fromkeys(filter(None, (written(each, "op") for each in view.tables("op"))))),
            "unit": written(view, "compute"),
            "kernels": len(written(view, "kernels", "array") or ()),
        }
        yield Row(mention.symbol.name, mention.place, facts)


def _kernels(project: Project) -> Iterator[Row]:
    """Yields the kernels that families list, and then those that only rules name."""
    paths = [path_of(name) for path_of in (families_path, fusions_path) for name in project.classes]
    seen: set[str] = set()
    for document in project.documents(paths):
        owners = owners_for(project, document).of_kind("kernel")
        for mention in mentions_in([document], "kernel"):
            name, owner = mention.symbol.name, owners.get(mention.symbol.name)
            if name not in seen and (mention.symbol.defines or (mention.symbol.must_exist and not owner)):
                seen.add(name)
                declared = owner and owner.declared
                yield Row(
                    name, mention.place, {"family": owner and owner.id, "unit": declared and declared.unit.compute}
                )


def _defined(documents: list[Document], kind: SymbolKind) -> Iterator[tuple[Mention, View]]:
    for mention in mentions_in(documents, kind):
        if mention.symbol.defines and mention.symbol.item:
            yield mention, View(mention.symbol.item, mention.part.checked.root.checker)


LISTS: Mapping[str, Callable[[Project], Iterator[Row]]] = {
    "models": _models,
    "devices": _devices,
    "rules": _rules,
    "families": _families,
    "kernels": _kernels,
}


def launched_by(project: Project, is_used: Callable[[str, str], bool]) -> dict[str, set[str]]:
    """Returns the `kernels` and `families` that are launched by the rules whose path and id pass `is_used`."""
    kernels, families = set[str](), set[str]()
    for document in project.documents(map(fusions_path, project.classes)):
        rules = [view for each, view in _defined([document], "rule") if is_used(document.path, each.symbol.name)]
        own = {name for view in rules for name in kernels_of(view)}
        emitters = {written(view, "emitter") for view in rules if not kernels_of(view)}
        kernels |= own
        # A class that inherits the rule may list its kernels in a family of its own.
        for heir in (name for name in project.classes if document in project.rule_documents(name)):
            owners = class_owners(project, heir)
            for kind, names in (("kernel", own), ("emitter", emitters)):
                families |= {owner.id for name, owner in owners.of_kind(kind).items() if name in names}
    return {"kernels": kernels, "families": families}
