"""The expected time of a step, on a toy whose figures can be worked out by hand."""

import pytest

from circuit_ls.formats.time_constants import FITTED
from circuit_ls.planner.cost.rates import Exchange, GroupWork, rates_of
from circuit_ls.planner.runs import Run
from circuit_ls.project.snapshot import Project
from tests.model.example import EXAMPLE, RECIPE
from tests.planner.deployments import chosen
from tests.planner.toy import DECODE, DEVICE, HIDDEN, Toy, element, family, rule

ROW = 2 * HIDDEN  # bytes
WEIGHT = 2 * HIDDEN * HIDDEN
BATCH = Run("multi_seq", 16)
# With these, the toy moves 1000 bytes in a microsecond, and a launch takes 10.
ROUND_CONSTANTS = {
    "circuit-ls.toml": "[expected_time.gpu]\nbandwidth_efficiency = 1\ncompute_efficiency = 1\nlaunch_us = 10\n"
}
FAST = {"peak_tflops": DEVICE["peak_tflops"] | {"bf16": 1000.0, "fp32": 0.001}}
TENSOR_CORES = {"compute": "tensor_core", "mma": "mma.sync.m16n8k16.bf16"}
LEGACY = {"arch": "toy", "layer_kind": "full_attention", "per_sequence": ["multi_seq"], "sites": ["b.up"]}
LEGACY |= {"rows_above": 1, "cite": "a.rs:1", "holds": "for", "note": ""}


def toy(rules=(), families=(), **keys):
    return Toy(rules, families, **{"layers": 1, "devices": [FAST], "files": ROUND_CONSTANTS} | keys)


def group(project, site, run=DECODE):
    return next(group for group in project.result(run).expected.groups if site in group.sites)


def projection(unit=TENSOR_CORES, **keys):
    return toy([rule("up", "linear:gate_up", **keys)], [family("up", "linear", **unit)])


def test_a_placeholder_is_one_launch_and_its_bytes():
    up = group(toy(), "b.up", BATCH)
    assert (up.rule, up.launches) == (None, 1)
    assert up.time_us == pytest.approx(10 + (WEIGHT + 2 * 16 * ROW) / 1000)


def test_a_fused_edge_moves_no_bytes():
    unfused = toy([rule("up", "linear:gate_up"), rule("act", "silu_mul")])
    apart = unfused.result()
    fused = toy([rule("both", "linear:gate_up", "silu_mul")]).result()
    assert fused.roofline.time_us == apart.roofline.time_us
    assert apart.expected.time_us - fused.expected.time_us == pytest.approx(10 + 2 * ROW / 1000)
    (handoff,) = [one for one in apart.expected.handoffs if one.sites == ("b.up", "b.act")]
    assert handoff.saves_us == pytest.approx(apart.expected.time_us - fused.expected.time_us)


def test_a_stored_edge_is_written_and_not_read_again():
    fused = toy([rule("both", "linear:gate_up", "silu_mul")])
    stored = toy([rule("both", element("linear:gate_up", stored=True), "silu_mul")])
    assert stored.result().expected.time_us - fused.result().expected.time_us == pytest.approx(ROW / 1000)


@pytest.mark.parametrize(
    ("keys", "launches", "reads"),
    [({}, 1, 1), ({"repeat": "per_row"}, 16, 16), ({"repeat": "chunk5"}, 4, 4), ({"copies": "per_row"}, 17, 1)],
)
def test_each_launch_costs_time_and_reads_the_weights(keys, launches, reads):
    up = group(projection(**keys), "b.up", BATCH)
    assert (up.launches, up.loops) == (launches, reads > 1)
    assert up.time_us == pytest.approx(10 * launches + (reads * WEIGHT + 2 * 16 * ROW) / 1000)
    if up.loops:
        assert up.time_us - up.batched_us == pytest.approx((reads - 1) * (10 + WEIGHT / 1000))


def test_cuda_cores_are_slow_at_many_rows_only():
    on_cuda_cores, on_tensor_cores = projection({"compute": "cuda_core"}), projection()
    assert group(on_cuda_cores, "b.up").time_us == group(on_tensor_cores, "b.up").time_us
    up = group(on_cuda_cores, "b.up", BATCH)
    assert up.time_us == pytest.approx(10 + 2 * 16 * HIDDEN * HIDDEN / 1000)
    assert up.tensor_core_us == group(on_tensor_cores, "b.up", BATCH).time_us


def test_a_datasheet_is_reached_in_part_and_a_measured_roofline_in_full():
    project = toy(devices=[FAST, FAST | {"id": "measured", "measured": "the manifest"}], files={})

    def busy_us(device):
        up = next(one for one in project.result(device=device).expected.groups if one.sites == ("b.up",))
        return up.time_us - FITTED.launch_us

    assert busy_us("gpu") == pytest.approx((WEIGHT + 2 * ROW) / 1000 / FITTED.bandwidth_efficiency)
    assert busy_us("measured") == pytest.approx((WEIGHT + 2 * ROW) / 2000)


@pytest.mark.parametrize(
    ("unless", "loops"),
    [({}, True), ({"speed": "fast"}, False), ({"speed": "slow"}, True), ({"speed": "fast", "absent": "on"}, True)],
)
def test_a_legacy_path_is_off_where_the_policy_has_all_of_its_unless(unless, loops):
    project = toy(legacy=[LEGACY | {"unless": unless}])
    assert bool(project.result(BATCH).roofline.loops) == loops
    assert group(project, "b.up", BATCH).launches == (16 if loops else 1)


def test_the_uncovered_share_is_that_of_the_placeholders_in_the_roofline():
    result = projection().result()
    assert result.roofline.uncovered_share == pytest.approx(1 - next(row.share for row in result.gaps if row.rule))
    assert 0 < result.roofline.uncovered_share < 0.1
    assert toy().result().roofline.uncovered_share == 1


@pytest.mark.parametrize(("op", "sent"), [("all_gather", 3000), ("all_reduce", 6000)])
def test_a_ring_sends_the_other_ranks_parts_once_to_gather_and_twice_to_reduce(op, sent):
    constants = {"circuit-ls.toml": "[expected_time.gpu]\nlink_efficiency = 1\ncollective_us = 5\n"}
    project = toy(devices=[FAST | {"pcie_gbps": 2}], files=constants).project  # This is 1000 bytes a microsecond.
    work = GroupWork(0, (), 0, (Exchange(op, ranks=4, payload=4000, calls=1),))
    assert rates_of(project, project.devices[0]).time_us(work) == pytest.approx(5 + sent / 1000)


@pytest.mark.parametrize("context", [100, 4096])
def test_a_prefill_attends_to_half_of_its_rows_whatever_the_context(context):
    deployment = chosen(Project(EXAMPLE), RECIPE, "h100-sxm")
    expected = deployment.cost(deployment.plan(Run("prefill", 64)), context).expected
    works = {sites: work for (sites, _), (_, work) in zip(expected.by_sites, expected.works, strict=True)}
    # A row and a position take two products, each of two FLOPs for every value of the 32 heads of 128.
    assert works["attn.attend",].flops == (("bf16", 64 * 32 * 2 * 2 * 32 * 128),)
