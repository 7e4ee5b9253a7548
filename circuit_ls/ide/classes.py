"""This module finds the hardware class that a file refers to, and the classes in which a name means the same thing."""

from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.layout import class_of
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.symbols import SymbolKind, kind_info
from circuit_ls.project import lineage
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project


def defining_documents(project: Project, class_name: str, kind: SymbolKind) -> tuple[Document, ...]:
    """Returns the files that define a class's names of this kind, starting with the base class's."""
    return (project.rule_documents if kind in ("rule", "route") else project.family_documents)(class_name)


def class_for(project: Project, path: str, kind: SymbolKind, name: str) -> str | None:
    """Returns the class in which a file's name is looked up, or None if the engine would not find the file."""
    format_, steps = format_of(path), path.split("/")
    if format_ and not format_.claims(path):
        return None
    if len(steps) > 2 and steps[0] == "kernels" and steps[1] in project.classes:
        return steps[1]
    return defining_class(project, kind, name)


@memoized
def defining_class(project: Project, kind: SymbolKind, name: str) -> str | None:
    """Returns the class that defines a name for a file outside any class. The reference class is tried first."""
    classes = sorted(project.classes, key=lambda each: each != lineage.reference_class(project))
    origins = (_origin(project, each, kind, name) for each in classes)
    return next((class_of(origin.path) for origin in origins if origin), next(iter(classes), None))


def classes_sharing(project: Project, class_name: str, kind: SymbolKind, name: str) -> set[str]:
    if kind_info(kind).scope == "overlay":
        origin = _origin(project, class_name, kind, name)
        return {class_name, *(each for each in project.classes if origin in defining_documents(project, each, kind))}
    # An unrelated class that lists the name has a kernel of its own by that name.
    unlisted = {each for each in project.classes if not _origin(project, each, kind, name)}
    return _related(project, class_name) | unlisted


def _origin(project: Project, class_name: str, kind: SymbolKind, name: str) -> Document | None:
    return next((each for each in defining_documents(project, class_name, kind) if name in each.names(kind)), None)


def _related(project: Project, class_name: str) -> set[str]:
    """Returns the classes that are connected to this one by shared ancestors, directly or through others."""
    chains = [{*project.planning_chain(name), *lineage.rule_chain(project, name).classes} for name in project.classes]
    related = {class_name}
    while joined := [chain for chain in chains if chain & related and not chain <= related]:
        related = related.union(*joined)
    return related
