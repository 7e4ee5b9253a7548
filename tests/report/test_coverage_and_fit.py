"""What the report adds to the engine's: coverage first, the exact capacity, a workable degree, and the summary."""

import json

import pytest

from circuit_ls.report.hardware import report_document
from circuit_ls.report.markdown import render_markdown
from tests.cli.running import edit, run
from tests.needs import REPOSITORY
from tests.planner.toy import Toy, rule

DENSE = ("--checkpoint", "example/dense-8b", "--precision", "declared", "--hardware", "h100-sxm")
GAPPED = ("--checkpoint", "example/dense-70b-fp8", "--hardware", "h100-sxm")


def plan(*flags, root=REPOSITORY):
    return run("plan", "--root", root, *flags).out


def headline(text):
    return text.split("\n\n")[2]


def test_coverage_follows_the_verdict():
    assert headline(plan(*DENSE)) == "Coverage: every site has a rule at C=1, C=16 and C=128."
    shares = [f"{one['uncovered_share']:.1%}" for one in json.loads(plan(*GAPPED, "--format", "json"))["runs"]]
    assert headline(plan(*GAPPED)) == (
        "Coverage: {} of the step has no rule at C=1, {} at C=16 and {} at C=128. The engine cannot run these plans: "
        "placeholders replace kernels at 1 site."
    ).format(*shares)


def test_a_tiny_gap_does_not_round_to_nothing(example_copy):
    rules = example_copy / "kernels/hopper/common/FUSIONS.toml"
    edit(rules, 'emitter = "sample"\nrows = [1, 4096]', 'emitter = "sample"\nrows = [2, 4096]')
    text = plan(*DENSE, root=example_copy)
    assert headline(text).startswith("Coverage: <0.1% of the step has no rule at C=1, 0.0% at C=16")
    assert "The engine cannot run the plan at C=1:" in headline(text)
    assert "| head.argmax | argmax | <0.1% | - | - |" in text


def test_a_site_counts_as_a_gap_if_only_some_of_its_nodes_are():
    toy = Toy([rule("add_norm", {"op": "residual_add", "keep": True}, "rms_norm")], layers=3)
    assert "| b.add | residual_add |" in render_markdown(report_document(toy.report())).partition("## Inputs")[0]


@pytest.mark.parametrize(
    ("memory_gb", "advice"),
    [
        (80, "TP=2 is workable"),
        (20, "TP=5 only divides the memory. The next workable degree is TP=8."),
        (9.9, "The model can be split at TP=16, but each device keeps a copy of some parts, so it takes TP=32"),
        (9, "so it fits at no degree."),
        (0.1, "The model cannot be split over that many devices or more."),
    ],
)
def test_the_advice_has_a_degree_that_works_beside_it(example_copy, memory_gb, advice):
    edit(example_copy / "kernels/DEVICES.toml", "memory_gb_datasheet = 80", f"memory_gb_datasheet = {memory_gb}")
    capacity = plan(*DENSE, root=example_copy).partition("## Capacity")[2].partition("\n## ")[0]
    assert advice in capacity.partition("For C=128 at 4k, ")[2]


def test_the_summary_is_one_screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = plan(*GAPPED, "--format", "summary")
    lines = text.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert lines[1].startswith("The engine refuses it: no rule covers attn.attend")
    for words in ("The engine cannot run", "Fit:", "- Cover attn.attend: takes", "--format report"):
        assert words in " ".join(text.split())


def test_the_summary_of_one_run_has_its_times():
    flags = (*DENSE, "--mode", "multi_seq", "--rows", 5)
    (result,) = json.loads(plan(*flags, "--format", "json"))["runs"]
    (row,) = [line.split() for line in plan(*flags, "--format", "summary").splitlines() if line.startswith("C=5 ")]
    assert (row[2], row[-2]) == (f"{result['expected']['time_ms']:.3f}", f"{result['step']['time_ms']:.3f}")
