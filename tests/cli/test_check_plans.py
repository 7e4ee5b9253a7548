import json
import re

from tests.cli.running import run
from tests.history import edit_entry

FUSIONS = "kernels/hopper/common/FUSIONS.toml"


def test_plan_findings_are_warnings_that_only_the_flag_adds(example_copy):
    edit_entry(example_copy / FUSIONS, "final_norm", 'op = "final_norm"', 'op = "final_norm", input = "f32"')
    assert json.loads(run("check", example_copy, "--format", "json").out) == []
    status, out, _ = run("check", example_copy, "--plans", "--format", "json")
    (finding,) = json.loads(out)
    assert (status, finding["code"], finding["severity"]) == (0, "plan-rule-refused", "warning")
    assert (example_copy / FUSIONS).read_text().splitlines()[finding["line"] - 1] == 'id = "final_norm"'
    assert re.search(
        r"example/dense-8b-speculative \(recipe\) on h100-sxm, decode n=1, and \d+ more plans", finding["message"]
    )
    (example_copy / "circuit-ls.toml").write_text('[severity]\nplan-rule-refused = "error"\n')
    assert run("check", example_copy, "--plans").status == 1


def test_what_is_not_planned_is_said(example_copy):
    (example_copy / "kernels/circuits/configs/example--dense-8b/config.json").write_text("{")
    assert "the plans of example/dense-8b are not checked" in run("check", example_copy, "--plans").err
    edit_entry(example_copy / FUSIONS, "argmax", '"once"', '"onse"')
    status, _, told = run("check", example_copy, "--plans")
    assert (status, told.splitlines()[-1]) == (1, "circuit-ls: the plans are not checked: the registries have errors")


def test_an_error_in_one_class_leaves_the_others_checked(example_copy):
    edit_entry(example_copy / FUSIONS, "final_norm", 'op = "final_norm"', 'op = "final_norm", input = "f32"')
    edit_entry(example_copy / "kernels/b200/common/FUSIONS.toml", "head_gemm", '"once"', '"onse"')
    status, out, told = run("check", example_copy, "--plans", "--format", "json")
    assert (status, {each["code"] for each in json.loads(out)}) == (1, {"rule-bad-repeat", "plan-rule-refused"})
    assert "the plans on b200, gb300 are not checked" in told
