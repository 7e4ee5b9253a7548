"""This module reports how a recipe's devices share the model, and where their plans differ."""

from collections.abc import Sequence

from circuit_ls.model.splits import Sharding, Split
from circuit_ls.planner.fusion.grouping import runs_on
from circuit_ls.planner.fusion.plan import SiteGroups
from circuit_ls.planner.report import RankPlans, Report
from circuit_ls.report.document import Block, CodeSpan, Inline, Section, Span, joined, paragraph, prose, table
from circuit_ls.report.sections.plans import rule_span


def parallel_ranks(report: Report) -> Section | None:
    if (shared := report.deployment.split) is None:
        return None
    ranks = [f"rank {rank}" for rank in range(shared.sharding.ranks)]
    launches = (
        [str(each.run), " / ".join(str(plan.launch_count) for plan in each.plans), str(len(each.differing_sites))]
        for each in report.rank_runs
    )
    blocks = [
        _degrees(shared.sharding),
        *_slices(shared.sharding, ranks),
        table("run | launches per rank | sites that differ:", launches),
        _differences(report.rank_runs, ranks),
        *_uncovered(report.rank_runs),
    ]
    return Section("ranks", "Parallel ranks", blocks)


def ranks_json(report: Report) -> dict[str, object] | None:
    if (shared := report.deployment.split) is None:
        return None
    count, splits = shared.sharding.ranks, sorted(shared.sharding.splits.items())
    dims = [
        {"name": name, "whole": split.whole, "degree": split.degree, "sizes": list(map(split.size_on, range(count)))}
        for name, split in splits
    ]
    runs = [
        {
            "mode": each.run.mode,
            "rows": each.run.rows,
            "launches": [plan.launch_count for plan in each.plans],
            "sites_that_differ": list(each.differing_sites),
            "uncovered_sites": each.uncovered_sites,
        }
        for each in report.rank_runs
    ]
    return {"ranks": count, "dims": dims, "runs": runs}


def _degrees(sharding: Sharding) -> Block:
    degrees = "; ".join(f"`{name}` {_group(split)}" for name, split in sorted(sharding.splits.items()))
    return paragraph(
        *prose(f"The recipe runs on {sharding.ranks} ranks: {degrees or 'its circuit splits no dim'}. "),
        "Each rank's graph is fused with the same rules and policy. "
        "The other sections describe the whole model on one device.",
    )


def _group(split: Split) -> str:
    holders = "whole on every rank" if split.degree == 1 else f"ranks {', '.join(map(str, range(split.degree)))}"
    return f"at degree {split.degree} ({holders})"


def _slices(sharding: Sharding, ranks: Sequence[str]) -> list[Block]:
    """Returns the table of each rank's share of each dim. A marked dim stays whole, so it has no row."""
    rows = [
        [name, str(split.whole), *(str(split.size_on(rank)) for rank in range(sharding.ranks))]
        for name, split in sorted(sharding.splits.items())
        if split.degree > 1 and not split.marked
    ]
    return [table(" | ".join(["dim", "whole:", *(f"{rank}:" for rank in ranks)]), rows)] if rows else []


def _differences(runs: Sequence[RankPlans], ranks: Sequence[str]) -> Block:
    rows: list[list[Span | Inline]] = [
        [str(each.run), label, *map(_groups, by_rank)]
        for each in runs
        for label, by_rank in each.differing_sites.items()
    ]
    if not rows:
        return paragraph("No site differs between the ranks.")
    return table(" | ".join(["run", "site", *ranks]), rows, key_columns=2)


def _groups(sites: Sequence[SiteGroups]) -> Inline:
    spans: Inline = []
    for site in sites:
        spans += ["; ", f"{site.groups} x {runs_on(site.rule)} rule=", rule_span(site)]
    return spans[1:] or ["-"]


def _uncovered(runs: Sequence[RankPlans]) -> list[Block]:
    """Names the sites of the ranks that lack a rule. No other section would show a collective that lacks one."""
    sites = sorted({site for each in runs for site in each.uncovered_sites})
    lead = "The engine cannot run these ranks, because no rule covers "
    return [paragraph(lead, *joined(", ", map(CodeSpan, sites)), ".")] if sites else []
