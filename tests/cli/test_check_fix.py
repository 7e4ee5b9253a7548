"""`check --fix` applies what cannot change meaning, and nothing else."""

import json

import pytest

from tests import needs
from tests.checking import DEVICES, FAMILIES, FUSIONS, SHOWCASE
from tests.cli.running import edit, run

AUDIT = "kernels/circuits/ROUTING-AUDIT.md"
EXAMPLE_RULES = "kernels/hopper/common/FUSIONS.toml"


@pytest.fixture
def root(tmp_path, monkeypatch):
    copy = needs.writable_copy(SHOWCASE, tmp_path / "project")
    monkeypatch.chdir(copy)
    return copy


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("path", "old", "broken"),
    [
        (FUSIONS, 'repeat = "once"', 'repaet = "onse"'),
        (FUSIONS, "[1, 128]", "[128, 1]"),
        (FUSIONS, '"rms_norm"', '"rms_nrom"'),
        (FUSIONS, "[1, 128]", '[1, "128"]'),
        (FUSIONS, "schema = 1\n", ""),
        (FAMILIES, '["norm::rms"', '["norm.rms"'),
        (FUSIONS, 'repeat = "once"', "repeat = once"),
        (FUSIONS, "priority = 10", 'priority = "10"'),
        (FUSIONS, "priority = 10", "priority = 10.0"),
        (DEVICES, '"9.0"', "9.0"),
        (FUSIONS, "[[runtime]]", "[[runtme]]"),
        (FAMILIES, "norm.rs:3", "norm.rs:1"),
        (DEVICES, "fp8_fp8 = true", "fp8_fp8 = ture"),
        (DEVICES, "fp8_fp8 = true", "fp8_fp8 = True"),
    ],
)
def test_a_typo_is_undone(root, path, old, broken):
    before = files(root)
    edit(root / path, old, broken)
    assert run("check", "--fix").status == 0
    assert files(root) == before


@pytest.mark.parametrize(
    ("path", "old", "broken"),
    [
        (FUSIONS, 'role = "q"', 'role = "x"'),
        (FUSIONS, "priority = 10\n", ""),
        (FUSIONS, "priority = 10", "priority = 10.5"),
        (FUSIONS, "priority = 10\n", "priority = 10\nzzz = 1\n"),
        (FUSIONS, '"vector"', '"narrow"'),
        (FUSIONS, '"vector"', '"vector_t"'),
        (FUSIONS, '"vector"', '"vectr"'),
        (FUSIONS, '"step", times', '"stap", times'),
        (FUSIONS, "[1, 128]", "[16, 12]"),
        (DEVICES, "{ bf16 = 100.0 }", "{ bf16 = 50.0 }"),
        (DEVICES, "memory_gib_visible", "memory_gib_visble"),
        (DEVICES, '["sheet"]', '["sheets"]'),
        (FUSIONS, '"rms_norm"', '"rms_norm_with_bias"'),
        (DEVICES, "fp4_nvfp4 = 0.0", "fp4_nvfp4 = 400.0"),
    ],
)
def test_a_choice_is_left_and_reported(root, path, old, broken):
    edit(root / path, old, broken)
    before, checked = files(root), run("check", "--fail-on", "warning")
    fixed = run("check", "--fix", "--fail-on", "warning")
    assert files(root) == before and (fixed.status, fixed.out) == (1, checked.out)


def test_a_diff_shows_the_fixes_and_writes_nothing(root):
    edit(root / FUSIONS, "priority = 10", "prority = 10")
    before, ran = files(root), run("check", "--fix", "--diff")
    assert "\n-prority = 10\n+priority = 10\n" in ran.out and files(root) == before


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_audit_rows_are_added_and_updated_but_never_removed(root, newline):
    lines = [
        "# Audit",
        "| Rule | Numerics | Cite |",
        "|---|---|---|",
        "| `gone` | reference | x |",
        "| `norm` | x | x | checked by hand |",
    ]
    (root / AUDIT).parent.mkdir(exist_ok=True)
    (root / AUDIT).write_bytes(newline.join(lines).encode())
    assert [each["code"] for each in json.loads(run("check", "--fix", "--format", "json").out)] == [
        "audit-unknown-rule"
    ]
    fixed = (root / AUDIT).read_bytes().decode().split(newline)
    assert fixed[:5] == [*lines[:4], "| `norm` | reference | crates/layers/norm.rs:2 | checked by hand |"]
    assert len(fixed) == 4 + (root / FUSIONS).read_text().count("[[rule]]")


def test_json_gives_each_finding_its_fixes(root):
    line = edit(root / FUSIONS, "priority = 10", "prority = 10")
    [found] = json.loads(run("check", "--format", "json").out)
    place = {"file": FUSIONS, "line": line, "column": 1, "end_line": line, "end_column": 8}
    assert found["fixes"][0] == {
        "title": "Change to `priority`",
        "automatic": True,
        "edits": [place | {"text": "priority"}],
    }
    assert [fix["automatic"] for fix in found["fixes"]] == [True, False]


def offers(root):
    """Returns each finding's code and fixes, after making sure that `--fix` changes nothing."""
    before = files(root)
    found = json.loads(run("check", "--root", root, "--fix", "--format", "json").out)
    assert files(root) == before
    assert not any(fix["automatic"] for each in found for fix in each["fixes"])
    return [(each["code"], [fix["title"] for fix in each["fixes"]]) for each in found]


@pytest.mark.parametrize(
    ("path", "old", "new", "code", "titles"),
    [
        (EXAMPLE_RULES, '"gemm_bf16"', '"gemm_f16"', "kernel-in-no-family", ["Change to `gemm_bf16`"]),
        (EXAMPLE_RULES, '"silu_mul" }]', '"gelu_mul" }]', "unknown-op", ["Change to `silu_mul`"]),
        (DEVICES, '"ifdef"', '"ifnef"', "guard-bad-polarity", ["Change to `ifdef`", "Change to `ifndef`"]),
    ],
)
def test_a_word_that_may_be_meant_is_only_offered_its_neighbours(example_copy, path, old, new, code, titles):
    edit(example_copy / path, old, new)
    [(found, offered)] = offers(example_copy)
    assert (found, [title for title in offered if title.startswith("Change")]) == (code, titles)


def test_a_new_kernel_is_not_replaced_by_an_old_one(corpus_copy):
    edit(corpus_copy / "kernels/gb10/common/FUSIONS.toml", '"w4a16_gemv_qg"', '"w4a16_gemv_qg_t"')
    assert any("Change to `w4a16_gemv_qg`" in titles for _, titles in offers(corpus_copy))


def test_the_constants_of_one_device_are_not_given_to_another(example_copy):
    (example_copy / "circuit-ls.toml").write_text("[expected_time.a100-sxm]\nlaunch_us = 9\n")
    assert offers(example_copy) == [("config-unknown-device", ["Change to `h100-sxm`"])]


@pytest.mark.parametrize("level", ["warning", "hint"])
def test_a_lowered_code_is_not_fixed(example_copy, level):
    (example_copy / "circuit-ls.toml").write_text(f'[severity]\nunknown-op = "{level}"\n')
    edit(example_copy / EXAMPLE_RULES, 'op = "rms_norm"', 'op = "rms_nrom"')
    assert offers(example_copy) == [("unknown-op", ["Change to `rms_norm`"])]


def test_two_typos_for_one_key_are_both_left_and_others_are_fixed(example_copy):
    rules = example_copy / EXAMPLE_RULES
    edit(rules, '{ op = "embed" }', '{ op = "embed", kep = true, keeep = false }')
    assert [titles[0] for _, titles in offers(example_copy)] == ["Change to `keep`"] * 2
    before = rules.read_text()
    rules.write_text(before.replace("priority =", "prority ="))
    assert (run("check", "--root", example_copy, "--fix").status, rules.read_text()) == (1, before)


def test_the_rows_of_inherited_rules_stay(example_copy):
    (example_copy / AUDIT).write_text("| Rule | Numerics | Citation |\n|---|---|---|\n")
    assert run("check", "--root", example_copy, "--fix", "--fail-on", "warning").status == 0
    assert (example_copy / AUDIT).read_text().count("\n| `") == (example_copy / EXAMPLE_RULES).read_text().count(
        "[[rule]]"
    )
    overlay = example_copy / "kernels/gb10/common/FUSIONS.toml"
    overlay.parent.mkdir(exist_ok=True)
    overlay.write_text('schema = 1\ninherits = "hopper"\n')
    assert offers(example_copy) == []
