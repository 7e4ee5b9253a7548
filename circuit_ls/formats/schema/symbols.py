"""This module defines the names that files define and refer to, and the scope of each kind of name."""

from typing import Literal, NamedTuple

from circuit_ls.syntax.nodes import Span, Table

SymbolKind = str  # `kind_info` gives the scope of each kind.


class Symbol(NamedTuple):
    """A symbol is one mention of a name. Its spans count from the start of its entry."""

    kind: SymbolKind
    name: str
    defines: bool
    token: Span  # This is the whole key or value.
    spelling: tuple[Span, ...]  # This is the name without its quotes, in two spans for `{ module, func }`.
    item: Table | None  # This is the rule, family or other top-level item that contains it.
    must_exist: bool = True  # This is false where the engine does not look the name up.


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
