import pytest

from circuit_ls.formats.row_table import parse_row_table
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.runs import Run
from tests.planner.toy import Toy, element, kernel, node, rule

SINGLES = [rule(op.replace(":", "_"), op, priority=0) for op in ("embed", "rms_norm", "linear:gate_up", "silu_mul")]
COVER = [*SINGLES, rule("add", "residual_add", priority=0), rule("last", "final_norm", priority=0)]


def test_priority_then_id_decides_and_file_order_does_not():
    rules = [rule("z", "silu_mul"), rule("a", "silu_mul"), rule("long", "linear:gate_up", "silu_mul", priority=9)]
    assert Toy(rules).groups() == {"a b [act]": 2}


def test_a_chain_crosses_layers_only_if_its_output_is_kept():
    assert Toy([rule("r", "residual_add", "rms_norm")]).groups() == {}
    assert Toy([rule("r", element("residual_add", stored=True), "rms_norm")]).groups() == {}
    toy = Toy([rule("r", element("residual_add", keep=True), "rms_norm")])
    assert toy.groups() == {"r b [add,norm]": 1}
    assert toy.result().plan.fused_edge_count == 0


@pytest.mark.parametrize(("keys", "fused"), [({}, 2), ({"keep": True}, 2), ({"stored": True}, 0)])
def test_only_stored_materializes_an_inner_edge(keys, fused):
    plan = Toy([rule("r", element("linear:gate_up", **keys), "silu_mul")]).result().plan
    assert (plan.fused_edge_count, plan.materialized_edge_count) == (fused, 10 - fused)
    assert plan.materialized_bytes == (10 - fused) * 256


def test_a_chain_that_would_wait_for_itself_does_not_form():
    assert Toy([rule("r", element("embed", keep=True), "residual_add")]).groups() == {}


def test_a_sibling_joins_without_an_edge_and_keeps_pattern_order():
    nodes = [node("q", "linear:q", "x"), node("k", "linear:k", "x"), node("add", "residual_add", "q", "k")]
    pattern = element("linear:k", keep=True), element("linear:q", sibling=True)
    assert Toy([rule("r", *pattern)], nodes=nodes).groups() == {"r b [k,q]": 2}


def test_only_the_lowest_candidate_is_tried():
    nodes = [
        node("norm", "rms_norm", "x"),
        node("first", "rope", "norm"),
        node("second", "rope", "norm"),
        node("act", "silu_mul", "second"),
        node("add", "residual_add", "first", "act"),
    ]
    greedy = rule("r", element("rms_norm", keep=True), "rope", "silu_mul")
    assert Toy([greedy], nodes=nodes).groups() == {}
    taker = rule("taker", element("rope", local="first"), priority=20)
    assert Toy([greedy, taker], nodes=nodes).groups() == {"r b [norm,second,act]": 2, "taker b [first]": 2}


@pytest.mark.parametrize(
    ("keys", "groups"),
    [
        ({"local": "up", "block": "b", "layer_kind": "full_attention", "weight": "fp8/channel"}, 2),
        ({"local": "down"}, 0),
        ({"block": "other"}, 0),
        ({"layer_kind": "mamba"}, 0),
        ({"weight": "bf16"}, 0),
        ({"input": "bf16"}, 0),
        ({"input": "fp8/g128"}, 0),
        ({"params": {"a": "b"}}, 0),
    ],
)
def test_each_key_of_an_element_filters(keys, groups):
    one = rule("r", element("linear:gate_up", **{"input": "fp8/token", **keys}))
    assert Toy([one], formats=("fp8/channel", "fp8/token")).plan().grouping.counts.get("r", 0) == groups


def test_a_placeholder_is_named_for_its_op_and_quantized_input():
    rules = Toy(formats=("fp8/channel", "fp8/token")).plan().grouping.counts
    assert rules["novel.linear:gate_up.fp8/token"] == rules["novel.act_quant:fp8/token"] == 2


def test_a_reader_waits_for_a_side_effect_on_its_input():
    nodes = [
        node("norm", "rms_norm", "x"),
        node("rope", "rope", "x"),
        node("write", "copy", "norm") | {"out": []},
        node("add", "residual_add", "norm", "rope"),
    ]
    text = Toy([rule("r", "rope", "residual_add")], nodes=nodes, layers=1).text()
    assert [line.split()[2] for line in text.splitlines() if line.startswith("g0")][1:4] == [
        "[norm]",
        "[write]",
        "[rope,add]",
    ]


def test_groups_that_wait_for_each_other_are_an_error():
    nodes = [
        node("a", "rms_norm", "x"),
        node("b", "rope", "x"),
        node("c", "l2_norm", "b"),
        node("d", "silu_mul", "a"),
        node("add", "residual_add", "c", "d"),
    ]
    rules = [
        rule("one", element("rms_norm", keep=True), element("l2_norm", sibling=True)),
        rule("two", element("rope", keep=True), element("silu_mul", sibling=True)),
    ]
    with pytest.raises(PlanError, match="cannot be ordered"):
        Toy(rules, nodes=nodes).result()


def test_a_format_conflict_refuses_the_reader_on_a_device_and_fails_offline():
    toy = Toy([*COVER, rule("reader", element("silu_mul", input="f32"))])
    assert [(refusal.rule, refusal.kind) for refusal in toy.result().plan.refusals] == [("reader", "format")]
    assert toy.groups()["silu_mul b [act]"] == 2
    with pytest.raises(PlanError, match=r"offline.*`reader`.*`l0\.b\.up` as f32"):
        toy.result(device=None)


def test_writes_changes_the_stored_format():
    rules = [rule("writer", element("linear:gate_up", writes="f32")), rule("reader", element("silu_mul", input="f32"))]
    assert "rule=writer writes={up:f32}" in Toy(rules).text()
    assert Toy(rules).result().plan.refusals == ()


def test_a_conflict_with_a_placeholder_is_an_error():
    writer = rule("writer", element("act_quant", format="fp8/token", writes="bf16"))
    with pytest.raises(PlanError, match=r"novel\.linear"):
        Toy([writer], formats=("fp8/channel", "fp8/token")).result()


def test_an_uncovered_node_fails_offline():
    with pytest.raises(PlanError, match=r"decode n=1: no rule covers the node `l0\.b\.add` \(`residual_add`\)"):
        Toy(SINGLES).result(device=None)


def test_a_missing_setting_counts_only_for_a_pattern_that_forms():
    assert Toy([rule("r", "rope", when={"new": "on"})]).groups() == {}
    assert Toy([rule("r", "residual_add", "rms_norm", when={"new": "on"})]).groups() == {}
    assert Toy([rule("r", "rope", when={"new": "on"})]).report().missing_settings == ()
    lacking = Toy([rule("r", "silu_mul", when={"new": "on"}, modes=["verify"])])
    assert "the rule `r` fits this model and tests the setting `new`" in lacking.report().missing_settings[0]
    with pytest.raises(PlanError, match=r"`r`.*`new`"):
        lacking.result(device=None)


def test_a_differs_rule_needs_its_lever():
    fast = rule("r", "silu_mul", numerics="differs", lever="fast")
    assert Toy([fast]).groups() == {}
    assert "k::r differs(fast) rule=r" in Toy([fast], levers=["fast"]).text()


@pytest.mark.parametrize(
    ("test", "groups"), [({"eq": 128}, 1), ({"min": 129}, 0), ({"max": 128, "mod": 5, "rem": 3}, 1), ({"max": 9}, 0)]
)
def test_dims_are_tested(test, groups):
    assert len(Toy([rule("r", "silu_mul", dims={"hidden": test})]).groups()) == groups


def test_a_chosen_rule_with_a_key_that_is_not_modelled_is_named():
    toy = Toy([rule("r", element("silu_mul", elides=True), stream="side"), rule("idle", "rope", stream="side")])
    assert [note.split(",")[0] for note in toy.report().notes] == [
        "The rule `r` uses `stream`",
        "The rule `r` uses `elides`",
    ]


def test_draft_needs_a_draft_section():
    with pytest.raises(PlanError, match="no draft section"):
        Toy().result(Run("draft", 1))


@pytest.mark.parametrize(("repeat", "count"), [("once", 1), ("per_row", 9), ("per_row_but_last", 8), ("chunk4", 3)])
def test_launches_and_copies(repeat, count):
    toy = Toy([rule("r", "silu_mul", repeat=repeat, copies=repeat, kernels=[kernel("a"), kernel("a")])], layers=1)
    plan = toy.result(Run("verify", 9)).plan
    assert (plan.launch_count, plan.copy_count) == (2 * count, count)
    times = "" if count == 1 else f" x{count}"
    assert f"k::a + k::a{times} + copy x{count} reference" in toy.text(Run("verify", 9))


def per_run():
    batched = {"k": [2, 4], "n": [2, 8], "contiguous": True, "launches": [kernel("a") | {"times": "once"}]}
    looped = {"k": [2, 4], "n": [1, 8], "carried": False, "copies": "per_seq_row_but_last"}
    looped["launches"] = [kernel("a") | {"times": "per_seq"}, kernel("b") | {"times": "per_row"}]
    keys = {"repeat": "per_run", "modes": ["verify_batch"], "kernels": [kernel("a"), kernel("b")]}
    return rule("r", "silu_mul", run=[batched, looped], **keys)


def test_each_run_takes_its_first_selector():
    toy, run = Toy([per_run()], layers=1), Run.of_table(parse_row_table("uncarried: 4x3 3x2!"))
    assert (toy.result(run).plan.launch_count, toy.result(run).plan.copy_count) == (9, 4)
    assert "[4x3: k::a] [3x2!: k::a x2 + k::b x6 + copy x4] reference" in toy.text(run)
    assert "# row table: uncarried: 4x3 3x2!\n" in toy.text(run)


def test_a_run_without_a_selector_keeps_the_rule_out():
    verdict = Toy([per_run()]).verdict("r", Run.of_table(parse_row_table("4x3 3x2!")))
    assert (verdict.outcome, "`3x2!`" in verdict.reason) == ("selector", True)


def test_an_arm_is_kept_only_where_it_applies_and_differs():
    route = {"id": "busy", "when": {"speed": "fast"}, "plans_as": {"speed": "slow"}, "why": "w", "cite": "c"}
    route |= {"modes": ["multi_seq", "verify_batch"], "rows": [2, 64]}
    rules = [rule("fast", "silu_mul", when={"speed": "fast"}, rows=[1, 16]), rule("slow", "silu_mul", priority=1)]
    toy = Toy(rules, routes=[route])
    (arm,) = toy.plan(Run("multi_seq", 16)).arms
    assert (arm.route.id, arm.grouping.counts["slow"]) == ("busy", 2)
    assert "\n\n# runtime route `busy`: when w; planned as `speed=slow` (c)\n\n" in toy.text(Run("multi_seq", 16))
    for run in (Run("decode", 1), Run("multi_seq", 32), Run.of_table(parse_row_table("2x2"))):
        assert toy.plan(run).arms == ()


def test_a_dim_that_the_circuit_lacks_fails_the_plan_only_if_the_pattern_fits():
    keys = {"dims": {"wings": {"min": 1}}, "modes": ["verify"]}
    assert Toy([rule("r", "rope", **keys)]).groups() == {}
    with pytest.raises(PlanError, match=r"the rule `r` fits this model, and its `dims` test `wings`.*FUSIONS\.toml:"):
        Toy([rule("r", "silu_mul", **keys)]).result()


def test_no_rule_takes_an_unlowered_node():
    toy = Toy([rule("r", "silu_mul")], nodes=[node("act", "silu_mul", "x", params={"unlowered": "no kernel yet"})])
    assert toy.groups() == {}
    assert "`b.act`, which the circuit marks `unlowered`" in toy.verdict("r").reason


@pytest.mark.parametrize(("elides", "groups"), [(True, 1), (False, 0)])
def test_an_elided_result_may_be_an_output_of_the_circuit(elides, groups):
    toy = Toy([rule("r", element("linear:gate_up", elides=elides), "silu_mul")], outputs=["up"])
    assert len(toy.groups()) == groups


def test_an_elided_result_still_has_no_reader_outside():
    assert Toy([rule("r", element("residual_add", elides=True), "rms_norm")]).groups() == {}


def test_a_chain_may_form_only_once_an_earlier_one_of_its_rule_has():
    """Alone, `b` would go on to `both`, and then find no `blend`."""
    nodes = [
        node("a", "rope", "x"),
        node("b", "rope", "x"),
        node("both", "residual_add", "a", "b"),
        node("own", "residual_add", "b", "x"),
        node("first", "blend", "a", "x"),
        node("second", "blend", "own", "x"),
        node("last", "concat", "both", "first", "second"),
    ]
    pattern = [element("rope", keep=True), element("residual_add", keep=True), "blend"]
    assert set(Toy([rule("r", *pattern)], nodes=nodes).groups()) == {"r b [a,both,first]", "r b [b,own,second]"}


def test_of_the_groups_that_are_ready_the_earliest_is_launched_first():
    """The fused group starts first but must wait for `c`, so the groups have to be sorted."""
    middle = [node(name, "rope", "x") for name in "abc"]
    nodes = [node("act", "silu_mul", "x"), *middle, node("add", "residual_add", "act", "c")]
    text = Toy([rule("r", "silu_mul", "residual_add")], nodes=nodes, outputs=["a", "b"], layers=1).text()
    launched = [line.split()[2] for line in text.splitlines() if line.startswith("g0")]
    assert launched == ["[embed]", "[a]", "[b]", "[c]", "[act,add]", "[last]"]


def test_a_conflict_that_a_refused_rule_caused_refuses_no_other_rule():
    writer = rule("writer", element("linear:gate_up", input="f32", writes="f32"))
    toy = Toy([*COVER, writer, rule("reader", element("silu_mul", input="bf16"))])
    assert [refusal.rule for refusal in toy.refusals()] == ["writer"]
    assert toy.groups()["reader b [act]"] == 2
