"""Warnings about recipes, each with a fix that ends it; and the checks of `parallel`."""

import pytest

from circuit_ls.project.files import MemoryFiles
from tests.model.example import (
    CHECKPOINT_PLAN,
    CIRCUIT,
    EXAMPLE,
    EXTENDED,
    INSTANCES,
    MAP,
    TABLE,
    appended,
    circuit_findings,
    edited,
    findings,
)

LAYERS = '"AAAAAAAA AAAAAAAA AAAAAAAA AAAAAAAA"'
IGNORED = '["lm_head"]'


@pytest.mark.parametrize(
    ("old", "new", "code", "token", "fix"),
    [
        ('silu = "off"', 'silu = "onn"', "setting-near-miss", '"onn"', "on"),
        ("decode_split_silu", "decode_spilt_silu", "setting-near-miss", "decode_spilt_silu", "decode_split_silu"),
        ("settings = {", 'settings = { w4a1_tc = "on",', "setting-near-miss", "w4a1_tc", "w4a16_tc"),
        ("{ hidden =", "{ hiden =", "recipe-misfit", "hiden", "hidden"),
        ('"adaptive"', '"adapive"', "recipe-bad-value", '"adapive"', "adaptive"),
        ('"adaptive"', '"bf16,atn:fp8"', "recipe-bad-value", '"bf16,atn:fp8"', "bf16,attn:fp8"),
        ('"adaptive"', '"1=bf16;2-=nvpf4"', "recipe-bad-value", '"1=bf16;2-=nvpf4"', "1=bf16;2-=nvfp4"),
        ("vocab = 128256", "vocab = 128000", "recipe-config-mismatch", "128000", 128256),
        (LAYERS, '"AAAA"', "recipe-config-mismatch", '"AAAA"', " ".join(["AAAA"] * 8)),
    ],
)
def test_a_slip_in_a_recipe(old, new, code, token, fix):
    files = edited(INSTANCES, old, new)
    assert findings(files) == [(code, INSTANCES, token)]
    assert circuit_findings(files)[0].remedies[0][0] == fix


def test_a_misspelt_dim_of_a_config_map_is_underlined_and_a_missing_one_is_not_blamed_on_another():
    assert findings(edited(MAP, "\nhidden =", "\nhiden =")) == [("config-map-dim", MAP, "hiden")]
    assert findings(edited(INSTANCES, "{ hidden =", "{ width =")) == [("recipe-misfit", INSTANCES, "dims")]


def with_engine_entries(*globs):
    entries = (f'{{ match = "{glob}", weight = "bf16", activation = "bf16", why = "a test" }}' for glob in globs)
    return edited(INSTANCES, "engine = []", f"engine = [{', '.join(entries)}]", EXTENDED)


@pytest.mark.parametrize(("glob", "fix"), [("lm_ead", "lm_head"), ("*.mlp.dwon_proj", "*.mlp.down_proj")])
def test_a_misspelt_match_in_an_engine_list(glob, fix):
    files = with_engine_entries(glob)
    assert findings(files) == [("match-near-miss", INSTANCES, f'"{glob}"')]
    assert circuit_findings(files)[0].remedies[0].text == fix


def test_a_misspelt_match_in_a_precision_table():
    assert findings(edited(TABLE, '"draft.*"', '"drat.*"')) == [("match-near-miss", TABLE, '"drat.*"')]


@pytest.mark.parametrize("globs", [["lm_hea*"], ["visual.*"], ["model.layers.99.*"], ["*.q_proj", "*.b_proj"]])
def test_a_match_that_fits_or_is_meant_for_another_part_passes(globs):
    assert findings(with_engine_entries(*globs)) == []


def test_a_dim_that_stops_the_recipe_also_gets_the_configs_value():
    found = circuit_findings(edited(INSTANCES, "hidden = 4096", "hidden = 0"))
    assert [(each.code, [fix[0] for fix in each.remedies]) for each in found] == [
        ("recipe-misfit", []),
        ("recipe-config-mismatch", [4096]),
    ]


@pytest.mark.parametrize("setting", ['lm_head_dtype = "mxfp4"', 'tiling = "wide"', 'ssm_h_dtype = "f16"'])
def test_a_value_that_is_only_unusual_passes(setting):
    assert findings(edited(INSTANCES, "settings = {", f"settings = {{ {setting},")) == []


def test_a_config_maps_policy_says_which_values_are_in_use():
    files = edited(INSTANCES, "settings = {", 'settings = { tiling = "wid",')
    files = appended(MAP, '\n[policy]\ntiling = { value = "wide", why = "a test" }\n', files)
    assert findings(files) == [("setting-near-miss", INSTANCES, '"wid"')]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("entries", "token", "corrected"),
    [
        ('["lm_haed"]', '"lm_haed"', IGNORED),
        (
            '["lm_head",\n"model.layers.*.mlp.dwon_proj"]',
            '"model.layers.*.mlp.dwon_proj"',
            '"model.layers.*.mlp.down_proj"]',
        ),
        ('["lm_head",\n"bogus"]', '"bogus"', IGNORED),
        ('["bogus",\n"lm_head"]', '"bogus"', IGNORED),
    ],
)
def test_an_ignore_entry_that_matches_nothing(entries, token, corrected, newline):
    text = EXTENDED.read(CHECKPOINT_PLAN).replace(IGNORED, entries).replace("\n", newline)
    files = MemoryFiles({CHECKPOINT_PLAN: text}, EXTENDED)
    assert findings(files) == [("ignore-matches-nothing", CHECKPOINT_PLAN, token)]
    (fix,) = circuit_findings(files)[0].remedies
    assert corrected in text[: fix.place.start] + fix.text + text[fix.place.end :]


def test_entries_for_what_circuits_leave_out_pass():
    entries = '["model.visual*", "model.layers.0.mixer.A_log", "model.layers.1.mixer.A_log", "model.layers.0.mlp.gate"]'
    assert findings(edited(CHECKPOINT_PLAN, IGNORED, entries, EXTENDED)) == []


@pytest.mark.parametrize(
    ("old", "new", "code", "path", "token"),
    [
        ("unit = 16", "unit = 0", "parallel-bad-part", CIRCUIT, "0"),
        ('why = "each device caches its own heads"', 'why = " "', "parallel-bad-part", CIRCUIT, '" "'),
        ("min = 1, max = 64", "min = 65, max = 64", "parallel-bad-part", CIRCUIT, "65"),
        ('tie = "kv_heads"', 'tie = "q_heads"', "parallel-bad-part", CIRCUIT, '"q_heads"'),
        ("[parallel.vocab]", "[parallel.vocabs]", "parallel-bad-part", CIRCUIT, "vocabs"),
        ("min = 1, max = 64", "min = 4, max = 64", "parallel-bad-degree", INSTANCES, "2"),
        ("unit = 4", "unit = 8", "parallel-bad-split", INSTANCES, "2"),
        ("unit = 16\npad = true", "unit = 48\npad = false", "parallel-bad-split", INSTANCES, "2"),
        ("unit = 16", "unit = 14336", "parallel-bad-split", INSTANCES, "2"),
    ],
)
def test_a_parallel_table_counts_only_once_a_recipe_uses_it(old, new, code, path, token):
    assert findings(edited(CIRCUIT, old, new, EXTENDED)) == [(code, path, token)]
    assert findings(edited(CIRCUIT, old, new, EXAMPLE)) == []
