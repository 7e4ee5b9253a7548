"""This module checks that citations lead to the lines and measurements that they name."""

from collections.abc import Iterator, Mapping
from functools import partial

from circuit_ls.formats.citations import Citation, citations_in, line_citation
from circuit_ls.formats.companions.measurements import MEASUREMENT
from circuit_ls.formats.families.file import FAMILIES
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.layout import MEASUREMENTS_PATH
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Code, EntryFinding, Finding, Remedy, Replace, finding
from circuit_ls.formats.schema.wording import closest, quote
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import finding_at, looked_up, misspelt
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.store import is_full_tree
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="KERNEL_FAMILIES.toml", severity="warning")

UNRESOLVED = Code(
    "cite-unresolved",
    "A rule cites a line past the end of a file; or, in a checkout with a Cargo.toml, a file that is not there.",
    'cite = "crates/layers/norm.rs:900"',
    'cite = "crates/layers/norm.rs:2"',
    file="FUSIONS.toml",
    severity="warning",
)
STALE = _code(
    "legacy-cite-stale",
    "A legacy path cites one line as `path:line`, and that line holds the text of `holds`.",
    'cite = "crates/layers/norm.rs:1"',
    'cite = "crates/layers/norm.rs:3"',
)
UNKNOWN_MEASUREMENT = _code(
    "evidence-unknown-measurement",
    f"A measurement is `<kernel> @ <regime>`. Where the checkout has `{MEASUREMENTS_PATH}`, it is a row of that file.",
    'measurement = "gemm::tile"',
    'measurement = "gemm::tile @ decode"',
)

_MOST_NAMED = 8
_MISSING = -1


@check(FUSIONS)
def rule_citations_resolve(project: Project, document: Document) -> list[Finding]:
    return document.findings(_check_rules, looked_up(project, document.path, _cited_paths, _line_count))


def _cites(entry: CheckedEntry) -> Iterator[TomlNode]:
    return filter(None, (rule.node("cite") for rule in entry.views("rule")))


def _cited_paths(entry: CheckedEntry, _: None) -> Iterator[str]:
    return (citation.path for cite in _cites(entry) for citation in citations_in(cite.value))


def _line_count(project: Project, path: str) -> int | None:
    """Returns None where nothing can be said of the file."""
    text = project.answer(path)
    if isinstance(text, str):
        return text.count("\n") + bool(text[-1:].strip("\n"))
    return _MISSING if text is None and is_full_tree(project) else None


def _check_rules(entry: CheckedEntry, line_counts: Mapping[str, int | None]) -> Iterator[EntryFinding]:
    for cite in _cites(entry):
        reasons = (_unresolved(citation, line_counts[citation.path]) for citation in citations_in(cite.value))
        if named := [*dict.fromkeys(filter(None, reasons))][:_MOST_NAMED]:
            yield finding_at(UNRESOLVED, cite, f"in this `cite`, {'; '.join(named)}")


def _unresolved(citation: Citation, line_count: int | None) -> str | None:
    if line_count == _MISSING:
        return f"there is no file {quote(citation.path)}"
    if line_count is not None and citation.last_line > line_count:
        return f"line {citation.last_line} is past the end of {quote(citation.path)}, which has {line_count} lines"
    return None


@check(FAMILIES)
def legacy_citations_hold(project: Project, document: Document) -> Iterator[Finding]:
    for part, path in document.items("legacy_path"):
        if (cite := path.view.node("cite")) and (reason := _stale(project, cite.value, path.view.get("holds"))):
            yield finding(STALE, part.place(cite), reason[0], remedies=reason[1])


@memoized
def _stale(project: Project, cite: str, holds: str | None) -> tuple[str, tuple[Remedy, ...]] | None:
    citation = line_citation(cite)
    if citation is None:
        return f"the `cite` {quote(cite)} must end in `:<line>`, counted from 1", ()
    text, cited = project.answer(citation.path), citation.last_line
    if text is None and is_full_tree(project):
        return f"this `cite` names {quote(citation.path)}, and there is no such file", ()
    if not isinstance(text, str) or holds is None:
        return None
    holding = [number for number, line in enumerate(text.split("\n"), 1) if holds in line]
    if cited in holding:
        return None
    nearest = min(holding, key=lambda number: abs(number - cited), default=None)
    remedies = (Replace(f"{citation.path}:{nearest}", is_certain=len(holding) == 1),) if nearest else ()
    return (
        f"{quote(cite)} does not hold {quote(holds)}; {f'line {nearest}' if nearest else 'no other line'} does",
        remedies,
    )


@check(FAMILIES)
def measurements_exist(project: Project, document: Document) -> list[Finding]:
    return document.findings(_check_measurements, _measurements(project))


@memoized
def _measurements(project: Project) -> Mapping[str, None] | None:
    """Returns the names of the measurements, or None if the file is absent or one of its rows has an error."""
    document = project.document(MEASUREMENTS_PATH)
    return dict.fromkeys(document.names(MEASUREMENT)) if document and document.knows_all("m") else None


def _check_measurements(entry: CheckedEntry, known: Mapping[str, None] | None) -> Iterator[EntryFinding]:
    for use in (symbol for symbol in entry.symbols if symbol.kind == MEASUREMENT):
        if " @ " not in use.name:
            message = f"the `measurement` {quote(use.name)} is not `<kernel> @ <regime>`"
            yield finding_at(UNKNOWN_MEASUREMENT, use.token, message)
        elif known is not None and use.name not in known:
            reason = f"{quote(use.name)} is not a row of `{MEASUREMENTS_PATH}`"
            yield misspelt(UNKNOWN_MEASUREMENT, use.token, reason, closest(use.name, known))
