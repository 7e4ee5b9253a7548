"""`circuit-ls trace`, on the example's trace and on the engine's."""

import json
import statistics

import pytest

from circuit_ls.model.loading import load_model
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.runs import Run
from tests import needs
from tests.checking import pristine
from tests.cli.running import edit, run

NAME = "dense-8b-speculative--h100-sxm--illustrative.toml"
FUSIONS = "kernels/hopper/common/FUSIONS.toml"


@pytest.fixture
def root(tmp_path):
    assert run("example", tmp_path / "example").status == 0
    return tmp_path / "example"


@pytest.fixture
def trace(root):
    return root / "docs/kernel-perf/traces" / NAME


def compared(trace, *flags):
    status, out, err = run("trace", trace, "--format", "json", *flags)
    assert status == 0, err
    data = json.loads(out)
    parts = [each["exclusive_us"] for each in (*data["groups"], *data["unmatched"])]
    assert sum(parts) + data["idle_us"] == pytest.approx(data["step_us"])
    assert sum(each["expected_us"] for each in data["groups"]) == pytest.approx(data["expected_us"])
    return data


def row(data, *sites):
    [found] = [each for each in data["groups"] if each["sites"] == list(sites)]
    return found


def test_the_example_s_trace(root, trace):
    data = compared(trace)
    assert (data["model"], data["device"], data["step_us"]) == ("example/dense-8b-speculative", "h100-sxm", 8000)
    down = row(data, "ffn.down")
    assert (down["rules"], down["launches"], down["exclusive_us"]) == (["linear_gemv"], 32, 1920)
    assert down["floor_us"] == pytest.approx(32 * 2 * 4096 * 14336 / 3350e3, rel=0.001)
    assert row(data, "ffn.act")["floor_us"] == 32  # The trace's launch floor is 1 µs.
    assert data["unmatched"] == [{"kernel": "copy_token_to_host", "exclusive_us": 5}]
    assert not any(each["changed"] for each in data["groups"])
    gains = [each["exclusive_us"] - each["floor_us"] for each in data["groups"] if each["kernels"]]
    assert gains == sorted(gains, reverse=True)
    flags = ("--root", root, "--checkpoint", data["model"], "--hardware", "h100-sxm", "--context", 4096)
    assert f"{data['expected_us'] / 1e3:.2f}" in run("estimate", *flags, "--concurrency", 1).out
    assert "A step takes 8.000 ms" in run("trace", trace).out


def test_a_shared_kernel_is_one_row(trace):
    [shared] = [each for each in compared(trace)["groups"] if "add_rms_norm" in each["kernels"]]
    assert set(shared["sites"]) == {"attn.add", "ffn.post_norm", "ffn.add", "attn.input_norm"}
    assert (shared["shared"], shared["launches"], shared["exclusive_us"]) == (True, 63, 189)


def test_a_rule_with_another_kernel_is_marked(root, trace):
    assert run("rename", "gemv::gemv_bf16", "gemv::gemv_wide", "--root", root).status == 0
    data = compared(trace)
    assert row(data, "ffn.down")["changed"] and not row(data, "attn.attend")["changed"]
    assert "85.0% of the step ran other kernels than the rules launch (7 rows)." in data["notes"]


def test_a_rule_that_launches_more_than_the_trace_saw_is_marked(root, trace):
    silu = '{ module = "elementwise", func = "silu_mul" }'
    edit(root / FUSIONS, silu, f"{silu}, {silu}")
    assert [each["sites"] for each in compared(trace)["groups"] if each["changed"]] == [["ffn.act"]]


def test_a_trace_of_another_model_says_how_much_does_not_match(trace):
    edit(trace, "[plan]", "[plan]\ndims = { hidden = 4096 }")
    edit(trace, "[plan.execution]", '[plan.execution]\n"draft n=1" = { by = "plan", why = "" }')
    data = compared(trace, "--checkpoint", "example/moe-mixed")
    assert data["unmatched"][0] == {"kernel": "gemv_bf16", "exclusive_us": 4800}
    assert all(any(words in note for note in data["notes"]) for words in ("matches no group", "`hidden`", "no draft"))


def test_a_step_has_a_draft_run_for_each_drafted_token(trace):
    edit(trace, '"decode n=1"', '"draft n=1" = { by = "plan", why = "" }\n"verify n=4"')
    assert "3 x draft n=1 + verify n=4" in run("trace", trace).out


def test_a_file_of_any_name_and_place(root, trace, tmp_path):
    expected, moved = compared(trace), trace.rename(tmp_path / "profile.toml")
    flags = ["--root", root, "--checkpoint", expected["model"], "--hardware", "h100-sxm"]
    assert compared(moved, *flags) == expected
    for given, asked in ((flags[:2], "--checkpoint"), (flags[:4], "--hardware")):
        status, _, err = run("trace", moved, *given)
        assert status == 2 and f"{asked} is needed" in err
    assert "is not a file" in run("trace", trace).err
    assert "matches no recipe" in run("trace", moved.rename(tmp_path / "a--b--c.toml"), "--root", root).err


@pytest.mark.parametrize(
    ("old", "new", "code", "token"),
    [
        ("steps = 100", "steps = 0", "trace-bad-value", "0"),
        ("window_us = 800000", "window_us = nan", "trace-bad-value", "nan"),
        ("window_us = 800000", "window_us = 700000", "trace-bad-exclusive", "700000"),
        ("total_us = 192000", "total_us = -1", "trace-bad-value", "-1"),
        ("exclusive_us = 200\n", "exclusive_us = 301\n", "trace-bad-exclusive", "301"),
        ('"Illustrative: nothing was measured."', '" "', "trace-bad-value", '" "'),
        ('by = "plan"', 'by = "hand"', "trace-bad-value", '"hand"'),
        ('site = "attn.q"', 'sight = "attn.q"', "unknown-key", "sight"),
        ("calls = 3200", 'calls = "many"', "wrong-type", '"many"'),
        ("steps = 100", "steps = 100\nstep_us = [1, true]", "wrong-type", "true"),
    ],
)
def test_a_broken_trace_has_a_finding_on_its_token_and_stops_no_plan(root, trace, old, new, code, token):
    edit(trace, old, new)
    [found] = json.loads(run("check", "--root", root, "--format", "json").out)
    line = trace.read_text().split("\n")[found["line"] - 1]
    assert (found["code"], line[found["column"] - 1 : found["end_column"] - 1]) == (code, token)
    status, _, err = run("trace", trace)
    assert status == 1 and f"{NAME}:{found['line']}:{found['column']}: " in err
    assert run("plan", "--root", root, "--format", "html").status == 0


@pytest.fixture(scope="module")
def measured(newest):
    [trace] = (newest / "docs/kernel-perf/traces").iterdir()
    assert json.loads(run("check", trace, "--format", "json").out) == []
    return compared(trace)


def test_the_engine_s_trace_is_nearly_all_matched(measured):
    assert sum(each["exclusive_us"] for each in measured["unmatched"]) < 0.01 * measured["step_us"]
    assert (measured["rank"], measured["context"]) == (0, 1643)
    assert not any(each["changed"] for each in measured["groups"])


def test_each_site_has_the_engine_s_measured_time(measured):
    table = json.loads((needs.NEWEST / "expected/trace-sites.json").read_text())
    assert measured["idle_us"] == pytest.approx(table["us_per_step"]["no_kernel_running"], abs=0.01)
    sites = [each for each in table["sites"] if each["exclusive_us"] is not None]
    assert len(sites) == 35
    for site in sites:
        block, nodes = site["site"].removesuffix("]").split(" [")
        ours = row(measured, *(f"{block}.{node}" for node in nodes.split(",")))
        theirs = site["exclusive_us"], site["measured_us"], site["launches"]
        assert (ours["exclusive_us"], ours["total_us"], ours["launches"]) == pytest.approx(theirs, abs=0.01)


def test_the_errors_that_the_manual_states(measured):
    assert abs(measured["expected_us"] / measured["step_us"] - 1) < 0.01
    rows = [each for each in measured["groups"] if each["kernels"] and not (each["shared"] or each["partial"])]
    errors = [abs(each["expected_us"] / each["exclusive_us"] - 1) for each in rows]
    assert (len(errors), round(statistics.median(errors), 2)) == (29, 0.53)


def test_a_rule_s_own_weight_format_counts_in_the_expected_time_only(newest, measured):
    [head] = [each for each in measured["groups"] if each["rules"] == ["glm_mtp_head_fp8_xchg"]]
    assert head["expected_us"] == pytest.approx(head["exclusive_us"], rel=0.05)
    project = pristine(newest)
    rank = deploy(project, load_model(project, measured["model"]), "gb10").on_rank(0)
    nodes = rank.cost(rank.plan(Run("draft", 1))).roofline.nodes
    [bf16] = [each.cost.time_us for each in nodes if each.shape.site == "glm_mtp_out.lm_head"]
    assert bf16 == pytest.approx(1699.65, abs=0.01)  # This is the figure in the engine's table.


def test_a_trace_of_another_device_says_so(trace):
    assert (compared(trace)["precision"], compared(trace)["notes"][1:]) == ("recipe", [])
    assert "the trace is of `h100-sxm`" in compared(trace, "--hardware", "b200")["notes"][-1]
