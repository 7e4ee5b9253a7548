"""The fixes for ROUTING-AUDIT.md write the right row, and touch no other byte."""

import pytest

from circuit_ls.project.findings import file_findings
from tests.checking import FUSIONS, addition, brief, check, replaced, with_texts

AUDIT = "kernels/circuits/ROUTING-AUDIT.md"
TABLE = addition("audit")[AUDIT]
LAST_ROW = "| `reduce` | reference | two ranks swap halves |"
FORMS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "only the table, with a bom": lambda text: "\ufeff" + text[text.index("| Rule") : text.index("\n\nRoutes")],
}


def fixed(texts):
    project, text = with_texts(texts), texts[AUDIT]
    rewrites = [each.remedies[0] for path in (FUSIONS, AUDIT) for each in file_findings(project, path)]
    for _, (path, start, end), new, _ in sorted(rewrites, key=lambda each: each.place, reverse=True):
        assert path == AUDIT
        text = text[:start] + new + text[end:]
    assert check(texts, {AUDIT: text}) == []
    return text


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (f"\n{LAST_ROW}", "", [("audit-missing-row", '"reduce"')]),
        (LAST_ROW, f"{LAST_ROW}\n{LAST_ROW}", [("audit-unknown-rule", "reduce")]),
        ("| `embed`", "| `gone` | reference | a \\| b |\n| `embed`", [("audit-unknown-rule", "gone")]),
        ("`reduce`", "`reduse`", [("audit-missing-row", '"reduce"'), ("audit-unknown-rule", "reduse")]),
        ("swap halves", "swap", [("audit-stale-row", '"two ranks swap halves"')]),
        ("(fast_scan)", "(slow_scan)", [("audit-stale-row", '"fast_scan"')]),
        ("| bit_identical", "| reference", [("audit-stale-row", '"bit_identical"')]),
    ],
)
def test_the_fixes_restore_the_file(form, old, new, found):
    texts = {AUDIT: form(TABLE.replace(old, new))}
    assert brief(check(texts)) == found
    assert fixed(texts) == form(TABLE)


def test_a_bar_in_a_citation_is_not_escaped():
    texts = {AUDIT: TABLE, **replaced(FUSIONS, "swap halves", "swap (a | b)")}
    assert fixed(texts) == TABLE.replace("swap halves", "swap (a | b)")


def test_a_citation_of_several_lines_is_offered_no_row():
    project = with_texts({AUDIT: TABLE, **replaced(FUSIONS, "swap halves", "swap\\nhalves")})
    assert [(each.code, each.remedies) for each in file_findings(project, FUSIONS)] == [("audit-stale-row", ())]


@pytest.mark.parametrize("text", ["", "# Audit", "# Audit\r\n"])
def test_a_file_with_no_table_is_one_finding(text):
    assert [each.code for each in check({AUDIT: text})] == ["audit-missing-row"]
    assert fixed({AUDIT: text}).startswith(text)


@pytest.mark.parametrize(("old", "new"), [('"reduce"', '"reduce'), ('id = "reduce"', ""), ('"reference"', '"x"')])
def test_a_broken_rule_keeps_its_row(old, new):
    assert len(check({AUDIT: TABLE}, replaced(FUSIONS, old, new))) == 1


@pytest.mark.parametrize(
    ("cite", "old", "new", "is_certain"),
    [
        ("b", "| reference | a | mine | too |", "| reference | b | mine | too |", True),
        ("a", "| differs (x) | a | mine", "| reference | a | mine", True),
        ("a | b", "| differs (x) | a | b | mine |", "| reference | a | b | mine |", True),
        ("a | c", "| reference | a | mine |", "| reference | a | c | mine |", False),
        ("a", "| reference | a (ask first) |", "| reference | a |", False),
    ],
)
def test_an_update_is_automatic_only_if_it_surely_keeps_what_a_person_added(cite, old, new, is_certain):
    texts = {AUDIT: TABLE.replace(LAST_ROW, f"| `reduce` {old}"), **replaced(FUSIONS, "two ranks swap halves", cite)}
    [[remedy]] = (each.remedies for each in file_findings(with_texts(texts), FUSIONS))
    assert (remedy.text, remedy.is_certain) == (f"| `reduce` {new}", is_certain)
