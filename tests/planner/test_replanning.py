"""Planning after an edit gives what planning from nothing does, and fuses only what the edit can reach."""

import gc
import weakref

import pytest

from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.planner.errors import BlockedError
from circuit_ls.planner.fusion.fuser import Fusion
from circuit_ls.planner.fusion.planner import planner_of
from circuit_ls.planner.runs import REPORT_RUNS
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.report.json_output import run_json
from tests.model.example import EXAMPLE, INSTANCES, LIBRARY, edited
from tests.planner.deployments import chosen, deployed, verdicts
from tests.planner.toy import DECODE, MODEL, rule, sources, texts

FUSIONS = "kernels/hopper/common/FUSIONS.toml"
FAMILIES = "kernels/hopper/common/KERNEL_FAMILIES.toml"


def results(project):
    plans = project_plans(project, None, ["h100-sxm"])
    deployments = {job: plans.deployment(job) for job in plans.jobs}
    return {job: (run_json(each, job.run, ()), verdicts(each.plan(job.run))) for job, each in deployments.items()}


@pytest.mark.parametrize(
    ("path", "old", "new", "fusings"),
    [
        (FUSIONS, "# A rule without kernels", "# A rule with none", 0),
        (FUSIONS, 'cite = "illustrative"', 'cite = "elsewhere"', 0),
        (FUSIONS, "a prefill holds", "something holds", 0),
        (FUSIONS, 'func = "attend_verify" }]', 'func = "attend_decode" }]', 2),
        (FUSIONS, "rows = [1, 8]", "rows = [1, 2]", 4),
        (FUSIONS, "priority = 50", "priority = 1", None),
        (FAMILIES, 'compute = "cuda_core"', 'compute = "memory"', None),
        (FAMILIES, "context_tokens = 4096", "context_tokens = 64", 0),
        (FAMILIES, 'move = "bf16"', 'move = "f32"', None),
        ("kernels/DEVICES.toml", "memory_bandwidth_gbps = 3350", "memory_bandwidth_gbps = 1000", 0),
        ("kernels/hopper/HARDWARE.toml", "rows = [1, 1]", "rows = [2, 2]", 0),
        ("kernels/hopper/HARDWARE.toml", "decode_split_silu = false", "decode_split_silu = true", None),
        (INSTANCES, "opt_in_levers = []", 'opt_in_levers = ["fast_silu"]', None),
        (LIBRARY, "2*inter", "3*inter", None),
    ],
)
def test_replanning_after_an_edit(path, old, new, fusings, fusing):
    before, files = Project(EXAMPLE), edited(path, old, new)
    results(before)
    start = fusing.count
    replanned = results(Project(files, before))
    assert fusings in (None, fusing.count - start)
    assert replanned == results(Project(files))


def test_devices_of_one_class_share_their_plans():
    project = Project(EXAMPLE)
    one, other = (chosen(project, None, device).plan(REPORT_RUNS[0]) for device in ("h100-sxm", "h200-sxm"))
    assert one is other


RULES = "kernels/base/common/FUSIONS.toml"
TOY = texts([rule("r", "silu_mul", cite="crates/a.rs:1")], files=sources("r") | {"crates/a.rs": "fn a() {}\n"})


def planned(files, previous=None):
    project = Project(MemoryFiles(files), previous)
    return project, deployed(project, MODEL.id, "gpu").plan(DECODE)


@pytest.mark.parametrize("path", sorted(TOY))
def test_a_comment_in_any_file_leaves_the_very_same_plan(path):
    project, plan = planned(TOY)
    comment = "# a comment\n" if path.endswith(".toml") else "// a comment\n"
    assert planned(TOY | {path: comment + TOY[path]}, project)[1] is plan


def test_a_kernel_that_leaves_its_source_leaves_the_plan():
    project, before = planned(TOY)
    _, after = planned(TOY | sources("other"), project)
    assert ("r" in before.rules, "r" in after.rules) == (True, False)


def test_plans_outlast_a_half_typed_rule():
    project, plan = planned(TOY)
    broken = Project(MemoryFiles(TOY | {RULES: TOY[RULES] + "priority = "}), project)
    with pytest.raises(BlockedError):
        deployed(broken, MODEL.id, "gpu")
    assert planned(TOY, broken)[1] is plan


def test_a_dropped_plan_is_freed_without_the_garbage_collector():
    plan = weakref.ref(planned(TOY)[1])
    gc.disable()
    try:
        planner_of.cache_clear()
        assert plan() is None
    finally:
        gc.enable()


def test_what_is_kept_stops_growing():
    def kept_after(priorities, project):
        for priority in priorities:
            project, _ = planned(TOY | {RULES: TOY[RULES].replace("priority = 10", f"priority = {priority}")}, project)
        gc.collect()
        return project, sum(isinstance(each, Fusion) for each in gc.get_objects())

    planner_of.cache_clear()
    project, first = kept_after(range(270), None)
    assert kept_after(range(270, 290), project)[1] == first
