"""Plans with a rule, a kernel or a setting changed, and the pairs of rules that priority alone decides between."""

from circuit_ls.formats.records import Kernel
from circuit_ls.planner.fusion.verdicts import critical_pairs
from tests.planner.toy import DECODE, Toy, family, kernel, node, rule

RULES = [
    rule("fused", "linear:gate_up", "silu_mul", priority=20, kernels=[kernel("a"), kernel("b")]),
    rule("act", "silu_mul"),
    rule("slow", "silu_mul", priority=30, when={"speed": "slow"}),
]


def deployment(*arguments, **keys):
    return Toy(*arguments, **keys).deployment()


def pairs(deployment):
    return tuple(critical_pairs(deployment.plan(DECODE)))


def chosen(deployment):
    return {rule for rule in deployment.plan(DECODE).rules if not rule.startswith("novel")}


def test_a_variation_leaves_the_plan_itself_as_it_was():
    whole = deployment(RULES)
    assert chosen(whole.without(rules=["fused"])) == {"act"}
    assert chosen(whole.without(kernels=[Kernel("k", "b")])) == {"act"}
    assert chosen(whole.with_settings({"speed": "slow"})) == {"slow"}
    assert chosen(whole) == {"fused"}


def test_a_critical_pair_is_of_two_rules_that_both_apply():
    assert pairs(deployment(RULES)) == (("fused", "act", ("b.act",)),)


def test_a_rule_that_wins_elsewhere_still_has_its_rival():
    nodes = [node("up", "linear:gate_up", "x"), node("act", "silu_mul", "up"), node("again", "silu_mul", "act")]
    both = deployment(RULES, nodes=nodes)
    assert chosen(both) == {"fused", "act"}
    assert pairs(both) == (("fused", "act", ("b.act",)),)


def test_a_rule_that_would_be_refused_makes_no_pair():
    good = {"silu_mul": {"in": ["bf16"], "compute": "f32", "out": ["bf16"]}}
    rules = [rule("first", "silu_mul", priority=30), rule("second", "silu_mul"), rule("unlisted", "silu_mul")]
    families = [family(name, "silu_mul", pipeline=good) for name in ("first", "second")]
    assert [pair[:2] for pair in pairs(deployment(rules, families))] == [("first", "second")]
