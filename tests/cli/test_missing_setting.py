"""A rule that fits a model tests a setting which the model lacks."""

import json

import pytest

from tests.cli.running import edit, run
from tests.history import committed

FUSIONS, INSTANCES = "kernels/hopper/common/FUSIONS.toml", "kernels/circuits/INSTANCES.toml"


def add_rule(root, setting="warp_split"):
    rule = f"""
[[rule]]
id = "split_argmax"
pattern = [{{ op = "argmax" }}]
kernels = [{{ module = "sample", func = "argmax_rows" }}]
repeat = "once"
emitter = "sample"
rows = [1, 128]
modes = ["decode", "multi_seq"]
when = {{ {setting} = "off" }}
numerics = "reference"
priority = 99
cite = "illustrative"
"""
    (root / FUSIONS).write_text((root / FUSIONS).read_text() + rule)


@pytest.fixture
def lacking(example_copy):
    add_rule(committed(example_copy))
    return example_copy


@pytest.mark.parametrize(
    "flags", [(), ("--format", "summary"), ("--format", "html"), ("--rows", 1, "--format", "summary")]
)
def test_the_refusal_leads_the_figures(lacking, flags):
    status, out, err = run("plan", "--root", lacking, *flags)
    assert (status, "warp_split" in err.splitlines()[0], f"{INSTANCES}:" in err.splitlines()[0]) == (1, True, True)
    assert out.index("warp_split") < out.index("tok/s")


def test_the_plan_is_that_without_the_rule(example_copy):
    before = run("plan", "--root", example_copy, "--format", "plan")
    add_rule(example_copy)
    after = run("plan", "--root", example_copy, "--format", "plan")
    assert (before.status, after.status, after.out) == (0, 1, before.out)


def test_an_offline_plan_fails(lacking):
    status, out, err = run("plan", "--root", lacking, "--offline")
    assert (status, out, "`warp_split`" in err) == (1, "", True)


def test_estimate_gives_its_rows_and_takes_the_setting(lacking):
    status, out, _ = run("estimate", "--root", lacking, "--hardware", "h100-sxm")
    assert (status, out.index("warp_split") < out.index("tok/s")) == (1, True)
    assert run("estimate", "--root", lacking, "--hardware", "h100-sxm", "--set", "warp_split=off").status == 0


def test_check_warns_on_the_rule(lacking):
    found = json.loads(run("check", "--plans", "--format", "json", lacking).out)
    (failed,) = [each for each in found if each["code"] == "plan-failed"]
    assert (failed["severity"], "`split_argmax`" in failed["message"]) == ("warning", True)


def test_diff_counts_only_a_newly_missing_setting_as_failed(lacking):
    def diff():
        return json.loads(run("diff", "--root", lacking, "--format", "json").out)

    added = diff()
    assert (added["verdict"], added["harm"]["failed"] > 0) == ("harmful", True)
    assert all("`warp_split`" in each["reason"] for each in added["lost"])
    committed(lacking)
    edit(lacking / FUSIONS, "priority = 99", "priority = 98")
    assert (diff()["verdict"], diff()["harm"]["failed"]) == ("unchanged", 0)
    edit(lacking / FUSIONS, "warp_split = ", 'lane_split = "on", warp_split = ')
    assert diff()["harm"]["failed"] > 0


@pytest.mark.parametrize(
    ("setting", "value"), [("gdn_verify_exact", "off"), ("ffn_act_fixed", "off"), ("moe_fp8_tc", "on")]
)
def test_a_checkpoint_gets_a_later_derived_setting_only_if_a_rule_tests_it(example_copy, setting, value):
    def planned():
        status, out, _ = run("plan", "--root", example_copy, "--precision", "declared", "--format", "json")
        return status, json.loads(out)["settings"].get(setting)

    assert planned() == (0, None)
    add_rule(example_copy, setting)
    assert planned() == (0, value)
