"""`diff` has no silent pass: its verdict, its counts of harm and its gates agree, over every run."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from circuit_ls.formats.records import Rule
from circuit_ls.planner.compare.impact import compare_with_base
from circuit_ls.planner.compare.plan_set import golden_plans
from circuit_ls.project.files import DiskFiles, MemoryFiles
from circuit_ls.project.snapshot import Project
from tests import needs
from tests.cli.running import edit, run
from tests.cli.test_diff_verdict import FUSIONS, delete_rule
from tests.history import committed, edit_entry, git
from tests.planner.deployments import deployed

DEVICES = "kernels/DEVICES.toml"
FAMILIES = "kernels/hopper/common/KERNEL_FAMILIES.toml"
OVERLAY = "kernels/hopper/common/FUSIONS.toml"
GATES = ("uncovered", "violation", "slower", "memory")
EDITS = {
    "demote": lambda root: edit_entry(root / FUSIONS, "silu_down_fused", "priority = ", "priority = -"),
    "delete": lambda root: delete_rule(root / FUSIONS, "argmax"),
    "shrink": lambda root: edit(root / DEVICES, "usable_fraction = 0.9", "usable_fraction = 0.89"),
    "violate": lambda root: edit_entry(root / FUSIONS, "head_gemm", '"gemm", func = "gemm_', '"gemv", func = "gemv_'),
    "speed up": lambda root: edit_entry(root / DEVICES, "gb10", "= 273", "= 300"),
}
HARM_OF = {"demote": "slower", "delete": "uncovered", "shrink": "memory", "violate": "violation"}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gates")
    return committed(needs.writable_copy(needs.REPOSITORY / "kernels", folder / "kernels").parent)


@pytest.fixture
def root(example):
    git(example, "checkout", ".")
    return example


def impact(root):
    return json.loads(run("diff", "--root", root, "--format", "json").out)


def fails_on(root, gate):
    return run("diff", "--root", root, "--fail-on", gate).status == 1


@settings(max_examples=5)
@given(st.sets(st.sampled_from(sorted(EDITS)), min_size=1, max_size=3))
def test_the_verdict_the_counts_and_the_gates_agree(example, edits):
    git(example, "checkout", ".")
    for name in sorted(edits):
        EDITS[name](example)
    found = impact(example)
    harms = {kind for kind, count in found["harm"].items() if count}
    assert harms >= {HARM_OF[name] for name in edits if name in HARM_OF}
    assert found["verdict"] == ("harmful" if harms - {"slower"} else "slower" if harms else "better")
    assert {gate for gate in GATES if fails_on(example, gate)} == harms


def test_a_lost_rule_does_not_hide_a_slower_site(root):
    EDITS["delete"](root)
    assert not fails_on(root, "slower")
    EDITS["demote"](root)
    assert fails_on(root, "slower")


def test_fewer_sequences_are_counted_exactly_and_gated(root):
    before = json.loads(run("plan", "--root", root, "--format", "json").out)["memory"]["capacity"][0]["most_sequences"]
    EDITS["shrink"](root)
    found = impact(root)
    assert found["memory"][0]["before"]["most_sequences"]["4096"] == before == 110
    assert found["harm"]["memory"] > 0 and fails_on(root, "memory")


def test_an_instruction_that_a_device_lacks_fails_its_plans(root):
    edit(root / FAMILIES, "mma.sync.m16n8k16.bf16", "mma.sync.m16n8k64.mxf4nvf4.block_scale")
    found = impact(root)
    assert found["verdict"] == "harmful"
    assert {each["device"] for each in found["lost"]} == {"h100-sxm", "h200-sxm", "b200", "gb300"}


def test_a_rule_that_gives_one_launch_too_many_rows_is_named_beside_the_verdict(root):
    EDITS["violate"](root)
    assert "Doubt these figures: the rule head_gemm launches gemv::gemv_bf16 once" in impact(root)["summary"]


def test_a_rule_that_only_four_sequences_need_is_missed_on_another_class(corpus_copy):
    committed(corpus_copy)
    edit(corpus_copy / OVERLAY, 'inherits = "gb10"', 'inherits = "gb10"\nremove = ["lm_head_bf16_batchm"]')
    status, out, _ = run("diff", "--root", corpus_copy, "--format", "json", "--fail-on", "uncovered")
    lost = [plan for change in json.loads(out)["changes"] for plan in change["plans"] if plan["lost_sites"]]
    assert status == 1
    assert ("h100-sxm", "multi_seq", 4) in {(plan["device"], plan["mode"], plan["rows"]) for plan in lost}


def removals_that_diff_gets_wrong(corpus, step):
    """Removes every `step`th rule of the golden plans in hopper's overlay, and holds `diff` against the plans."""
    base = DiskFiles(corpus)
    project = Project(base)
    golden = golden_plans(project)
    jobs = [job for job in golden.jobs if not job.run.mode.startswith("prefill")]
    used: dict[str, Rule] = {}
    for job in jobs:
        used |= {
            key: rule for plan in golden.deployment(job).plan(job.run).with_arms for key, rule in plan.rules.items()
        }

    def plans(version):
        recipes = {job.model: deployed(version, job.model.id, "h100-sxm") for job in jobs}
        arms = {job[::2]: recipes[job.model].plan(job.run).with_arms for job in jobs}
        return {
            key: [[(*site[:2], site.rule.id, *site[3:]) for site in each.sites] for each in arms[key]] for key in arms
        }

    before, text = plans(project), base.read(OVERLAY)
    for rule in sorted(used.keys() - {each.id for each in project.document(OVERLAY).models("rule")})[::step]:
        removal = text.replace('inherits = "gb10"', f'inherits = "gb10"\nremove = ["{rule}"]', 1)
        edited = Project(MemoryFiles({OVERLAY: removal}, base), project)
        changed = {key for key, plan in plans(edited).items() if plan != before[key]}
        found = compare_with_base(edited, base, "HEAD", lambda *_: None)
        told = {each.job[::2] for each in (*found.changes, *found.one_sided) if each.job.device == "h100-sxm"}
        if not changed <= told:
            yield rule


def test_diff_reports_every_plan_that_a_removed_rule_changes(corpus):
    assert list(removals_that_diff_gets_wrong(corpus, 25)) == []
