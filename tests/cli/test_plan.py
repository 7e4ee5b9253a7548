import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests import needs
from tests.cli.running import edit, run

LLAMA = "NousResearch/Meta-Llama-3.1-8B-Instruct"
HUB_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXAMPLE_DEVICES = ("h100-sxm", "h200-sxm", "b200", "gb300", "gb10")
CONFIG = "kernels/circuits/configs/example--dense-8b/config.json"
FUSIONS = "kernels/hopper/common/FUSIONS.toml"
INSTANCES = "kernels/circuits/INSTANCES.toml"


def plan(root, *flags):
    return run("plan", "--root", root, *flags)


def in_subprocess(*flags, before="", **environment):
    command = ["sh", "-c", f'{before}exec "$@"', "sh", sys.executable, "-m", "circuit_ls", "plan", *map(str, flags)]
    return subprocess.run(command, cwd=needs.REPOSITORY, env=os.environ | environment, capture_output=True, text=True)


def times(report):
    return re.findall(r"^\| (?:decode C|prefill )[^|]*\| ([\d.]+) \|", report, re.MULTILINE)


def test_llama_on_b200_has_the_engines_figures(corpus):
    status, report, err = plan(corpus, "--checkpoint", LLAMA, "--hardware", "b200")
    assert (status, err, times(report)) == (0, "", ["2.021", "3.090", "11.079", "32.7", "371.1"])
    assert "has 389 groups" in report
    assert "every kernel is taken as present" in report


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("decode-n1", []),
        ("multi_seq-n32", ["--mode", "multi_seq", "--rows", 32]),
        ("verify-n4", ["--mode", "verify", "--rows", 4]),
        ("verify_batch-2x2", ["--row-table", "2x2"]),
    ],
)
def test_an_offline_plan_is_the_engines_byte_for_byte(corpus, tmp_path, name, flags):
    recipe, out = "qwen3.8/qwen3.8-27b-nvfp4-unsloth", tmp_path / "plan.txt"
    assert plan(corpus, "--checkpoint", recipe, "--format", "plan", "--offline", *flags, "--out", out) == (0, "", "")
    assert out.read_bytes() == (corpus.parent / "expected" / "plans" / f"qwen3_5-{name}.txt").read_bytes()


def test_a_checkout_without_circuits_plans_with_the_built_in_ones(corpus_copy):
    shutil.rmtree(corpus_copy / "kernels/circuits")
    status, report, err = plan(corpus_copy, "--hardware", "b200")
    assert (status, times(report)[:3]) == (0, ["2.021", "3.090", "11.079"])
    assert "built-in circuits" in report
    assert "built-in circuits" in err


def test_outside_a_project_the_example_is_planned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, report, err = run("plan")
    assert (status, report.partition("\n")[0]) == (0, "# example/dense-8b-speculative on NVIDIA H100 SXM (`h100-sxm`)")
    assert "built-in example" in err


@pytest.mark.parametrize("format", ["report", "json", "plan", "html"])
def test_the_output_does_not_depend_on_the_hash_seed(format):
    first, second = (in_subprocess("--format", format, PYTHONHASHSEED=seed).stdout for seed in "12")
    assert first == second != ""


def test_a_checkpoint_fetched_by_name_plans_on_the_example_devices(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    fetched = in_subprocess("--checkpoint", HUB_MODEL, "--allow-network")
    if "cannot be reached" in fetched.stderr or "needs the package" in fetched.stderr:
        needs.missing("access to the Hugging Face hub")
    assert (fetched.returncode, fetched.stderr) == (0, "")
    assert [path.name for path in tmp_path.glob("*/snapshots/*/*")] == ["config.json"]
    for device in EXAMPLE_DEVICES:
        status, out, err = plan(needs.REPOSITORY, "--checkpoint", HUB_MODEL, "--hardware", device, "--format", "json")
        # 30 layers of 576 x (960 + 576 + 3 x 1536), then the head and the embedding.
        weights = 2 * (30 * 576 * 6144 + 2 * 49152 * 576)
        assert (status, err, json.loads(out)["memory"]["weight_bytes"]) == (0, "", weights)


def test_an_unknown_config_key_is_named_and_a_refused_one_stops_the_plan(example_copy):
    line = edit(example_copy / CONFIG, '"hidden_act"', '"novelty": 1, "hidden_act"')
    status, report, err = plan(example_copy, "--checkpoint", example_copy / CONFIG, "--precision", "declared")
    assert (status, "`novelty`" in report, "`novelty`" in err) == (0, True, True)
    edit(example_copy / CONFIG, "novelty", "sliding_window")
    status, report, err = plan(example_copy, "--checkpoint", "example/dense-8b", "--precision", "declared")
    assert (status, report, f"{CONFIG}:{line}:" in err) == (1, "", True)


@pytest.mark.parametrize("flags", [[], ["--format", "json"], ["--format", "html"], ["--format", "plan"]])
def test_violations_are_named_and_the_output_still_comes(example_copy, flags):
    edit(example_copy / "kernels/hopper/HARDWARE.toml", "rows = [1, 1]", "rows = [2, 2]")
    status, out, err = plan(example_copy, *flags)
    assert (status, "linear_gemv" in out, "violation at decode n=1: attn.q" in err) == (1, True, True)
    assert flags or re.findall("^## .*", out, re.MULTILINE)[:2] == ["## Tensor-core violations", "## Inputs"]


def test_an_offline_plan_is_not_audited(example_copy):
    edit(example_copy / "kernels/hopper/HARDWARE.toml", "rows = [1, 1]", "rows = [2, 2]")
    status, out, _ = plan(example_copy, "--offline", "--format", "json")
    assert (status, json.loads(out)["runs"][0]["audit"]) == (0, None)


@pytest.mark.parametrize(
    ("path", "old", "new", "flags"),
    [
        (FUSIONS, 'op = "argmax"', 'op = "argmux"', []),
        (FUSIONS, '[[rule]]\nid = "argmax"', '[[rule]]\nid = "argmax"\nwhen = { new = "on" }', ["--offline"]),
        (INSTANCES, 'settings = { activation_quantization = "adaptive", ', "settings = { ", []),
        (INSTANCES, 'kv_cache_dtype = "bf16"', 'kv_cache_dtype = "int4"', []),
        (INSTANCES, 'target = "hopper', 'target = "volta', ["--offline"]),
        ("kernels/DEVICES.toml", "memory_bandwidth_gbps = 3350", "memory_bandwidth_gbps = nan", []),
        ("kernels/hopper/HARDWARE.toml", "[defaults]", "[defaults]\n[other]", []),
        ("kernels/circuits/blocks/decoder.toml", 'in = ["gated"]', 'in = ["gate"]', []),
    ],
)
def test_a_refusal_names_the_file_and_line(example_copy, path, old, new, flags):
    line = edit(example_copy / path, old, new)
    status, out, err = plan(example_copy, "--checkpoint", "dense", *(flags or ["--hardware", "h100-sxm"]))
    assert (status, out, f"{path}:{line}:" in err) == (1, "", True), err


def test_the_default_is_the_first_model_and_device_that_can_be_planned(example_copy):
    edit(example_copy / "kernels/DEVICES.toml", "memory_bandwidth_gbps = 3350", "memory_bandwidth_gbps = 0")
    edit(example_copy / INSTANCES, "hidden = 4096", "hidden = 0")
    status, report, err = plan(example_copy)
    assert (status, report.partition("\n")[0]) == (0, "# example/moe-mixed on NVIDIA H200 SXM (`h200-sxm`)")
    assert err.count("passed over") == 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--hardware", "b20"], ", ".join(EXAMPLE_DEVICES)),
        (["--checkpoint", "no such model"], "`example/dense-70b-fp8`"),
        (["--checkpoint", "example/dense-70b-fp8", "--precision", "recipe"], "no recipe"),
        (["--checkpoint", needs.REPOSITORY / "docs"], "has no config.json"),
        (["--offline", "--checkpoint", "example/dense-70b-fp8"], "only a recipe can be planned offline"),
        (["--offline", "--hardware", "b200"], "leave out --hardware"),
        (["--offline", "--precision", "declared"], "only a recipe"),
        (["--mode", "verify"], "needs --rows"),
        (["--mode", "verify_batch", "--rows", 4], "needs --row-table"),
        (["--mode", "verify", "--rows", 0], "from 1"),
        (["--mode", "verify", "--rows", 10**30], "from 1"),
        (["--row-table", "4x1"], "`4x1!`"),
        (["--row-table", "2x2", "--rows", 4], "leave out"),
        (["--rows", 1, "--format", "report"], "--format plan"),
        (["--check"], "--out"),
        (["--matrix", "reports", "--hardware", "b200"], "leave out --hardware"),
    ],
)
def test_bad_usage(flags, words):
    status, out, err = plan(needs.REPOSITORY, *flags)
    assert (status, out, words in err) == (2, "", True), err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces `ulimit -v`")
def test_a_billion_layers_are_refused_under_a_memory_cap(example_copy):
    line = edit(example_copy / CONFIG, '"num_hidden_layers": 32', '"num_hidden_layers": 1000000000')
    ran = in_subprocess("--checkpoint", example_copy / CONFIG, "--precision", "declared", before="ulimit -v 2000000; ")
    assert (ran.returncode, f"config.json:{line}:" in ran.stderr) == (1, True)


def test_a_report_names_no_id_that_would_not_find_its_model(example_copy, tmp_path):
    in_project, outside = (example_copy / CONFIG).parent, tmp_path / "org" / "model"
    outside.mkdir(parents=True)
    (outside / "config.json").write_bytes((example_copy / CONFIG).read_bytes())
    for folder, argument in {in_project: "example/dense-8b", outside: "PATH"}.items():
        report = plan(example_copy, "--checkpoint", folder, "--precision", "declared").out
        assert report.count(f"`circuit-ls plan --checkpoint {argument} --hardware") == 2
