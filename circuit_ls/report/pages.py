"""This module gathers a model's report for a preview or an HTML file, which lead with the answers for one load."""

from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.limits import MAX_ROWS
from circuit_ls.planner.assessment import Load
from circuit_ls.planner.compare.devices import compare_devices
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.preflight import device_ids
from circuit_ls.planner.report import Report, report_of
from circuit_ls.planner.runs import REPORT_RUNS, Run
from circuit_ls.report.answers import answer_sections, answers_for
from circuit_ls.report.document import ReportDocument, Section
from circuit_ls.report.estimate import devices_section
from circuit_ls.report.hardware import FULL_REPORT, report_document
from circuit_ls.report.layer_kinds import plan_by_layer
from circuit_ls.report.sections.layers import layers_section

_USUAL_CONCURRENCY = 16
# The lenses plan these runs on every device anyway, so the chart adds little to the work after an edit.
_CHARTED_CONCURRENCIES = tuple(run.rows for run in REPORT_RUNS)


class Pages(NamedTuple):
    report: Report
    document: ReportDocument
    html: str | None
    gaps: dict[str, str]  # Each site that has no rule, in the report's runs or at the load, has its op.


def report_pages(
    deployment: Deployment,
    concurrency: int | None = None,
    context: int | None = None,
    html: bool = False,
    text_preview: bool = False,
) -> Pages:
    """Returns a report's pages. The document is the report alone, unless a load or a text preview is asked for."""
    if concurrency is not None and not 1 <= concurrency <= MAX_ROWS:
        raise UserError(f"the concurrency must be from 1 to {MAX_ROWS}, not {concurrency}")
    report = report_of(deployment)
    document, text = report_document(report), None
    gaps = {row.site: row.op for step in report.runs for row in step.gaps if row.uncovered_share is not None}
    text_preview = text_preview or concurrency is not None or context is not None
    if not (html or text_preview):
        return Pages(report, document, None, gaps)
    run = Run.of_sequences(concurrency or _USUAL_CONCURRENCY)
    context = context or deployment.rates.roofline.context_tokens
    load = Load(run, context)
    answers, layers = answers_for(report, load), plan_by_layer(deployment, run, context)
    counts = sorted({run.rows, *(_CHARTED_CONCURRENCIES if html else ())})
    loads = [Load(Run.of_sequences(count), context) for count in counts]
    project = deployment.project
    comparison = compare_devices(project, deployment.model, device_ids(project), [None], loads)
    if html:
        from circuit_ls.report.html.page import render_html

        text = render_html(report, document, answers, layers, comparison)
    if text_preview:
        first = [*answer_sections(answers), layers_section(layers), devices_section(comparison, load)]
        sections = [*first, Section("report", FULL_REPORT, document.lead), *document.sections]
        document = ReportDocument(document.title, [], sections)
    gaps |= {group.sites[0]: group.ops[0] for group in layers.groups if group.rule is None}
    return Pages(report, document, text, gaps)
