"""Every command gives one verdict on whether the engine serves a model, and one figure for each question."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from circuit_ls.formats.records import Device
from circuit_ls.ide.plans.anchors import device_anchor
from circuit_ls.ide.plans.devices import devices_stage
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.planner.kernels.instructions import has_instruction
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.report.matrix import cells_of
from tests import needs
from tests.cli.running import edit, run
from tests.cli.test_diff_verdict import FUSIONS, RULE_IDS, delete_rule
from tests.history import edit_entry

DEVICES = "kernels/DEVICES.toml"
RECIPE = "example/dense-8b-speculative"
Q = "qwen3.8/qwen3.8-27b-nvfp4-unsloth"
GLM = "glm-5.3/glm-5.3-flash-nvfp4-tp3-512k"


def data(command, root, *flags):
    return json.loads(run(command, "--root", root, "--format", "json", *flags).out)


def summary(root, *flags):
    return " ".join(run("plan", "--root", root, "--format", "summary", *flags).out.split())


def blocked(result):
    return [(each["kind"], each["mode"], each["rows"]) for each in result["blockers"]]


def test_the_example_is_served():
    report = data("plan", needs.REPOSITORY)
    assert (report["servable"], report["blockers"]) == (True, [])
    verdict = "Runs up to 110 sequences, as many as memory holds at 4k."
    assert f"(recipe) on NVIDIA H100 SXM (h100-sxm) {verdict}" in summary(needs.REPOSITORY)


def test_a_gap_in_a_run_that_the_report_does_not_show_blocks_it_on_every_class(example_copy):
    edit_entry(example_copy / FUSIONS, "argmax", '"verify", ', "")
    for device in ("h100-sxm", "gb10"):
        status, out, _ = run("plan", "--root", example_copy, "--hardware", device, "--format", "json")
        assert status == 0
        assert blocked(json.loads(out)) == [("uncovered", "verify", 2), ("uncovered", "verify", 4)]
    assert "At verify n=2 the engine refuses it: no rule covers head.argmax." in summary(example_copy)


def test_declared_formats_take_the_runs_of_the_recipes_as_far_as_they_have_the_modes(example_copy):
    delete_rule(example_copy / FUSIONS, "argmax")
    modes = {mode for _, mode, _ in blocked(data("plan", example_copy, "--checkpoint", "example/dense-70b-fp8"))}
    assert modes == {"decode", "multi_seq", "verify", "verify_batch"}


def test_a_row_is_blocked_only_by_the_run_that_it_times(example_copy):
    edit_entry(example_copy / FUSIONS, "head_gemm", '"gemm", func = "gemm_bf16"', '"gemv", func = "gemv_bf16"')
    flags = "--hardware", "h200-sxm", "--concurrency", "1,128,1000"
    rows = data("estimate", example_copy, *flags)["rows"]
    assert [[kind for kind, _, _ in blocked(row)] for row in rows] == [[], ["violation"], ["violation", "memory"]]
    assert "head.lm_head is off tensor cores" in " ".join(run("estimate", "--root", example_copy, *flags).out.split())


def test_a_device_without_fp8_cannot_serve_an_fp8_model(example_copy):
    edit_entry(example_copy / DEVICES, "h200-sxm", "fp8_fp8 = true", "fp8_fp8 = false")
    edit_entry(example_copy / DEVICES, "h200-sxm", "fp8 = 1979", "fp8 = 0")
    flags = "--checkpoint", "example/dense-70b-fp8", "--hardware", "h200-sxm"
    assert ("instruction", "decode", 1) in blocked(data("plan", example_copy, *flags))
    assert "The engine refuses it: h200-sxm has no instruction for" in summary(example_copy, *flags)


@pytest.mark.parametrize(
    ("mma", "family", "kinds", "has"),
    [
        ("mma.sync.m16n8k16.bf16", "tcgen05", ("bf16",), True),
        ("mma.sync.m16n8k32.e4m3", "wgmma", ("bf16",), False),
        ("mma.sync.m16n8k64.mxf4nvf4.block_scale", "wgmma", ("bf16", "fp8"), False),
        ("mma.sync.m16n8k64.mxf4nvf4.block_scale", "tcgen05", ("fp4_block_scale",), False),
        ("mma.sync.m16n8k64.mxf4nvf4.block_scale", "mma_sync", ("fp4_block_scale",), True),
        ("tcgen05.mma.kind::mxf4nvf4", "tcgen05", ("fp4_block_scale",), True),
        ("wgmma.m64n256k16.bf16", "mma_sync", ("bf16",), False),
        ("something new", "wgmma", (), True),
    ],
)
def test_which_devices_have_an_instruction(mma, family, kinds, has):
    fields = dict.fromkeys(Device.__dataclass_fields__) | {"mma_family": family, "native_kinds": kinds}
    assert has_instruction(Device(**fields), mma) == has


def test_a_recipe_is_planned_on_its_own_class_by_default(example_copy):
    edit(example_copy / "kernels/circuits/INSTANCES.toml", 'target = "hopper/', 'target = "b200/')
    assert data("plan", example_copy)["device"] == "b200"


@settings(max_examples=6)
@given(st.sampled_from(RULE_IDS), st.integers(0, 3), st.sampled_from(["h100-sxm", "b200"]), st.sampled_from([20, 80]))
def test_every_command_gives_the_same_answer(tmp_path_factory, rule, index, device, memory):
    root = needs.writable_copy(needs.REPOSITORY / "kernels", tmp_path_factory.mktemp("agree") / "kernels").parent
    delete_rule(root / FUSIONS, rule.replace("head_gemm", "argmax"))  # An overlay needs `head_gemm`.
    edit(root / DEVICES, "memory_gb_datasheet = 80", f"memory_gb_datasheet = {memory}")
    project = Project(DiskFiles(root))
    ref = list_models(project)[index]
    flags = "--checkpoint", ref.id, "--precision", ref.precision, "--hardware", device
    report, rows, text = data("plan", root, *flags), data("estimate", root, *flags)["rows"], summary(root, *flags)
    cell = next(each for each in cells_of(project, ref) if each.device == device)
    lens = devices_stage(project, load_model(project, *ref)).titles[device_anchor(device)]
    most = rows[0]["most_sequences"]

    assert [{key: row[key] for key in load} for row, load in zip(rows, report["loads"], strict=True)] == report["loads"]
    assert [each["expected_us"] / 1e3 for each in report["runs"]] == pytest.approx([row["expected_ms"] for row in rows])
    assert all(f" {row['expected_ms']:.3f} {row['tokens_per_second']:.1f} " in text for row in rows)
    assert " / ".join(f"{row['tokens_per_second']:.0f}" for row in rows) in cell.row
    assert float(re.search(r"([\d.]+) tok/s", lens)[1]) == pytest.approx(rows[0]["tokens_per_second"], rel=0.01)

    assert report["memory"]["capacity"][0]["most_sequences"] == most
    assert f"that fit are {most} at 4k" in text or (most == 0 and "workable" in text)
    assert cell.row[8].split()[0] == str(most)
    assert f" {most} sequences of 4k fit" in lens

    verdict = "".join(getattr(span, "text", span) for span in cell.row[-1])
    assert verdict in text
    assert report["servable"] == ("refuses" not in verdict) == ("refused" not in lens)
    assert blocked(rows[0]) == [each for each in blocked(report) if each[1] == "decode"]


def test_the_real_moe_runs_up_to_its_first_violation(corpus):
    text = summary(corpus, "--checkpoint", "qwen3.6/qwen3.6-35b-a3b-fp8-bf16head", "--hardware", "h100-sxm")
    assert "Runs up to 64 sequences. At 96 the engine refuses it: gdn.ba is off tensor cores." in text


def test_h100_lacks_the_fp4_instruction_of_kernels_that_its_plans_choose(corpus):
    rows = data("estimate", corpus, "--checkpoint", Q, "--hardware", "h100-sxm,gb10", "--concurrency", 16)["rows"]
    assert [[kind for kind, _, _ in blocked(row)][:1] for row in rows] == [["instruction"], ["violation"]]


def test_a_recipe_with_ranks_means_those_ranks(newest):
    report, (row,) = (
        data("plan", newest, "--checkpoint", GLM),
        data("estimate", newest, "--checkpoint", GLM, "--hardware", "gb10", "--concurrency", 1)["rows"],
    )
    assert (report["device"], row["tp"], row["servable"]) == ("gb10", 3, True)
    assert report["loads"][0]["expected_ms"] == row["expected_ms"] < report["runs"][0]["expected_us"] / 2e3
    assert "on the fullest of 3 ranks; the most sequences that fit are" in summary(newest, "--checkpoint", GLM)


def test_only_what_is_really_served_gets_a_warning(newest):
    found = json.loads(run("check", newest / "kernels", "--plans", "--format", "json").out)
    warnings = [each["message"] for each in found if each["severity"] == "warning"]
    assert len(warnings) == 8 < len(found)
    assert all("(recipe) on gb10" in message for message in warnings)
