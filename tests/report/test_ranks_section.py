"""The report's section on a recipe's ranks."""

import json

from tests.cli.running import edit, run

PARALLEL = 'parallel = { ranks = 3, degree = { kv_heads = 2, inter = 3, vocab = 1 }, why = "a test" }\ngolden = true'


def report(root, *flags):
    ran = run("plan", "--root", root, "--checkpoint", "example/dense-8b-speculative", "--hardware", "b200", *flags)
    assert ran.status == 0, ran.err
    return ran.out


def engine_sections(text):
    return [each for each in text.split("\n## ")[1:] if not each.startswith(("Expected time", "Capacity"))]


def test_the_ranks_follow_the_fused_plan_and_leave_the_rest_alone(example_copy):
    alone = report(example_copy)
    edit(example_copy / "kernels/circuits/INSTANCES.toml", "golden = true", PARALLEL)
    before, _, rest = report(example_copy).partition("## Parallel ranks\n")
    section, _, after = rest.partition("## Gap report")
    assert engine_sections(f"{before}## Gap report{after}") == engine_sections(alone)
    for piece in (
        "`kv_heads` at degree 2 (ranks 0, 1)",
        "`vocab` at degree 1 (whole on every rank)",
        "| dim | whole | rank 0 | rank 1 | rank 2 |",
        "| inter | 14336 | 4784 | 4784 | 4768 |\n| kv_heads | 8 | 4 | 4 | 0 |\n| q_heads | 32 | 16 | 16 | 0 |\n\n",
        "| decode n=1 | 420 / 420 / 196 | 7 |",
        "| decode n=1 | attn [q] | 32 x gemv::gemv_bf16 rule=linear_gemv | 32 x gemv::gemv_bf16 rule=linear_gemv | - |",
        "| draft n=1 |",
        "no rule covers `attn.update@broadcast`.",
    ):
        assert piece in section


def test_ranks_with_equal_shares_as_json(example_copy):
    assert json.loads(report(example_copy, "--format", "json"))["parallel"] is None
    equal = PARALLEL.replace("3", "2").replace("vocab = 1", "vocab = 2")
    edit(example_copy / "kernels/circuits/INSTANCES.toml", "golden = true", equal)
    parallel = json.loads(report(example_copy, "--format", "json"))["parallel"]
    assert parallel["dims"][0] == {"name": "inter", "whole": 14336, "degree": 2, "sizes": [7168, 7168]}
    first = {"mode": "decode", "rows": 1, "launches": [421, 421], "sites_that_differ": [], "uncovered_sites": []}
    assert parallel["runs"][0] == first
    assert "No site differs between the ranks." in report(example_copy)
