"""This module checks that CRITICAL_PAIRS.toml names only rules that exist."""

from collections.abc import Iterator

from circuit_ls.formats.companions.pairs import PAIRS
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.findings import (
    Code,
    DropItem,
    Finding,
)
from circuit_ls.formats.schema.wording import closest, quote
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import misspelt
from circuit_ls.project.snapshot import Project

UNKNOWN_RULE = Code(
    "pair-unknown-rule",
    "No class has this rule, so the engine finds no such pair and refuses the entry.",
    'rules = ["norm", "norm_qaunt"]',
    'rules = ["norm", "norm_quant"]',
    file="CRITICAL_PAIRS.toml",
    severity="warning",
)


@check(PAIRS)
def paired_rules_exist(project: Project, document: Document) -> Iterator[Finding]:
    paths = project.paths_of(FUSIONS)
    rule_files = project.documents(paths)
    known = dict.fromkeys(name for each in rule_files for name in each.names("rule"))
    knows_all = len(rule_files) == len(paths) and all(each.knows_all("rule") for each in rule_files)
    for part, use in document.uses("rule") if knows_all else ():
        if use.name not in known:
            reason, drop = f"no class has the rule {quote(use.name)}", DropItem(whole_table=True)
            yield part.finding(
                misspelt(UNKNOWN_RULE, use.token, reason, closest(use.name, known), "drop this pair", drop)
            )
