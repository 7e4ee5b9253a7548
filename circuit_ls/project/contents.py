"""This module reads what a file under kernels/circuits/ means, without the offsets of its values."""

from collections.abc import Iterator
from copy import copy
from itertools import count
from typing import Any, NamedTuple, TypeVar

from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.schema.checking import Checker, View
from circuit_ls.formats.schema.codes import UNKNOWN_KEY
from circuit_ls.formats.schema.document import Document, Format, Part
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.file_checks import findings_of
from circuit_ls.formats.schema.findings import EntryFinding, Finding
from circuit_ls.formats.schema.key_paths import KeyPath, Keys, refusal
from circuit_ls.formats.schema.shapes import TableShape
from circuit_ls.project.files import DiskFiles, Files, UnreadableFileError
from circuit_ls.project.findings import own_findings
from circuit_ls.project.memo import memoized
from circuit_ls.project.newer import as_newer
from circuit_ls.project.roots import example_root
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.nodes import Array, Span, Table, TomlNode

_Node = TypeVar("_Node", bound=TomlNode)
# A path that begins with this is in the example that comes with circuit-ls.
BUILT_IN = "built-in "


class Contents(NamedTuple):
    """These are a file's values without its unknown keys. The values of a broken part may be of any type."""

    at: KeyPath
    broken: frozenset[Keys]  # These are the keys of the blocks and recipes with errors. Empty keys mean the whole file.
    has_unknown_keys: bool

    def is_broken(self, *keys: str | int) -> bool:
        """Returns true if an error keeps the file from being read, or its block or recipe with these keys."""
        return () in self.broken or keys in self.broken


class _EntryContents(NamedTuple):
    at: KeyPath  # This wraps the entry's values because it compares more strictly than a dict.
    is_valid: bool
    left_out: tuple[EntryFinding, ...] = ()


@memoized
def contents(project: Project, path: str) -> Contents | None:
    """Returns the file's values, or None if there is no such file."""
    if not root_of(path) and (error := project.unreadable(path)):
        raise UnreadableFileError(error.path, error.reason)
    document = document_at(project, path)
    if document is None:
        return None
    shape = document.format.shape
    entries = document.gather(_entry_contents, shape)
    values: dict[str, Any] = {}
    for key, value in (pair for entry in entries for pair in entry.at.value.items()):
        values[key] = _joined(values[key], value) if key in values else value
    broken: set[Keys] = set() if all(key in values for key in shape.required) else {()}
    for (part, keys), entry in zip(entry_keys(document), entries, strict=True):
        # An unknown key is always left out, but an unknown word such as a mode only if a newer engine has it.
        words = (part.finding(found) for found in entry.left_out if found.code != UNKNOWN_KEY.name)
        if not (entry.is_valid and all(as_newer(project, word) for word in words)):
            broken.add(keys)
    return Contents(KeyPath(path, (), values), frozenset(broken), any(entry.left_out for entry in entries))


def _joined(earlier: Any, later: Any) -> Any:
    """Merges the values of a top-level key that several entries share, such as a list of tables or the blocks."""
    if isinstance(earlier, list) and isinstance(later, list):
        return earlier + later
    return earlier | later if isinstance(earlier, dict) and isinstance(later, dict) else earlier


def valid_contents(project: Project, path: str) -> Contents:
    """Returns the values of a file that is known to exist. Raises for an error that spoils all of it."""
    file = contents(project, path)
    if file is None:
        raise UnreadableFileError(path, "there is no such file")
    if file.is_broken():
        raise refusal(*own_errors(project, path))
    return file


def own_errors(project: Project, path: str, *keys: str | int) -> list[Finding]:
    """Returns the errors that keep a file from being read, or else its block or recipe with these keys."""
    file = contents(project, path)
    found = findings_read_with(project, path, () if file is None or file.is_broken() else keys)
    return sorted((each for each in found if each.severity == "error" or each.unknown), key=lambda each: each.place)


def findings_read_with(project: Project, path: str, keys: Keys) -> list[Finding]:
    """Returns a file's own findings, without those in other blocks or recipes than the one with these keys."""
    document = document_at(project, path)
    assert document is not None
    others = {part.checked for part, own in entry_keys(document) if own and own[:1] == keys[:1] and own != keys}
    found = findings_of(document) if root_of(path) else own_findings(project, path)
    return [each for each in found if not ((at := document.part_at(each.place.start)) and at[0].checked in others)]


def files_at(project: Project, root: str) -> Files:
    return DiskFiles(example_root()) if root else project.files


def file_path(format_: Format, name: str, root: str = "") -> str:
    return root + format_.location.replace("*", name)


@memoized
def file_names(project: Project, format_: Format, root: str) -> tuple[str, ...]:
    """Returns the part of each file's path that matches the format's `*`. `root` is "" or `BUILT_IN`."""
    before, _, after = format_.location.partition("*")
    listing = files_at(project, root).listing(before.rstrip("/"))
    return tuple(name.removesuffix(after) for name in listing.files if format_of(before + name) is format_)


def root_of(path: str) -> str:
    return BUILT_IN if path.startswith(BUILT_IN) else ""


def document_at(project: Project, path: str) -> Document | None:
    return _built_in_document(project, path) if root_of(path) else project.document(path)


@memoized
def _built_in_document(_: Project, path: str) -> Document | None:
    inside = path.removeprefix(BUILT_IN)
    text, format_ = DiskFiles(example_root()).read(inside), format_of(inside)
    return None if text is None or format_ is None else Document(path, text, format_)


def entry_keys(document: Document) -> Iterator[tuple[Part, Keys]]:
    """Yields each entry, with its keys if it is a block or a recipe."""
    recipe_count = count()
    for part in document.parts:
        root = part.checked.root
        recipes, blocks = root.table.value.get("instance"), root.table.value.get("block")
        if isinstance(recipes, Array) and recipes.of_headers:
            yield part, ("instance", next(recipe_count))
        # A syntax error may swallow the header of the next block.
        elif isinstance(blocks, Table) and len(blocks.value) == len(root.table.value) == 1 and root.checker.is_whole:
            yield part, ("block", *blocks.value)
        else:
            yield part, ()


def _entry_contents(entry: CheckedEntry, shape: TableShape) -> list[_EntryContents]:
    root, errors = entry.root, [found for found in entry.findings if found.severity == "error"]
    if not (errors and root.checker.is_whole and all(each.code == UNKNOWN_KEY.name or each.unknown for each in errors)):
        return [_EntryContents(KeyPath("", (), root.table.plain()), root.checker.is_whole and not errors)]
    # Some checks are skipped for a table with an unknown key, so they run again once such keys are removed.
    rest = View(_without_keys(root.table, {each.place for each in errors}), Checker(root.checker.text))
    shape.check_present_keys(rest)
    shape.check_relations(rest)
    is_valid = not any(found.severity == "error" for found in rest.checker.findings)
    return [_EntryContents(KeyPath("", (), rest.table.plain()), is_valid, tuple(errors))]


def _without_keys(node: _Node, spans: set[Span]) -> _Node:
    """Copies a tree without the keys at these spans. A misspelt required key stays under its corrected name."""
    rest = copy(node)
    if isinstance(node, Table):
        dropped = {token.name for token in node.keys.values() if (token.start, token.end) in spans}
        rest.value = {name: _without_keys(value, spans) for name, value in node.value.items() if name not in dropped}
        assert isinstance(rest, Table)
        rest.keys = {name: token for name, token in node.keys.items() if name not in dropped}
    elif isinstance(node, Array):
        rest.value = [_without_keys(item, spans) for item in node.value]
    return rest
