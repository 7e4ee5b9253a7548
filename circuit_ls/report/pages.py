"""A model's report for a preview or an HTML file, with its speed on every device."""

from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.limits import MAX_ROWS
from circuit_ls.planner.assessment import Load
from circuit_ls.planner.compare.devices import compare_devices
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.preflight import device_ids
from circuit_ls.planner.report import Report, report_of
from circuit_ls.planner.runs import REPORT_RUNS, Run
from circuit_ls.report.document import ReportDocument
from circuit_ls.report.estimate import devices_section
from circuit_ls.report.hardware import report_document

_USUAL_CONCURRENCY = 16
# The lenses plan these runs on every device anyway, so the chart adds little to the work after an edit.
_CHARTED_CONCURRENCIES = tuple(run.rows for run in REPORT_RUNS)


class Pages(NamedTuple):
    report: Report
    document: ReportDocument
    html: str | None


def report_pages(
    deployment: Deployment,
    concurrency: int | None = None,
    context: int | None = None,
    html: bool = False,
) -> Pages:
    """The engine's sections keep their own runs and context. The document has the devices only if a load is named."""
    if concurrency is not None and not 1 <= concurrency <= MAX_ROWS:
        raise UserError(f"the concurrency must be from 1 to {MAX_ROWS}, not {concurrency}")
    report = report_of(deployment)
    document, names_load = report_document(report), concurrency is not None or context is not None
    if not (html or names_load):
        return Pages(report, document, None)
    load = Load(
        Run.of_sequences(concurrency or _USUAL_CONCURRENCY), context or deployment.rates.roofline.context_tokens
    )
    counts = sorted({load.run.rows, *(_CHARTED_CONCURRENCIES if html else ())})
    loads = [load._replace(run=Run.of_sequences(count)) for count in counts]
    project = deployment.project
    comparison = compare_devices(project, deployment.model, device_ids(project), [None], loads)
    text = None
    if html:
        from circuit_ls.report.html.page import render_html

        text = render_html(report, document, comparison, load)
    if names_load:
        document = document._replace(sections=[devices_section(comparison, load), *document.sections])
    return Pages(report, document, text)
