"""This module assembles the document of a model's report on one device."""

from circuit_ls.planner.report import Report
from circuit_ls.report.document import CodeSpan, Paragraph, Ref, ReportDocument, paragraph, prose
from circuit_ls.report.sections import coverage, estimates, expected, inputs, plans, policy, ranks
from circuit_ls.report.serving import overview_verdict

# A preview sets the report under this heading, after its answers.
FULL_REPORT = "The full report"


def report_document(report: Report) -> ReportDocument:
    deployment = report.deployment
    device = deployment.device
    sections = [
        policy.violations(report.violations, device.class_name),
        coverage.sites_without_rule(report.runs),
        inputs.inputs(report),
        inputs.formats(report),
        policy.policy(report),
        estimates.roofline(report),
        expected.expected_time(report),
        estimates.routes(report),
        estimates.memory(report),
        expected.capacity(report),
        estimates.fallbacks(report),
        plans.fused_plan(report),
        ranks.parallel_ranks(report),
        *(plans.gaps(result, deployment.rates.is_measured) for result in report.runs),
        plans.absent_kernels(report),
    ]
    origin = paragraph("Written by ", CodeSpan(inputs.command(deployment)), ". Do not edit it: run that again.")
    which = "the recipe" if deployment.model.recipe else "the checkpoint in its declared formats"
    devices = f", on its {len(deployment.ranks)} devices" if deployment.split else ""
    verdicts = [f"{overview_verdict(report.overview)} This is {which}{devices}.", *report.missing_settings]
    return ReportDocument(
        title=[f"{deployment.model.label} on {device.name} (", Ref("device", device.id, code=True), ")"],
        lead=[*map(Paragraph, map(prose, verdicts)), coverage.headline(report.overview.assessments), origin],
        sections=[section for section in sections if section],
    )
