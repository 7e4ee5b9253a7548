import pytest

from circuit_ls.planner.runs import Run
from tests.planner.toy import Toy, element, node, rule, sources


@pytest.mark.parametrize(
    ("one", "outcome", "words"),
    [
        (rule("r", "silu_mul", modes=["verify"]), "mode", "are verify"),
        (rule("r", "silu_mul", rows=[2, 4]), "rows", "2 to 4"),
        (rule("r", "silu_mul", when={"speed": "slow"}), "setting", "`speed=slow`, and the policy has `speed=fast`"),
        (rule("r", "silu_mul", numerics="differs", lever="x"), "lever", "`x`"),
        (rule("r", "silu_mul", dims={"hidden": {"max": 9}}), "dims", "it is 128"),
        (rule("r", "rope"), "pattern", "element 1 (`rope`) fails on `op`"),
        (rule("r", "linear:q"), "pattern", "element 1 (`linear`) fails on `role`"),
        (rule("r", "rms_norm", element("linear:gate_up", weight="f32")), "pattern", "`weight`: it wants `f32`"),
        (rule("r", element("silu_mul", input="fp8/token")), "pattern", "fails on `input`"),
        (rule("r", "residual_add", "rms_norm"), "pattern", "needs `keep = true`: `b.add`"),
        (rule("r", element("embed", keep=True), "residual_add"), "pattern", "would close a cycle"),
        (rule("r", element("silu_mul", input="f32"), priority=30), "refused", "as f32, which is stored as bf16"),
        (rule("r", "linear:gate_up", "silu_mul"), "rival", "`other` takes `b.act` first, by priority 20 over 10"),
        (rule("r", "silu_mul", priority=20), "rival", "its id sorts earlier"),
        (rule("r", "silu_mul", priority=21), "chosen", ""),
    ],
)
def test_what_stops_a_rule(one, outcome, words):
    verdict = Toy([one, rule("other", "silu_mul", priority=20)]).verdict("r")
    assert (verdict.outcome, words in verdict.reason) == (outcome, True), verdict


def test_an_absent_kernel_is_named():
    verdict = Toy([rule("r", "silu_mul")], files=sources("other")).verdict("r")
    assert verdict[:2] == ("kernel", "its kernel `k::r` is absent (not compiled for this class)")


def test_a_rule_of_a_routes_arm_counts_as_chosen():
    route = {"id": "busy", "when": {"speed": "fast"}, "plans_as": {"speed": "slow"}, "why": "w", "cite": "c"}
    toy = Toy([rule("r", "silu_mul", when={"speed": "slow"})], routes=[route | {"modes": ["verify"], "rows": [1, 8]}])
    assert toy.verdict("r", Run("verify", 2))[:3] == ("chosen", "in the arm of the route `busy`", 2)


def test_a_chain_that_forms_only_beside_a_rival_is_chosen():
    nodes = [
        node("a", "rope", "x"),
        node("b", "rope", "x"),
        node("act", "silu_mul", "b"),
        node("add", "blend", "a", "act"),
    ]
    rules = [rule("r", element("embed", keep=True), "rope", "silu_mul"), rule("a", element("rope", local="a"))]
    assert Toy(rules, nodes=nodes).verdict("r").groups == 1
