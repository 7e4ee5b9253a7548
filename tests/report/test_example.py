"""The reports of the example project, and the manual's account of them."""

import json
import re

import pytest

from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.report import report_of
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import DataTable
from circuit_ls.report.hardware import report_document
from circuit_ls.report.json_output import report_json
from circuit_ls.report.markdown import render_markdown
from tests.model.example import EXAMPLE
from tests.planner.toy import Toy, family, rule, sources

SECTIONS = [
    *("Inputs", "Declared formats on this device", "Tensor-core policy", "Roofline estimates", "Expected time"),
    *(
        "Runtime routes",
        "Memory fit",
        "Capacity",
        "Multi-row fallbacks",
        "Fused plan: decode n=1",
        "Gap report: decode n=1",
    ),
    *("Gap report: multi_seq n=16", "Gap report: multi_seq n=128", "Rule kernels this device cannot run"),
]


@pytest.fixture(scope="module")
def reports():
    project = Project(EXAMPLE)
    models = [load_model(project, *ref) for ref in list_models(project)]
    return [report_of(deploy(project, model, device.id)) for model in models for device in project.devices]


def field_names(value):
    if isinstance(value, dict):
        inner = [field for name, field in value.items() if name != "settings"]
        return {*value, *field_names(inner)}
    return {name for item in value for name in field_names(item)} if isinstance(value, list) else set()


def test_between_them_they_fill_every_section_but_the_last(reports):
    documents = [report_document(report) for report in reports]
    assert [section.title for section in documents[0].sections] == SECTIONS
    filled = {
        section.title
        for document in documents
        for section in document.sections
        if any(isinstance(block, DataTable) and block.rows for block in section.blocks)
    }
    assert filled == {"Sites with no rule", *SECTIONS[:-1]} - {"Capacity"}
    assert not any(report.violations or result.plan.refusals for report in reports for result in report.runs)


def test_the_advice_names_a_split_and_the_devices_that_hold_it(reports):
    advice = re.findall(r"C=\d+ at 4k does not fit.*", "".join(map(render_markdown, map(report_document, reports))))
    assert any(line.endswith("Use TP=2 on h100-sxm, or one h200-sxm / b200 / gb300 / gb10.") for line in advice)


def test_json_has_the_figures_of_the_markdown(reports):
    for report in reports:
        data, text = json.loads(report_json(report)), render_markdown(report_document(report))
        for run in data["runs"]:
            assert f"| {run['step']['time_ms']:.3f} | {run['step']['tokens_per_second']:.1f} |" in text
        assert data["runs"][0]["plan"]["digest"] in text
        assert data["roofline"]["basis"] == "datasheet"


def test_the_manual_names_every_json_field(reports):
    documented = set(re.findall(r"`(\w+)`", EXAMPLE.read("docs/report.md")))
    assert field_names([json.loads(report_json(report)) for report in reports]) - documented == set()


def test_backticks_in_a_registrys_sentences_stay_text():
    policy = {"require": [{"ops": ["linear"], "modes": ["decode"], "min_rows": 1, "weights": ["any"]}]}
    excuse = {"ops": ["linear"], "modes": ["decode"], "rows": [1, 1], "kernels": ["k::up"], "kind": "shape"}
    toy = Toy(
        [rule("up", "linear:gate_up"), rule("act", "silu_mul")],
        [family("up", "linear"), family("act", "silu_mul")],
        devices=[{"usable_why": "as `--share` says"}],
        hardware={"tensor_core_policy": policy | {"exempt": [excuse | {"reason": "no `mma` tile"}]}},
        files=sources("up", "act") | {"kernels/base/toy/MODEL.toml": '[expected_absent.k]\nact = "see `act2`"'},
    )
    text = render_markdown(report_document(toy.report()))
    for words in (r"(as \`--share\` says)", r"| no \`mma\` tile |", "| k::act | expected absent: see `act2` |"):
        assert words in text
