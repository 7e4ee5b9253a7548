"""The engine's own figures for its newest checkout, as the command line gives them."""

import json
import re
from collections import Counter

import pytest

from tests.cli.running import run
from tests.needs import NEWEST

GLM, QWEN = "glm-5.3/glm-5.3-flash-nvfp4-tp3-512k", "qwen3.8/qwen3.8-27b-nvfp4-unsloth"
DEEPSEEK = "deepseek-v4.1/deepseek-v4.1-flash-mxfp4"


def expected(name):
    return json.loads((NEWEST / "expected" / f"{name}.json").read_text())


def planned(root, model, *flags, format="json"):
    out = run("plan", "--root", root, "--checkpoint", model, "--hardware", "gb10", "--format", format, *flags).out
    return json.loads(out) if format == "json" else out


def flags_of(name):
    mode, rows = re.search(r"(\w+) n=(\d+)", name).groups()
    return "--mode", mode, "--rows", rows


@pytest.fixture(scope="module", params=[GLM, QWEN])
def both(request, newest):
    """The engine's figures and our report, with our runs by their names."""
    theirs = next(each for each in expected("reports") if each["model"] == request.param)
    ours = planned(newest, request.param)
    runs = [*ours["runs"], *planned(newest, request.param, *flags_of("verify n=2"))["runs"]]
    return theirs, ours, {f"{each['mode']} n={each['rows']}": each for each in runs}


def is_reproducible(theirs, name):
    """Without CUDA sources we take kernels as present that the engine's plan of 128 rows lacks."""
    return not (name == "multi_seq n=128" and "kernels_not_compiled" in theirs)


def test_check_is_clean(newest):
    assert run("check", "--format", "json", newest)[:2] == (0, "[]\n")


def test_inputs_and_formats(newest, both):
    theirs, ours, _ = both
    text = planned(newest, theirs["model"], format="report")
    assert all(value in text for key, value in theirs["inputs"].items() if key != "kernel_sources")
    nodes = Counter()
    for row in ours["formats"]:
        nodes[row["pair"]] += row["nodes"]
    assert nodes == theirs["format_nodes"]


def test_the_decode_plan(both):
    theirs, _, runs = both
    plan = runs["decode n=1"]["plan"]
    plan = plan | {"placeholder_groups": plan["placeholders"]}
    assert {key: plan[key] for key in theirs["fused_plan_decode_n1"]} == theirs["fused_plan_decode_n1"]


def test_the_audit(both):
    theirs, _, runs = both
    for name, counts in theirs["tensor_cores"].items():
        audit = runs[name]["audit"]
        if is_reproducible(theirs, name):
            assert [audit["covered"], audit["on_tensor_cores"], len(audit["exempted"])] == list(counts.values()), name
        assert audit["violations"] == []


def test_times(both):
    theirs, ours, runs = both
    steps = [(each["step"]["time_ms"], each["step"]["tokens_per_second"], 3, 1) for each in runs.values()]
    steps += [(each["time_ms"], each["tokens_per_second"], 1, 0) for each in ours["prefill"]]
    times = [{"ms": round(ms, digits), "tok_s": round(rate, fewer)} for ms, rate, digits, fewer in steps]
    assert times == list(theirs["roofline"].values())
    floor = ours["weight_floor"]
    assert {"gb": round(floor["bytes"] / 1e9, 2), "ms": round(floor["time_ms"], 3)} == theirs["weight_floor"]
    for name, route in theirs.get("routes", {}).items():
        assert [(arm["id"], round(arm["time_ms"], 3)) for arm in runs[name]["routes"]] == [
            (route["route"], route["route_ms"])
        ]
    if "multi_row_fallbacks" in theirs:
        loops = [
            [name, round(loop["added_ms"], 3), ", ".join(loop["sites"]), ", ".join(loop["rules"])]
            for name, each in runs.items()
            for loop in each["step"]["fallbacks"]
        ]
        assert loops == theirs["multi_row_fallbacks"]


def test_memory(both):
    theirs, memory = both[0]["memory"], both[1]["memory"]
    assert theirs == {
        "usable_gb": round(memory["usable_bytes"] / 1e9, 2),
        "weights_gb": round(memory["weight_bytes"] / 1e9, 2),
        "kv_bytes_per_token": memory["kv_bytes_per_token"],
        "state_mb_per_sequence": round(memory["state_bytes_per_sequence"] / 1e6, 1),
        "concurrency": [row["sequences"] for row in memory["fit"][:8]],
        "gb_4k": [round(row["bytes"] / 1e9, 2) for row in memory["fit"][:8]],
        "gb_32k": [round(row["bytes"] / 1e9, 2) for row in memory["fit"][8:]],
    }


def test_the_ranks_of_glm(newest):
    engine = expected("reports")[0]
    theirs, ours = engine["parallel_ranks"], planned(newest, GLM)["parallel"]
    dims = {dim["name"]: [dim["whole"], *dim["sizes"]] for dim in ours["dims"]}
    assert {name: dims[name] for name in theirs["dims_whole_then_ranks"]} == theirs["dims_whole_then_ranks"]
    for name in filter(lambda name: is_reproducible(engine, name), theirs["launches"]):
        plans = [planned(newest, GLM, *flags_of(name), "--rank", rank)["runs"][0]["plan"] for rank in range(3)]
        assert [plan["launches"] for plan in plans] == theirs["launches"][name]
        by_label = {site["label"]: [{}, {}, {}] for plan in plans for site in plan["sites"]}
        for rank, plan in enumerate(plans):
            for site in plan["sites"]:
                by_label[site["label"]][rank][site["rule"]] = {key: site[key] for key in ("groups", "kernels")}
        differing = {label: ranks for label, ranks in by_label.items() if ranks.count(ranks[0]) < 3}
        assert differing == theirs["sites_that_differ"][name]


def test_glm_at_128_rows_without_the_kernels_that_the_engine_does_not_compile(newest_copy):
    theirs, fusions = expected("reports")[0], newest_copy / "kernels/gb10/common/FUSIONS.toml"
    absent = [f'func = "{kernel.rpartition("::")[2]}"' for kernel in theirs["kernels_not_compiled"]]
    rules = re.split(r"(?m)^(?=\[\[rule\]\])", fusions.read_text())
    lever = "when = { gemv_sw = 'never' }\n"
    fusions.write_text(
        "".join(
            re.sub(r"(?m)^when = .*\n", "", rule).replace("\n", f"\n{lever}", 1)
            if any(map(rule.count, absent))
            else rule
            for rule in rules
        )
    )
    ours, name = planned(newest_copy, GLM), "multi_seq n=128"
    widest, route = ours["runs"][2], theirs["routes"][name]
    audit = widest["audit"]
    assert [audit["covered"], audit["on_tensor_cores"], len(audit["exempted"])] == [
        *theirs["tensor_cores"][name].values()
    ]
    launches = [plan["plan"]["launches"] for plan in (widest, *widest["routes"])]
    assert launches == [route["launches"], route["route_launches"]]
    assert ours["parallel"]["runs"][2]["launches"] == theirs["parallel_ranks"]["launches"][name]


@pytest.mark.parametrize("name", ["verify n=2", "draft n=1"])
def test_rank_0_of_glm_launches_what_the_profiler_saw(newest, name):
    launches = Counter()
    text = planned(newest, GLM, *flags_of(name), "--rank", 0, format="plan")
    for kernels, times in re.findall(r"(?m)^g\d+ \S+ \[\S+\] (\S+(?: \+ (?!copy)\S+)*)(?: x(\d+))?", text):
        for kernel in filter(lambda kernel: kernel != "(host)", kernels.split(" + ")):
            launches[kernel.rpartition("::")[2]] += int(times or 1)
    assert launches == expected("traced-launches")[name]


def test_deepseek(newest):
    theirs, ours = expected("deepseek-v4.1"), planned(newest, DEEPSEEK)
    decode, _, widest = (each["step"] for each in ours["runs"])
    assert [round(1e3 * step["time_ms"], 1) for step in (decode, widest)] == list(theirs["step_us"].values())
    sites = Counter()
    for row in widest["gaps"]:
        sites[row["site"]] += 1e3 * row["time_ms"]
    assert {site: round(time, 1) for site, time in sites.items()} == theirs["site_us_multi_seq_n128"]
    assert ours["memory"]["kv_bytes_per_token"] == theirs["derived_not_printed"]["kv_bytes_per_token"]
