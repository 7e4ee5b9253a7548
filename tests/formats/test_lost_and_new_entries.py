"""A lost header costs one error, and an entry that is being written causes no finding elsewhere."""

import re

import pytest

from circuit_ls.ide.diagnostics import findings_in
from circuit_ls.ide.edits import changed_texts
from circuit_ls.ide.fixes.fixes import fixes_for
from tests.checking import DEVICES, FAMILIES, FUSIONS, HARDWARE, brief, check, replaced, text_of, with_texts


@pytest.mark.parametrize(
    ("path", "header"),
    [
        (FAMILIES, "[[family]]"),
        (FAMILIES, "[[family.point]]"),
        (FAMILIES, "[[family.workspace]]"),
        (FAMILIES, "[[family.evidence]]"),
        (FAMILIES, "[[family.discover]]"),
        (FAMILIES, "[[reduction]]"),
        (DEVICES, "[[device]]"),
        (FUSIONS, "[[rule]]"),
        (FUSIONS, "[[runtime]]"),
        (HARDWARE, "[[tensor_core_policy.exempt]]"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_lost_header_is_one_error_on_the_key_below_it(path, header, newline):
    text = text_of(path).replace("\n", newline)
    for match in re.finditer(re.escape(header + newline), text):
        texts = {path: text[: match.start()] + text[match.end() :]}
        [found] = check(texts)
        assert (found.severity, found.line) == ("error", text.count("\n", 0, match.start()) + 1)
        assert header in found.message
        project = with_texts(texts)
        [(fix, _)] = fixes_for(project, findings_in(project, path))
        assert changed_texts(project, fix.changes) == {path: text}


@pytest.mark.parametrize("broken", ["[[schema]]", "[[{}.rule]]", "[[]]"])
def test_a_broken_header_is_underlined_itself(broken):
    above, _, below = text_of(FUSIONS).partition("[[rule]]")
    found = check({FUSIONS: above + broken + below})
    assert [(each.code, each.line) for each in found] == [("toml-syntax", above.count("\n") + 1)]


FAMILY = '[[family]]\nid = "new"\ndescription = "New."\nop = [{ op = "all_reduce" }]\nkernels = ["new::one"]\n'
EXEMPTION = '[[tensor_core_policy.exempt]]\nops = ["linear"]\nmodes = ["verify"]\nrows = [1, 8]\nkernels = ["a::b"]\n'
RULE = '[[rule]]\nid = "new"\npriority = 1\n'


@pytest.mark.parametrize(
    ("path", "entry", "staying"),
    [
        (FAMILIES, FAMILY, {"remove-unknown-rule"}),
        (HARDWARE, EXEMPTION, {"kernel-in-no-family", "remove-unknown-rule"}),
        (FUSIONS, RULE, {"policy-violation", "kernel-in-no-family"}),
    ],
)
def test_typing_an_entry_hides_only_the_findings_that_it_could_answer(path, entry, staying):
    rules = text_of(FUSIONS).replace('module = "sum"', 'module = "stranger"').replace("[1, 4]", "[1, 32]")
    texts = {FUSIONS: rules, "kernels/child/common/FUSIONS.toml": 'schema = 1\ninherits = "base"\nremove = ["gone"]\n'}
    standing = brief(check(texts))
    assert [code for code, _ in standing] == ["policy-violation", "kernel-in-no-family", "remove-unknown-rule"]
    for end in range(len(entry)):
        found = check(texts, {path: (texts.get(path) or text_of(path)) + "\n" + entry[:end]})
        assert {each.code for each in found} >= staying, entry[:end]
        assert set(brief(each for each in found if each.path != path)) <= set(standing), entry[:end]


def test_a_missing_key_beside_a_syntax_error_crashes_no_check():
    text = replaced(FUSIONS, "api =", "ai =")[FUSIONS].replace("[[runtime]]", "[runtime]]", 1)
    assert {each.code for each in check({FUSIONS: text})} == {"unknown-key", "toml-syntax"}
