"""Runs the bad and good example that the manual shows for each code."""

import re

import pytest

from circuit_ls.ide.diagnostics import all_codes
from circuit_ls.project.findings import checked_paths
from tests.checking import addition, check, text_of, with_texts
from tests.generated_pages import PAGES
from tests.ide.plans.planned import PLAN_CODES

# The examples for circuit files and for plans are run beside those layers.
CODES = [
    code
    for code in all_codes().values()
    if code.good and not code.file.startswith("circuits/") and code.name not in PLAN_CODES
]


ADDITIONS = [{}, *map(addition, ("audit", "companions", "sources"))]


@pytest.mark.parametrize("added", ADDITIONS)
def test_the_good_examples_are_clean(added):
    assert check(added) == []


@pytest.mark.parametrize("code", CODES, ids=lambda code: code.name)
def test_the_bad_example_gives_its_code_and_no_other(code):
    outcomes = (
        [each.code for each in check(added, {path: text[: match.start()] + code.bad + text[match.end() :]})]
        for added in ADDITIONS
        for path in checked_paths(with_texts(added))
        if path.endswith(code.file)
        for text in [added.get(path) or text_of(path)]
        for match in re.finditer(re.escape(code.good), text)
    )
    assert [code.name] in outcomes


def test_only_what_no_edit_of_the_file_can_cause_lacks_an_example():
    assert {code.name for code in all_codes().values() if not code.good} == {
        *("unreadable-file", "too-many-findings", "check-crashed", "newer-key", "newer-word", "kernel-unchecked")
    }


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_generated_pages_are_current(path):
    assert path.read_text("utf-8") == PAGES[path](), "run `make docs`"
