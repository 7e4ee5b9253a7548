"""This module checks that a family's points and its sources have not drifted apart."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from circuit_ls.formats.families.file import FAMILIES
from circuit_ls.formats.families.points import values_text
from circuit_ls.formats.records import Discover, Family, Point
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Code, EntryFinding, Finding
from circuit_ls.formats.schema.wording import quote
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import finding_at, looked_up
from circuit_ls.project.discovery import WrittenCalls, glob_finds, glob_matches, macro_calls, written_calls
from circuit_ls.project.files import is_file
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.store import is_full_tree
from circuit_ls.syntax.nodes import TomlNode

DRIFT = Code(
    "discover-drift",
    "A discovery recipe finds a point that the family does not list or cannot read a call, or a listed point is not "
    "found in its file. In a checkout with a Cargo.toml, every file that is named must also exist.",
    'glob = "crates/layers/*.rs"',
    'glob = "crates/layers/norm*.rs"',
    file="KERNEL_FAMILIES.toml",
    severity="warning",
)


class _Find(NamedTuple):
    path: str
    values: Mapping[str, str]

    def agrees_with(self, point: Point) -> bool:
        return self.path in point.files and self.values.items() <= point.values.items()


class _Sources(NamedTuple):
    """This holds all that a manifest's families ask of the sources."""

    is_full: bool
    globs: Mapping[str, tuple[str, ...]]
    calls: Mapping[tuple[str, str], WrittenCalls | None]  # The calls are keyed by file and macro.
    exists: Mapping[str, bool]


@check(FAMILIES)
def points_match_the_sources(project: Project, document: Document) -> list[Finding]:
    return document.findings(_check_families, _sources(project, document.path))


@memoized
def _sources(project: Project, path: str) -> _Sources:
    return _Sources(
        is_full_tree(project),
        looked_up(project, path, _globs, glob_finds),
        looked_up(project, path, _macros, _calls),
        looked_up(project, path, _files, _exists),
    )


def _families(entry: CheckedEntry) -> Iterator[tuple[View, Family]]:
    """Yields the families without errors. In any other, the error may be why a point differs from the sources."""
    for item in entry.items:
        if item.section == "family" and item.is_clean:
            yield item.view, item.model


def _globs(entry: CheckedEntry, _: None) -> Iterator[str]:
    return (each.glob for _, family in _families(entry) for each in family.discover if each.glob is not None)


def _macros(entry: CheckedEntry, _: None) -> Iterator[tuple[str, str]]:
    recipes = (each for _, family in _families(entry) for each in family.discover)
    return ((each.file, each.name or "") for each in recipes if each.file is not None)


def _files(entry: CheckedEntry, _: None) -> Iterator[str]:
    return (symbol.name for symbol in entry.symbols if symbol.kind == "file")


def _calls(project: Project, macro: tuple[str, str]) -> WrittenCalls | None:
    return written_calls(project, *macro)


def _exists(project: Project, path: str) -> bool:
    return is_file(project.files, path)


def _check_families(entry: CheckedEntry, sources: _Sources) -> Iterator[EntryFinding]:
    for view, family in _families(entry):
        yield from _check_family(view, family, sources)


def _check_family(view: View, family: Family, sources: _Sources) -> Iterator[EntryFinding]:
    finds: list[_Find] = []
    unread: set[str] = set()
    for table, recipe in zip(view.tables("discover"), family.discover, strict=True):
        found, reasons = _search(recipe, sources)
        if reasons or (recipe.file and sources.calls[recipe.file, recipe.name or ""] is None):
            unread.add(recipe.file or "")
        finds += found
        reasons += [
            f"{quote(find.path)} holds a point{_with(find.values)} that the family does not list with that file"
            for find in found
            if not any(map(find.agrees_with, family.points))
        ]
        at = table.table.value["glob" if recipe.kind == "file" else "file"]
        yield from (finding_at(DRIFT, at, reason) for reason in dict.fromkeys(reasons))
    for table, point in zip(view.tables("point"), family.points, strict=True):
        for item in table.items("files"):
            if item.value not in unread:
                yield from _check_point(item, point, family, finds, sources)


def _search(recipe: Discover, sources: _Sources) -> tuple[list[_Find], list[str]]:
    if recipe.file is None:
        return [_Find(path, recipe.values) for path in sources.globs.get(recipe.glob or "", ())], []
    written = sources.calls[recipe.file, recipe.name or ""]
    if written is None:
        is_missing = sources.is_full and not sources.exists[recipe.file]
        return [], [f"there is no file {quote(recipe.file)}"] if is_missing else []
    calls = macro_calls(recipe, written)
    reasons = [f"the call on line {call.line} of {quote(recipe.file)} {call.reason}" for call in calls if call.reason]
    return [_Find(recipe.file, call.values) for call in calls if not call.reason], reasons


def _check_point(
    item: TomlNode, point: Point, family: Family, finds: list[_Find], sources: _Sources
) -> Iterator[EntryFinding]:
    path = item.value
    if not sources.exists[path]:
        if sources.is_full:
            yield finding_at(DRIFT, item, f"there is no file {quote(path)}; correct the path, or drop it from `files`")
    elif any(path == recipe.file or glob_matches(recipe.glob or "", path) for recipe in family.discover) and not any(
        find.agrees_with(point) for find in finds
    ):
        yield finding_at(
            DRIFT, item, f"the family's recipes search {quote(path)}, and find no point{_with(point.values)}"
        )


def _with(values: Mapping[str, str]) -> str:
    return f" with {values_text(values)}" if values else ""
