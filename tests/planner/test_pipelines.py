import pytest
from hypothesis import given
from hypothesis import strategies as st

from circuit_ls.formats.ladders import LadderError, words_at
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.runs import Run
from tests.planner.toy import SETTINGS, Toy, element, family, kernel, point, rule

GOOD = {"in": ["bf16"], "compute": "f32", "out": ["bf16"]}
BAD = GOOD | {"compute": "bf16"}
MATMUL = {"in": ["bf16"], "act": "bf16", "weight": "bf16->bf16", "mma": "bf16*bf16", "accumulate": "f32"}
MATMUL |= {"scale": "none", "out": ["bf16"]}
WIDTH = [{"name": "width", "kind": "compile", "from": "in_dim"}]
UNCHECKED = [family("other", "rope", pipeline={"rope": GOOD})]


def refusal(rules=None, **keys):
    families = [family("r", "silu_mul", **{"pipeline": {"silu_mul": BAD}, **keys})]
    return "".join(one.reason for one in Toy(rules or [rule("r", "silu_mul")], families).refusals())


def test_a_mismatch_names_the_node_family_and_field():
    assert refusal() == (
        "at `l0.b.act`, the family `r` declares another pipeline (`compute` is bf16 where f32 is required)"
    )


@pytest.mark.parametrize(
    ("neighbours", "is_preferred"),
    [({}, False), ({"after": ["linear"]}, True), ({"after": ["linear"], "feeds": ["rope"]}, False)],
)
def test_a_family_whose_entry_names_the_nodes_neighbours_is_preferred(neighbours, is_preferred):
    first = family("first", "silu_mul", pipeline={"silu_mul": BAD})
    second = family("second", {"op": "silu_mul", **neighbours}, pipeline={"silu_mul": GOOD})
    toy = Toy([rule("r", "silu_mul", kernels=[kernel("first"), kernel("second")])], [first, second])
    assert ["`first`" in each.reason for each in toy.refusals()] == ([] if is_preferred else [True])


def test_a_rule_may_state_the_step():
    assert refusal([rule("r", element("silu_mul", steps={"compute": "bf16"}))]) == ""


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        ("silu_mul after linear:gate_up feeds residual_add", "silu_mul after linear feeds residual_add"),
        ("silu_mul after linear feeds residual_add", "silu_mul feeds residual_add"),
        ("silu_mul feeds residual_add", "silu_mul after linear:gate_up"),
        ("silu_mul after linear", "silu_mul feeds rope"),
    ],
)
def test_the_most_specific_key_wins(winner, loser):
    assert refusal(pipeline={"silu_mul": BAD, loser: BAD, winner: GOOD}) == ""


def test_a_kernel_overrides_a_point_which_overrides_the_family():
    assert refusal(point=[point(pipeline={"silu_mul": GOOD})]) == ""
    assert refusal(point=[point(pipeline={"silu_mul": BAD})], kernel_pipeline={"k::r": {"silu_mul": GOOD}}) == ""


def test_kernels_that_disagree_are_a_mismatch():
    two = [rule("r", "silu_mul", kernels=[kernel("a"), kernel("b")])]
    overrides = {"k::a": {"silu_mul": GOOD}, "k::b": {"silu_mul": BAD}}
    assert "several pipelines" in refusal(two, kernels=["k::a", "k::b"], kernel_pipeline=overrides)


def test_points_that_disagree_are_a_mismatch():
    tile = [{"name": "tile", "kind": "compile", "from": {"rope": "in_dim"}}]
    points = [point({"tile": "1"}, pipeline={"silu_mul": GOOD}), point({"tile": "2"})]
    keys = {"op": [{"op": "silu_mul"}, {"op": "rope"}], "pipeline": {"silu_mul": GOOD, "rope": GOOD}}
    assert "only some of the points" in refusal(param=tile, point=points, **keys)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"pipeline": {"silu_mul": "uninstantiated"}}, "uninstantiated"),
        ({"pipeline": {"silu_mul": GOOD | {"in": []}}}, "`in` lists 0 where the node has 1"),
        ({"param": WIDTH, "point": [point({"width": "64"})]}, "no point with `width=128`"),
        ({"param": [WIDTH[0] | {"from": "param:x"}], "point": [point({"width": "64"})]}, "no `absent` value"),
        ({"kernels": ["k::other"]}, "no family that lists its kernels"),
    ],
)
def test_other_mismatches(keys, reason):
    assert reason in refusal(**keys)


def test_a_placeholder_in_a_pipeline_reads_the_nodes_point():
    param = [{"name": "f", "kind": "policy", "from": "activation"}]
    assert refusal(param=param, point=[point({"f": "bf16"})], pipeline={"silu_mul": GOOD | {"in": ["{f}"]}}) == ""


def test_the_family_that_names_the_role_is_checked():
    one = rule("r", "linear:gate_up", kernels=[kernel("any"), kernel("named")])
    families = [
        family("any", "linear", pipeline={"linear": MATMUL | {"accumulate": "bf16"}}),
        family("named", {"op": "linear", "roles": ["gate_up"]}, pipeline={"linear": MATMUL}),
    ]
    toy = Toy([one], families)
    assert toy.result().plan.refusals == ()
    assert toy.gap("b.up").family == "any"


def test_holds_applies_inside_the_group():
    one = rule("r", element("linear:gate_up", holds="f32"), "silu_mul")
    pipeline = {"linear": MATMUL | {"out": ["f32"]}, "silu_mul": GOOD | {"in": ["f32"]}}
    text = Toy([one], [family("r", "linear", "silu_mul", pipeline=pipeline)]).text()
    assert "scale none] -> f32 (rule)\n  act: f32 (rule) -> [compute f32] -> bf16\n" in text


def test_a_manifest_without_pipelines_checks_none():
    toy = Toy([rule("r", "silu_mul")], [family("r", "silu_mul")], settings={})
    assert toy.groups() == {"r b [act]": 2}
    assert " -> " not in toy.text()


def quantizing(setting, weight, rules=()):
    return Toy(rules, UNCHECKED, settings=SETTINGS | {"activation_quantization": setting}, formats=(weight, "bf16"))


@pytest.mark.parametrize(
    ("setting", "weight", "rows", "steps"),
    [
        ("declared", "nvfp4/g16", 1, "act bf16 | weight nvfp4/g16->bf16 | mma bf16*bf16"),
        ("fp8", "fp8/block64x32", 1, "act fp8/g32 | weight fp8/block64x32->e4m3 | mma e4m3*e4m3"),
        ("bf16,attn:nvfp4,ffn:1-3=bf16;4=fp8;5-=nvfp4", "nvfp4/g16", 3, "act bf16 |"),
        ("bf16,ffn:1-3=bf16;4=fp8;5-=nvfp4", "nvfp4/g16", 4, "act fp8/token | weight nvfp4/g16->e4m3"),
        ("bf16,ffn:1-3=bf16;4=fp8;5-=nvfp4", "nvfp4/g16", 5, "act nvfp4/g16 | weight nvfp4/g16->e2m1 | mma e2m1*e2m1"),
    ],
)
def test_activation_quantization_sets_the_act_step(setting, weight, rows, steps):
    toy = quantizing(setting, weight)
    toy.text(Run("verify", 2))  # Another rung must not be served from the cache.
    assert f"  up: bf16 -> [{steps}" in toy.text(Run("verify", rows))


def test_a_pipeline_that_cannot_be_derived_stops_the_plan():
    with pytest.raises(PlanError, match="multiplies a fp8/token activation by a bf16 weight"):
        quantizing("fp8", "bf16").result()
    with pytest.raises(PlanError, match="set `act` to f32"):
        quantizing("bf16", "bf16", [rule("r", element("linear:gate_up", steps={"act": "f32"}))]).result()
    with pytest.raises(PlanError, match="no setting `activation_quantization`"):
        Toy([], UNCHECKED, settings={}).result()


@pytest.mark.parametrize(
    "setting",
    [
        "",
        "fast",
        "2-=fp8",
        "1-4=fp8",
        "1=fp8;3-=bf16",
        "1-=fp8;2-=bf16",
        "1=fp8;2-1=fp8;2-=fp8",
        "fp8,x:fp8",
        "fp8,ffn:fp8,ffn:bf16",
    ],
)
def test_a_malformed_ladder_is_refused(setting):
    with pytest.raises(LadderError, match="is malformed"):
        words_at(setting, 1)


@given(st.lists(st.sampled_from(["1", "2", "-", "=", ";", ",", ":", "ffn", "fp8", "1-=fp8", "٣"])).map("".join))
def test_any_ladder_gives_words_or_a_message(setting):
    try:
        assert set(words_at(setting, 3).values()) == {"fp8"}
    except LadderError as error:
        assert setting in str(error)
