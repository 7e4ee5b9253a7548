"""Costs, executions, gap classes, kernel sources and the tensor-core audit."""

import pytest

from circuit_ls.errors import RefusedError
from circuit_ls.planner.cost.execution import fp4_costing
from circuit_ls.planner.errors import BlockedError, PlanError
from circuit_ls.planner.runs import Run
from tests.planner.toy import DEVICE, HIDDEN, Toy, element, family, kernel, node, point, rule, sources

ROW = 2 * HIDDEN
WEIGHT = 2 * HIDDEN * HIDDEN
BATCH = Run("multi_seq", 16)
FP8 = {"native_mma": {"bf16_bf16": True, "fp8_fp8": True}, "peak_tflops": {"bf16": 1, "fp8": 2, "fp4_nvfp4": 0}}
FP4 = {
    "native_mma": FP8["native_mma"] | {"fp4_fp4_nvfp4_block16": True},
    "peak_tflops": FP8["peak_tflops"] | {"fp4_nvfp4": 4},
}
W4A4 = ("nvfp4/g16", "nvfp4/g16")


def test_a_node_takes_the_longer_of_its_two_times():
    toy = Toy(layers=1)
    assert toy.gap("b.up").time_us == (WEIGHT + 2 * ROW) / 1e3
    assert toy.gap("b.up", BATCH).time_us == 16 * WEIGHT / 1e4
    assert toy.result().roofline.time_us == pytest.approx((WEIGHT + 12 * ROW) / 1e3)


def test_experts_are_read_as_often_as_they_are_expected_to_be_hit():
    toy = Toy(nodes=[node("down", "expert_down", "x")], layers=1)
    assert toy.gap("b.down", Run("verify", 2)).bytes == 8 * (1 - 0.75**2) * WEIGHT + 4 * ROW
    assert toy.report().weight_floor_bytes == 2 * WEIGHT
    assert toy.report().memory.weights == 8 * WEIGHT + 1000 * ROW


@pytest.mark.parametrize(("repeat", "loops"), [("per_row", True), ("per_row_but_last", True), ("chunk2", False)])
def test_a_rule_that_repeats_per_row_is_costed_per_row(repeat, loops):
    toy = Toy([rule("r", "linear:gate_up", repeat=repeat)], layers=1)
    added = 16 * (WEIGHT + 2 * ROW) / 1e3 - 16 * WEIGHT / 1e4
    found = [(loop.sites, loop.rules, loop.added_us) for loop in toy.result(BATCH).roofline.loops]
    assert found == ([(("b.up",), ("r",), added)] if loops else [])
    assert toy.result().roofline.loops == ()


def test_a_legacy_path_loops_above_its_rows():
    path = {"arch": "toy", "layer_kind": "full_attention", "per_sequence": ["multi_seq"], "sites": ["b.up"]}
    toy = Toy(legacy=[path | {"rows_above": 16, "cite": "a.rs:1", "holds": "for", "note": ""}])
    assert toy.result(BATCH).roofline.loops == toy.result(Run("verify", 17)).roofline.loops == ()
    assert [loop.rules for loop in toy.result(Run("multi_seq", 17)).roofline.loops] == [("legacy a.rs:1",)]


def test_a_measured_device_uses_the_manifests_figures():
    toy = Toy(devices=[{}, {"id": "measured", "measured": "the manifest"}])
    assert toy.result(device="measured").roofline.time_us == toy.result().roofline.time_us / 2


@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf"), 1e-320, 1e308])
@pytest.mark.parametrize("key", ["memory_bandwidth_gbps", "memory_gb_datasheet", "memory_gib_visible", "bf16"])
def test_a_figure_that_gives_no_number_is_refused_at_its_line(key, value):
    toy = Toy(devices=[{"peak_tflops": DEVICE["peak_tflops"] | {key: value}} if key == "bf16" else {key: value}])
    lines = toy.project.files.read("kernels/DEVICES.toml").splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.startswith(f"{key} ="))
    with pytest.raises(RefusedError, match=rf"kernels/DEVICES\.toml:{line}:.*{key}"):
        toy.report()


def test_errors_in_the_registries_are_listed_with_their_places():
    with pytest.raises(BlockedError, match=r"(?s)FUSIONS\.toml:\d+:\d+.*`silu`.*FUSIONS\.toml:\d+:\d+.*rule-rows-zero"):
        Toy([rule("a", "silu"), rule("b", "rope", rows=[0, 1])]).report()


@pytest.mark.parametrize(
    ("formats", "device", "execution", "peak"),
    [
        (("nvfp4/g16", "bf16"), {}, "native bf16", "bf16"),
        (("fp8/channel", "fp8/token"), FP8, "native fp8", "fp8"),
        (("fp8/channel", "fp8/token"), {}, "no path", "fp8"),
        (("nvfp4/g16", "fp8/token"), FP4, "emulated", "fp8"),
        (
            ("nvfp4/g16", "fp8/token"),
            {"native_mma": {"fp4_fp8_nvfp4_scaled": True}},
            "native fp4_fp8_nvfp4_scaled",
            "fp8",
        ),
        (W4A4, FP4, "native fp4_block_scale", "nvfp4"),
        (W4A4, FP4 | {"mma_family": "tcgen05"}, "no FP4 kernel", "fp8"),
        (W4A4, FP8, "emulated", "fp8"),
        (W4A4, {}, "no path", "bf16"),
    ],
)
def test_execution(formats, device, execution, peak):
    row = Toy(formats=formats, devices=[device]).gap("b.up")
    assert (row.execution.partition(":")[0], row.peak) == (execution, peak)


@pytest.mark.parametrize(
    ("rules", "families", "costing"),
    [
        ([rule("fenced", element("linear:gate_up", input="nvfp4/g16"), modes=["draft"])], [], "native"),
        ([], [family("fenced", "linear")], "native"),
        ([], [family("open", "linear")], "no FP4 kernel for linear:gate_up: costed at the FP8 peak"),
    ],
)
def test_an_fp4_kernel_is_one_behind_an_fp4_guard(rules, families, costing):
    guard = {"macro": "NO_FP4", "polarity": "ifndef", "requires": "mma_sync.fp4_block_scale"}
    files = sources(k="#ifndef NO_FP4\n__global__ void fenced() {}\n#endif\n__global__ void open() {}\n")
    toy = Toy(rules, families, formats=W4A4, devices=[FP4], guards=[guard], files=files)
    assert fp4_costing(toy.deployment().device, toy.deployment().executions) == costing


def varying(id, kind, value, **keys):
    param = [{"name": "width", "kind": kind, "from": "in_dim"}]
    return family(id, "silu_mul", **{"param": param, "point": [point({"width": value})], **keys})


def test_shared_needs_a_rule_and_evidence_at_those_rows():
    measured = [varying("r", "compile", "128", evidence=[{"point": {"width": "128"}, "rows": [1], "microbench": "m"}])]
    planned = Toy([rule("r", "silu_mul")], measured)
    assert planned.gap("b.act").gap_class == "Shared"
    assert planned.gap("b.act", BATCH).gap_class == Toy([], measured).gap("b.act").gap_class == "Shared, unmeasured"


def test_a_placeholder_takes_the_nearest_family():
    far, near = varying("far", "compile", "64"), varying("near", "policy", "32")
    row = Toy([], [far, near]).gap("b.act")
    assert (row.gap_class, row.family, row.differences) == ("Policy variant", "near", (("width", "32", "128"),))
    assert Toy([], [far]).gap("b.act").gap_class == "Param. opportunity"


def test_a_parameter_without_a_value_is_refused_at_its_line():
    params = [
        {"name": "tile", "kind": "runtime", "from": "dim:hidden"},
        {"name": "w", "kind": "runtime", "from": "dim:w"},
    ]
    toy, path = Toy([], [family("act", "silu_mul", param=params)]), "kernels/base/common/KERNEL_FAMILIES.toml"
    header = toy.project.files.read(path).splitlines().index('name = "w"')
    with pytest.raises(PlanError, match=rf"`w` of the family `act` reads `dim:w`.*\(see {path}:{header}:1\)"):
        toy.report()


def test_a_family_of_one_row_leaves_a_batch_novel():
    row = Toy([], [family("one", "silu_mul", rows=[1, 1])]).gap("b.act", BATCH)
    assert (row.gap_class, row.family, row.one_row_families) == ("Novel", None, ("one",))


@pytest.mark.parametrize(
    ("keys", "found"),
    [
        ({"after": ["embed"], "feeds": ["linear:gate_up"], "beside": ["residual_add"], "activation": ["bf16"]}, True),
        ({"after": ["rope"]}, False),
        ({"feeds": ["linear:down"]}, False),
        ({"beside": ["rms_norm"]}, False),
        ({"activation": ["f32"]}, False),
        ({"params": {"form": "plain"}}, False),
    ],
)
def test_a_family_implements_a_node_in_its_context(keys, found):
    assert (Toy([], [family("f", {"op": "rms_norm", **keys})]).gap("b.norm").family == "f") is found


def test_an_absent_kernel_keeps_its_rule_out_and_is_listed_if_the_rule_suits():
    rules = [
        rule("missing", "silu_mul", priority=20),
        rule("there", "silu_mul"),
        rule("other_mode", "rms_norm", modes=["prefill"]),
        rule("other_setting", "silu_mul", when={"speed": "slow"}),
        rule("other_role", "linear:q"),
    ]
    toy = Toy(rules, files=sources("there"))
    assert toy.groups() == {"there b [act]": 2}
    assert [str(kernel) for kernel, _ in toy.report().absent_kernels] == ["k::missing", "k::other_mode"]


@pytest.mark.parametrize(
    ("kernels", "file", "kept"),
    [
        (["f"], "kernels/base/common/k.cu", True),
        (["f"], "kernels/elsewhere/k.cu", True),
        (["f"], "kernels/base/common/gone.cu", False),
        (["g"], "kernels/base/common/k.cu", False),
    ],
)
def test_a_family_needs_a_kernel_and_a_compiled_point(kernels, file, kept):
    toy = Toy([], [family("f", "silu_mul", point=[point(files=[file])])], files=sources(*kernels))
    assert (toy.gap("b.act").family == "f") is kept


@pytest.mark.parametrize(
    "recipe",
    [
        {"kind": "file", "glob": "kernels/base/*wide.cu", "values": {"width": "128"}},
        {"kind": "macro", "file": "kernels/base/common/wide.cu", "name": "MAKE", "args": {"width": 1}},
    ],
)
def test_a_child_class_adds_the_points_that_its_sources_hold(recipe):
    child = {
        "kernels/child/HARDWARE.toml": '[hardware]\narch = "sm_1"\ninherits = "base"\n',
        "kernels/child/toy/MODEL.toml": "",
        "kernels/child/common/wide.cu": "MAKE(f<1, 2>, 128)\n",
    }
    devices = [{}, {"id": "newer", "class": "child"}]
    toy = Toy([], [varying("f", "compile", "64", discover=[recipe])], devices=devices, files=sources("f") | child)
    classes = [row.gap_class for id in ("gpu", "newer") for row in toy.result(device=id).gaps if row.site == "b.act"]
    assert classes == ["Param. opportunity", "Shared, unmeasured"]


def audited(rules, families, exempt=(), **require):
    require = {"ops": ["linear"], "modes": ["decode", "multi_seq"], "min_rows": 1, "weights": ["any"]} | require
    excuse = {"ops": ["linear:gate_up"], "modes": ["decode"], "rows": [1, 1], "kernels": ["k::r"]}
    excuses = [excuse | {"kind": "backlog", "reason": "later"} | keys for keys in exempt]
    return Toy(rules, families, hardware={"tensor_core_policy": {"require": [require], "exempt": excuses}})


GEMV = [rule("r", "linear:gate_up")], [family("r", "linear")]


def test_a_covered_node_off_tensor_cores_is_a_violation():
    audit = audited(*GEMV).result().audit
    assert (audit.covered, audit.on_tensor_cores) == (2, 0)
    assert [(one.site, one.rule, one.unit) for one in audit.violations] == [("b.up", "r", "cuda_core")]


@pytest.mark.parametrize("keys", [{"min_rows": 2}, {"modes": ["verify"]}, {"weights": ["f32"]}, {"ops": ["linear:q"]}])
def test_a_requirement_covers_only_what_it_names(keys):
    assert audited(*GEMV, **keys).result().audit.covered == 0


def test_the_first_exemption_that_fits_excuses_it():
    misses = [{"rows": [2, 2]}, {"modes": ["draft"]}, {"ops": ["linear:q"]}, {"kernels": ["k::other"]}]
    audit = audited(*GEMV, exempt=[*misses, {}, {}]).result().audit
    assert (audit.violations, [one.exemption for one in audit.exempted]) == ((), [4])


def test_one_tensor_core_kernel_carries_its_group():
    rules = [rule("r", "linear:gate_up", kernels=[kernel("r"), kernel("mma")])]
    families = [family("r", "linear"), family("mma", "linear", compute="tensor_core", mma="m16")]
    assert audited(rules, families).result().audit.on_tensor_cores == 2


def test_a_placeholder_is_a_gap_and_a_host_group_cannot_be_excused():
    audit = audited([], []).result().audit
    assert (audit.covered, [one.site for one in audit.gaps], audit.violations) == (0, ["b.up"], ())
    host = audited([rule("r", "linear:gate_up", kernels=[])], [], exempt=[{}]).result().audit
    assert [one.unit for one in host.violations] == ["host"]


def test_a_covered_kernel_in_no_family_is_an_error():
    with pytest.raises(PlanError, match="`k::r`") as raised:
        audited(GEMV[0], []).result()
    assert raised.value.rule == "r"
