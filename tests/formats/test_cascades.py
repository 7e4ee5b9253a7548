"""One fault is one diagnostic, and silences only what depends on it."""

import random

import pytest

from circuit_ls.formats.fusions.rules import RULE
from circuit_ls.project.findings import file_findings
from circuit_ls.project.snapshot import Project
from tests.checking import (
    CHILD_FUSIONS,
    CHILD_HARDWARE,
    DEVICES,
    FAMILIES,
    FUSIONS,
    HARDWARE,
    brief,
    check,
    pristine,
    replaced,
    scrambled,
    text_of,
    with_texts,
)

REGISTRIES = [DEVICES, HARDWARE, FUSIONS, FAMILIES, CHILD_HARDWARE, CHILD_FUSIONS]


@pytest.mark.parametrize("path", REGISTRIES)
def test_a_line_cut_short_anywhere_is_one_error_in_its_own_file(path):
    lines = text_of(path).split("\n")
    for index, line in enumerate(lines):
        for cut in {1, 3, len(line) // 2, len(line) - 1} & set(range(1, len(line))):
            project = with_texts({path: "\n".join([*lines[:index], line[:cut], *lines[index + 1 :]])})
            found = [each for registry in REGISTRIES for each in file_findings(project, registry)]
            if any(each.code == "toml-syntax" for each in found):
                assert [each.place.path for each in found] == [path], line[:cut]


@pytest.mark.parametrize(
    ("path", "old", "new", "meant"),
    [
        (FUSIONS, "priority =", "prority =", "priority"),
        (FUSIONS, "microtest =", "microtset =", "microtest"),
        (FUSIONS, "[[rule]]", "[[rules]]", "rule"),
        (FUSIONS, "[[rule.run]]", "[[rule.runs]]", "run"),
        (FAMILIES, 'kernels = ["norm', 'kernel = ["norm', "kernels"),
        (FAMILIES, '[[family]]\nid = "gemm"', '[[famly]]\nid = "gemm"', "family"),
        (FAMILIES, '[[family.point]]\nvalues = { tile = "bf16"', '[[family.pont]]\nvalues = { tile = "bf16"', "point"),
        (CHILD_FUSIONS, "inherits", "inherit", "inherits"),
        (HARDWARE, "policy.exempt", "policy.exemt", "exempt"),
    ],
)
def test_a_misspelt_key_is_one_unknown_key_with_a_suggestion(path, old, new, meant):
    [found] = check(replaced(path, old, new))
    assert found.code == "unknown-key"
    assert f"did you mean `{meant}`" in found.message


def test_a_misspelt_required_key_of_an_open_table_is_missing_with_a_suggestion():
    [found] = check(replaced(DEVICES, "sm_count", "sm_cuont"))
    assert (found.code, found.token, found.related) == ("missing-key", "sm_cuont", ())
    assert "did you mean `sm_count`" in found.message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('description = "RMS norm."', 'description = "RMS'),
        ('kernels = ["norm::rms"]', 'kernels = ["norm::rms]'),
        ('kernels = ["norm::rms"]', 'kernels = ["no'),
        ('kernels = ["norm::rms"]', 'kernels = "norm::rms"'),
        ('kernels = ["norm::rms"]', 'kernels = ["norm:rms"]'),
        ('kernels = ["norm::rms"]', 'kernels = ["norm::"]'),
        ('kernels = ["norm::rms"]', 'kernels = ["::rms"]'),
        ('kernels = ["norm::rms"]', 'kernels = ["norm"]'),
        ('kernels = ["norm::rms"]', 'kernels = [""]'),
        ('kernels = ["norm::rms"]', "kernels = [7]"),
        ('kernels = ["norm::rms"]', "kernels = 7"),
        ('kernels = ["norm::rms"]', "kernels = []"),
        ('[[family]]\nid = "norm"', '[[family\nid = "norm"'),
    ],
)
def test_no_kernel_is_called_missing_while_a_family_has_an_error(old, new):
    stranger = replaced(FUSIONS, 'module = "sum"', 'module = "stranger"')
    assert [each.code for each in check(stranger)] == ["kernel-in-no-family"]
    assert [(each.path, each.severity) for each in check(replaced(FAMILIES, old, new), stranger)] == [
        (FAMILIES, "error")
    ]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("dram_gbps = 900.0", "dram_gbps = true", "wrong-type"),
        ('description = "RMS norm."', 'description = "RMS norm."\nzebra = 1', "unknown-key"),
    ],
)
def test_an_error_that_cannot_hide_a_family_leaves_missing_kernels_reported(old, new, code):
    found = check(replaced(FAMILIES, old, new), replaced(FUSIONS, 'module = "sum"', 'module = "stranger"'))
    assert [each.code for each in found] == ["kernel-in-no-family", code]


@pytest.mark.parametrize(
    ("path", "old", "new", "code"),
    [
        (FUSIONS, "[[rule]]", "[rule]", "toml-syntax"),
        (FUSIONS, "schema = 1", "schema = 1\nrule = []", "toml-syntax"),
        (FUSIONS, '[[rule]]\nid = "norm"', 'id = "norm"', "toml-syntax"),
        (DEVICES, "[[device]]", "[device]", "toml-syntax"),
        (FAMILIES, "[[family]]", "[family]", "toml-syntax"),
        (FAMILIES, "[[family]]", "[[roofline]]\n[[family]]", "toml-syntax"),
        (FAMILIES, '"gemm::tile", ', '"norm::rms", ', "family-kernel-claimed"),
        (FAMILIES, 'kind = "compile"', 'kind = "numerics"', "param-stray-from"),
        (DEVICES, "fp4_fp4_nvfp4_block16 = true", "fp4_fp4_nvfp4_block16 = false", "device-peak-mismatch"),
        (HARDWARE, "policy.exempt", "polcy.exempt", "key-near-miss"),
    ],
)
def test_a_typo_that_much_depends_on_is_one_finding(path, old, new, code):
    assert [each.code for each in check(replaced(path, old, new))] == [code]


def test_two_repeated_keys_are_two_errors():
    found = check(replaced(FUSIONS, "priority = 20", 'priority = 20\nrepeat = "once"\nemitter = "x"'))
    assert brief(found) == [("toml-syntax", "repeat"), ("toml-syntax", "emitter")]


def test_a_broken_rule_leaves_the_others_checked_and_can_still_be_removed():
    text = text_of(FUSIONS).replace('id = "reduce"', 'id = "reduce').replace("priority = 20", "priority = true")
    assert brief(check({FUSIONS: text})) == [("wrong-type", "true"), ("toml-syntax", '"reduce')]


def test_a_syntax_error_beside_inherits_leaves_the_rules_checked():
    broken = replaced(CHILD_HARDWARE, "[hardware]", '[hardware]\nname = "half')
    found = check(
        broken, replaced(CHILD_FUSIONS, '"reduce"', '"gone"'), replaced(HARDWARE, "[hardware]", "[hardware]\nvend")
    )
    assert [each.code for each in found] == ["toml-syntax", "toml-syntax", "remove-unknown-rule"]


def test_an_undeclared_bundle_is_reported_at_its_points_and_not_at_their_evidence():
    found = check({FAMILIES: text_of(FAMILIES).replace('"bf16", atoms = "tile16"', '"bf16", atoms = "tile8"')})
    assert brief(found) == [("bundle-undeclared", '"tile8"')]


def test_all_faults_of_one_entry_are_reported_at_once():
    text = text_of(FUSIONS).replace('"once"', '"x"', 1).replace("[1, 128]", "[9, 1]", 1).replace('"decode"', '"y"', 1)
    assert brief(check({FUSIONS: text})) == [
        ("rule-bad-repeat", '"x"'),
        ("rule-rows-inverted", "[9, 1]"),
        ("unknown-mode", '"y"'),
    ]


@pytest.mark.logs_errors
def test_a_failing_check_is_reported_and_leaves_the_others_working(monkeypatch, caplog):
    monkeypatch.setattr(RULE, "checks", [lambda _: 1 / 0, *RULE.checks])
    found = check(replaced(FUSIONS, 'microtest = "norm_quant_matches"\n', ""))
    assert [each.code for each in found].count("rule-missing-microtest") == 1
    assert {each.code for each in found if "ZeroDivisionError" in each.message} == {"check-crashed"}
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_edits_ends_in_the_findings_of_a_fresh_read(seed):
    chance, texts, project = random.Random(seed), {path: text_of(path) for path in REGISTRIES}, pristine()
    for _ in range(80):
        path = chance.choice(REGISTRIES)
        texts[path] = scrambled(texts[path], chance) if chance.random() < 0.7 else text_of(path)
        files = with_texts(texts).seen.base
        project, fresh = Project(files, project), Project(files)
        for registry in chance.sample(REGISTRIES, 3):
            assert file_findings(project, registry) == file_findings(fresh, registry)
