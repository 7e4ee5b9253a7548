"""A model's report on one device, as a document."""

from circuit_ls.planner.report import Report
from circuit_ls.report.document import CodeSpan, Paragraph, Ref, ReportDocument, paragraph, prose
from circuit_ls.report.sections import coverage, estimates, expected, inputs, plans, policy, ranks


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
    return ReportDocument(
        title=[f"{deployment.model.label} on {device.name} (", Ref("device", device.id, code=True), ")"],
        lead=[*(Paragraph(prose(note)) for note in report.missing_settings), coverage.headline(report.runs), origin],
        sections=[section for section in sections if section],
    )
