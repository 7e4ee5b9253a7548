"""Agreement with the engine on its own files."""

import json
import re
from collections import Counter

import pytest

from circuit_ls.ide.diagnostics import all_codes
from tests import needs
from tests.checking import added, check, pristine, replaced, seen, text_of

CASES_PATH = needs.SHARED / "spec" / "error-cases.json"
CASES = json.loads(CASES_PATH.read_text("utf-8")) if CASES_PATH.exists() else [None]


@pytest.fixture(scope="module")
def spec(shared):
    return (shared / "spec" / "registries.md").read_text("utf-8")


@pytest.fixture(scope="module")
def known(corpus):
    return seen(pristine(corpus))


def test_every_documented_code_exists_at_its_severity(spec):
    tables = re.findall(r"^\| code \|.*?\n\n", spec, re.MULTILINE | re.DOTALL)
    rows = [row for table in tables for row in re.findall(r"^\| `([a-z-]+)`( W)? \|", table, re.MULTILINE)]
    assert len(rows) == 130
    assert {name: all_codes()[name].severity for name, _ in rows} == {
        name: "warning" if mark else "error" for name, mark in rows
    }


def test_the_clean_corpus_has_exactly_the_known_warnings(spec, known):
    rows = re.findall(r"^\| `(\S+::\S+)` \| ([0-9 ]+) \|$", spec, re.MULTILINE)
    expected = [("kernel-in-no-family", int(line), kernel) for kernel, lines in rows for line in lines.split()]
    expected.append(("policy-violation", 1613, "lm_head_bf16_gemm"))
    found = [(each.code, each.line, each.message.split("`")[1]) for each in known]
    assert Counter(found) == Counter(expected)
    assert len(found) == 61
    assert {(each.path, each.severity) for each in known} == {("kernels/gb10/common/FUSIONS.toml", "warning")}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case and case["code"])
def test_one_fault_gives_one_diagnostic(corpus, known, case):
    path = case["file"]
    edit = replaced(path, case["find"], case["replace"], corpus)
    edited_at = text_of(path, corpus).index(case["find"])
    marks = (match.start() for match in re.finditer(re.escape(case["at"]), edit[path]))
    line = edit[path].count("\n", 0, min(marks, key=lambda start: abs(start - edited_at))) + 1
    [new] = added(known, check(edit, root=corpus))
    assert (new.code, new.path, new.line) == (case["code"], path, line)
    assert case["mentions"] in new.message
