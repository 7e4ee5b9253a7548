import json
from pathlib import Path

import pytest

from tests.cli.running import edit, run
from tests.cli.test_diff_verdict import FUSIONS, delete_rule
from tests.cli.test_serving import Q
from tests.history import edit_entry

ONE_PLAN = ("--checkpoint", "example/dense-8b", "--hardware", "h100-sxm", "--mode", "multi_seq", "--rows", 128)
SMALL_BATCH = (*ONE_PLAN[:-1], 4)


def gaps(root, *flags):
    status, out, _ = run("gaps", "--root", root, "--format", "json", *flags)
    assert status == 0
    return json.loads(out)


def test_a_site_with_no_rule_leads_with_the_command_that_covers_it(example_copy):
    delete_rule(example_copy / FUSIONS, "linear_gemm")
    found = gaps(example_copy, *ONE_PLAN)
    assert [gap["saves_ms"] for gap in found] == sorted((gap["saves_ms"] for gap in found), reverse=True)
    assert {key: found[0][key] for key in ("op", "sites", "kind")} == {
        "op": "linear:gate_up",
        "sites": ["ffn.gate_up"],
        "kind": "uncovered",
    }
    assert "circuit-ls draft rule --site ffn.gate_up --checkpoint" in run("gaps", "--root", example_copy, *ONE_PLAN).out


def test_loops_cuda_cores_and_neighbours_are_gaps(example_copy):
    def kinds(op):
        return {gap["kind"] for gap in gaps(example_copy, *ONE_PLAN) if gap["op"] == op}

    assert not kinds("lm_head")
    fusions = {gap["op"] for gap in gaps(example_copy, *ONE_PLAN[:4], "--mode", "decode") if gap["kind"] == "fusion"}
    assert "linear:gate_up + silu_mul" in fusions
    assert "lm_head + argmax" not in fusions, "a fusion under 1% of the step is left out"
    edit_entry(example_copy / FUSIONS, "head_gemm", '"gemm", func = "gemm_bf16"', '"gemv", func = "gemv_bf16"')
    assert kinds("lm_head") == {"cuda_cores"}
    edit_entry(example_copy / FUSIONS, "head_gemm", '"once"', '"per_row"')
    assert "per_row" in kinds("lm_head")


def test_the_savings_of_the_models_add_up(example_copy):
    top = gaps(example_copy, "--hardware", "b200")[0]
    alone = (gaps(example_copy, "--hardware", "b200", "--checkpoint", model) for model in top["models"])
    parts = [next(gap["saves_ms"] for gap in found if gap["op"] == top["op"]) for found in alone]
    assert abs(sum(parts) - top["saves_ms"]) < 1e-9 < parts[-1] <= parts[0]


def line_of(gap):
    return Path(gap["cause"]["file"]).read_text().splitlines()[gap["cause"]["line"] - 1]


def expected_ms(root, *flags):
    return json.loads(run("plan", "--root", root, "--format", "json", *flags).out)["runs"][0]["expected_us"] / 1e3


def test_a_site_with_no_rule_is_no_saving(example_copy):
    delete_rule(example_copy / FUSIONS, "linear_gemm")
    top = gaps(example_copy, *ONE_PLAN)[0]
    assert (top["is_saving"], top["cause"]["kind"], top["cause"]["file"]) == (False, "no_rule", None)
    assert "\ntakes " in run("gaps", "--root", example_copy, *ONE_PLAN).out


def test_a_setting_is_the_cause_if_it_would_choose_a_better_rule(example_copy):
    edit_entry(example_copy / FUSIONS, "head_gemm", "numerics", 'when = { decode_split_silu = "on" }\nnumerics')
    edit_entry(example_copy / FUSIONS, "head_gemv_per_row", "rows = [2, 16]", "rows = [2, 128]")
    edit_entry(example_copy / FUSIONS, "head_gemv_per_row", "priority = 10", "priority = 1")
    top, before = gaps(example_copy, *ONE_PLAN)[0], expected_ms(example_copy, *ONE_PLAN)
    assert (top["cause"]["kind"], top["cause"]["name"]) == ("setting", "decode_split_silu")
    assert 'decode_split_silu = "off"' in line_of(top)
    edit(example_copy / "kernels/circuits/INSTANCES.toml", 'decode_split_silu = "off"', 'decode_split_silu = "on"')
    assert top["saves_ms"] == pytest.approx(before - expected_ms(example_copy, *ONE_PLAN))


def test_a_checkpoint_counts_once(example_copy):
    top = next(gap for gap in gaps(example_copy, "--hardware", "h100-sxm") if gap["kind"] == "per_row")
    assert len({"example/dense-8b", "example/dense-8b-speculative"}.intersection(top["models"])) == 1


@pytest.mark.parametrize(
    ("model", "device", "kind", "line", "time_ms"),
    [
        (Q, "b200", "setting", "ssm_batched_recurrent", 68.7 - 15.6),
        (Q, "h100-sxm", "refused_rule", "[[rule]]", None),
        ("nemotron-3.5/nemotron-3.5-lightning-30b-a3b-nvfp4", "gb10", "legacy_path", "[[legacy_path]]", None),
    ],
)
def test_the_causes_of_the_real_gaps(corpus, model, device, kind, line, time_ms):
    top = gaps(corpus, "--checkpoint", model, "--hardware", device, "--mode", "multi_seq", "--rows", 64)[0]
    assert (top["cause"]["kind"], line_of(top).split()[0]) == (kind, line)
    assert time_ms is None or top["saves_ms"] == pytest.approx(time_ms, abs=0.1)
    assert top["is_saving"] == (kind != "legacy_path")


def fusion_of_the_down_projection(root):
    return next(gap for gap in gaps(root, *SMALL_BATCH) if gap["op"] == "silu_mul + linear:down")


def test_a_fusion_that_a_setting_switches_off_is_not_to_be_written_again(example_copy):
    with_rule = expected_ms(example_copy, *SMALL_BATCH)
    edit(example_copy / "kernels/circuits/INSTANCES.toml", 'decode_split_silu = "off"', 'decode_split_silu = "on"')
    gap = fusion_of_the_down_projection(example_copy)
    assert (gap["cause"]["kind"], gap["cause"]["name"]) == ("setting", "decode_split_silu")
    assert gap["saves_ms"] == pytest.approx(expected_ms(example_copy, *SMALL_BATCH) - with_rule)


def test_a_fusion_whose_rule_loses_names_the_rival(example_copy):
    edit_entry(example_copy / FUSIONS, "silu_down_fused", "priority = 50", "priority = 1")
    message = fusion_of_the_down_projection(example_copy)["cause"]["message"]
    assert "`silu_down_fused` matches, but" in message and "by priority 10 over 1" in message


def test_a_derived_setting_says_where_its_value_comes_from(example_copy):
    edit_entry(example_copy / FUSIONS, "argmax", "numerics", 'when = { gemv_sw = "off" }\nnumerics')
    (gap,) = (each for each in gaps(example_copy, *ONE_PLAN, "--precision", "declared") if each["op"] == "argmax")
    assert (gap["cause"]["name"], gap["cause"]["file"]) == ("gemv_sw", None)
    assert "its value is derived (the engine's default" in gap["cause"]["message"]
