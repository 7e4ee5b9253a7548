"""This module assembles the HTML page."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from circuit_ls.planner.assessment import Load
from circuit_ls.planner.compare.devices import DeviceComparison
from circuit_ls.planner.report import Report
from circuit_ls.report.document import ReportDocument
from circuit_ls.report.estimate import devices_section
from circuit_ls.report.html.markup import Markup, tag, tracked
from circuit_ls.report.html.overview import charts, headline
from circuit_ls.report.html.plan_drawing import plan_drawing
from circuit_ls.report.html.sections import inline, plain, render_blocks, render_section
from circuit_ls.report.html.speed_chart import speed_chart
from circuit_ls.report.html.trace_chart import trace_section
from circuit_ls.report.layer_kinds import plan_by_layer


def render_html(report: Report, document: ReportDocument, comparison: DeviceComparison, load: Load) -> str:
    """Returns the whole page. `document` is the report's, and `load` is the one that the table of devices shows."""
    *refusals, coverage, origin = document.lead
    has_gaps = any(each.uncovered_sites for each in report.overview.assessments)
    main = tag(
        "main",
        tag("h1", inline(document.title)),
        tag("div", render_blocks("refused", refusals), class_="coverage" if report.overview.servable else "alert"),
        tag("div", render_blocks("covered", [coverage]), class_="coverage alert" if has_gaps else "coverage"),
        _violations_alert(report),
        headline(report),
        plan_drawing(plan_by_layer(report.deployment, load.run, load.context or 0)),
        _devices(comparison, report.deployment.device.id, load),
        charts(report),
        trace_section(report.deployment, load.context),
        tag("nav", *(tag("a", section.title, href=f"#{section.key}") for section in document.sections)),
        tag("div", render_blocks("lead", [origin]), class_="note"),
        *map(render_section, document.sections),
        data_concurrency=str(load.run.rows),
        data_context=str(load.context),
    )
    return f"<!DOCTYPE html>\n{tag('html', _head(document), tag('body', main), lang='en')}\n"


def _devices(comparison: DeviceComparison, device: str, load: Load) -> Markup:
    section = devices_section(comparison, load)
    chart = speed_chart(comparison.rows, device, load.run.rows) if comparison.rows else Markup()
    both = tag("div", chart, tag("div", render_blocks(section.key, section.blocks)), class_="beside")
    return tag("section", tag("h2", section.title), both, id=section.key)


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


def _violations_alert(report: Report) -> Markup:
    count = len(report.violations)
    if not count:
        return Markup()
    link = tag("a", tracked("violations", str(count)), f" violation{'s' if count > 1 else ''}", href="#violations")
    return tag("p", "These plans break the tensor-core policy: ", link, ".", class_="alert")
