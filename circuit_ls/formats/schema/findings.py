"""What a check reports, and the codes it reports under."""

from __future__ import annotations

from typing import Literal, NamedTuple

from circuit_ls.formats.records import Exemption, Kernel
from circuit_ls.formats.schema.wording import Suggestion, candidates
from circuit_ls.syntax.nodes import Span

Severity = Literal["error", "warning", "info", "hint"]
CODES: dict[str, Code] = {}


class Code:
    """A kind of finding. Making one enters it in `CODES`, from which the manual's page is generated.

    `good` is a piece of a clean `file`; writing `bad` in its place gives this code and no other.
    A `fatal` fault leaves nothing to plan with, so it stops the planner whatever its severity is set to.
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


# A check says what would mend its finding; the editor layer turns that into text edits.
class Respell(NamedTuple):
    """The underlined key or string, or the one at `at` characters from it, should read `text`."""

    text: str
    at: int = 0
    is_certain: bool = False  # whether the text can mean nothing else, so that `check --fix` may apply it


def respelt_as(meant: str | None, at: int = 0) -> tuple[Respell, ...]:
    """Returns a remedy for the suggested word, and one for each that is as near."""
    return tuple(Respell(each, at, isinstance(meant, Suggestion) and meant.is_certain) for each in candidates(meant))


class AddKeys(NamedTuple):
    """The table whose header, key or value is underlined needs these keys."""

    names: tuple[str, ...]


class DropKey(NamedTuple):
    """The underlined key should go, with its value."""

    name: str


class SwapRange(NamedTuple):
    """The underlined range has its ends the wrong way round."""

    lo: int
    hi: int


class ListKernel(NamedTuple):
    """The kernel belongs in a family of this manifest."""

    kernel: Kernel
    manifest_path: str


class AddExemption(NamedTuple):
    """This exemption, in this HARDWARE.toml, would excuse the rule. Its reason is left blank."""

    exemption: Exemption
    hardware_path: str


class SetValue(NamedTuple):
    """The underlined value should be this one."""

    value: object
    title: str = ""


class SetKey(NamedTuple):
    """This key, counted from the entry's item, should have this value."""

    path: tuple[str, ...]
    value: object


class DropItem(NamedTuple):
    """The underlined item of a list should go, or the whole `[[table]]` that holds the underline."""

    whole_table: bool = False


class AddHeader(NamedTuple):
    """The line of the underlined key needs `[[name]]` above it."""

    name: str


class Rewrite(NamedTuple):
    """This place, in any file, should hold exactly this text."""

    title: str
    place: Place
    text: str
    is_certain: bool = False


Remedy = (
    Respell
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
    vocabulary: str  # "op", "role", "mode", "layer kind" or "format"


# A finding with these is no fault if the engine's source has them all: the engine is then newer than we are.
Unknown = UnknownKey | UnknownWord


class Related(NamedTuple):
    place: Place
    message: str


class Fault(NamedTuple):
    """A finding whose spans count from the start of its entry, so that it outlives edits elsewhere."""

    code: Code
    span: Span
    message: str
    remedies: tuple[Remedy, ...] = ()
    other: tuple[Span, str] | None = None
    fatal: bool = False
    unknown: tuple[Unknown, ...] = ()


class Finding(NamedTuple):
    code: str
    severity: Severity
    place: Place
    message: str
    related: tuple[Related, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    fatal: bool = False
    unknown: tuple[Unknown, ...] = ()


def finding(
    code: Code, place: Place, message: str, related: tuple[Related, ...] = (), remedies: tuple[Remedy, ...] = ()
) -> Finding:
    return Finding(code.name, code.severity, place, message, related, remedies, code.fatal)
