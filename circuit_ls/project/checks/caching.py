"""Runs a cross-file check entry by entry, so that its cost follows the edit."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from circuit_ls.project.snapshot import Project
from circuit_ls.registry.checking import Token, span_of
from circuit_ls.registry.document import CheckedEntry, Document
from circuit_ls.registry.findings import Code, Fault, Finding, Remedy

C = TypeVar("C")


def by_entry(
    project: Project, document: Document, check: Callable[[CheckedEntry, C], Iterable[Fault]], context: C
) -> list[Finding]:
    """`check` reads only the entry and the context. An entry is checked again when either is another object."""
    return project.remember(
        (check, document.path),
        (document, _Identity(context)),
        lambda: [part.finding(fault) for part in document.parts for fault in part.checked.derive(check, context)],
    )


def fault(code: Code, at: Token, message: str, *remedies: Remedy) -> Fault:
    return Fault(code, span_of(at), message, remedies)


class _Identity:
    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value
