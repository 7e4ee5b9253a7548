"""Planning after an edit gives what planning from nothing does, and fuses only what the edit can reach."""

import gc

import pytest

from circuit_ls.planner.errors import BlockedError
from circuit_ls.planner.fusion.fuser import Fusion
from circuit_ls.planner.plan_set import plan_set
from circuit_ls.planner.planner import Planner
from circuit_ls.planner.runs import REPORT_RUNS, Job
from circuit_ls.planner.setup import Setup
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from tests.model.example import EXAMPLE, INSTANCES, LIBRARY, edited
from tests.planner.toy import DECODE, MODEL, rule, sources, texts

FUSIONS = "kernels/hopper/common/FUSIONS.toml"
FAMILIES = "kernels/hopper/common/KERNEL_FAMILIES.toml"


def results(project):
    planner = Planner(project)
    return {job: (planner.result(job), planner.verdicts(job)) for job in plan_set(planner, None, ["h100-sxm"]).jobs}


@pytest.mark.parametrize(
    ("path", "old", "new", "fusings"),
    [
        (FUSIONS, "# A rule without kernels", "# A rule with none", 0),
        (FUSIONS, 'cite = "illustrative"', 'cite = "elsewhere"', 0),
        (FUSIONS, "a prefill holds", "something holds", 0),
        (FUSIONS, 'func = "attend_verify" }]', 'func = "attend_decode" }]', 1),
        (FUSIONS, "rows = [1, 8]", "rows = [1, 2]", 2),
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


def test_devices_of_one_class_share_their_plans_and_verdicts(fusing):
    planner = Planner(Project(EXAMPLE))
    model, _ = planner.choose(hardware="h100-sxm")
    fusings = fusing.count
    one, other = (planner.planning(model, device).verdicts(REPORT_RUNS[0]) for device in ("h100-sxm", "h200-sxm"))
    assert one is other
    assert fusing.count == fusings


def test_a_key_tells_which_results_may_change():
    before = Planner(Project(EXAMPLE))
    keys = {job: before.planning_of(job).key(job.run) for job in plan_set(before).jobs}
    after = Planner(Project(edited(FUSIONS, "rows = [1, 8]", "rows = [1, 2]"), before.project))
    assert [str(job.run) for job, key in keys.items() if key != after.planning_of(job).key(job.run)] == [
        "verify n=2",
        "verify n=4",
    ]


RULES = "kernels/base/common/FUSIONS.toml"
TOY = texts([rule("r", "silu_mul", cite="crates/a.rs:1")], files=sources("r") | {"crates/a.rs": "fn a() {}\n"})


def setup_of(files, previous=None):
    planner = Planner(Project(MemoryFiles(files), previous))
    planning = planner.planning(planner.model(MODEL), "gpu")
    return planner.project, planning.setup, planning.result(DECODE)


@pytest.mark.parametrize("path", sorted(TOY))
def test_a_comment_in_any_file_leaves_the_very_same_result(path):
    project, setup, result = setup_of(TOY)
    comment = "# a comment\n" if path.endswith(".toml") else "// a comment\n"
    _, setup_after, result_after = setup_of(TOY | {path: comment + TOY[path]}, project)
    assert setup_after is setup
    assert result_after is result


def test_a_kernel_that_leaves_its_source_leaves_the_plan():
    project, _, before = setup_of(TOY)
    _, _, after = setup_of(TOY | sources("other"), project)
    assert ("r" in before.plan.rules, "r" in after.plan.rules) == (True, False)


def test_plans_outlast_a_half_typed_rule():
    project, _, result = setup_of(TOY)
    broken = Project(MemoryFiles(TOY | {RULES: TOY[RULES] + "priority = "}), project)
    with pytest.raises(BlockedError):
        Planner(broken).result(Job(MODEL, "gpu", DECODE))
    assert setup_of(TOY, broken)[2] is result


def test_what_is_kept_stops_growing():
    def kept_after(priorities, project):
        for priority in priorities:
            project, _, _ = setup_of(
                TOY | {RULES: TOY[RULES].replace("priority = 10", f"priority = {priority}")}, project
            )
        gc.collect()
        return project, sum(isinstance(each, Fusion | Setup) for each in gc.get_objects())

    project, first = kept_after(range(110), None)
    assert kept_after(range(110, 130), project)[1] == first
