"""The planner against the engine's own plans and reports."""

import json
import re
import tomllib
from pathlib import PurePosixPath

import pytest

from circuit_ls.formats.row_table import parse_row_table
from circuit_ls.planner.preflight import checked_device
from circuit_ls.planner.runs import Run
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.report.hardware import report_document
from circuit_ls.report.markdown import render_markdown
from circuit_ls.report.plan_text import plan_text
from tests.planner.deployments import chosen_report, deployed

RECIPE = "qwen3.8/qwen3.8-27b-nvfp4-unsloth"
FAMILIES = "kernels/gb10/common/KERNEL_FAMILIES.toml"
LLAMA = "llama-3.1-8b-instruct--b200.md"
DENSE = "qwen3.6-27b-fp8--gb10.md"
EXPERTS = "qwen3.6-35b-a3b-fp8--h100-sxm.md"
MAMBA = "nemotron-3.5-lightning-30b-a3b-nvfp4--gb300.md"
TARGETS = {
    LLAMA: ("NousResearch/Meta-Llama-3.1-8B-Instruct", "b200", "declared"),
    DENSE: ("Qwen/Qwen3.6-27B-FP8", "gb10", "declared"),
    EXPERTS: ("Qwen/Qwen3.6-35B-A3B-FP8", "h100-sxm", "recipe"),
    MAMBA: ("nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-NVFP4", "gb300", "declared"),
}
# These rows of Inputs are phrases of our own, or rest on files that the corpus has from other commits.
FREE_INPUTS = ("formats", "FP4 costing", "rules", "kernel sources", "settings from the class", "policy")
NOT_BUILT_ON_B300 = (
    *("tc_rows", "wxay", "w8a8_act_quant", "rms_norm_act_quant", "moe_grouped_tc", "moe_nvfp4_grouped"),
    *("glm_moe_combine", "moe_w4a16_grouped_gemm"),
)


@pytest.fixture(scope="module")
def expected(shared):
    return shared / "corpus" / "expected"


def project_at(root):
    return Project(DiskFiles(root))


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), flags=re.DOTALL)
    assert count
    path.write_text(text)


def undo_later_commits(root):
    """Takes the corpus's files back to what the reports were made with."""
    unit = '{ compute = "tensor_core", mma = "mma.sync.m16n8k16.bf16" }'
    edit(root / FAMILIES, '\nid = "dense_bf16"\n', rf'\g<0>kernel_compute."gemm::dense_gemm_bf16" = {unit}\n')
    edit(root / FAMILIES, r"multi_seq/qkv\.rs:119", "multi_seq/qkv.rs:115")
    overlay = 'schema = 1\ninherits = "gb10"\nremove = ["gdn_ba_gates_gemm_batched_twin"]\n'
    (root / "kernels/hopper/common/FUSIONS.toml").write_text(overlay)
    edit(root / "kernels/hopper/HARDWARE.toml", r"\n\[+tensor_core_policy.*?(?=\n\[|\Z)", "")


def write_sources(root, class_name, absent):
    """CUDA files that hold every kernel and point of the registries, but for the absent kernels."""
    for manifest in root.glob("kernels/**/KERNEL.toml"):
        manifest.unlink()
    families = tomllib.loads((root / FAMILIES).read_text())["family"]
    rules = [
        rule
        for path in root.glob("kernels/*/common/FUSIONS.toml")
        for rule in tomllib.loads(path.read_text()).get("rule", [])
    ]
    kernels = {f"{kernel['module']}::{kernel['func']}" for rule in rules for kernel in rule["kernels"]}
    kernels |= {kernel for family in families for kernel in family.get("kernels", [])}
    files = {
        PurePosixPath(file).name: "" for family in families for point in family["point"] for file in point["files"]
    }
    for kernel in sorted(kernels):
        module, func = kernel.split("::")
        text, why = f"__global__ void {func}() {{}}\n", absent.get(kernel)
        if why:
            text = f"#ifndef {why['macro']}\n{text}#endif\n" if why["kind"] == "compiled_out" else ""
        files[f"{module}.cu"] = files.get(f"{module}.cu", "") + text
    folder = root / "kernels" / class_name
    for name, text in {**{f"common/{name}": text for name, text in files.items()}, "0/MODEL.toml": ""}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "0" / "nvfp4").mkdir()


def report_text(root, name):
    project = project_at(root)
    return render_markdown(report_document(chosen_report(project, *TARGETS[name])))


def without_phrases(section, cells):
    """A row, with each phrase cut down to the names in it."""
    if section.startswith("Gap report") and cells[-1].startswith("no "):
        detail, _, differences = cells[-1].partition("; differs")
        return [*cells[:-1], re.findall(r"\w+_\w+|(?<=`)\w+(?=`)", detail), differences]
    if section.startswith("Rule kernels"):
        return [cells[0], re.findall(r"not compiled|\w+_[\w.]+", cells[1])]
    return cells[:1] if section == "Inputs" and cells[0] in FREE_INPUTS else cells


def content(markdown):
    """By heading, the rows of the tables and the figures and rule ids of the paragraphs."""
    title, *sections = markdown.split("\n## ")
    found = {"title": title.partition("\n")[0]}
    for section in sections:
        heading, *lines = section.splitlines()
        rows = [line for line in lines if line.startswith("|")]
        words = " ".join(line for line in lines if not line.startswith(("|", "Rule `")))
        found[heading] = {
            "rows": [without_phrases(heading, [cell.strip() for cell in row[1:-1].split("|")]) for row in rows],
            "figures": re.findall(r"(?<![\w.-])(?:[0-9a-f]{64}|\d+(?:\.\d+)?%?)(?![\w-])|\(roofline[^)]*\)", words),
            "refused": re.findall(r"^Rule `(\w+)`", section, re.MULTILINE),
            "bullets": [line for line in lines if line.startswith("- ")],
        }
    if fit := found.get("Memory fit"):
        fit["figures"].sort()
    return found


def differing(ours, theirs):
    added = ("Sites with no rule", "Expected time", "Capacity")
    headings = [heading for heading in {**theirs, **ours} if heading not in added]
    return [heading for heading in headings if ours.get(heading) != theirs.get(heading)]


@pytest.mark.parametrize(
    ("name", "run"),
    [
        ("decode-n1", Run("decode", 1)),
        ("multi_seq-n32", Run("multi_seq", 32)),
        ("verify-n4", Run("verify", 4)),
        ("verify_batch-2x2", Run.of_table(parse_row_table("2x2"))),
    ],
)
@pytest.mark.parametrize("device", [None, "gb10"])
def test_plan_text_is_byte_for_byte(corpus, expected, name, run, device):
    project = project_at(corpus)
    deployment = deployed(project, RECIPE, device)
    ours = plan_text(deployment, deployment.plan(run)).encode()
    assert ours.splitlines(True) == (expected / "plans" / f"qwen3_5-{name}.txt").read_bytes().splitlines(True)


@pytest.mark.parametrize("name", TARGETS)
def test_report_agrees_with_the_listed_kernels_absent(corpus_copy, expected, name):
    undo_later_commits(corpus_copy)
    if name == MAMBA:
        ids = "|".join(NOT_BUILT_ON_B300)
        edit(
            corpus_copy / FAMILIES,
            rf'\[\[family\]\]\nid = "(?:{ids})"\n.*?(?=\[\[family\]\]|\[\[legacy_path\]\]|\Z)',
            "",
        )
    absent = json.loads((expected / "absent-kernels.json").read_text())[name]
    write_sources(corpus_copy, checked_device(project_at(corpus_copy), TARGETS[name][1]).class_name, absent)
    ours, theirs = content(report_text(corpus_copy, name)), content((expected / "reports" / name).read_text())
    assert [heading for heading in ours if heading in theirs] == list(theirs)
    for heading in theirs:
        assert ours[heading] == theirs[heading], heading


GAPS = ["Gap report: decode n=1", "Gap report: multi_seq n=16", "Gap report: multi_seq n=128"]
ABSENT = "Rule kernels this device cannot run"


@pytest.mark.parametrize(
    ("name", "sections", "sites"),
    [
        (LLAMA, ["Fused plan: decode n=1", *GAPS, ABSENT], {"ffn.act"}),
        (DENSE, [], set()),
        (EXPERTS, [], set()),
        (
            MAMBA,
            [*GAPS, ABSENT],
            {"mamba.in_proj", "mamba.out_proj", "mamba.in_proj_quant", "mamba.out_proj_quant"}
            | {"moe.experts_down", "moe.experts_up", "moe.blend"},
        ),
    ],
)
def test_report_agrees_with_every_kernel_present(corpus_copy, expected, name, sections, sites):
    undo_later_commits(corpus_copy)
    ours, theirs = content(report_text(corpus_copy, name)), content((expected / "reports" / name).read_text())
    assert differing(ours, theirs) == sections
    pairs = [pair for gaps in GAPS for pair in zip(ours[gaps]["rows"], theirs[gaps]["rows"], strict=True)]
    assert all(our[:6] == their[:6] for our, their in pairs)
    assert {our[0] for our, their in pairs if our != their} == sites


@pytest.mark.parametrize(
    ("name", "violations"),
    [(LLAMA, []), (DENSE, [(16, "head.lm_head"), (128, "head.lm_head")]), (EXPERTS, [(128, "gdn.ba")]), (MAMBA, [])],
)
def test_unedited_corpus_has_the_known_violations(corpus, name, violations):
    project = project_at(corpus)
    report = chosen_report(project, *TARGETS[name])
    assert [(run.rows, finding.site) for run, finding in report.violations] == violations


def test_rules_without_holds_are_refused_on_hopper(corpus):
    project = project_at(corpus)
    decode, batch, _ = chosen_report(project, *TARGETS[EXPERTS]).runs
    assert [refusal.rule for refusal in decode.plan.refusals] == ["gdn_ba_gates_gemv_decode_batched_on"]
    assert decode.plan.digest == "31d4c6b3314dd12f33e3a75c6d75bca52b0d4efd27afddafef8daa37963e8ad9"
    assert (round(batch.roofline.time_us), round(batch.roofline.tokens_per_second, 1)) == (5701, 2806.5)
    assert [loop.sites for loop in batch.roofline.loops] == [("gdn.ba", "gdn.gates")]


def test_draft_digest(corpus):
    project = project_at(corpus)
    plan = deployed(project, RECIPE, None).plan(Run("draft", 1))
    assert (plan.group_count, plan.launch_count) == (25, 25)
    assert plan.digest == "b05422cfb0783c32ae2102b8a65b649561a47719286abab7b7814889dc0b2466"


def test_nvfp4_activations_without_an_fp4_kernel(corpus_copy, expected):
    write_sources(corpus_copy, "b200", json.loads((expected / "absent-kernels.json").read_text())[LLAMA])
    project = project_at(corpus_copy)
    report = chosen_report(project, "unsloth/Qwen3.8-27B-NVFP4", "b200", "declared")
    plan = report.runs[0].plan
    assert (plan.group_count, plan.launch_count) == (1038, 731)
    assert plan.digest == "d81e89488a84c466218e13079f75469d7b2fae532b0635cae2f78a3b720c556a"
    assert [round(each.roofline.time_us) for each in report.runs] == [2543, 3581, 11326]
    assert [round(estimate.time_us / 1e3, 1) for estimate in report.prefill] == [68.6, 630.7]
