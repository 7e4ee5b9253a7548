"""Files as people save them give the findings of the plain file."""

import re

import pytest

from tests.checking import DEVICES, FAMILIES, FUSIONS, HARDWARE, brief, check, pristine, replaced, text_of

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "indented headers": lambda text: re.sub(r"(?m)^\[", " \t[", text),
    "quoted headers": lambda text: re.sub(r"(?m)^(\[+)(\w+)", r'\1 "\2" ', text),
    "inline tables over lines": lambda text: re.sub(
        r"(?m)^(when|values|peak_tflops) = \{ (.*) \}$", r"\1 = {\n\2,\n}", text
    ),
    "escapes": lambda text: text.replace('"decode"', '"\\x64ecode"'),
    "unicode": lambda text: re.sub(r"(?m)^(\[.*\])$", "\\1 # 🚀\u2028é\u0085", text),
}
FAULTS = {
    **replaced(FUSIONS, 'repeat = "per_row"', 'repeat = "per_rwo"'),
    **replaced(FAMILIES, "dram_gbps =", "dram_gpbs ="),
    **replaced(DEVICES, "sm_count = 64", "sm_count = 64.0"),
    **replaced(HARDWARE, "rows = [1, 4]", "rows = [1, 2]"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_showcase_keeps_its_findings(form):
    expected = check(FAULTS)
    assert len(expected) == 4
    assert brief(check({path: FORMS[form](text) for path, text in FAULTS.items()})) == brief(expected)


@pytest.mark.parametrize("form", FORMS)
def test_the_corpus_keeps_its_findings(corpus, form):
    saved = {path: FORMS[form](text_of(path, corpus)) for path in pristine(corpus).registry_paths}
    assert brief(check(saved, root=corpus)) == brief(check(root=corpus))


def test_a_list_of_inline_tables_is_a_list_of_headers():
    head, *rules = text_of(FUSIONS).split("[[runtime]]")[0].split("[[rule]]")
    inline = ["{" + ",\n".join(rule.strip().split("\n")) + "}" for rule in rules if "rule.run" not in rule]
    text = f"{head}rule = [{', '.join(inline)}]\n"
    assert check({FUSIONS: text}) == []
    assert brief(check({FUSIONS: text.replace('id = "query"', 'id = "norm"').replace("per_row", "x")})) == [
        ("rule-duplicate-id", '"norm"'),
        ("rule-bad-repeat", '"x"'),
    ]


def test_crlf_inside_a_multi_line_string():
    text = text_of(FUSIONS).replace('"the host copies rows"', '"""\none\ntwo"""').replace('"per_row"', '"x"')
    [plain], [crlf] = check({FUSIONS: text}), check({FUSIONS: text.replace("\n", "\r\n")})
    assert crlf == plain


def test_two_rules_with_the_same_bad_value_get_a_range_each():
    text = '# repeat = "x"\n' + text_of(FUSIONS).replace('repeat = "once"', 'repeat = "x"', 2)
    lines = [number for number, line in enumerate(text.split("\n"), 1) if line == 'repeat = "x"']
    assert [(each.token, each.line) for each in check({FUSIONS: text})] == [('"x"', line) for line in lines]


def test_interleaved_tables_mean_what_they_mean_in_the_whole_file():
    text = text_of(FUSIONS)
    selector = text[text.index("[[rule.run]]") : text.index('[[rule]]\nid = "reduce"')]
    route = text[text.index("[[runtime]]") : text.rindex("[[runtime]]")]
    moved = text.replace(route, "").replace(selector, route + selector.replace("n = [1, 8]", "n = [0, 8]"))
    moved = moved.replace('"the host copies rows"', '"""\n[[rule]]\nid = "norm"\n"""')
    assert brief(check({FUSIONS: moved})) == [("run-bad-range", "[0, 8]")]


@pytest.mark.parametrize(
    ("path", "again", "token"),
    [
        (FUSIONS, 'why = "again"', "why"),
        (FAMILIES, "[roofline]", "roofline"),
        (DEVICES, "[device.native_mma]", "native_mma"),
    ],
)
def test_what_is_defined_twice_is_one_error_on_the_second(path, again, token):
    text = f"{text_of(path)}{again}\n"
    [found] = check({path: text})
    assert (found.code, found.token, found.line) == ("toml-syntax", token, text.count("\n"))
    assert found.related == ((path, token),)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("sm_count = 16", "sm_count = true"),
        ("sm_count = 16", "sm_count = 16.0"),
        ('"9.0"', "9.0"),
        ('"illustrative"', "2026-10-01"),
    ],
)
def test_types_are_as_strict_as_the_engines(old, new):
    assert brief(check(replaced(DEVICES, old, new))) == [("wrong-type", new.rpartition(" ")[2])]
