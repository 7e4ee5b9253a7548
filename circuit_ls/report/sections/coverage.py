"""This module reports how much of each step has no rule. That comes first, as the engine cannot run such a plan."""

from collections.abc import Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.planner.report import CostedPlan
from circuit_ls.report.document import Inline, Paragraph, Ref, Section, Span, paragraph, table
from circuit_ls.report.figures import case_name, uncovered


def headline(results: Sequence[CostedPlan]) -> Paragraph:
    gapped = [result for result in results if result.plan.placeholder_count]
    if not gapped:
        cases = _and([case_name(result.run) for result in results])
        return paragraph(f"Coverage: 0.0% of the step has no rule at {cases}.", _arms_with_gaps(results))
    first, *others = [f"{share_without_rule(result)} at {case_name(result.run)}" for result in results]
    shares = _and([first.replace(" at ", " of the step has no rule at ", 1), *others])
    sites = frozenset[str]().union(*(result.plan.uncovered_sites for result in gapped))
    plans = "this plan" if len(results) == 1 else "these plans"
    if len(gapped) < len(results):
        plans = f"the plan at {_and([case_name(result.run) for result in gapped], 'or')}"
    verdict = f"The engine cannot run {plans}: placeholders stand in for kernels at {counted(len(sites), 'site')}."
    return paragraph(f"Coverage: {shares}. {verdict}")


def share_without_rule(result: CostedPlan) -> str:
    return uncovered(result.roofline.uncovered_share, result.plan.placeholder_count > 0)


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


def _arms_with_gaps(results: Sequence[CostedPlan]) -> str:
    arms = (arm for result in results for arm in result.plan.arms)
    routes = sorted({arm.route.id for arm in arms if arm.route and arm.placeholder_count})
    return f" But the engine cannot take the route {_and(routes, 'or')}, whose plan has placeholders." if routes else ""


def _and(words: Sequence[str], joiner: str = "and") -> str:
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else words[0]
