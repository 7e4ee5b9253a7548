import json
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from tests.cli.running import run
from tests.history import committed, edit_entry, git
from tests.needs import REPOSITORY

FUSIONS = "kernels/hopper/common/FUSIONS.toml"
DEVICES = "kernels/DEVICES.toml"


@pytest.fixture
def root(example_copy):
    return committed(example_copy)


def example_jobs():
    return project_plans(Project(DiskFiles(REPOSITORY))).jobs


def diff(root, *flags):
    status, out, _ = run("diff", "--root", root, *flags)
    assert status == 0
    return json.loads(out) if "json" in flags else out


def test_no_change_is_one_line(root):
    edit_entry(root / FUSIONS, "argmax", 'cite = "', '# a remark\ncite = "also ')
    assert diff(root) == f"No plan changes against `HEAD` ({len(example_jobs())} plans compared).\n"


def test_a_lost_fusion_shows_in_bytes_and_launches_and_the_checkout_is_left_alone(root):
    def state():
        return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}

    edit_entry(root / FUSIONS, "silu_down_fused", "priority = 50", "priority = 1")
    before = state()
    (change,) = diff(root, "--format", "json")["changes"]
    (move,) = change["moves"]
    assert move["sites"] == ["ffn.act", "ffn.down"]
    assert [runner["rule"] for runner in move["before"] + move["after"]] == [
        "silu_down_fused",
        "linear_gemm",
        "silu_mul",
    ]
    for plan in change["plans"]:
        grown = {key: plan["after"][key] - plan["before"][key] for key in ("time_us", "materialized_bytes", "launches")}
        # In each of 32 layers, a row of 14,336 BF16 values is written out.
        assert grown == {"time_us": 0, "materialized_bytes": 32 * plan["rows"] * 14336 * 2, "launches": 32}
    assert state() == before


def test_changes_are_ranked_by_time_then_bytes_then_launches(root):
    edit_entry(root / FUSIONS, "head_gemv", "priority = 10", "priority = 11")
    edit_entry(root / FUSIONS, "concat_copy", '"once"', '"once"\ncopies = "once"')
    edit_entry(root / FUSIONS, "silu_down_fused", "priority = 50", "priority = 1")
    edit_entry(root / FUSIONS, "head_gemm", '"once"', '"per_row"')
    titles = [line for line in diff(root).splitlines() if re.match(r"### \d", line)]
    assert [title.split()[2] for title in titles] == ["head_gemm:", "silu_down_fused", "Same"]


def test_another_kernel_shows_with_its_tensor_core_coverage(root):
    edit_entry(
        root / FUSIONS, "head_gemm", 'module = "gemm", func = "gemm_bf16"', 'module = "gemv", func = "gemv_bf16"'
    )
    text = diff(root)
    assert "- `head.lm_head` on `gemv::gemv_bf16` (cuda_core) by `head_gemm`" in text.split("\n### ")[1]
    assert text.count("\n### ") == 2
    assert "`head_gemm` (`gemm::gemm_bf16`) → `head_gemm` (`gemv::gemv_bf16`)" in text
    assert "| 0 → 1 (+1) | 225 of 225 → 224 of 225 |" in text


def test_a_device_edit_changes_time_and_fit(root):
    edit_entry(root / DEVICES, "b200", "= 7700", "= 3850")
    edit_entry(root / DEVICES, "h100-sxm", "= 80", "= 40")
    text = diff(root)
    assert text.startswith("**Harmful against `HEAD`: a model no longer fits its device in 1 case; fewer sequences fit")
    assert re.search(r"\| b200 \|.* ms\) \(roofline projection, unmeasured\) \|", text)
    plans = [plan for change in diff(root, "--format", "json")["changes"] for plan in change["plans"]]
    plan = next(each for each in plans if (each["model"], each["mode"]) == ("example/dense-8b", "decode"))
    assert [round(plan[side]["time_us"]) for side in ("before", "after")] == [2021, 4041]
    assert "| example/dense-70b-fp8 (declared formats) | h100-sxm | 5 → none |" in text
    assert text.index("Models that no longer fit") < text.index("### 1.")


def test_a_new_refusal_and_a_change_of_digest_alone_are_told(root):
    edit_entry(root / FUSIONS, "argmax", '"reference"', '"bit_identical"\nmicrotest = "same"')
    assert "numerics go from reference to bit_identical under the rule argmax" in diff(root).splitlines()[0]
    committed(root)
    edit_entry(root / FUSIONS, "argmax", '"same"', '"other"')
    assert "### 1. Same rules and figures, another digest (" in diff(root)
    edit_entry(root / FUSIONS, "final_norm", 'op = "final_norm"', 'op = "final_norm", input = "f32"')
    assert "`final_norm` is now refused by the format check" in diff(root)


def test_plans_that_only_one_side_has_are_listed(root):
    configs = root / "kernels/circuits/configs"
    shutil.move(configs / "example--dense-70b-fp8", configs / "example--renamed")
    (configs / "example--dense-8b/config.json").write_text("{")
    text = diff(root)
    assert "- Cannot be planned: example/dense-8b (declared formats) on h100-sxm" in text
    assert "not valid JSON" in text
    assert "- Gone: example/dense-70b-fp8 (declared formats) on" in text
    assert "- New: example/renamed (declared formats) on" in text
    committed(root)
    assert diff(root).endswith("; 1 cannot be planned on either side).\n")
    assert len(diff(root, "--base", "HEAD~1", "--format", "json")["gained"]) == sum(
        job.model.id == "example/dense-70b-fp8" for job in example_jobs()
    )


def test_what_cannot_be_compared_is_named(root, tmp_path, monkeypatch):
    def failure(*flags):
        status, out, err = run("diff", *flags)
        assert out == ""
        return status, err.splitlines()[-2:]

    assert failure("--root", root, "--base", "nope") == (2, [f"circuit-ls: git knows no commit `nope` in {root}"])
    edit_entry(root / FUSIONS, "argmax", '"once"', '"onse"')
    status, (_, error) = failure("--root", root)
    assert (status, error.partition(":")[0]) == (1, FUSIONS)
    committed(root)
    git(root, "checkout", "HEAD~1", "--", ".")
    assert failure("--root", root)[1][0].startswith("circuit-ls: at `HEAD`, nothing can be planned")
    monkeypatch.chdir(tmp_path)
    assert failure()[0] == 2


def test_a_terminal_gets_a_progress_bar(root):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "circuit_ls", "diff", "--root", root]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=REPOSITORY, env=environment, stdout=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"comparing models" not in shown:
            shown += os.read(ours, 4096)
        assert process.stdout.read().startswith(b"No plan changes")
    os.close(ours)


def test_on_the_real_rules_a_lowered_fusion_is_named_with_its_takers_and_launches(corpus_copy):
    committed(corpus_copy)
    edit_entry(corpus_copy / "kernels/gb10/common/FUSIONS.toml", "cross_layer_add_norm", "= 100", "= 1")
    text = diff(corpus_copy)
    assert "cross_layer_add_norm → ffn_residual_add, input_norm_residual (" in text
    assert text.startswith("**Slower than `HEAD`")
    assert "launches +31 to +63" in text
    assert len(text.splitlines()) < 50
    assert (
        "`ffn_residual_add` takes"
        in run("why", "cross_layer_add_norm", "--root", corpus_copy, "--hardware", "b200").out
    )
