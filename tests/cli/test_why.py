import json
import math
import re

import pytest

from circuit_ls.cli import progress
from tests import needs
from tests.cli.running import edit, run

FUSIONS = "kernels/hopper/common/FUSIONS.toml"


def why(rule, *flags, root=needs.REPOSITORY):
    return run("why", rule, "--root", root, *flags)


def test_the_rules_id_is_enough(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", math.inf)
    status, out, err = why("silu_down_fused")
    assert (status, err) == (0, "")
    assert "Chosen in 14 of " in out
    assert "- example/dense-8b (declared formats) on h100-sxm, b200, gb300: 32 groups at multi_seq n=4 n=16\n" in out
    assert "the policy has `decode_split_silu=on`" in out


@pytest.mark.parametrize(
    ("rule", "flags", "words"),
    [
        ("attend_verify_runs", ["--row-table", "9x2"], "No plan uses it: no `[[rule.run]]` serves the run `9x2`"),
        ("attend_verify", ["--mode", "verify", "--rows", 9], "No plan uses it: its `rows` are 1 to 8"),
        ("silu_mul_fast", [], "No plan uses it: it needs the lever `fast_silu`"),
        ("head_gemv_per_row", ["--hardware", "b200"], "No plan uses it: it is not among the rules of `b200`"),
        ("concat_copy", ["--mode", "draft"], "Chosen in 5 of 5 plans.\n\n## Chosen"),
        (
            "qk_norm",
            ["--checkpoint", "example/dense-70b-fp8", "--hardware", "gb10", "--mode", "decode"],
            "1 of 1 plan.",
        ),
    ],
)
def test_flags_narrow_the_plans(rule, flags, words):
    out = why(rule, *flags).out
    assert words in out
    assert "Not counted" not in out


def test_a_rule_that_lost_its_priority_names_the_rival(corpus_copy):
    path = corpus_copy / "kernels/gb10/common/FUSIONS.toml"
    text = re.sub(r'(id = "cross_layer_add_norm".*?priority = )\d+', r"\g<1>1", path.read_text(), count=1, flags=re.S)
    path.write_text(text)
    out = why("cross_layer_add_norm", "--hardware", "b200", "--precision", "recipe", root=corpus_copy).out
    assert re.search(r"No plan uses it: .*`ffn_residual_add` takes `dense_ffn.add` first, by priority \d+ over 1", out)


def test_the_nearest_miss_over_all_models_leads(corpus_copy):
    path = corpus_copy / "kernels/gb10/common/FUSIONS.toml"
    old = next(entry for entry in path.read_text().split("[[rule]]") if 'id = "w4a16_gemv_sw_1row"' in entry)
    rule = re.sub(
        r"(?s)pattern = .*?\nkernels", 'pattern = [{ op = "linear", role = "mamba_in", input = "f32" }]\nkernels', old
    )
    path.write_text(f"{path.read_text()}\n[[rule]]{rule.replace('w4a16_gemv_sw_1row', 'new')}")
    out = why("new", "--hardware", "b200", root=corpus_copy).out
    assert "No plan uses it: pattern element 1 (`linear`) fails on `input`" in out


def test_a_model_that_does_not_load_is_listed(example_copy):
    edit(example_copy / "kernels/circuits/INSTANCES.toml", "hidden = 4096", "hidden = 0")
    status, out, _ = why("argmax", root=example_copy)
    chosen, _, not_counted = out.partition("## Not counted")
    assert (status, "speculative" in chosen, "dense-70b" in chosen, "INSTANCES.toml:" in not_counted) == (
        0,
        False,
        True,
        True,
    )


def test_an_unknown_rule_gets_a_suggestion():
    status, _, err = why("silu_mull")
    assert (status, "did you mean `silu_mul`?" in err) == (2, True)


def test_errors_in_the_registries_are_listed(example_copy):
    line = edit(example_copy / FUSIONS, "priority = 10", 'priority = "high"')
    status, _, err = why("argmax", root=example_copy)
    assert (status, f"{FUSIONS}:{line}:" in err) == (1, True)


def test_a_run_that_no_model_has_is_refused():
    status, _, err = why("concat_copy", "--mode", "draft", "--precision", "declared")
    assert (status, "has no draft section" in err) == (1, True)


def test_a_slow_answer_shows_its_progress(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    assert why("argmax", "--hardware", "b200").err.endswith("planning models: 4 of 4\n")


def test_json_has_the_same_verdicts():
    data = json.loads(why("silu_down_fused", "--format", "json").out)
    assert data["summary"].capitalize() in why("silu_down_fused").out
    assert len(data["chosen"]) + sum(len(stop["plans"]) for stop in data["stopped"]) == data["plans"]
    use = {"model": "example/dense-8b", "device": "b200", "mode": "multi_seq", "rows": 16, "row_table": None}
    assert use | {"rank": None, "precision": "declared", "groups": 32} in data["chosen"]
