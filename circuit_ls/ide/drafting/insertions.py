"""This module makes the edits that add entries and keys to a project's files."""

from collections.abc import Container
from itertools import count
from typing import Any, NamedTuple

from circuit_ls.formats.schema.codes import DRAFT_MARK
from circuit_ls.ide.described import TypedNode, typed_root
from circuit_ls.ide.edits import Changes, in_file
from circuit_ls.ide.fixes.missing import pairs_into
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit, append, with_comment
from circuit_ls.syntax.nodes import Table
from circuit_ls.syntax.writing import TOML, Commented, Pairs


class Draft(NamedTuple):
    name: str  # This is the name of the new rule or recipe.
    changes: Changes  # A file that does not exist yet has one edit, with its whole text.
    notes: list[str]  # These sentences say what the author should know.

    def noting(self, *notes: str) -> "Draft":
        return self._replace(notes=[*self.notes, *notes])


def new_entry(project: Project, path: str, section: str, entry: Pairs) -> Changes:
    """Returns the edits that add a `[[section]]` after the file's last one, creating the file if it is absent."""
    document, written = project.document(path), TOML.section((section,), [entry])
    if document is None:
        return {path: [Edit(0, 0, f"schema = 1\n\n{written}\n")]}
    holders = [part for part in document.parts if part.checked.root.has(section)]
    if not holders:
        gap, end = "\n" if document.text.endswith("\n") else "\n\n", len(document.text)
        return {path: [Edit(end, end, f"{gap}{written}\n".replace("\n", document.lines.newline))]}
    part = holders[-1]
    return in_file(document, part, new_item(part.entry.text, typed_root(part.checked, document.format), section, entry))


def new_item(text: str, table: TypedNode, key: str, item: Any) -> list[Edit]:
    """Returns the edits that append an item to the list under a key."""
    return append(text, table.node.value[key], (*table.names, key), item)


def new_pairs(text: str, table: TypedNode, keys: tuple[str, ...], pairs: Pairs) -> list[Edit]:
    """Returns the edits that add pairs to the table under these keys, creating it if needed. Existing keys stay."""
    while keys and isinstance(table.node.value.get(keys[0]), Table):
        table, keys = table.child(keys[0]), keys[1:]
    wanted = {
        (*keys, name) if keys else name: value for name, value in pairs.items() if keys or name not in table.node.value
    }
    if keys and isinstance(table.node, Table) and table.node.style == "implicit":
        wanted = {keys[0]: dict(pairs)}
    return pairs_into(text, table, wanted) if wanted else []


def unconfirmed(value: Any, advice: str) -> Commented:
    """Marks a value that is valid, but that nothing in the project vouches for. `check` warns of the comment."""
    return Commented(value, f"{DRAFT_MARK} {advice}")


def unconfirmed_edits(text: str, insertions: list[Edit], advice: str) -> list[Edit]:
    return with_comment(text, insertions, f"{DRAFT_MARK} {advice}")


def free_name(name: str, taken: Container[str], joint: str = "_") -> str:
    names = (name if number == 1 else f"{name}{joint}{number}" for number in count(1))
    return next(each for each in names if each not in taken)
