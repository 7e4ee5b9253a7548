"""Checks that relate the entries of one file."""

import logging
from collections.abc import Callable, Iterator

from circuit_ls.registry.document import Document, Part
from circuit_ls.registry.findings import AddKeys, Code, Finding, Place, Related, Respell, finding
from circuit_ls.registry.shapes import Shape
from circuit_ls.registry.shared_codes import MISSING_KEY
from circuit_ls.registry.symbols import Symbol, SymbolKind
from circuit_ls.registry.wording import closest, did_you_mean, quote

FileCheck = Callable[[Document], Iterator[Finding]]


def findings_of(document: Document) -> list[Finding]:
    """Everything that can be said of a file without reading another."""
    found = [part.finding(fault) for part in document.parts for fault in part.checked.faults]
    for check in (_missing_top_level_keys, *document.format.checks):
        try:
            found += check(document)
        except Exception:
            logging.getLogger(__name__).exception("a check of %s failed and was skipped", document.path)
    return found


def first_line(document: Document) -> Place:
    """Where a fault of the file as a whole is shown."""
    start = int(document.text.startswith("\ufeff"))
    line = document.text[start : start + 200].split("\n", 1)[0].split("\r", 1)[0]
    return Place(document.path, start, start + len(line))


def _missing_top_level_keys(document: Document) -> Iterator[Finding]:
    shape = document.format.shape
    for name in shape.required:
        if document.lacks(name):
            yield finding(MISSING_KEY, first_line(document), shape.missing_message(name), remedies=(AddKeys((name,)),))


def unique(kind: SymbolKind, code: Code, problem: str) -> FileCheck:
    """No name of this kind is defined twice. `problem` has a `{}` for the name."""

    def check(document: Document) -> Iterator[Finding]:
        seen: dict[str, tuple[Part, Symbol]] = {}
        for part in document.parts:
            for symbol in part.checked.definitions:
                if symbol.kind != kind:
                    continue
                if first := seen.get(symbol.name):
                    related = Related(first[0].place(first[1].token), "first given here")
                    yield finding(code, part.place(symbol.token), problem.format(quote(symbol.name)), (related,))
                else:
                    seen[symbol.name] = (part, symbol)

    return check


def declared(kind: SymbolKind, section: str, code: Code, problem: str) -> FileCheck:
    """Every name of this kind is defined in the same file, under `section`."""

    def check(document: Document) -> Iterator[Finding]:
        uses = [(part, use) for part in document.parts for use in part.checked.uses(kind)]
        known = document.definitions.get(kind, {}) if uses else {}
        unknown = [(part, use) for part, use in uses if use.name not in known]
        if unknown and document.is_sound(section):
            for part, use in unknown:
                meant = closest(use.name, known)
                message = problem.format(quote(use.name)) + did_you_mean(meant, "declare it, or name one that is")
                yield finding(code, part.place(use.token), message, remedies=(Respell(meant),) if meant else ())

    return check


def majority_keys(section: str, shape: Shape) -> FileCheck:
    """Keys that older files lack altogether are asked for only where most tables have them."""

    def check(document: Document) -> Iterator[Finding]:
        items = document.items(section)
        for name in (key.name for key in shape.keys.values() if key.by_majority):
            without = [(part, item.view) for part, item in items if name not in item.view.table.value]
            if len(without) * 2 < len(items):
                for part, view in without:
                    if view.lacks(name):
                        place, message = part.place(view.table.header), shape.missing_message(name)
                        yield finding(MISSING_KEY, place, message, remedies=(AddKeys((name,)),))

    return check
