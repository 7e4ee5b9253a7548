"""What the manual's one example per code does not show of the checks across files."""

import pytest

from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.project.blocking import registry_errors
from circuit_ls.project.discovery import glob_matches
from circuit_ls.project.roofline import basis_of
from circuit_ls.project.roots import example_root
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
    text_of,
    with_texts,
)

FULL_TREE = {"Cargo.toml": ""}
GEMM, NORM = "crates/layers/gemm.rs", "crates/layers/norm.rs"
CHILD_FAMILIES = "kernels/child/common/KERNEL_FAMILIES.toml"


def entry(path, header, name):
    return header + next(part for part in text_of(path).split(f"\n{header}") if f'id = "{name}"' in part) + "\n"


def overlay(*entries):
    return {CHILD_FUSIONS: text_of(CHILD_FUSIONS) + "".join(entries)}


def test_an_overlay_replaces_in_place_removes_and_appends():
    norm = entry(FUSIONS, "[[rule]]", "norm")
    project = with_texts(overlay(norm.replace("norm", "extra", 1), norm.replace("priority = 10", "priority = 7")))
    rules, routes, files = project.rule_set("child")
    assert [rule.id for rule in rules] == ["embed", "norm", "norm_quant", "query", "scan", "extra"]
    assert (rules[1].priority, len(routes), files) == (7, 2, (FUSIONS, CHILD_FUSIONS))
    assert registry_errors(project) == ()


def test_a_class_without_rules_has_its_parents():
    assert pristine().rule_set("plain") == pristine().rule_set("base")


def test_the_planning_chain_goes_on_through_the_rules():
    project = with_texts(replaced(CHILD_HARDWARE, 'inherits = "base"', ""))
    assert (project.chain("child"), project.planning_chain("child")) == (("child",), ("child", "base"))


def test_a_nearer_family_replaces_its_namesake_and_evidence_stays_at_home():
    head = text_of(FAMILIES).split("[[family]]")[0].replace('"base"', '"child"').replace("900.0", "1800.0")
    own = {CHILD_FAMILIES: head + entry(FAMILIES, "[[family]]", "scan").replace("scan::step", "scan::leap")}
    manifest = with_texts(own).manifest("child")
    assert [family.id for family in manifest.families] == ["embed", "norm", "gemm", "scan", "sum"]
    assert (manifest.roofline.dram_gbps, manifest.families[2].evidence) == (1800, ())
    found = check(own, overlay(entry(FUSIONS, "[[rule]]", "scan")))
    assert [(each.path, each.code) for each in found] == [(CHILD_FUSIONS, "kernel-in-no-family")]


def test_measured_figures_are_used_only_on_their_own_class():
    project = with_texts({DEVICES: text_of(DEVICES).replace("derived =", 'measured = "notes"\nderived =')})
    small, large, _ = (basis_of(project, device) for device in project.devices)
    assert (small.roofline.dram_gbps, small.measured) == (900, "notes")
    assert (large.roofline, large.measured) == ((2000, 200, 400, 800, 4096), None)
    assert basis_of(pristine(), pristine().devices[0]).roofline == (1000, 100, 200, 200, 4096)


@pytest.mark.parametrize(
    ("header", "own", "inherited"), [("[[rule]]", "norm", "restored"), ("[[runtime]]", "restored", "norm")]
)
def test_an_id_shared_across_files_is_underlined_in_the_overlay(header, own, inherited):
    [found] = check(overlay(entry(FUSIONS, header, own).replace(own, inherited, 1)))
    assert (found.code, found.path, found.related) == (
        "route-id-is-rule",
        CHILD_FUSIONS,
        ((FUSIONS, f'"{inherited}"'),),
    )


def test_a_removed_rule_frees_its_id():
    assert check(overlay(entry(FUSIONS, "[[runtime]]", "restored").replace("restored", "reduce", 1))) == []


@pytest.mark.parametrize("removed", ['"reduce", "reduce"', '"restored"'])
def test_only_inherited_rules_are_removed_and_once(removed):
    assert [each.code for each in check(replaced(CHILD_FUSIONS, '"reduce"', removed))] == ["remove-unknown-rule"]


def test_a_cycle_is_shown_in_each_of_its_files_and_not_in_those_that_lead_to_it():
    found = check(replaced(HARDWARE, "[hardware]", '[hardware]\ninherits = "child"'))
    assert [(each.code, each.path, each.related) for each in found] == [
        ("class-cycle", HARDWARE, ((CHILD_HARDWARE, '"base"'),)),
        ("class-cycle", CHILD_HARDWARE, ((HARDWARE, '"child"'),)),
    ]


def test_rules_can_cycle_through_a_class_that_has_none():
    found = check(replaced(FUSIONS, "schema = 1", 'schema = 1\ninherits = "plain"'))
    assert brief(found) == [("class-cycle", '"plain"')]


def test_a_define_on_a_device_that_has_the_instruction():
    [found] = check({CHILD_HARDWARE: text_of(CHILD_HARDWARE) + '[build]\nextra_nvcc_flags = ["-DNO_FP4"]\n'})
    assert (found.code, found.token) == ("device-build-mismatch", '"child"')
    assert found.related == ((CHILD_HARDWARE, '["-DNO_FP4"]'), (DEVICES, '"NO_FP4"'))


def test_two_exemptions_do_not_add_up_to_one():
    exemption = text_of(HARDWARE)[text_of(HARDWARE).index("[[tensor_core_policy.exempt]]") :]
    halves = text_of(HARDWARE).replace("[1, 4]", "[1, 2]") + exemption.replace("[1, 4]", "[3, 4]")
    [found] = check({HARDWARE: halves})
    assert (found.code, found.token) == ("policy-violation", '"query"')
    assert found.related == ((HARDWARE, "[[tensor_core_policy.require]]"),)


@pytest.mark.parametrize(
    ("old", "new", "bites"),
    [
        ('["any"]', '["fp8/channel"]', True),
        ('["any"]', '["bf16"]', False),
        ("min_rows = 1", "min_rows = 4", True),
        ("min_rows = 1", "min_rows = 5", False),
        ('["linear"]', '["linear:k"]', False),
        ('["decode", "multi_seq"]', '["verify"]', False),
    ],
)
def test_when_a_requirement_bites(old, new, bites):
    unexcused = text_of(HARDWARE).replace("linear:q", "linear:v").replace(old, new)
    assert [each.code for each in check({HARDWARE: unexcused})] == ["policy-violation"] * bites


@pytest.mark.parametrize(
    ("when", "token"),
    [
        ('kv_cache_dtype = "bf166"', '"bf166"'),
        ('gemv_sw = "of"', '"of"'),
        ('w4a1_tc = "on"', "w4a1_tc"),
        ('tile_ordr = "wide"', "tile_ordr"),
        ('tile_order = "wdie"', '"wdie"'),
        ('tile_order = "narrow"', None),
        ('kv_cache_dtype = "f16"', None),
        ('brand_new = "on"', None),
    ],
)
def test_only_near_misses_of_stated_settings_are_flagged(when, token):
    recipes = replaced(INSTANCES_PATH, "settings = {", 'settings = { tile_order = "wide",', example_root())
    found = [
        each for each in check(recipes, replaced(FUSIONS, 'kv_cache_dtype = "bf16"', when)) if each.path == FUSIONS
    ]
    assert brief(found) == ([("when-near-miss", token)] if token else [])


def test_missing_sources_count_only_in_a_full_tree():
    assert check(FULL_TREE) == []
    assert check({GEMM: None, NORM: None}) == []
    found = check(FULL_TREE, {GEMM: None, NORM: None})
    assert {each.code for each in found} == {"cite-unresolved", "legacy-cite-stale", "discover-drift"}
    assert all("no file" in each.message or "no such file" in each.message for each in found)


@pytest.mark.parametrize(
    ("cite", "resolves"),
    [
        ("norm.rs:3", True),
        ("norm.rs:4", False),
        ("norm.rs:1-2,3 (why)", True),
        ("norm.rs:1,2-9);", False),
        ("norm.rs:main", True),
    ],
)
def test_the_largest_cited_line_is_tested(cite, resolves):
    assert (check(replaced(FUSIONS, "norm.rs:2", cite)) == []) == resolves


@pytest.mark.parametrize(
    ("source", "word"),
    [
        ("GEMM_TILE(bf16)\nGEMM_TILE(fp8/channel)\nGEMM_TILE(f32)\n", "`f32`"),
        ("GEMM_TILE(bf16)\n// GEMM_TILE(fp8/channel)\n", "find no point"),
    ],
)
def test_macro_calls_drift(source, word):
    [found] = check({GEMM: source})
    assert found.code == "discover-drift"
    assert word in found.message
    assert GEMM in found.message


def test_measurements_are_looked_up_where_the_file_exists():
    rows = '[[m]]\nkernel = "gemm::tile"\nregime = "{}"\n'
    assert check({"docs/kernel-perf/measurements.toml": rows.format("decode")}) == []
    [found] = check({"docs/kernel-perf/measurements.toml": rows.format("prefill")})
    assert found.code == "evidence-unknown-measurement"


@pytest.mark.parametrize(
    ("glob", "path", "matches"),
    [
        ("k/*.cu", "k/a/b.cu", True),
        ("k/*a*a", "k/a", False),
        ("k/?.cu", "k/a.cu", False),
        ("*a" * 50 + "b", "a" * 99, False),
    ],
)
def test_globs(glob, path, matches):
    assert glob_matches(glob, path) == matches


def test_a_required_key_of_newer_files_is_asked_for_by_majority():
    without = text_of(FAMILIES).replace('compute = "memory"\n', "")
    assert brief(check({FAMILIES: without})) == [("missing-key", "[[family]]")]
    assert check({FAMILIES: without.replace('\ncompute = "cuda_core"', "")}) == []
