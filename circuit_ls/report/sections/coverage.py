"""This module reports how much of each step has no rule. That comes first, as the engine cannot run such a plan."""

from collections.abc import Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.planner.assessment import Assessment
from circuit_ls.planner.report import CostedPlan
from circuit_ls.report.document import Inline, Paragraph, Ref, Section, Span, paragraph, table
from circuit_ls.report.figures import case_name, uncovered


def headline(assessments: Sequence[Assessment]) -> Paragraph:
    gapped = [each for each in assessments if each.uncovered_sites]
    if not gapped:
        return paragraph(f"Coverage: every site has a rule at {_and([case_name(each.run) for each in assessments])}.")
    first, *others = [f"{share_without_rule(each)} at {case_name(each.run)}" for each in assessments]
    shares = _and([first.replace(" at ", " of the step has no rule at ", 1), *others])
    sites = frozenset[str]().union(*(each.uncovered_sites for each in gapped))
    plans = "this plan" if len(assessments) == 1 else "these plans"
    if len(gapped) < len(assessments):
        plans = f"the plan at {_and([case_name(each.run) for each in gapped], 'or')}"
    verdict = f"The engine cannot run {plans}: placeholders replace kernels at {counted(len(sites), 'site')}."
    return paragraph(f"Coverage: {shares}. {verdict}")


def share_without_rule(assessment: Assessment) -> str:
    return uncovered(assessment.uncovered_share, bool(assessment.uncovered_sites))


def sites_without_rule(results: Sequence[CostedPlan]) -> Section | None:
    shares: dict[tuple[str, str], dict[int, float]] = {}
    for index, result in enumerate(results):
        for gap in result.gaps:
            if gap.uncovered_share is not None:
                by_run = shares.setdefault((gap.site, gap.op), {})
                by_run[index] = by_run.get(index, 0) + gap.uncovered_share
    if not shares:
        return None
    rows: list[list[Span | Inline]] = [
        [Ref("gap", site), op, *(uncovered(by_run[at], True) if at in by_run else "-" for at in range(len(results)))]
        for (site, op), by_run in sorted(shares.items(), key=lambda item: (-max(item[1].values()), item[0]))
    ]
    header = " | ".join(["site | op", *(f"{case_name(result.run)}:" for result in results)])
    lead = paragraph("Each share is of the roofline step. A dash means that a rule covers the site in that run.")
    return Section("coverage", "Sites with no rule", [lead, table(header, rows, key_columns=2)])


def _and(words: Sequence[str], joiner: str = "and") -> str:
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else words[0]
