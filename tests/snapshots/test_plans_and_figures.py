"""Plan texts, the engine's figures and our expected times, against files in `__snapshots__`.

A change here changes what users see. If it is meant, run `pytest tests/snapshots --snapshot-update` and read the diff.
"""

import json
import re
from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tests.cli.running import run
from tests.needs import REPOSITORY

HYBRID = Path(__file__).parent / "hybrid"
ROOTS = {"test": HYBRID, "example": REPOSITORY}
REPORTS = [
    "test/plain fp8",
    "test/plain fp4",
    "test/quantized fp8",
    "test/quantized fp4",
    "example/dense-8b-speculative h100-sxm",
    "example/dense-8b-speculative gb10",
    "example/dense-70b-fp8 h200-sxm",
    "example/dense-70b-fp8 b200",
    "example/moe-mixed b200",
    "example/dense-8b gb300 --precision declared",
]
RUNS = [
    "example/dense-8b-speculative h100-sxm --mode prefill --rows 512",
    "example/dense-8b-speculative b200 --mode verify_batch --row-table 4x3",
]
ESTIMATES = [
    "example/dense-70b-fp8 h100-sxm --tp 1,2,4",
    "example/moe-mixed b200 --tp 1,2 --prompt 1024 --output 256",
]
PLANS = [
    "test/plain fp8 --mode decode",
    "test/plain fp8 --mode multi_seq --rows 128",
    "test/plain fp8 --mode verify --rows 3",
    "test/quantized fp4 --mode multi_seq --rows 16",
    "test/quantized fp8 --mode draft",
    "example/dense-8b-speculative h100-sxm --mode decode",
    "example/dense-8b-speculative h100-sxm --mode multi_seq --rows 16",
    "example/dense-8b-speculative b200 --mode verify_batch --row-table 4x3",
    "example/dense-8b-speculative gb10 --mode draft --rows 4",
    "example/dense-70b-fp8 h100-sxm --mode decode",
]


class TextFile(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    file_extension = "txt"


def planned(case, format, command="plan"):
    model, device, *flags = case.split()
    root = ROOTS[model.partition("/")[0]]
    ran = run(command, "--root", root, "--checkpoint", model, "--hardware", device, "--format", format, *flags)
    assert ran.status == 0, ran.err
    return ran.out


def case_name(case):
    return re.sub(r"\W+", "-", re.sub(r"--\S+", "", case))


def line(label, row, fields):
    """Nine digits, since the last bits of a power differ between C libraries."""
    values = (f"{row[field]:.9g}" if isinstance(row[field], float) else str(row[field]) for field in fields.split())
    return " | ".join((label, *values))


def figures(report):
    yield from (line("formats", row, "pair weight activation nodes execution") for row in report["formats"])
    for result in report["runs"]:
        yield line("run", result, "mode rows")
        yield from run_figures(result)
    yield from (line("prefill", row, "tokens time_ms tokens_per_second") for row in report["prefill"])
    yield line("weight floor", report["weight_floor"], "bytes time_ms")
    memory = report["memory"]
    yield line("memory", memory, "usable_bytes weight_bytes kv_bytes_per_token state_bytes_per_sequence")
    yield from (line("fit", row, "sequences context bytes fits devices") for row in memory["fit"])


def run_figures(result):
    counts = "digest groups placeholders launches copies fused_edges materialized_edges materialized_bytes"
    yield line("plan", result["plan"], counts)
    yield line("step", result["step"], "time_ms tokens_per_second")
    yield line("expected", result["expected"], "time_ms")
    yield from (line("group", row, "sites rule launches time_ms") for row in result["expected"]["groups"])
    for gap in result["step"]["gaps"]:
        yield line("site", gap, "site nodes time_ms bytes flops peak class family rule")
    yield from (line("fallback", row, "layer_kind added_ms sites rules") for row in result["step"]["fallbacks"])
    yield from (line("route", route, "id time_ms") for route in result["routes"])
    if result["audit"]:
        yield line("audit", result["audit"], "covered on_tensor_cores")


def without_middle_layers(text):
    """Layers from 6 on repeat earlier ones, and the digest stands for them."""
    return re.sub(r"^== layer (?:[6-9]|\d\d+) .*\n(?:[g ].*\n)*", "", text, flags=re.MULTILINE)


@pytest.mark.parametrize("case", REPORTS, ids=case_name)
def test_figures(case, snapshot):
    text = "\n".join(figures(json.loads(planned(case, "json")))) + "\n"
    assert text == snapshot(extension_class=TextFile)


@pytest.mark.parametrize("case", RUNS, ids=case_name)
def test_run(case, snapshot):
    (result,) = json.loads(planned(case, "json"))["runs"]
    assert "\n".join(run_figures(result)) + "\n" == snapshot(extension_class=TextFile)


@pytest.mark.parametrize("case", ESTIMATES, ids=case_name)
def test_estimate(case, snapshot):
    fields = "tp concurrency roofline_ms expected_ms tokens_per_second weight_bytes most_sequences"
    rows = json.loads(planned(case, "json", "estimate"))["rows"]
    assert "".join(f"{line(row['device'], row, fields)}\n" for row in rows) == snapshot(extension_class=TextFile)


@pytest.mark.parametrize("case", PLANS, ids=case_name)
def test_plan(case, snapshot):
    assert without_middle_layers(planned(case, "plan")) == snapshot(extension_class=TextFile)
