"""This module describes circuit-ls.toml, and applies the severities that it and the editor's settings give to codes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, cast

from circuit_ls.formats.layout import CONFIG_PATH
from circuit_ls.formats.schema.document import Document, Format
from circuit_ls.formats.schema.findings import CODES, Code, Finding, Severity
from circuit_ls.formats.schema.shapes import TableShape, optional
from circuit_ls.formats.schema.types import MapOf, Word
from circuit_ls.formats.time_constants import EXPECTED_TIME

Level = Severity | Literal["off"]
Levels = Mapping[str, Level]

UNKNOWN_CODE = Code(
    "config-unknown-code",
    "`[severity]` names a code that this version of circuit-ls does not have, so the line has no effect.",
    'cite-unresolve = "error"',
    'cite-unresolved = "warning"',
    file=CONFIG_PATH,
    severity="warning",
)
BAD_SEVERITY = Code(
    "config-bad-severity",
    "A code is set to one of four severities, or switched off.",
    'cite-unresolved = "ignore"',
    'cite-unresolved = "warning"',
    file=CONFIG_PATH,
)

LEVELS = {
    "error": "Fails `circuit-ls check`.",
    "warning": "Shown, and fails nothing.",
    "info": "Shown as information.",
    "hint": "Shown faintly.",
    "off": "Not shown.",
}


class _CodeName(Word):
    """This type accepts any code name. Higher layers add codes on import, so a later check looks the name up."""

    def __init__(self) -> None:
        super().__init__(UNKNOWN_CODE, _Explanations(), lambda _: True, "a diagnostic code")


class _Explanations(Mapping[str, str]):
    def __getitem__(self, name: str) -> str:
        return CODES[name].explanation

    def __iter__(self) -> Iterator[str]:
        return iter(CODES)

    def __len__(self) -> int:
        return len(CODES)


_SEVERITY = optional("severity", MapOf(Word(BAD_SEVERITY, LEVELS), _CodeName()), "The severity of each code listed.")
CONFIG = Format(
    CONFIG_PATH,
    TableShape(CONFIG_PATH, [_SEVERITY, EXPECTED_TIME]),
    {"severity": dict, "expected_time": dict},
    loaders=(),
)


def levels_in(document: Document | None) -> dict[str, Level]:
    items = document.items("severity") if document else []
    return valid_levels({name: item.view.get(name) for _, item in items for name in item.view.table.value})


def valid_levels(stated: Mapping[str, object]) -> dict[str, Level]:
    return {code: cast(Level, level) for code, level in stated.items() if isinstance(level, str) and level in LEVELS}


def leveled(findings: Iterable[Finding], levels: Levels) -> list[Finding]:
    if not levels:
        return list(findings)
    stated = ((each, levels.get(each.code, each.severity)) for each in findings)
    return [each._replace(severity=level) for each, level in stated if level != "off"]
