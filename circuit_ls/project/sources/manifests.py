"""This module reads what a folder's KERNEL.toml or MODEL.toml says about the files that are compiled."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from circuit_ls.errors import Message, Position, RefusedError
from circuit_ls.formats.manifests import MANIFESTS
from circuit_ls.formats.records import Kernel
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.file_checks import findings_of, first_line
from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.ignored import not_ignored
from circuit_ls.project.store import Store


class LayoutError(RefusedError):
    """This error means that the kernel sources cannot be resolved. Its message starts with the place."""


class Shadow(NamedTuple):
    reason: str
    place: Place


class KernelManifest(NamedTuple):
    uses: Mapping[str, Place]
    renames: Mapping[str, str]
    shadows: Mapping[str, Shadow]
    shadows_place: Place  # A missing entry is reported here: at `[shadow]`, or else at the start of the file.
    is_whole: bool = True  # This is false if `[sources]` has an unknown key.


class ModelManifest(NamedTuple):
    kernel_source: str | None
    expected_absent: Mapping[Kernel, str]


@memoized
def manifest_paths(project: Project) -> tuple[str, ...]:
    """Returns the manifests that a build could read: those in the folder of a class that git does not ignore."""
    paths = (path.rpartition("/") for format_ in MANIFESTS for path in project.paths_of(format_))
    return tuple(
        f"{folder}/{name}"
        for folder, _, name in paths
        if folder.split("/")[1] in project.classes and not_ignored(project, folder, [name])
    )


@memoized
def kernel_manifest(store: Store, folder: str) -> KernelManifest:
    path = f"{folder}/KERNEL.toml"
    document = _without_errors(store, path)
    if document is None:
        return KernelManifest({}, {}, {}, Place(path, 0, 0))
    uses = {item.value: part.place(item) for part, each in document.items("sources") for item in each.view.items("use")}
    shadows, place = {}, first_line(document)
    if found := document.table("shadow"):
        part, table = found[0], found[1].table
        shadows = {name: Shadow(node.value, part.place(table.keys[name])) for name, node in table.value.items()}
        place = part.place(table.header)
    is_whole = _values(document, "sources").keys() <= {"use"}
    return KernelManifest(uses, _values(document, "modules"), shadows, place, is_whole)


@memoized
def model_manifest(store: Store, folder: str) -> ModelManifest:
    document = _without_errors(store, f"{folder}/MODEL.toml")
    modules = _values(document, "expected_absent").items()
    absent = {Kernel(module, func): why.strip() for module, funcs in modules for func, why in funcs.items()}
    return ModelManifest(_values(document, "model").get("kernel_source"), absent)


def layout_error(store: Store, found: Finding) -> LayoutError:
    path, start, _ = found.place
    document = store.document(path)
    return LayoutError(
        Message(Position(path, document.lines.line_of(start) + 1) if document else path, ": ", found.message)
    )


def _without_errors(store: Store, path: str) -> Document | None:
    """Returns None if there is no such file, and raises LayoutError if it cannot be read or has an error."""
    if unreadable := store.unreadable(path):
        raise LayoutError(str(unreadable))
    document = store.document(path)
    if document and (errors := [each for each in findings_of(document) if each.severity == "error"]):
        raise layout_error(store, min(errors, key=lambda each: each.place))
    return document


def _values(document: Document | None, section: str) -> dict[str, Any]:
    return dict(*document.models(section)[:1]) if document else {}
