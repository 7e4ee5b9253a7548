"""This module gives each kind of name its scope, which definition, references, completion and rename all follow."""

from typing import Literal, NamedTuple

# Where two mentions of a name are one thing:
# - item: in one top-level table, such as a family or a block.
# - file: in one file.
# - linked: in files that name one another, such as a circuit, its libraries, its config map and its recipes.
# - overlay: in a class's file and in the files that are laid over it.
# - class: in the classes that inherit from one another.
# - project: everywhere.
Scope = Literal["item", "file", "linked", "overlay", "class", "project"]


class KindInfo(NamedTuple):
    noun: str
    scope: Scope = "project"
    can_rename: bool = True
    location: str | None = None  # If the name is a file's, this is its format's `location`, with `*` for the name.
    is_ordered: bool = False  # A name of an ordered kind is defined above its uses.


_KINDS = {
    "bundle": KindInfo("atom bundle", "file"),
    "class": KindInfo("class", can_rename=False),
    "device": KindInfo("device"),
    "emitter": KindInfo("emitter", "class", can_rename=False),
    "family": KindInfo("family", "overlay"),
    "file": KindInfo("file", can_rename=False),
    "kernel": KindInfo("kernel", "class"),
    "lever": KindInfo("lever", can_rename=False),
    "param": KindInfo("parameter", "item"),
    "reduction": KindInfo("reduction", "file"),
    "route": KindInfo("route", "overlay"),
    "rule": KindInfo("rule", "overlay"),
    "setting": KindInfo("setting", can_rename=False),
    "source": KindInfo("source", "file"),
    "workspace": KindInfo("workspace", "class", can_rename=False),
}


def symbol_kind(
    name: str,
    scope: Scope = "project",
    *,
    noun: str = "",
    can_rename: bool = True,
    location: str | None = None,
    is_ordered: bool = False,
) -> str:
    """Declares a kind of name. Call it beside the format that defines such names."""
    _KINDS[name] = KindInfo(noun or name, scope, can_rename and location is None, location, is_ordered)
    return name


def kind_info(kind: str) -> KindInfo:
    """Returns a kind's properties. An undeclared kind has the whole project as its scope, and can be renamed."""
    return _KINDS.get(kind) or KindInfo(kind)
