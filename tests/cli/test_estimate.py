import json
import shutil

import pytest

from circuit_ls.cli.main import main
from circuit_ls.formats.time_constants import FITTED
from tests.cli.running import edit, run
from tests.needs import REPOSITORY, writable_copy

HYBRID = REPOSITORY / "tests/snapshots/hybrid"
DENSE = ("--checkpoint", "example/dense-8b", "--precision", "declared")
H100 = (*DENSE, "--hardware", "h100-sxm")
CONFIG = REPOSITORY / "kernels/circuits/configs/example--dense-8b/config.json"
KV_BYTES = 32 * 2 * 8 * 128 * 2
BANDWIDTH = 3350e6 * FITTED.bandwidth_efficiency  # bytes in a millisecond


def estimate(*flags, root=REPOSITORY):
    ran = run("estimate", "--root", root, "--format", "json", *flags)
    assert ran.status == 0, ran.err
    return json.loads(ran.out)


def row(*flags, root=REPOSITORY):
    (only,) = estimate(*flags, root=root)["rows"]
    return only


def changed_config(tmp_path, **keys):
    (tmp_path / "config.json").write_text(json.dumps(json.loads(CONFIG.read_text()) | keys))
    return "--checkpoint", tmp_path, "--hardware", "h100-sxm"


def test_there_is_a_row_for_each_device_degree_and_concurrency():
    data = estimate(*DENSE, "--tp", "1,2", "--concurrency", "1,5000")
    assert (data["schema"], data["model"]) == (1, "example/dense-8b")
    devices = ["h100-sxm", "h200-sxm", "b200", "gb300", "gb10"]
    cases = [(device, tp, count) for device in devices for tp in (1, 2) for count in (1, 5000)]
    assert [(one["device"], one["tp"], one["concurrency"]) for one in data["rows"]] == cases
    for one in data["rows"]:
        beyond_the_rules = one["concurrency"] == 5000
        assert (one["fits"], one["uncovered_share"] > 0.99) == (not beyond_the_rules, beyond_the_rules)
        assert one["tokens_per_second"] == pytest.approx(1e3 * one["concurrency"] / one["expected_ms"])


def test_by_default_it_has_the_figures_of_the_report():
    report = json.loads(run("plan", "--root", REPOSITORY, *H100, "--format", "json").out)
    for one, planned in zip(estimate(*H100)["rows"], report["runs"], strict=True):
        assert (one["roofline_ms"], one["expected_ms"]) == (planned["step"]["time_ms"], planned["expected"]["time_ms"])
        assert one["most_sequences"] == report["memory"]["capacity"][0]["most_sequences"]


def test_a_longer_context_reads_more_cache():
    short, long = (row(*H100, "--concurrency", 4, "--context", context) for context in ("1024", "16k"))
    assert long["context"] == 16384
    assert long["expected_ms"] - short["expected_ms"] == pytest.approx(4 * (16384 - 1024) * KV_BYTES / BANDWIDTH)


def test_most_sequences_is_exact():
    most = row(*H100, "--concurrency", 1, "--context", 1000)["most_sequences"]
    last, first = estimate(*H100, "--concurrency", f"{most},{most + 1}", "--context", 1000)["rows"]
    assert (last["fits"], first["fits"]) == (True, False)
    assert most == (80 * 2**30 * 0.9 - last["weight_bytes"]) // (1000 * KV_BYTES)


def test_the_other_requests_prefill_adds_about_its_flops():
    def added_ms(count):
        served = row(*H100, "--concurrency", count, "--prompt", "2k", "--output", 256)
        assert served["context"] == 2048 + 128
        return served["expected_ms"] - row(*H100, "--concurrency", count, "--context", 2048 + 128)["expected_ms"]

    one_prefill_ms = 2 * 7e9 * 2048 / (989.5e9 * FITTED.compute_efficiency)
    assert added_ms(1) == 0
    assert added_ms(65) == pytest.approx(64 / 256 * one_prefill_ms, rel=0.1)
    assert added_ms(1025) == pytest.approx(1024 / 256 * one_prefill_ms, rel=0.25)


def test_power_and_price_count_every_device():
    one = row(*H100, "--concurrency", 8, "--tp", 2, "--price", "h100-sxm=2.5")
    assert one["tokens_per_second_per_watt"] == pytest.approx(one["tokens_per_second"] / 1400)
    assert one["tokens_per_dollar"] == pytest.approx(one["tokens_per_second"] * 3600 / 5)
    without = estimate("--hardware", "fp8", root=HYBRID)["rows"][0]
    assert without["tokens_per_second_per_watt"] is without["tokens_per_dollar"] is None


def test_more_devices_share_the_cache_until_each_has_one_head():
    data = estimate(*H100, "--concurrency", 1, "--tp", "1,8,16")
    one, eight, sixteen = data["rows"]
    assert one["weight_bytes"] == sixteen["weight_bytes"] and sixteen["kv_bytes_per_token"] == KV_BYTES
    assert eight["most_sequences"] > 8 * one["most_sequences"]
    assert eight["most_sequences"] < sixteen["most_sequences"] < 1.05 * eight["most_sequences"]
    assert one["expected_ms"] / 8 < eight["expected_ms"] < one["expected_ms"] / 2
    assert any("copy of one" in note for note in data["notes"])


def test_collectives_take_the_class_s_measured_figures_as_they_stand(example_copy):
    def expected_ms(latency_us, gbps):
        shutil.copyfile(
            REPOSITORY / "kernels/hopper/HARDWARE.toml", path := example_copy / "kernels/hopper/HARDWARE.toml"
        )
        path.write_text(f'{path.read_text()}\n[collective]\nlatency_us = {latency_us}\ngbps = {gbps}\nbasis = "test"\n')
        return row(*H100, "--concurrency", 1, "--tp", 2, root=example_copy)["expected_ms"]

    assert expected_ms(20, 10) - expected_ms(10, 10) == pytest.approx(0.010 * 65, rel=0.02)
    assert expected_ms(10, 5) - expected_ms(10, 10) == pytest.approx(2 * (64 * 4096 + 128256) / 10e6, rel=0.02)


def test_a_circuit_without_parallel_tables_is_divided_and_says_so():
    data = estimate("--hardware", "fp8", "--concurrency", 16, "--tp", "1,2", root=HYBRID)
    assert data["rows"][1]["roofline_ms"] < data["rows"][0]["roofline_ms"]
    assert any("no `[parallel]`" in note for note in data["notes"])
    assert any("assumed network" in note for note in data["notes"])


def test_an_f16_state_moves_half_the_bytes(tmp_path):
    root = writable_copy(HYBRID, tmp_path / "hybrid")
    (root / "kernels/small/common/FUSIONS.toml").write_text("schema = 1\nrule = []\n")
    (root / "circuit-ls.toml").write_text("[expected_time.fp8]\nlaunch_us = 0\nbandwidth_efficiency = 1e-6\n")
    flags = ("--checkpoint", "test/plain", "--hardware", "fp8", "--concurrency", 8)
    wide, narrow = (row(*flags, "--set", f"ssm_h_dtype={dtype}", root=root) for dtype in ("f32", "f16"))
    gbps = json.loads(run("plan", "--root", root, *flags[:4], "--format", "json").out)["roofline"]["dram_gbps"]
    layers, elements = 2, 4 * 16 * 32
    assert wide["roofline_ms"] == narrow["roofline_ms"]
    assert wide["expected_ms"] - narrow["expected_ms"] == pytest.approx(layers * 8 * elements * 2 * (4 - 2) / gbps)


def test_a_tied_head_counts_once(tmp_path):
    untied = row(*H100, "--concurrency", 1)["weight_bytes"]
    tied = row(*changed_config(tmp_path, tie_word_embeddings=True), "--concurrency", 1)["weight_bytes"]
    assert untied - tied == 128256 * 4096 * 2


def test_a_draft_head_counts_once():
    flags = ("--checkpoint", "example/dense-8b-speculative", "--hardware", "b200")
    counted_twice = json.loads(run("plan", "--root", REPOSITORY, *flags, "--format", "json").out)["memory"]
    assert counted_twice["weight_bytes"] - row(*flags, "--concurrency", 1)["weight_bytes"] == 128256 * 4096 * 2


def test_a_window_bounds_the_cache_that_is_kept_and_read(example_copy, tmp_path):
    edit(example_copy / "kernels/circuits/dense.config.toml", "sliding_window = { refuse", "sliding_window = { ignore")
    flags = (*changed_config(tmp_path, model_type="mistral", sliding_window=1024), "--concurrency", 8)
    full, beyond = (row(*flags, "--context", context, root=example_copy) for context in ("1k", "8k"))
    assert (full["kv_bytes_per_token"], beyond["kv_bytes_per_token"]) == (KV_BYTES, KV_BYTES / 8)
    assert (beyond["expected_ms"], beyond["most_sequences"]) == (full["expected_ms"], full["most_sequences"])


def test_sizes_are_those_of_published_checkpoints(shared, corpus):
    configs, planned = shared / "corpus/late/configs", []
    for true in json.loads((configs / "expected.json").read_text()):
        flags = ("--checkpoint", configs / true["checkpoint"].replace("/", "--"), "--hardware", "b200")
        ran = run("estimate", "--root", corpus, *flags, "--concurrency", 1, "--format", "json")
        if ran.status == 0:
            (one,) = json.loads(ran.out)["rows"]
            assert one["weight_bytes"] == pytest.approx(true["weights_gb"] * 1e9, rel=0.01), true["checkpoint"]
            assert one["kv_bytes_per_token"] == true["kv_bytes_per_token"], true["checkpoint"]
            planned.append(true["checkpoint"])
    assert len(planned) >= 7


def test_a_setting_reaches_the_plan_and_the_sizes():
    assert row(*H100, "--concurrency", 1, "--set", "kv_cache_dtype=fp8")["kv_bytes_per_token"] == KV_BYTES / 2
    fused, split = (row(*H100, "--concurrency", 8, "--set", f"decode_split_silu={value}") for value in ("off", "on"))
    assert split["expected_ms"] > fused["expected_ms"]
    assert row(*H100, "--concurrency", 8, "--set", "decode_split_silu=false") == fused
    assert "No rule tests for `decode_split_silu=onn`" in estimate(*H100, "--set", "decode_split_silu=onn")["notes"][0]


def test_the_table_says_what_it_is_and_what_the_engine_cannot_run():
    status, shown, _ = run("estimate", "--root", REPOSITORY, *H100, "--concurrency", "1,5000", "--price", "h100-sxm=2")
    header, first, second = [line.split() for line in shown.split("\n\n")[1].splitlines()]
    assert (status, header[-5:]) == (0, ["tok/$", "fits", "max", "C", "engine"])
    assert (first[:4], second[:4]) == (["h100-sxm", "1", "1", "0.0%"], ["h100-sxm", "1", "5000", "100.0%"])
    assert "median error" in " ".join(shown.split()) and "C=5000: The engine refuses this load: no rule covers" in shown


def test_a_broken_class_leaves_the_other_devices(example_copy):
    edit(example_copy / "kernels/b200/common/FUSIONS.toml", '"once"', '"onse"')
    status, shown, told = run("estimate", "--root", example_copy, *DENSE, "--concurrency", 1, "--format", "json")
    devices = [one["device"] for one in json.loads(shown)["rows"]]
    assert (status, "h100-sxm" in devices, "b200" in devices) == (1, True, False)
    assert "not estimated: b200" in told and "rule-bad-repeat" in told


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--concurrency 0", "`0` is no whole number from 1"),
        ("--concurrency 1,,2", "has an empty item"),
        ("--tp 2.5", "`2.5` is no whole number"),
        ("--tp 5", "cannot be split over 5 devices"),
        ("--context 16q", "`16q` is no number of tokens"),
        ("--context 1k --prompt 1k --output 1k", "leave out either"),
        ("--prompt 1k", "--prompt needs --output"),
        ("--hardware h200", "did you mean `h200-sxm`"),
        ("--price h100-sxm=free", "`free` is no price"),
        ("--price h100-sxm=nan", "`nan` is no price"),
        ("--price a100=2", "there is no device `a100`"),
        ("--set kv_cache_dtype", "needs a name, `=` and a value"),
        ("--set kv_cache_dtyp=fp8", "did you mean `kv_cache_dtype`"),
        ("--set kv_cache_dtype=fp9", "`kv_cache_dtype` is `fp9`"),
        ("--set gemv_sw=on --set gemv_sw=off", "two values"),
    ],
)
def test_a_bad_flag_is_named(flags, words, capsys):
    try:
        status = main(["estimate", "--root", str(REPOSITORY), *DENSE, *flags.split()])
    except SystemExit as exit:
        status = exit.code
    shown, told = capsys.readouterr()
    assert (status, shown) == (2, "")
    assert words in told


def test_rows_beyond_the_rules_are_not_faster_for_lack_of_them(example_copy):
    rules = example_copy / "kernels/hopper/common/FUSIONS.toml"
    rules.write_text(rules.read_text().replace('repeat = "once"', 'repeat = "per_row"').replace("4096]", "128]"))
    last, beyond = estimate(*H100, "--concurrency", "128,256", root=example_copy)["rows"]
    assert (last["uncovered_share"], beyond["uncovered_share"]) == (0, 1)
    assert beyond["expected_ms"] == pytest.approx(2 * last["expected_ms"], rel=0.01)
