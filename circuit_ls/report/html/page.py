"""This module assembles the HTML page."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from circuit_ls.planner.assessment import Load
from circuit_ls.planner.compare.devices import DeviceComparison
from circuit_ls.planner.report import Report
from circuit_ls.report.answers import Answers
from circuit_ls.report.document import ReportDocument, Section
from circuit_ls.report.estimate import devices_section
from circuit_ls.report.figures import case_name, mark
from circuit_ls.report.hardware import FULL_REPORT
from circuit_ls.report.html.first_screen import first_screen
from circuit_ls.report.html.markup import Markup, tag
from circuit_ls.report.html.memory_chart import memory_chart
from circuit_ls.report.html.plan_drawing import plan_drawing
from circuit_ls.report.html.roofline_chart import roofline_chart
from circuit_ls.report.html.sections import inline, plain, render_blocks
from circuit_ls.report.html.speed_chart import speed_chart
from circuit_ls.report.html.time_chart import time_chart
from circuit_ls.report.html.trace_chart import trace_section
from circuit_ls.report.layer_kinds import PlanByLayer


def render_html(
    report: Report, document: ReportDocument, answers: Answers, layers: PlanByLayer, comparison: DeviceComparison
) -> str:
    """Returns the whole page. `document` is the report's own, and the other parts are for one load."""
    deployment, load = report.deployment, Load(answers.assessment.run, answers.assessment.context)
    charts = tag("div", time_chart(layers), memory_chart(deployment, report.overview.capacity), class_="charts")
    main = tag(
        "main",
        tag("h1", inline(document.title), " ", tag("small", deployment.model.ref.formats)),
        first_screen(answers),
        plan_drawing(layers),
        tag("section", tag("h2", "Time and memory"), charts, id="charts"),
        trace_section(deployment, load.context),
        _devices(comparison, deployment.device.id, load),
        _full_report(report, document),
        data_concurrency=str(load.run.rows),
        data_context=str(load.context),
    )
    return f"<!DOCTYPE html>\n{tag('html', _head(document), tag('body', main), lang='en')}\n"


def _devices(comparison: DeviceComparison, device: str, load: Load) -> Markup:
    section = devices_section(comparison, load)
    chart = speed_chart(comparison.rows, device, load.run.rows) if comparison.rows else Markup()
    both = tag("div", chart, tag("div", render_blocks(section.key, section.blocks)), class_="beside")
    return tag("section", tag("h2", section.title), both, id=section.key)


def _full_report(report: Report, document: ReportDocument) -> Markup:
    rates = report.deployment.rates
    basis = "measured bandwidth and peaks" if rates.is_measured else "datasheet peaks"
    note = f"The roofline figures in these sections are ceilings, from {basis}{mark(rates.is_measured)}."
    return tag(
        "section",
        tag("h2", FULL_REPORT),
        render_blocks("lead", document.lead),
        tag("p", note),
        _folded("ceiling", "Chart of the roofline ceiling", _rooflines(report)),
        *map(_section, document.sections),
        id="full-report",
    )


def _section(section: Section) -> Markup:
    return _folded(section.key, section.title, render_blocks(section.key, section.blocks))


def _folded(key: str, title: str, content: Markup) -> Markup:
    return tag("details", tag("summary", title), content, id=key)


def _rooflines(report: Report) -> Markup:
    charts = (roofline_chart(report, step, case_name(step.run)) for step in report.runs)
    return tag("div", *charts, class_="charts")


def _head(document: ReportDocument) -> Markup:
    style = _style()
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", plain(document.title)),
        tag("style", style),
    )


@cache
def _style() -> Markup:
    return Markup(files("circuit_ls.report.html").joinpath("report.css").read_text(encoding="utf-8"))
