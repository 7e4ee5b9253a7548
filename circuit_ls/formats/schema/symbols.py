"""This module defines symbols, which are the names that files define and refer to."""

from typing import NamedTuple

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
