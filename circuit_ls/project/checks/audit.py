"""ROUTING-AUDIT.md has the right row for each rule, and no other."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from circuit_ls.formats.companions.audit import HEADING, AuditTable, Row, audit_table, right_row
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.layout import (
    AUDIT_PATH,
    folder_class,
    fusions_path,
)
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import (
    Code,
    Fault,
    Finding,
    Place,
    Rewrite,
    finding,
)
from circuit_ls.formats.schema.wording import quote
from circuit_ls.project.checks import check, text_check
from circuit_ls.project.checks.entries import fault
from circuit_ls.project.lineage import reference_class
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project

_code = partial(Code, file="FUSIONS.toml", severity="warning")

MISSING_ROW = _code(
    "audit-missing-row",
    f"Where the checkout has `{AUDIT_PATH}`, its table has a row for each rule. The fix adds the row.",
    'launches = [{ module = "scan", func = "step", times = "per_seq" }]\n\n'
    '[[rule]]\nid = "copy"\npattern = [{ op = "embed" }]\nkernels = []\nrepeat = "once"\nemitter = "embed_rows"\n'
    'rows = [1, 1]\nmodes = ["draft"]\nnumerics = "reference"\npriority = 10\ncite = "the host"',
    'launches = [{ module = "scan", func = "step", times = "per_seq" }]',
)
STALE_ROW = _code(
    "audit-stale-row",
    f"A rule's row in `{AUDIT_PATH}` repeats its `numerics`, `lever` and `cite` exactly. The fix rewrites the row.",
    'cite = "the host copies each row"',
    'cite = "the host copies rows"',
)
UNKNOWN_RULE = _code(
    "audit-unknown-rule",
    "The table has one row for each rule, and no others. The fix removes the row.",
    "| `retired` | reference | the host |\n| `embed` |",
    "| `embed` |",
    file="ROUTING-AUDIT.md",
)


class _Audit(NamedTuple):
    text: str
    table: AuditTable
    rows: Mapping[str, Row]  # the first of each id


@memoized
def _audit(project: Project) -> _Audit | None:
    """None if there is no such file, or it has no table."""
    text = project.answer(AUDIT_PATH)
    if not isinstance(text, str) or not (table := audit_table(text)):
        return None
    return _Audit(text, table, {row.id: row for row in reversed(table.rows)})


def _right_row(rule: View) -> str | None:
    """None while a fault hides a part of it."""
    name, numerics, cite = map(rule.get, ("id", "numerics", "cite"))
    lever = rule.get("lever") if numerics == "differs" else ""
    return None if None in (name, numerics, lever, cite) else right_row(name, numerics, lever, cite)


@check(FUSIONS)
def rules_have_their_rows(project: Project, document: Document) -> list[Finding]:
    audit = _audit(project)
    is_audited = audit and folder_class(document.path) == reference_class(project)
    return document.findings(_check_rules, audit) if audit and is_audited else []


def _check_rules(entry: CheckedEntry, audit: _Audit) -> Iterator[Fault]:
    for rule in entry.views("rule"):
        right, name = _right_row(rule), rule.get("id")
        if right is None:
            continue
        row, end = audit.rows.get(name), audit.table.end
        if row is None:
            remedies = _rewrite(
                f"Add the row of {quote(name)} to ROUTING-AUDIT.md", end, end, audit.table.newline, right
            )
            yield fault(MISSING_ROW, rule.table.value["id"], f"`{AUDIT_PATH}` has no row for {quote(name)}", *remedies)
        elif not row.text.startswith(right) and right not in audit.text:
            key, start = _differing_key(rule, row), row.span.start
            title = f"Update the row of {quote(name)} in ROUTING-AUDIT.md"
            remedies = _rewrite(title, start, start + len(row.text.rstrip()), "", right)
            message = f"the row of {quote(name)} in `{AUDIT_PATH}` does not have this {quote(key)}"
            yield fault(STALE_ROW, rule.table.value[key], message, *remedies)


def _rewrite(title: str, start: int, end: int, newline: str, row: str) -> list[Rewrite]:
    """A citation of several lines cannot be a row: it would end the table."""
    return [] if "\n" in row or "\r" in row else [Rewrite(title, Place(AUDIT_PATH, start, end), newline + row)]


def _differing_key(rule: View, row: Row) -> str:
    *_, numerics, cite = ["", *row.text.rstrip().split("|", 3)]
    if cite != f" {rule.get('cite')} |":
        return "cite"
    return "lever" if rule.get("numerics") == "differs" and numerics.startswith(" differs") else "numerics"


@text_check(AUDIT_PATH)
def rows_have_their_rules(project: Project) -> Iterator[Finding]:
    text, name = project.answer(AUDIT_PATH), reference_class(project)
    document = project.document(fusions_path(name)) if name else None
    if not isinstance(text, str) or document is None:
        return
    audit = _audit(project)
    if audit is None:
        yield _no_table(text, document)
        return
    rules, seen = document.name_set("rule"), set()
    for row in audit.table.rows:
        if row.id in seen or not (row.id in rules or document.may_define("rule", row.id)):
            problem = "already has a row" if row.id in seen else f"is no rule of {quote(document.path)}"
            # With the line ending before it, which a last line has too.
            start = row.span.start - (2 if text.endswith("\r\n", 0, row.span.start) else 1)
            remedy = Rewrite(f"Remove the row of {quote(row.id)}", Place(AUDIT_PATH, start, row.span.end), "")
            yield finding(
                UNKNOWN_RULE, Place(AUDIT_PATH, *row.id_span), f"{quote(row.id)} {problem}", remedies=(remedy,)
            )
        seen.add(row.id)


def _no_table(text: str, rules: Document) -> Finding:
    """One finding, in place of one on every rule."""
    rows = filter(None, (_right_row(item.view) for item in rules.unplaced_items("rule")))
    lines = [
        *([""] if text.endswith("\n") else ["", ""] if text else []),
        f"{HEADING} Citation |",
        "|---|---|---|",
        *rows,
        "",
    ]
    table = ("\r\n" if "\r\n" in text else "\n").join(lines)
    remedy = Rewrite("Add the table", Place(AUDIT_PATH, len(text), len(text)), table, is_certain=False)
    message = f"no line begins {quote(HEADING)}, so the engine finds no table with the rules' rows"
    return finding(MISSING_ROW, Place(AUDIT_PATH, 0, 0), message, remedies=(remedy,))
