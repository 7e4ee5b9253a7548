"""This module checks that a rule's microtest is an example that the engine can run."""

from collections.abc import Iterator
from typing import NamedTuple

from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.layout import (
    folder_class,
)
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Code, EntryFinding, Finding
from circuit_ls.formats.schema.wording import near_miss, quote
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import finding_at, misspelt
from circuit_ls.project.lineage import reference_class
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.store import is_full_tree
from circuit_ls.syntax.parser import parse

_EXAMPLES = "crates/gpu-examples"

UNREGISTERED = Code(
    "microtest-unregistered",
    f"Where the checkout has `{_EXAMPLES}/Cargo.toml`, a microtest is the `name` of an `[[example]]` there. "
    "In a checkout with all its sources, that crate also has `examples/<microtest>.rs`.",
    'microtest = "norm_quant_agrees"',
    'microtest = "norm_quant_matches"',
    file="FUSIONS.toml",
    severity="warning",
)


class _Examples(NamedTuple):
    registered: tuple[str, ...]
    files: tuple[str, ...] | None  # This is None in a checkout without its sources.


@check(FUSIONS)
def microtests_are_examples(project: Project, document: Document) -> list[Finding]:
    examples = _examples(project)
    is_tested = examples and folder_class(document.path) == reference_class(project)
    return document.findings(_check_rules, examples) if examples and is_tested else []


@memoized
def _examples(project: Project) -> _Examples | None:
    """Returns the names of the examples, or None if the manifest is absent or broken."""
    text = project.answer(f"{_EXAMPLES}/Cargo.toml")
    if not isinstance(text, str):
        return None
    root, errors = parse(text)
    tables = root.plain().get("example", [])
    if errors or not isinstance(tables, list):
        return None
    names = tuple(str(table["name"]) for table in tables if isinstance(table, dict) and "name" in table)
    return _Examples(names, project.listing(f"{_EXAMPLES}/examples").files if is_full_tree(project) else None)


def _check_rules(entry: CheckedEntry, examples: _Examples) -> Iterator[EntryFinding]:
    for test in filter(None, (rule.node("microtest") for rule in entry.views("rule") if rule.get("numerics"))):
        if test.value not in examples.registered:
            reason = f"no `[[example]]` of `{_EXAMPLES}/Cargo.toml` has the `name` {quote(test.value)}"
            yield misspelt(UNREGISTERED, test, reason, near_miss(test.value, examples.registered), "add one")
        elif examples.files is not None and f"{test.value}.rs" not in examples.files:
            yield finding_at(UNREGISTERED, test, f"there is no file {quote(f'{_EXAMPLES}/examples/{test.value}.rs')}")
