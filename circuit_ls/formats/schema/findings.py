"""This module defines what a check reports, and the codes under which it reports."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeVar

from circuit_ls.formats.records import Exemption, Kernel
from circuit_ls.formats.schema.wording import Suggestion, candidates
from circuit_ls.syntax.nodes import Span

Severity = Literal["error", "warning", "info", "hint"]
CODES: dict[str, Code] = {}


class Code:
    """A code is a kind of finding. Creating one enters it in `CODES`, from which the manual's page is generated.

    `good` is a piece of a clean `file`, and writing `bad` in its place gives this code and no other. A `fatal` finding
    leaves nothing to plan with, so it stops the planner whatever its severity is set to.
    """

    def __init__(
        self,
        name: str,
        explanation: str,
        bad: str,
        good: str,
        *,
        file: str,
        severity: Severity = "error",
        fatal: bool = False,
    ) -> None:
        self.name = name
        self.explanation = explanation
        self.bad = bad
        self.good = good
        self.file = file
        self.severity = severity
        self.fatal = fatal
        CODES[name] = self


class Place(NamedTuple):
    path: str
    start: int
    end: int


_Form = TypeVar("_Form")
if TYPE_CHECKING:
    import typing_extensions

    # A bare `Finding` is one at a `Place`. Python's own TypeVar takes a default only from 3.13 on.
    At_co = typing_extensions.TypeVar("At_co", default=Place, covariant=True)
else:
    At_co = TypeVar("At_co", covariant=True)


# A remedy says what would fix a finding. The editor layer turns it into text edits.
class Replace(NamedTuple):
    """This remedy replaces the underlined key or string, or the one `at` characters from it, with `text`."""

    text: str
    at: int = 0
    is_certain: bool = False  # This is true if nothing else can be meant, so that `check --fix` may apply it.


def replacements_for(meant: str | None, at: int = 0) -> tuple[Replace, ...]:
    """Returns a remedy for the suggested word, and one for each that is as near."""
    return tuple(Replace(each, at, isinstance(meant, Suggestion) and meant.is_certain) for each in candidates(meant))


class AddKeys(NamedTuple):
    """This remedy adds keys to the table whose header, key or value is underlined."""

    names: tuple[str, ...]


class DropKey(NamedTuple):
    """This remedy removes the underlined key and its value."""

    name: str


class SwapRange(NamedTuple):
    """This remedy swaps the ends of the underlined range."""

    lo: int
    hi: int


class ListKernel(NamedTuple):
    """This remedy adds the kernel to a family of this manifest."""

    kernel: Kernel
    manifest_path: str


class AddExemption(NamedTuple):
    """This remedy adds an exemption for the rule to this HARDWARE.toml. Its reason is left blank."""

    exemption: Exemption
    hardware_path: str


class SetValue(NamedTuple):
    """This remedy replaces the underlined value."""

    value: object
    title: str = ""


class SetKey(NamedTuple):
    """This remedy sets a key, whose path starts at the entry's item."""

    path: tuple[str, ...]
    value: object


class DropItem(NamedTuple):
    """This remedy removes the underlined item of a list, or the whole `[[table]]` that holds the underline."""

    whole_table: bool = False


class AddHeader(NamedTuple):
    """This remedy adds `[[name]]` above the line of the underlined key."""

    name: str


class Rewrite(NamedTuple):
    """This remedy replaces the text at a place in any file."""

    title: str
    place: Place
    text: str
    is_certain: bool = False


Remedy = (
    Replace
    | AddKeys
    | DropKey
    | SwapRange
    | ListKernel
    | AddExemption
    | SetValue
    | SetKey
    | DropItem
    | AddHeader
    | Rewrite
)


class UnknownKey(NamedTuple):
    name: str
    table_keys: tuple[str, ...]
    required: tuple[str, ...]


class UnknownWord(NamedTuple):
    name: str
    vocabulary: str  # This is "op", "role", "mode", "layer kind" or "format".


# If the engine's source has all of a finding's unknowns, the engine is newer than circuit-ls and the file is right.
Unknown = UnknownKey | UnknownWord


class Related(NamedTuple, Generic[At_co]):
    place: At_co
    message: str


class Finding(NamedTuple, Generic[At_co]):
    """A finding is what any check reports, whether of a registry, a circuit or a plan.

    The user sees it at a `Place`. Until then its place has a form that outlives edits, so that it can be memoized: a
    `Span` within an entry, a `KeyPath` in a circuit file, or the `Anchor` of an entry that a plan names.
    """

    code: str
    severity: Severity
    place: At_co
    message: str
    related: tuple[Related[At_co], ...] = ()
    remedies: tuple[Remedy, ...] = ()
    fatal: bool = False
    unknown: tuple[Unknown, ...] = ()

    def placed(self, place_of: Callable[[At_co], Place]) -> Finding:
        """Returns the finding with each of its places turned into offsets of a file."""
        code, severity, place, message, related, remedies, fatal, unknown = self
        others = tuple(Related(place_of(each.place), each.message) for each in related) if related else ()
        return Finding(code, severity, place_of(place), message, others, remedies, fatal, unknown)


EntryFinding = Finding[Span]  # Its spans count from the start of its entry.


def finding(
    code: Code,
    place: _Form,
    message: str,
    related: tuple[Related[_Form], ...] = (),
    remedies: tuple[Remedy, ...] = (),
    unknown: tuple[Unknown, ...] = (),
) -> Finding[_Form]:
    return Finding(code.name, code.severity, place, message, related, remedies, code.fatal, unknown)
