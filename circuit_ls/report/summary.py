"""This module puts a report or one run on one screen: the verdict, the speed, the fit, and what to work on."""

from collections.abc import Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.assessment import Assessment, Load, assess
from circuit_ls.planner.deployment import Deployment, ModelOnClass
from circuit_ls.planner.report import Report
from circuit_ls.planner.runs import Run
from circuit_ls.report.document import Block, Bullets, Paragraph, paragraph, prose
from circuit_ls.report.sections.coverage import headline
from circuit_ls.report.sections.expected import ACCURACY, fit_text, speed_table
from circuit_ls.report.serving import deployment_title, load_verdict, overview_verdict
from circuit_ls.report.terminal import render_text
from circuit_ls.report.top_gaps import NO_GAPS, top_gaps


def report_summary(report: Report) -> str:
    deployment, overview = report.deployment, report.overview
    verdicts = [overview_verdict(overview), *report.missing_settings]
    more = "More: --format report, `circuit-ls estimate` for other loads, `circuit-ls gaps`."
    return render_text(
        _head(deployment_title(deployment), verdicts, overview.assessments),
        _speed(overview.assessments),
        [paragraph(f"Fit: {fit_text(deployment, overview.capacity)}"), *_top_gaps(deployment, overview.assessments)],
        [paragraph(more)],
    )


def run_summary(planned: ModelOnClass, run: Run) -> str:
    plan = planned.plan(run)
    groups = counted(plan.group_count, "group")
    counts = f"{groups}, {plan.launch_count} launches, {plan.fused_edge_count} fused edges."
    more: list[Block] = [paragraph("More: add --format plan for every group, or --format json for every figure.")]
    if not isinstance(planned, Deployment):
        no_time = paragraph("An offline plan has no device, and so no time. Name one with --hardware.")
        head: list[Block] = [paragraph(f"{planned.model.title} offline, {run}"), paragraph("Every site has a rule.")]
        return render_text(head, [no_time], [paragraph(f"Plan: {counts}")], more)
    assessment = assess(planned, Load(run))
    verdicts = [load_verdict(assessment), *planned.missing_setting_notes([plan])]
    whose = "Plan on one device" if assessment.ranks > 1 else "Plan"
    return render_text(
        _head(f"{deployment_title(planned)}, {run}", verdicts, [assessment]),
        _speed([assessment]),
        [paragraph(f"{whose}: {counts}"), *_top_gaps(planned, [assessment])],
        more,
    )


def _head(title: str, verdicts: Sequence[str], assessments: Sequence[Assessment]) -> list[Block]:
    return [paragraph(title), *(Paragraph(prose(each)) for each in verdicts), headline(assessments)]


def _speed(assessments: Sequence[Assessment]) -> list[Block]:
    first = assessments[0]
    cache = "From an empty cache" if first.run.mode == "prefill" else f"At a context of {tokens_text(first.context)}"
    return [speed_table(assessments), paragraph(f"{cache}. Expected times are {ACCURACY}.")]


def _top_gaps(deployment: Deployment, assessments: Sequence[Assessment]) -> list[Block]:
    items = [[*each.work, " ", *each.cause] for each in top_gaps(deployment, assessments)]
    return [paragraph("Top gaps:"), Bullets(items)] if items else [paragraph(f"Top gaps: none. {NO_GAPS}")]
