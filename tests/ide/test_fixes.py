import re

import pytest
import toml_rs

from circuit_ls.ide.diagnostics import findings_in
from circuit_ls.ide.fixes.fixes import fixes_for
from circuit_ls.project.findings import checked_paths
from tests.checking import (
    DEVICES,
    FAMILIES,
    FUSIONS,
    HARDWARE,
    SHOWCASE,
    brief,
    check,
    pristine,
    replaced,
    text_of,
    with_texts,
)
from tests.formats.test_corpus import CASES
from tests.formats.test_examples import CODES
from tests.ide.marks import changed

NEW_KERNEL = replaced(FUSIONS, '"vector"', '"narrow"')


def offered(texts):
    project = with_texts(texts)
    findings = [each for path in checked_paths(project) for each in findings_in(project, path)]
    return {fix.title: {**texts, **changed(project, fix.changes)} for fix, _ in fixes_for(project, findings)}


def fixed(texts, title):
    fixes = offered(texts)
    [found] = [each for each in fixes if title in each] or [list(fixes)]
    return fixes[found]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("path", "old", "broken", "title", "corrected"),
    [
        (FUSIONS, "priority = 10", "prority  = 10 # why", "Change to `priority`", "priority  = 10 # why"),
        (FUSIONS, '"once"', "'onse'", "Change to `once`", "'once'"),
        (FUSIONS, '"vector"', '"vectr"', "Change to `vector`", None),
        (FUSIONS, '"step", times', '"stap", times', "Change to `step`", None),
        (FUSIONS, "[[rule.run]]\n", "", "Add the header `[[rule.run]]`", None),
        (FUSIONS, "[[runtime]]", "[[runtme]]", "Change to `runtime`", None),
        (DEVICES, "[device.peak_tflops]", "[deice.peak_tflops]", "Change to `device`", None),
        (FAMILIES, 'pipeline."rms_norm f', 'pipelne."rms_norm f', "Change to `pipeline`", None),
        (DEVICES, "sm_count", "sm_cuont", "Change to `sm_count`", None),
        (FAMILIES, "norm.rs:3", "norm.rs:1", "Move the citation to line 3", None),
        (FUSIONS, "[1, 128]", "[ 1_28,\n  1 ]", "Swap to `[1, 1_28]`", "[ 1,\n  1_28 ]"),
        (FUSIONS, "priority = 10\n", 'priority = 10\nlever = "x"\n', "Remove `lever`", None),
        (FUSIONS, "priority = 10\n", "priority = 10\n  zz = [\n1]  # why\n", "Remove `zz`", "priority = 10\n  # why\n"),
        (FUSIONS, "priority = 10\n", "zz.a = 1\npriority = 10\nzz.b = 2\n", "Remove `zz`", None),
        (FUSIONS, 'rows"\n\n', 'rows"\n\n[rule.zz]\n# why\na = 1\n', "Remove `zz`", 'rows"\n\n# why\n'),
        (FUSIONS, '{ op = "embed" }', '{ op = "embed", role = "q" }', "Remove `role`", None),
        (FUSIONS, '{ op = "embed" }', '{ sibling = true, op = "embed" }', "Remove `sibling`", None),
        (FUSIONS, '{ op = "embed" }', '{\n  role = "q",\n  op = "embed",\n}', "Remove `role`", '{\n  op = "embed",\n}'),
        (FUSIONS, "schema = 1\n", "", "Add the missing key `schema`", "schema = 1\n"),
        (FUSIONS, 'repeat = "once"\n', "", "`repeat`", None),
        (
            FUSIONS,
            'reference"\npriority = 10\ncite = "the host copies rows"',
            'reference" # x',
            "`priority` and `cite`",
            'reference" # x\npriority = 10\ncite = "TODO"',
        ),
        (FUSIONS, 'microtest = "norm_quant_matches"\n', "", "`microtest`", 'microtest = "TODO"\n'),
        (FUSIONS, '{ op = "embed" }', "{}", "`op`", '{ op = "rms_norm" }'),
        (FUSIONS, 'role = "q", weight = "fp8/channel"', 'weight = "bf16"', "`role`", 'weight = "bf16", role = "q"'),
        (FAMILIES, 'scale = "none"\n', "", "`scale`", None),
        (
            FAMILIES,
            'pipeline.ssm_update = { in = ["bf16"], state = "f32", compute = "f32", out = ["bf16"] }\n',
            "",
            "`pipeline`",
            'pipeline.ssm_update = { in = ["bf16", "bf16"], state = "f32", compute = "f32", out = ["bf16"] }\n',
        ),
        (
            FAMILIES,
            "[family.explain]\nabout = 'Copies row $t$.'\nnumerics = 'Exact.'\nmath = ['y = x']",
            "explain.about = 'a'\nexplain.math = ['x']",
            "`numerics`",
            "explain.about = 'a'\nexplain.math = ['x']\nexplain.numerics = \"TODO\"",
        ),
        (FAMILIES, '{ order = "undeclared" }', "{}", "`order`", '{ order = "TODO" }'),
    ],
)
def test_a_fix_changes_only_what_it_must(path, old, broken, title, corrected, newline):
    [before, after] = (replaced(path, old, new)[path].replace("\n", newline) for new in (broken, corrected or old))
    assert fixed({path: before}, title)[path] == after


def test_a_top_level_key_goes_below_the_opening_comment():
    texts = replaced(FUSIONS, "schema = 1\n\n", "\ufeff# Licence\n\n# The first rule\n")
    assert fixed(texts, "`schema`")[FUSIONS].startswith("\ufeff# Licence\n\nschema = 1\n# The first rule\n[[rule]]")


def test_the_files_keys_and_those_of_a_table_on_line_1_are_told_apart():
    assert check_each_fix({HARDWARE: "[hardware]\n"}) == 2


def test_a_fix_that_would_define_a_key_twice_is_not_offered():
    twice = 'plans_as = { scan_mode = "looped", scan_mod = "looped" }'
    assert list(offered(replaced(FUSIONS, 'plans_as = { scan_mode = "looped" }', twice))) == ["Remove `scan_mod`"]


@pytest.mark.parametrize(
    ("listed", "extended"),
    [
        ('["gemm::tile", "gemm::vector"] # two', '["gemm::tile", "gemm::vector", "gemm::narrow"] # two'),
        (
            '[\n  "gemm::tile",\n  "gemm::vector", # x\n]',
            '[\n  "gemm::tile",\n  "gemm::vector", # x\n  "gemm::narrow",\n]',
        ),
        ('[\n\t"gemm::tile", "gemm::vector" # x\n]', '[\n\t"gemm::tile", "gemm::vector", # x\n\t"gemm::narrow"\n]'),
        ('[\n  "gemm::tile",\n  "gemm::vector"\n]', '[\n  "gemm::tile",\n  "gemm::vector",\n  "gemm::narrow"\n]'),
    ],
)
def test_a_kernel_joins_a_family_in_the_layout_of_its_list(listed, extended):
    before, after = (replaced(FAMILIES, '["gemm::tile", "gemm::vector"]', each) for each in (listed, extended))
    fixes = offered({**NEW_KERNEL, **before})
    assert list(fixes) == ["Add `gemm::narrow` to the family `gemm`", "Draft a new family for `gemm::narrow`"]
    assert next(iter(fixes.values()))[FAMILIES] == after[FAMILIES]


def test_a_kernel_that_joins_a_family_of_mixed_units_gets_its_own():
    mixed = replaced(FAMILIES, 'how = "copy"\n', 'how = "copy"\ncompute = "cuda_core"\n')[FAMILIES]
    mixed = mixed.replace("kernel_compute.", 'kernel_compute."gemm::tile".compute = "memory"\nkernel_compute.')
    assert check(fixed({**NEW_KERNEL, FAMILIES: mixed}, "to the family")) == []


def test_a_new_kernel_gets_a_family_and_then_an_exemption():
    with_family = fixed(NEW_KERNEL, "new family")
    assert """id = "narrow"
description = "TODO"
compute = "cuda_core"
kernels = ["gemm::narrow"]
rows = [1, 4]
op = [{ op = "linear", weight = ["fp8/channel"] }]
pipeline.linear = { in = ["bf16"], act = "bf16", weight = "fp8/channel->bf16", mma = "bf16*bf16", """ in with_family[
        FAMILIES
    ]
    assert brief(check(with_family)) == [("policy-violation", '"query"'), ("todo-left", '"TODO"')]
    excused = fixed(with_family, "Draft an exemption for `query`")
    assert excused[HARDWARE] == text_of(HARDWARE) + (
        '\n[[tensor_core_policy.exempt]]\nops = ["linear:q"]\nmodes = ["decode"]\nrows = [1, 4]\n'
        'kernels = ["gemm::narrow"]\nkind = "backlog"\nreason = "TODO: why this stays off tensor cores"\n'
    )
    assert {each.code for each in check(excused)} == {"todo-left"}


REQUIRE = '[{ ops = ["linear"], modes = ["decode"], min_rows = 1, weights = ["any"] }]'


@pytest.mark.parametrize(
    "policy",
    [
        f"tensor_core_policy = {{ require = {REQUIRE} }}\n",
        f"tensor_core_policy.require = {REQUIRE}\n",
        f"[tensor_core_policy]\nrequire = {REQUIRE}\n",
        f"[tensor_core_policy]\nexempt = []\nrequire = {REQUIRE}\n",
        '[[tensor_core_policy.require]]\nops = ["linear"]\nmodes = ["decode"]\nmin_rows = 1\nweights = ["any"]\n',
    ],
)
def test_an_exemption_is_drafted_however_the_policy_is_written(policy):
    rest = text_of(HARDWARE).partition("[[tensor_core_policy")[0]
    assert [each.code for each in check(fixed({HARDWARE: policy + rest}, "exemption"))] == ["todo-left"]


def test_a_misspelling_in_a_circuit_file_is_mended(example_copy):
    path = "kernels/circuits/blocks/decoder.toml"
    project = with_texts(replaced(path, '"rms_norm"', '"rms_nrom"', example_copy), example_copy)
    [(fix, _)] = fixes_for(project, findings_in(project, path))
    assert changed(project, fix.changes) == {path: text_of(path, example_copy)}


def check_each_fix(texts, root=SHOWCASE, paths=None, is_wanted=lambda _: True):
    """It takes its findings away, leaves valid TOML and keeps every comment. Gives how many were tried."""
    project, count = with_texts(texts, root), 0
    for path in paths or checked_paths(project):
        before = findings_in(project, path)
        wanted = list(filter(is_wanted, before))
        fixes = fixes_for(project, wanted)
        is_broken = any(each.code == "toml-syntax" for each in before)
        assert is_broken or {each for _, fixed in fixes for each in fixed} >= {each for each in wanted if each.remedies}
        for fix, fixed in fixes:
            new = changed(project, fix.changes)
            after = [each.message for each in findings_in(with_texts({**texts, **new}, root), path)]
            for finding in fixed:
                assert after.count(finding.message) < [each.message for each in before].count(finding.message), fix
            for name, text in new.items():
                assert is_broken or toml_rs.loads(text, toml_version="1.1.0")
                assert re.findall("(?m)^#.*", text) == re.findall("(?m)^#.*", project.files.read(name))
            count += 1
    return count


def test_the_fixes_of_every_bad_example():
    edits = (
        replaced(path, code.good, code.bad)
        for code in CODES
        for path in checked_paths(pristine())
        if path.endswith(code.file) and code.good in text_of(path)
    )
    assert sum(map(check_each_fix, edits)) > 50


@pytest.mark.parametrize("path", [DEVICES, HARDWARE, FUSIONS, FAMILIES])
def test_the_fixes_for_any_missing_line_or_table(path):
    text = text_of(path)
    gaps = [
        match.span()
        for pattern in (r"(?m)^\w.*\n", r"(?m)^\[.*\n(?:[^\[].*\n)*")
        for match in re.finditer(pattern, text)
    ]
    texts = ["", *(text[:start] + text[end:] for start, end in gaps)]
    assert sum(check_each_fix({path: each}, paths=[path]) for each in texts) > 10


def test_the_fixes_of_the_engines_error_cases(corpus):
    known = {each.message for each in findings_in(pristine(corpus), "kernels/gb10/common/FUSIONS.toml")}
    counts = [
        check_each_fix(
            replaced(case["file"], case["find"], case["replace"], corpus),
            corpus,
            [case["file"]],
            lambda each: each.message not in known,
        )
        for case in CASES
    ]
    assert sum(counts) > 60


def test_the_fixes_of_the_real_warnings(corpus):
    seen = set()

    def is_first(finding):
        return finding.message not in seen and not seen.add(finding.message)

    assert check_each_fix({}, corpus, ["kernels/gb10/common/FUSIONS.toml"], is_first) > 30
