"""The companion files, and the checks that look in the CUDA sources."""

import re

import pytest

from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.schema.findings import ListKernel, Replace
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.findings import file_findings
from circuit_ls.project.roots import example_root
from circuit_ls.project.snapshot import Project
from tests.checking import (
    CHILD_FUSIONS,
    FAMILIES,
    FUSIONS,
    addition,
    brief,
    check,
    pristine,
    replaced,
    seen,
    text_of,
    with_texts,
)

COMPANIONS, SOURCES = addition("companions"), addition("sources")
ACCURACY, HANDWRITTEN = "kernels/base/common/ACCURACY.toml", "kernels/base/common/FUSED_HANDWRITTEN.toml"
PAIRS, COPIES = "kernels/circuits/CRITICAL_PAIRS.toml", "kernels/circuits/COPIES.toml"
NORM, RMS = "kernels/base/common/norm.cu", '{ module = "norm", func = "rms" }'


def edited(texts, path, old, new):
    assert old in texts[path]
    return {**texts, path: texts[path].replace(old, new, 1)}


@pytest.mark.parametrize(
    ("path", "old", "new", "found"),
    [
        (ACCURACY, 'against = "norm::plain"', "", ("contract-bad-value", '"bit_identical"')),
        (ACCURACY, "against =", "ftz = true\nagainst =", ("contract-bad-value", "ftz")),
        (ACCURACY, "ftz = false", "", ("contract-bad-value", '"derived"')),
        (ACCURACY, '"k/32"', '"n/32"', ("contract-bad-value", '"n/32"')),
        (ACCURACY, '"0"', '"-1"', ("contract-bad-value", '"-1"')),
        (ACCURACY, '["dropped_tile"]', "[]", ("contract-bad-value", "[]")),
        (ACCURACY, "seed", "sede", ("unknown-key", "sede")),
        (COPIES, "count = 1", "count = 0", ("copy-bad-value", "0")),
        (COPIES, '"linear:q"', '"linear"', ("copy-bad-value", '"linear"')),
        (COPIES, "f32/128x128", "f32/128", ("copy-bad-value", '"block_grid_f32/128"')),
        (COPIES, '"the loader"', '""', ("copy-bad-value", '""')),
        (PAIRS, 'why = "An example."', "", ("pair-bad-entry", "[[pair]]")),
        (PAIRS, '"An example."', '" "', ("pair-bad-entry", '" "')),
        (PAIRS, '"embed", "norm"', '"norm", "norm"', ("pair-bad-entry", '["norm", "norm"]')),
    ],
)
def test_one_fault_in_a_companion_file(path, old, new, found):
    assert brief(check(edited(COMPANIONS, path, old, new))) == [found]


def test_a_pair_may_name_the_rule_of_any_class():
    assert check(edited(COMPANIONS, PAIRS, '"embed"', '"cache"')) == []


def test_an_uninstantiated_pipeline_is_none_to_test():
    contract = 'family = "sum"\nkernels = ["sum::pair"]\nop = "all_reduce"'
    texts = edited(COMPANIONS, ACCURACY, 'family = "norm"\nkernels = ["norm::rms"]\nop = "rms_norm"', contract)
    assert brief(check(texts)) == [("contract-no-pipeline", '"all_reduce"')]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (FAMILIES, 'id = "norm"', 'id = "norm'),
        (FAMILIES, '["norm::rms"]', '["norm:rms"]'),
        (FUSIONS, 'id = "norm_quant"', "id = 7"),
        (FUSIONS, '{ op = "rms_norm" }, ', '{ op = "rms_norm" , '),
    ],
)
def test_a_broken_registry_causes_nothing_in_its_companions(path, old, new):
    assert [each.path for each in check(COMPANIONS, replaced(path, old, new))] == [path]


def test_a_microtest_needs_its_file_only_among_all_the_sources():
    full = COMPANIONS | {"Cargo.toml": ""}
    assert brief(check(full)) == [("microtest-unregistered", '"norm_quant_matches"')]
    assert check(full, {"crates/gpu-examples/examples/norm_quant_matches.rs": ""}) == []


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("// metrale", "\n// metrale", "does not begin"),
        ("instantiates norm", "instantiates gemm", "names the family `gemm`"),
        ("#include", "// include", "does not include"),
        ("normalize(row);", "for (;;) normalize(row);", "`for (`"),
    ],
)
def test_a_fused_kernel_that_is_no_instantiation_must_be_listed(old, new, why):
    texts = edited(SOURCES, NORM, old, new)
    [found] = check(texts)
    assert (found.code, found.token) == ("fused-not-instantiated", RMS)
    assert why in found.message
    assert check(texts, {HANDWRITTEN: 'handwritten = ["norm::rms"]'}) == []
    assert check(texts, {HANDWRITTEN: None}) == []


def test_an_instantiation_must_not_be_listed_whatever_its_line_endings():
    texts = {**SOURCES, NORM: SOURCES[NORM].replace("\n", "\r\n"), HANDWRITTEN: 'handwritten = ["norm::rms"]'}
    assert brief(check(texts)) == [("handwritten-stale", '"norm::rms"')]


@pytest.mark.parametrize(("texts", "code"), [(SOURCES, "kernel-not-compiled"), (COMPANIONS, "kernel-near-miss")])
@pytest.mark.parametrize(("old", "new"), [("rms", "rsm"), ("norm", "nrom")])
def test_a_misspelt_kernel_of_an_overlay_has_its_fix(texts, code, old, new):
    project = with_texts(edited(texts, CHILD_FUSIONS, RMS, RMS.replace(old, new)))
    [found] = file_findings(project, CHILD_FUSIONS)
    assert (found.code, found.remedies) == (code, (Replace(old, RMS.index(f'"{old}')),))


def test_an_overlays_own_kernel_is_no_slip():
    assert check(edited(COMPANIONS, CHILD_FUSIONS, '"rms"', '"rms_wide"')) == []
    source = {"kernels/child/common/norms.cu": 'extern "C" __global__ void rms(float* row) {}\n'}
    assert check(edited(SOURCES, CHILD_FUSIONS, 'module = "norm"', 'module = "norms"'), source) == []


def with_rmsq(path):
    return {path: SOURCES[path] + 'extern "C" __global__ void rmsq(float* row) {}\n'}


def test_a_kernel_that_the_sources_define_is_never_respelt():
    texts = SOURCES | replaced(FUSIONS, '"rms"', '"rmsq"')
    # The first of these sources hides the second from the only target.
    compiled, hidden = (with_rmsq(path) for path in ("kernels/base/shared/norm.cu", NORM))
    for more, remedies in (({}, [Replace, ListKernel]), (compiled, [ListKernel]), (hidden, [ListKernel])):
        [found] = file_findings(with_texts(texts | more), FUSIONS)
        assert list(map(type, found.remedies)) == remedies


def test_an_overlays_kernel_that_a_hidden_source_defines_is_never_respelt():
    texts = edited(SOURCES, CHILD_FUSIONS, '"rms"', '"rmsq"')
    for more, remedies in (({}, [Replace]), (with_rmsq(NORM), [])):
        [found] = file_findings(with_texts(texts | more), CHILD_FUSIONS)
        assert list(map(type, found.remedies)) == remedies


def test_the_base_classs_kernels_are_compiled_by_some_recipes_target():
    recipes = {
        INSTANCES_PATH: re.sub(r'target = ".*"', 'target = "base/tiny/bf16"', text_of(INSTANCES_PATH, example_root()))
    }
    project = with_texts(SOURCES | recipes)
    found = file_findings(project, FUSIONS)
    assert [(each.code, each.message.split("`")[3]) for each in found] == [
        ("kernel-not-compiled", "gemm::vector"),
        ("kernel-not-compiled", "sum::pair"),
    ]
    assert file_findings(project, FUSIONS, quick=True) == []
    assert file_findings(with_texts(SOURCES | recipes | {"Cargo.toml": None}), FUSIONS) == []


def test_a_sparse_checkout_of_the_kernels_misses_no_source():
    texts = {path: text_of(path) for path in pristine().registry_paths} | {"Cargo.toml": ""}
    assert seen(Project(MemoryFiles(texts))) == []
    assert "cite-unresolved" in {each.code for each in seen(Project(MemoryFiles(texts | {"crates/a.rs": ""})))}


def test_a_cache_type_is_checked_at_each_point():
    pipeline = '{ op = "kv_write" }]\npipeline.kv_write = { in = [], cache = "{atoms}", out = [] }'
    edit = replaced(FAMILIES, '{ op = "linear" }]', '{ op = "linear" }, ' + pipeline)
    assert brief(check(edit)) == [("kv-unknown-codec", '"{atoms}"')]


@pytest.mark.parametrize("name", ["TODO", "TODO: name it", "norm::TODO"])
def test_a_todo_is_warned_of(name):
    assert brief(check(replaced(FUSIONS, '"gemv"', f'"{name}"'))) == [("todo-left", f'"{name}"')]
    assert check(replaced(FUSIONS, '"gemv"', f'"gemv" # {name}')) == []
