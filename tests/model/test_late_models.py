"""The later architectures, against the engine's own figures and those that its rules give."""

import json
import re
from collections import Counter

import pytest

from circuit_ls.formats.circuits.files import CIRCUIT_FORMATS
from circuit_ls.formats.work import Batch
from circuit_ls.model.catalog import list_models
from circuit_ls.model.graph import DRAFT, MAIN
from circuit_ls.model.loading import load_model
from circuit_ls.model.node_sizes import NodeSizes
from circuit_ls.planner.cost.execution import format_rows
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.report import report_of
from circuit_ls.project.findings import file_findings
from circuit_ls.project.snapshot import Project
from tests.late import MODELS, late_files

MINIMAX = "lukealonso/MiniMax-M2.7-NVFP4"
GEMMA = "nvidia/Gemma-4-31B-IT-NVFP4"
GEMMA_MOE = "bg-digitalservices/Gemma-4-26B-A4B-it-NVFP4A16"
MISTRAL = "mistralai/Mistral-Small-4-119B-2603-NVFP4"
GLM = "nvidia/GLM-5.3-Flash-NVFP4"
GPT_OSS = "openai/gpt-oss-20b"


@pytest.fixture(scope="module")
def project(shared):
    return Project(late_files())


def model_of(project, checkpoint, precision=None):
    return load_model(project, checkpoint, precision)


def graph_figures(graph):
    return {
        "layers": len(graph.layer_kinds),
        "states": len(graph.states),
        "distinct op names in the main section": len({graph.nodes[index].name for index in graph.section(MAIN)}),
    }


def report_figures(report):
    """At the decimals that a report prints."""
    memory = report.memory
    figures = {
        "weight floor ms": round(report.weight_floor_us / 1e3, 3),
        "weight floor GB": round(report.weight_floor_bytes / 1e9, 2),
        "weights GB": round(memory.weights / 1e9, 2),
        "KV bytes per token": memory.kv_per_token,
        "recurrent state MB per sequence": round(memory.state_per_sequence / 1e6, 1),
        "memory need GB at C=1, 4k": round(memory.need(1, 4096) / 1e9, 2),
    }
    figures |= {f"prefill {each.tokens // 1024}k ms": round(each.time_us / 1e3, 1) for each in report.prefill}
    figures |= {f"{row.pair} nodes": row.nodes for row in format_rows(report.deployment.executions)}
    for result in report.runs:
        step = result.roofline
        figures[f"decode C={result.run.rows} ms"] = round(step.time_us / 1e3, 3)
        for loop in step.loops:
            figures[f"fallback {result.run} {loop.layer_kind} added ms"] = round(loop.added_us / 1e3, 3)
    return figures


def figure(project, checkpoint, precision, hardware, what):
    model = model_of(project, checkpoint, precision)
    if hardware is None:
        return graph_figures(model.graph)[what]
    if named := re.fullmatch(r"node (\S+), \w+ (\d+): (.*)", what):
        node, rows = next(node for node in model.graph.nodes if node.id == named[1]), int(named[2])
        work = NodeSizes(model.graph, node, deploy(project, model, hardware).settings).work(Batch(rows, rows, 4096))
        return {"FLOPs": work.flops, "bytes": work.bytes, "bytes besides its edges": work.bytes - work.edges}[named[3]]
    return report_figures(report_of(deploy(project, model, hardware)))[what]


def test_every_figure_of_the_engine(project):
    expected = json.loads((MODELS / "expected.json").read_text())
    cases = {(each["checkpoint"], each["precision"], each["hardware"], each["what"]): each for each in expected}
    assert len(cases) > 50
    assert {case: figure(project, *case) for case in cases} == {
        case: pytest.approx(each["value"], rel=0, abs=each.get("tolerance", 0) + 1e-9) for case, each in cases.items()
    }


@pytest.mark.parametrize(
    ("checkpoint", "precision", "counts", "weight_nodes", "sizes"),
    [
        (MINIMAX, "recipe", (1306, 0, 1368, 124, 127), (311, 124), (134399782912, 10737160064, 253952)),
        (MINIMAX, "declared", (1306, 0, 1368, 124, 127), (311, 124), (134399782912, 10737160064, 253952)),
        (GEMMA, "recipe", (1316, 0, 1316, 120, 123), (231, 120), (34297676256, 31479103968, 450560)),
        (GEMMA, "declared", (1316, 0, 1316, 120, 123), (231, 120), (34297676256, 31479103968, 450560)),
        (GEMMA_MOE, "recipe", (1111, 0, 1141, 180, 63), (31, 235), (16746377916, 3226485308, 112640)),
        (GEMMA_MOE, "declared", (1111, 0, 1141, 180, 63), (31, 235), (16746377916, 3226485308, 225280)),
        (MISTRAL, "recipe", (940, 0, 1012, 108, 39), (217, 144), (69944250656, 5679089056, 23040)),
        (GLM, "recipe", (1639, 38, 1876, 90, 107), (638, 90), (204545030680, 20670319256, 6912)),
        (GPT_OSS, "declared", (412, 0, 436, 0, 48), (121, 48), (13747322880, 3705753600, 49152)),
    ],
)
def test_counts_and_sizes(project, checkpoint, precision, counts, weight_nodes, sizes):
    model = model_of(project, checkpoint, precision)
    graph, report = model.graph, report_of(deploy(project, model, "gb10"))
    inserted = Counter(node.op for node in graph.nodes)["act_quant"]
    sections = (len(graph.section(MAIN)), len(graph.section(DRAFT)))
    assert (*sections, len(graph.edges), inserted, len(graph.states)) == counts
    quantized = ("W4A16", "mxfp4/g32", "bf16") if checkpoint == GPT_OSS else ("W4A4", "nvfp4/g16", "nvfp4/g16")
    assert [row[:4] for row in format_rows(report.deployment.executions)] == [
        ("W16A16", "bf16", "bf16", weight_nodes[0]),
        (*quantized, weight_nodes[1]),
    ]
    assert (report.memory.weights, report.weight_floor_bytes, report.memory.kv_per_token) == sizes


@pytest.mark.parametrize(
    ("checkpoint", "times"),
    [(MISTRAL, [23.249, 126.019, 328.563, 675.2, 8599.1]), (GPT_OSS, [15.336, 52.992, 108.540, 335.7, 3428.1])],
)
def test_times_that_the_engine_has_not_published(project, checkpoint, times):
    figures = report_figures(report_of(deploy(project, model_of(project, checkpoint), "gb10")))
    cases = ("decode C=1", "decode C=16", "decode C=128", "prefill 4k", "prefill 32k")
    assert [figures[f"{case} ms"] for case in cases] == times


def test_the_files_have_no_error_and_every_model_loads(project):
    paths = [path for each in CIRCUIT_FORMATS for path in project.paths_of(each)]
    assert [each for path in paths for each in file_findings(project, path) if each.severity == "error"] == []
    checkpoints = {load_model(project, *ref).checkpoint for ref in list_models(project)}
    assert checkpoints >= {MINIMAX, GEMMA, GEMMA_MOE, MISTRAL, GLM, GPT_OSS}


def test_a_report_has_the_true_capacity_beside_the_engines_fit(project):
    report = report_of(deploy(project, model_of(project, GEMMA), "h100-sxm"))
    assert (report.memory.capacity(32768), report.overview.capacity.most_sequences[32768]) == (2, 25)
