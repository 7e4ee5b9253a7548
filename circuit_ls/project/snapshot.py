"""This module presents a checkout at one moment, as the typed values that the planner and editor features read."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from circuit_ls.formats.config import Levels, levels_in
from circuit_ls.formats.hardware import hardware_class
from circuit_ls.formats.layout import (
    CONFIG_PATH,
    DEVICES_PATH,
    class_paths,
    families_path,
    fusions_path,
    hardware_path,
)
from circuit_ls.formats.records import Device, Guard, HardwareClass, Manifest
from circuit_ls.formats.schema.document import Document
from circuit_ls.project import lineage
from circuit_ls.project.files import Files
from circuit_ls.project.memo import EditScope, memo_input, memoized
from circuit_ls.project.overlays import RuleSet, manifest_of, rule_set_of
from circuit_ls.project.store import Store


class Project(Store):
    """A project is one immutable version of a checkout. An edit makes a new one from the `previous`.

    An entry that is too broken to have a value is left out. `severities` are the editor's, and override those of
    circuit-ls.toml.
    """

    def __init__(
        self,
        files: Files,
        previous: Project | None = None,
        severities: Levels | None = None,
        edit_scope: EditScope | None = None,
    ) -> None:
        super().__init__(files, previous, edit_scope)
        self.severities = severities or {}
        # Long work calls this between its steps. A worker sets it to a function that raises once the task is cancelled.
        self.check_cancelled: Callable[[], None] = lambda: None

    @property
    @memo_input
    def _editor_levels(self) -> Levels:
        return self.severities

    @property
    @memoized
    def levels(self) -> Levels:
        return {**levels_in(self.document(CONFIG_PATH)), **self._editor_levels}

    @property
    @memoized
    def classes(self) -> tuple[str, ...]:
        """Returns the names of the folders under kernels/ that hold any registry."""
        return tuple(name for name in self.files.listing("kernels").folders if any(map(self.exists, class_paths(name))))

    @property
    @memoized
    def registry_paths(self) -> tuple[str, ...]:
        """Returns the paths of the registries that the engine would read."""
        paths = (DEVICES_PATH, *(path for name in self.classes for path in class_paths(name)))
        return tuple(filter(self.exists, paths))

    @property
    @memoized
    def devices(self) -> tuple[Device, ...]:
        return self._models(DEVICES_PATH, "device")

    @property
    @memoized
    def guards(self) -> tuple[Guard, ...]:
        return self._models(DEVICES_PATH, "guard")

    @memoized
    def hardware(self, class_name: str) -> HardwareClass | None:
        document = self.document(hardware_path(class_name))
        return hardware_class(class_name, document) if document else None

    @memoized
    def chain(self, class_name: str) -> tuple[str, ...]:
        return lineage.chain(self, class_name).classes

    @memoized
    def planning_chain(self, class_name: str) -> tuple[str, ...]:
        return lineage.planning_chain(self, class_name).classes

    @memoized
    def rule_documents(self, class_name: str) -> tuple[Document, ...]:
        """Returns the FUSIONS.toml files that make up the class's rules, starting with the base's."""
        return self._documents_of(lineage.rule_chain(self, class_name).classes, fusions_path)

    @memoized
    def family_documents(self, class_name: str) -> tuple[Document, ...]:
        """Returns the KERNEL_FAMILIES.toml files that make up the class's families, starting with the base's."""
        return self._documents_of(self.planning_chain(class_name), families_path)

    @memoized
    def rule_set(self, class_name: str) -> RuleSet:
        return rule_set_of(self.rule_documents(class_name))

    @memoized
    def manifest(self, class_name: str) -> Manifest | None:
        """Returns the class's manifests merged into one, or None if it has none."""
        return manifest_of(self.family_documents(class_name), class_name)

    def _documents_of(self, classes: Iterable[str], path_of: Callable[[str], str]) -> tuple[Document, ...]:
        return tuple(self.documents(map(path_of, classes)))[::-1]

    def _models(self, path: str, section: str) -> tuple[Any, ...]:
        document = self.document(path)
        return document.models(section) if document else ()
