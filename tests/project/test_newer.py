"""A key or word that the engine's source has is a note, and anything else stays an error."""

import json

import pytest

from circuit_ls.formats.fusions.patterns import ELEMENT
from circuit_ls.formats.fusions.rules import RULE
from circuit_ls.formats.terms import VOCABULARIES
from circuit_ls.project.blocking import device_findings
from circuit_ls.project.findings import checked_paths, file_findings
from circuit_ls.project.snapshot import Project
from tests.checking import FAMILIES, FUSIONS, HARDWARE, brief, check, replaced, text_of, with_texts

SOURCE = "crates/circuit/src/rules/file.rs"
DENYING = "#[serde(deny_unknown_fields)]\n"


def struct(*keys, name="RuleFile"):
    return f"#[derive(Deserialize)]\n{DENYING}struct {name} {{\n{''.join(f'    {key}: String,' for key in keys)}\n}}\n"


def naming(*words):
    """Returns a function in the engine's style, which gives each variant of an enum its word."""
    arms = "".join(f'Self::V{number} => "{word}",\n' for number, word in enumerate(words))
    return f"impl Kind {{ pub fn name(self) -> &'static str {{ match self {{ {arms} }} }} }}\n"


def spelling(noun, *more):
    return f"const NAMES: &[&str] = &{json.dumps([*VOCABULARIES[noun], *more])};\n"


NEW_KEY = replaced(FUSIONS, "priority = 20", "priority = 20\nwarp_budget = 4")


@pytest.mark.parametrize(
    "sources",
    [
        {SOURCE: struct(*RULE.required, "warp_budget")},
        {SOURCE: struct(*RULE.keys, '#[serde(rename = "warp_budget")] warps')},
        {
            SOURCE: struct(*RULE.required, "#[serde(flatten)] more").replace("more: String", "more: Option<More>"),
            "crates/circuit/src/more.rs": struct("warp_budget", name="More"),
        },
    ],
)
def test_a_key_of_the_tables_struct_is_newer_and_its_rule_is_planned(sources):
    [found] = check(NEW_KEY, sources)
    assert (found.code, found.severity, found.token) == ("newer-key", "info", "warp_budget")
    project = with_texts(NEW_KEY | sources)
    assert [len(each) for each in device_findings(project, "small")] == [0, 0, 1]
    assert project.rule_set("base") == with_texts({}).rule_set("base")


@pytest.mark.parametrize(
    "sources",
    [
        {},
        {SOURCE: struct(*RULE.required)},
        {SOURCE: struct(*RULE.required[1:], "warp_budget")},
        {SOURCE: struct(*RULE.required) + struct("warp_budget", name="Other")},
        {SOURCE: struct(*RULE.required, "warp_budget").replace("Deserialize", "Debug")},
        {SOURCE: struct(*RULE.required, "warp_budget").replace(DENYING, "")},
        {"crates/other/src/file.rs": struct(*RULE.required, "warp_budget")},
        {"crates/circuit/src/rules_tests.rs": struct(*RULE.required, "warp_budget")},
    ],
)
def test_any_other_key_is_an_error(sources):
    assert brief(check(NEW_KEY, sources)) == [("unknown-key", "warp_budget")]


def test_a_key_of_another_table_with_the_same_required_keys_is_not_newer():
    sources = {SOURCE: struct("op", "roles", "weight", "activation", "feeds", "after", "beside", "newest")}
    assert brief(check(replaced(FUSIONS, '"embed" }', '"embed", feeds = [] }'), sources)) == [("unknown-key", "feeds")]


@pytest.mark.parametrize(
    ("source", "code"),
    [
        (struct("op", "id", "layer", "inputs").replace(DENYING, ""), "unknown-key"),
        (struct("op", "id", "in", "out", "binding", "layer"), "unknown-key"),
        (struct(*ELEMENT.keys) + struct("op", "layer", name="OfAnotherFile"), "unknown-key"),
        (struct(*ELEMENT.keys, "layer") + struct("op", "id", "layer", "inputs").replace(DENYING, ""), "newer-key"),
    ],
)
def test_only_the_struct_that_loads_a_pattern_has_its_keys(source, code):
    assert brief(check(replaced(FUSIONS, '"embed" }', '"embed", layer = 1 }'), {SOURCE: source})) == [(code, "layer")]


def test_a_near_miss_in_an_open_table_can_be_newer():
    edit = replaced(HARDWARE, "[hardware]", '[hardware]\ninherit = "x"')
    assert brief(check(edit)) == [("key-near-miss", "inherit")]
    assert brief(check(edit, {SOURCE: struct("arch", "inherit").replace(DENYING, "")})) == [("newer-key", "inherit")]


def test_the_engines_source_says_nothing_of_our_own_config():
    edit = {"circuit-ls.toml": "colour = 1\n", SOURCE: struct("severity", "expected_time", "colour")}
    assert brief(check(edit)) == [("unknown-key", "colour")]


WORDS = [
    ("op", "fold", FUSIONS, '"rms_norm", layer_kind = "full_attention", steps = { compute', '"fold", steps = { twist'),
    ("op", "fold", FAMILIES, '"embed" }]', '"embed" }, { op = "fold" }]\npipeline.fold = { twist = "f32" }'),
    ("op", "fold", FAMILIES, "rms_norm feeds linear", "rms_norm after fold feeds linear"),
    ("op", "fold", HARDWARE, 'ops = ["linear"]', 'ops = ["linear", "fold"]'),
    ("role", "side", FUSIONS, 'role = "q"', 'role = "side"'),
    ("role", "side", HARDWARE, '["linear:q"]', '["linear:q", "linear:side"]'),
    ("mode", "rescore", FUSIONS, '["verify_batch"]', '["verify_batch", "rescore"]'),
    ("layer kind", "retention", FAMILIES, '"mamba"', '"retention"'),
    ("format", "fp6/g32", FUSIONS, '"fp8/token"', '"fp6/g32"'),
    ("format", "fp6/g32", FAMILIES, 'act = "bf16"', 'act = "fp6/g32"'),
    ("format", "fp6/g32", FAMILIES, '"{tile}->bf16"', '"fp6/g32->bf16"'),
    ("format", "fp6/g32", FAMILIES, '{ op = "linear" }', '{ op = "linear", weight = ["bf16", "fp6/g32"] }'),
    ("format", "fp6/g32", HARDWARE, '["any"]', '["bf16", "fp6/g32"]'),
]


@pytest.mark.parametrize(("noun", "word", "path", "old", "new"), WORDS)
def test_a_word_beside_its_vocabulary_is_newer_and_causes_nothing_else(noun, word, path, old, new):
    edit = replaced(path, old, new)
    assert {each.severity for each in check(edit, {SOURCE: spelling(noun)})} == {"error"}
    assert {each.severity for each in check(edit, {SOURCE: f'const ALONE: &str = "{word}";'})} == {"error"}
    sources = {SOURCE: spelling(noun, word)}
    assert {(each.code, each.severity) for each in check(edit, sources)} == {("newer-word", "info")}
    project = with_texts(edit | sources)
    assert device_findings(project, "small").stopping == ()
    assert len(project.manifest("base").families) == 5
    assert project.hardware("base").policy


def test_a_rule_is_left_out_for_a_newer_op_and_kept_for_one_more_mode():
    text = (
        text_of(FUSIONS).replace('op = "embed"', 'op = "fold"').replace('"decode"]\nwhen', '"decode", "rescore"]\nwhen')
    )
    assert [rule.id for rule in with_texts({FUSIONS: text}).rule_set("base").rules][:2] == ["norm", "norm_quant"]


@pytest.mark.parametrize(("word", "code"), [("fp6/g64", "newer-word"), ("fp8", "bad-format"), ("token", "bad-format")])
def test_a_format_is_known_by_its_kind_but_no_piece_of_one_is_newer(word, code):
    sources = {SOURCE: spelling("format", "fp6", "token", "tensor")}
    assert [each.code for each in check(replaced(FUSIONS, "fp8/token", word), sources)] == [code]


def test_a_role_is_no_newer_op():
    sources = {SOURCE: spelling("op") + spelling("role")}
    assert brief(check(replaced(FUSIONS, 'op = "embed"', 'op = "down"'), sources)) == [("unknown-op", '"down"')]


FORMATS = ("bf16", "f32", "i32", "fp8/token", "fp8/channel", "fp8/g{size}", "nvfp4/g{size}")
REPEATS = ("once", "per_row", "per_row_but_last", "per_run")
MODES, KINDS = tuple(VOCABULARIES["mode"]), tuple(VOCABULARIES["layer kind"])
HOLDS, MODE, KIND = (
    ('"embed" }', '"embed", holds = "%s" }'),
    ('["verify_batch"]', '["%s"]'),
    ('"full_attention"', '"%s"'),
)


@pytest.mark.parametrize(
    ("edit", "word", "source", "code"),
    [
        (HOLDS, "f16", naming("f32", "f16", "bf16", "fp8", "i32", "u8"), "bad-format"),
        (HOLDS, "f16", naming(*FORMATS) + naming("f32", "f16", "bf16", "fp8"), "bad-format"),
        (HOLDS, "f16", naming(*FORMATS, "f16") + naming("f32", "f16", "bf16", "fp8", "i32", "u8"), "newer-word"),
        (HOLDS, "turbo4", naming("bf16", "fp8", "nvfp4", "turbo4"), "bad-format"),
        (HOLDS, "int4", naming(*FORMATS) + naming("bf16", "f32", "nvfp4", "int4"), "bad-format"),
        (HOLDS, "nvfp4/g", naming(*FORMATS, "nvfp4/g"), "bad-format"),
        (HOLDS, "fp6/g32", naming(*FORMATS, "fp6/g{size}"), "newer-word"),
        (MODE, "per_row", naming(*MODES) + naming(*REPEATS), "unknown-mode"),
        (MODE, "per_row", naming(*MODES, *REPEATS), "unknown-mode"),
        (MODE, "reference", naming(*MODES) + naming("reference", "differs"), "unknown-mode"),
        (MODE, "rescore", naming(*MODES[:5], "rescore") + naming(*REPEATS), "newer-word"),
        (KIND, "head_dim", naming(*KINDS) + 'fn param() { get("head_dim") }', "unknown-layer-kind"),
    ],
)
def test_only_the_list_of_a_vocabulary_has_its_words(edit, word, source, code):
    edited = replaced(FUSIONS, edit[0], edit[1] % word)
    assert brief(check(edited, {SOURCE: source})) == [(code, f'"{word}"')]


def test_the_source_is_read_only_for_something_unknown_and_followed_when_it_changes():
    sources = {SOURCE: struct(*RULE.required, "warp_budget")}
    clean = Project(with_texts(sources).seen.base)
    assert not any(file_findings(clean, path) for path in checked_paths(clean))
    assert SOURCE not in clean.seen.texts
    project = None
    for texts, code in (({}, "unknown-key"), (sources, "newer-key"), ({SOURCE: ""}, "unknown-key")):
        project = Project(with_texts(NEW_KEY | texts).seen.base, project)
        assert [each.code for each in file_findings(project, FUSIONS)] == [code]
