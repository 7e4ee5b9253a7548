"""This module has the checks that relate the entries of one file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from circuit_ls.formats.schema.checking import crash_message
from circuit_ls.formats.schema.codes import CHECK_CRASHED, MISSING_KEY
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import (
    AddKeys,
    Code,
    EntryFinding,
    Finding,
    Place,
    Related,
    finding,
    replacements_for,
)
from circuit_ls.formats.schema.shapes import TableShape
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.formats.schema.wording import closest, did_you_mean, quote

FileCheck = Callable[[Document], Iterator[Finding]]


def findings_of(document: Document) -> list[Finding]:
    """Returns the findings of a file that need no other file."""
    if document.format.marks and not any(map(document.part_with, document.format.marks)):
        return []
    found = document.findings(_own_findings, None)
    for check in (_missing_top_level_keys, *document.format.checks):
        found += guarded(partial(check, document), document.path)
    return found


def guarded(check: Callable[[], Iterable[Finding]], path: str) -> tuple[Finding, ...]:
    """Runs a check. A crash becomes a finding, and leaves the other checks working."""
    try:
        return tuple(check())
    except Exception as error:
        return (finding(CHECK_CRASHED, Place(path, 0, 0), crash_message(error)),)


def _own_findings(entry: CheckedEntry, _: None) -> list[EntryFinding]:
    return entry.findings


def first_line(document: Document) -> Place:
    """Returns the place at which a finding about the whole file is shown."""
    start = int(document.text.startswith("\ufeff"))
    line = document.text[start : start + 200].split("\n", 1)[0].split("\r", 1)[0]
    return Place(document.path, start, start + len(line))


def _missing_top_level_keys(document: Document) -> Iterator[Finding]:
    shape = document.format.shape
    for name in shape.required:
        if document.lacks(name):
            yield finding(MISSING_KEY, first_line(document), shape.missing_message(name), remedies=(AddKeys((name,)),))


def unique(kind: SymbolKind, code: Code, reason: str) -> FileCheck:
    """Returns a check that no name of this kind is defined twice. The message has a `{}` for the name."""

    def check(document: Document) -> Iterator[Finding]:
        names = document.names(kind)
        if len(document.name_set(kind)) == len(names):
            return
        seen: dict[str, Place] = {}
        for part, symbol in document.defined(kind, [name for name, times in Counter(names).items() if times > 1]):
            place = part.place(symbol.token)
            if (first := seen.setdefault(symbol.name, place)) is not place:
                yield finding(code, place, reason.format(quote(symbol.name)), (Related(first, "first given here"),))

    return check


def declared(kind: SymbolKind, section: str, code: Code, reason: str) -> FileCheck:
    """Returns a check that every name of this kind is defined in the same file, under `section`."""

    def check(document: Document) -> Iterator[Finding]:
        known = dict.fromkeys(document.names(kind))
        unknown = [(part, use) for part, use in document.uses(kind) if use.must_exist and use.name not in known]
        if unknown and document.knows_all(section):
            for part, use in unknown:
                meant = closest(use.name, known)
                message = reason.format(quote(use.name)) + did_you_mean(meant, "declare it, or name one that is")
                yield finding(code, part.place(use.token), message, remedies=replacements_for(meant))

    return check


def majority_keys(section: str, shape: TableShape) -> FileCheck:
    """Returns a check that asks for a key which older files lack only if most tables of the file have it."""

    names = [key.name for key in shape.keys.values() if key.by_majority]

    def absent(entry: CheckedEntry, _: None) -> Iterator[str]:
        return (name for view in entry.views(section) for name in names if not view.has(name))

    def check(document: Document) -> Iterator[Finding]:
        total = len(list(document.unplaced_items(section)))
        for name in (name for name, times in Counter(document.gather(absent, None)).items() if times * 2 < total):
            for part, item in document.items(section):
                if item.view.lacks(name):
                    place, message = part.place(item.view.table.header), shape.missing_message(name)
                    yield finding(MISSING_KEY, place, message, remedies=(AddKeys((name,)),))

    return check
