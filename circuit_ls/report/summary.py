"""A report or one run on one screen: coverage, speed, fit, the top gaps, and how to see the rest."""

from collections.abc import Iterator, Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.deployment import Deployment, ModelOnClass
from circuit_ls.planner.report import CostedPlan, Report, costed_plan
from circuit_ls.planner.runs import Run
from circuit_ls.report.document import Block, Bullets, Paragraph, paragraph, prose
from circuit_ls.report.figures import case_name, gigabytes, percent
from circuit_ls.report.sections.coverage import headline
from circuit_ls.report.sections.expected import ACCURACY, degree_advice, sequences_that_fit, speed_table
from circuit_ls.report.terminal import render_text

_MOST_GAPS = 3
_LEAST_SAVING = 0.005


def report_summary(report: Report) -> str:
    deployment, memory = report.deployment, report.memory
    weights = f"{gigabytes(memory.weights)} GB of weights in {gigabytes(memory.usable)} GB"
    fit = [paragraph(f"Fit: {weights}; {sequences_that_fit(memory)}.")]
    fit += [degree_advice(degree) for degree in report.degrees if degree.sequences == 1]
    more = (
        "More: add --format report for the whole report, run `circuit-ls estimate` for other devices and loads, "
        "or `circuit-ls gaps` for what to work on."
    )
    return render_text(
        [
            paragraph(f"{deployment.model.label} on {deployment.device.name} ({deployment.device.id})"),
            *_verdicts(report.runs, report.missing_settings),
        ],
        _speed(report.runs, deployment.rates.roofline.context_tokens),
        [*fit, *_top_gaps(report.runs)],
        [paragraph(more)],
    )


def run_summary(planned: ModelOnClass, run: Run) -> str:
    plan, label = planned.plan(run), planned.model.label
    groups = counted(plan.group_count, "group")
    counts = paragraph(f"Plan: {groups}, {plan.launch_count} launches, {plan.fused_edge_count} fused edges.")
    more: list[Block] = [paragraph("More: add --format plan for every group, or --format json for every figure.")]
    if not isinstance(planned, Deployment):
        no_time = paragraph("An offline plan has no device, and so no time. Name one with --hardware.")
        covered = paragraph("Every site has a rule.")
        return render_text([paragraph(f"{label} offline, {run}"), covered], [no_time], [counts], more)
    results, device = [costed_plan(planned, run)], planned.device
    verdicts = _verdicts(results, planned.missing_setting_notes([plan]))
    return render_text(
        [paragraph(f"{label} on {device.name} ({device.id}), {run}"), *verdicts],
        _speed(results, planned.rates.roofline.context_tokens),
        [counts, *_top_gaps(results)],
        more,
    )


def _verdicts(results: Sequence[CostedPlan], missing_settings: Sequence[str]) -> list[Block]:
    count = sum(len(result.violations) for result in results)
    refusal = paragraph(f"The engine refuses this: {counted(count, 'violation')} of the tensor-core policy.")
    return [*(Paragraph(prose(note)) for note in missing_settings), headline(results), *([refusal] if count else [])]


def _speed(results: Sequence[CostedPlan], context: int) -> list[Block]:
    cache = "From an empty cache" if results[0].run.mode == "prefill" else f"At a context of {tokens_text(context)}"
    return [speed_table(results), paragraph(f"{cache}. Expected times are {ACCURACY}.")]


def _top_gaps(results: Sequence[CostedPlan]) -> list[Block]:
    """Each at the run where it counts most."""
    largest: dict[str, str] = {}
    for share, gap, case in sorted(_gaps(results), key=lambda found: -found[0]):
        largest.setdefault(gap, f"{gap}: {percent(share)} of the expected time at {case}")
    if not largest:
        return [paragraph("Top gaps: none. Every site has a rule, and no loop or CUDA-core kernel costs much.")]
    return [paragraph("Top gaps:"), Bullets([[line] for line in list(largest.values())[:_MOST_GAPS]])]


def _gaps(results: Sequence[CostedPlan]) -> Iterator[tuple[float, str, str]]:
    for result in results:
        if expected := result.expected:
            shares: dict[tuple[str, bool], float] = {}
            for group in expected.groups:
                for kind, saves_us in group.shortfalls():
                    key = f"{' + '.join(group.sites)} ({kind})", group.rule is None
                    shares[key] = shares.get(key, 0) + saves_us / expected.time_us
            for (gap, has_no_rule), share in shares.items():
                if has_no_rule or share >= _LEAST_SAVING:
                    yield share, gap, case_name(result.run)
