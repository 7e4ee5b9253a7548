"""This module checks that ROUTING-AUDIT.md has the right row for each rule, and no other rows."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from circuit_ls.formats.companions.audit import HEADING, AuditRow, AuditTable, audit_table, cells_of, right_row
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
    EntryFinding,
    Finding,
    Place,
    Rewrite,
    finding,
)
from circuit_ls.formats.schema.wording import quote
from circuit_ls.project.checks import check, text_check
from circuit_ls.project.checks.entries import finding_at
from circuit_ls.project.lineage import reference_class
from circuit_ls.project.memo import memoized
from circuit_ls.project.overlays import overlaid
from circuit_ls.project.snapshot import Project

_OWN_CELLS = 3  # These cells are the id, the numerics and the citation.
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
    f"A rule's row in `{AUDIT_PATH}` repeats its `numerics`, `lever` and `cite` exactly. The fix rewrites those "
    "cells, and keeps any further ones.",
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
    rows: Mapping[str, AuditRow]  # This holds the first row of each id.


@memoized
def _audit(project: Project) -> _Audit | None:
    """Returns None if there is no such file, or if it has no table."""
    text = project.answer(AUDIT_PATH)
    if not isinstance(text, str) or not (table := audit_table(text)):
        return None
    return _Audit(text, table, {row.id: row for row in reversed(table.rows)})


def _right_row(rule: View) -> str | None:
    """Returns None while an error hides a part of the row."""
    name, numerics, cite = map(rule.get, ("id", "numerics", "cite"))
    lever = rule.get("lever") if numerics == "differs" else ""
    return None if None in (name, numerics, lever, cite) else right_row(name, numerics, lever, cite)


@check(FUSIONS)
def rules_have_their_rows(project: Project, document: Document) -> list[Finding]:
    audit = _audit(project)
    is_audited = audit and folder_class(document.path) == reference_class(project)
    return document.findings(_check_rules, audit) if audit and is_audited else []


def _check_rules(entry: CheckedEntry, audit: _Audit) -> Iterator[EntryFinding]:
    for rule in entry.views("rule"):
        right, name = _right_row(rule), rule.get("id")
        if right is None:
            continue
        row, end = audit.rows.get(name), audit.table.end
        # A citation of several lines cannot be a row, since it would end the table.
        is_one_line = "\n" not in right and "\r" not in right
        if row is None:
            title, place = f"Add the row of {quote(name)} to ROUTING-AUDIT.md", Place(AUDIT_PATH, end, end)
            remedies = [Rewrite(title, place, audit.table.newline + right, is_certain=True)] if is_one_line else []
            yield finding_at(
                MISSING_ROW, rule.table.value["id"], f"`{AUDIT_PATH}` has no row for {quote(name)}", *remedies
            )
        elif not row.text.startswith(right) and right not in audit.text:
            key, remedies = _differing_key(rule, row), [_updated(row, right)] if is_one_line else []
            message = f"the row of {quote(name)} in `{AUDIT_PATH}` does not have this {quote(key)}"
            yield finding_at(STALE_ROW, rule.table.value[key], message, *remedies)


def _updated(row: AuditRow, right: str) -> Rewrite:
    """Replaces the cells that repeat the rule, and keeps the columns that a person has added after them."""
    old, new = cells_of(row.text.rstrip()), cells_of(right)[:-1]
    # A bar inside a citation looks like the end of its cell, so the row tells where that ends only if it has none.
    has_bar = len(new) > _OWN_CELLS
    is_same_cite = old[2 : len(new)] == new[2:]
    kept = old[len(new) if is_same_cite else _OWN_CELLS :]
    pairs = zip(map(str.strip, old), map(str.strip, new), strict=False)
    has_remark = any(cell.startswith(f"{value} ") for cell, value in pairs)
    is_certain = not has_remark and (is_same_cite or not has_bar or not any(kept))
    place = Place(AUDIT_PATH, row.span.start, row.span.start + len(row.text.rstrip()))
    return Rewrite(f"Update the row of {quote(row.id)} in ROUTING-AUDIT.md", place, right + "|".join(kept), is_certain)


def _differing_key(rule: View, row: AuditRow) -> str:
    *_, numerics, cite = ["", *row.text.rstrip().split("|", 3)]
    if not cite.startswith(f" {rule.get('cite')} |"):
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
    files, seen = project.rule_documents(folder_class(document.path)), set()
    rules, knows_all = overlaid(files, "rule"), all(file.knows_all("rule") for file in files)
    for row in audit.table.rows:
        if row.id in seen or (knows_all and row.id not in rules):
            reason = "already has a row" if row.id in seen else f"is no rule of {quote(document.path)}"
            # The removal takes the line ending before the row, because a last line has none after it.
            start = row.span.start - (2 if text.endswith("\r\n", 0, row.span.start) else 1)
            remedy = Rewrite(f"Remove the row of {quote(row.id)}", Place(AUDIT_PATH, start, row.span.end), "")
            yield finding(
                UNKNOWN_RULE, Place(AUDIT_PATH, *row.id_span), f"{quote(row.id)} {reason}", remedies=(remedy,)
            )
        seen.add(row.id)


def _no_table(text: str, rules: Document) -> Finding:
    """Returns one finding for the missing table, in place of one on every rule."""
    rows = filter(None, (_right_row(item.view) for item in rules.unplaced_items("rule")))
    lines = [
        *([""] if text.endswith("\n") else ["", ""] if text else []),
        f"{HEADING} Citation |",
        "|---|---|---|",
        *rows,
        "",
    ]
    table = ("\r\n" if "\r\n" in text else "\n").join(lines)
    remedy = Rewrite("Add the table", Place(AUDIT_PATH, len(text), len(text)), table)
    message = f"no line begins {quote(HEADING)}, so the engine finds no table with the rules' rows"
    return finding(MISSING_ROW, Place(AUDIT_PATH, 0, 0), message, remedies=(remedy,))
