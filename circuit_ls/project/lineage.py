"""This module finds what each class inherits from: its own chain, the chain of its rules, and the chain of its
families.
"""

from collections.abc import Callable
from typing import NamedTuple

from circuit_ls.formats.layout import fusions_path, hardware_path
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Part
from circuit_ls.formats.schema.findings import Place
from circuit_ls.project.memo import memoized
from circuit_ls.project.store import Store


class Inherits(NamedTuple):
    """This is what a file's `inherits` says."""

    parent: str | None = None
    place: Place | None = None
    is_known: bool = True  # This is false if an error hides what the file inherits.


class Lineage(NamedTuple):
    classes: tuple[str, ...]  # The class comes first, followed by its ancestors.
    is_whole: bool  # This is false if an error, a missing class or a cycle cuts the chain short.
    returns: bool = False  # This is true if the chain leads back to the class itself.


_UNKNOWN = Inherits(is_known=False)


@memoized
def hardware_link(store: Store, name: str) -> Inherits:
    document = store.document(hardware_path(name))
    found = document and document.table("hardware")
    return _link(*found) if found else _UNKNOWN


@memoized
def fusions_link(store: Store, name: str) -> Inherits:
    path = fusions_path(name)
    document = store.document(path)
    if document is None:
        return _UNKNOWN if store.exists(path) else Inherits()
    return _link(document.part(0), document.part(0).checked.root)


def _link(part: Part, table: View) -> Inherits:
    node = table.node("inherits")
    if node is None:
        return Inherits(is_known=table.lacks("inherits"))
    return Inherits(node.value, part.place(node)) if node.kind == "string" else Inherits(is_known=node.kind != "broken")


@memoized
def chain(store: Store, name: str) -> Lineage:
    return _follow(name, lambda step: hardware_link(store, step))


@memoized
def rule_chain(store: Store, name: str) -> Lineage:
    """Returns the classes that a class takes rules from. A class without a FUSIONS.toml has its parent's rules."""
    return _follow(
        name, lambda step: (fusions_link if store.exists(fusions_path(step)) else hardware_link)(store, step)
    )


@memoized
def planning_chain(store: Store, name: str) -> Lineage:
    classes, is_whole, _ = chain(store, name)
    while is_whole:
        link = fusions_link(store, classes[-1])
        if link.parent is None or link.parent in classes:
            return Lineage(classes, link.is_known)
        more, is_whole, _ = chain(store, link.parent)
        classes += tuple(ancestor for ancestor in more if ancestor not in classes)
    return Lineage(classes, is_whole=False)


@memoized
def reference_class(store: Store) -> str | None:
    """Returns the class whose rules the engine's tests compare with the companion files: gb10, or the first base."""
    names = [name for name in store.listing("kernels").folders if store.exists(fusions_path(name))]
    return "gb10" if "gb10" in names else next((name for name in names if not fusions_link(store, name).parent), None)


def _follow(name: str, link_of: Callable[[str], Inherits]) -> Lineage:
    classes = {name: None}
    link = link_of(name)
    while link.parent is not None and link.parent not in classes:
        classes[link.parent] = None
        link = link_of(link.parent)
    return Lineage(tuple(classes), link.is_known and link.parent is None, link.parent == name)
