"""This module defines a fix, and finds the values in the tree that a finding underlines."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from circuit_ls.formats.schema.entry import Item
from circuit_ls.ide.cursor_context import CursorContext
from circuit_ls.ide.described import TypedNode, typed_root
from circuit_ls.ide.edits import Changes, in_file
from circuit_ls.syntax.editing import Edit


class Fix(NamedTuple):
    title: str
    changes: Changes
    is_preferred: bool = False
    is_certain: bool = False  # A certain fix cannot change what the author meant, so it needs no review.


class FixTarget(CursorContext):
    """A target is the position at which a finding starts."""

    @cached_property
    def values(self) -> list[TypedNode]:
        return list(typed_root(self.part.checked, self.document.format).walk())

    @cached_property
    def item(self) -> Item | None:
        """Returns the item around the finding. That text has been parsed, so the tree answers without a scan."""
        items = (item for item in reversed(self.part.checked.items) if item.view.table.start <= self.inside)
        return None if self.follows_bad_header else next(items, None)

    @property
    def text(self) -> str:
        """Returns the text of the entry, not of the whole file."""
        return self.part.checked.root.checker.text

    def values_at(self, at: int) -> list[TypedNode]:
        """Returns the values that start at this offset, with the innermost first."""
        return [typed for typed in reversed(self.values) if typed.parent and typed.node.start == at]

    def keyed_at(self, at: int) -> TypedNode | None:
        """Returns the value whose key starts at this offset."""
        keyed = (typed for typed in self.values if typed.holder and typed.holder.keys[typed.name].start == at)
        return next(keyed, None)

    def fix(self, title: str, edits: Iterable[Edit], is_preferred: bool = False, is_certain: bool = False) -> Fix:
        return Fix(title, in_file(self.document, self.part, edits), is_preferred or is_certain, is_certain)
