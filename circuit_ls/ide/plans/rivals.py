"""This module finds critical pairs: two rules that overlap in some plan, where priority alone decides between them."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from circuit_ls.formats.layout import PAIRS_PATH
from circuit_ls.formats.schema.findings import finding
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.ide.plans.anchors import Anchor, PlanFinding, in_force
from circuit_ls.ide.plans.codes import UNLISTED_PAIR
from circuit_ls.ide.plans.inspections import Inspection
from circuit_ls.planner.fusion.verdicts import critical_pairs
from circuit_ls.planner.runs import Job
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import Paragraph, prose
from circuit_ls.report.markdown import render_blocks

_MOST_SITES, _MOST_RIVALS = 3, 12


class Overlap(NamedTuple):
    """An overlap is a critical pair, with the first plan in which it is seen."""

    winner: Anchor
    loser: Anchor
    sites: tuple[str, ...]
    job: Job


def overlaps_in(project: Project, inspections: Sequence[Inspection]) -> list[Overlap]:
    rules = cache(partial(in_force, project, section="rule"))
    found, seen = dict[tuple[Anchor, Anchor], Overlap](), set[object]()
    for job, class_name, primary, *_ in inspections:
        for plan in primary.with_arms if primary else ():
            # Many runs, and the devices of a class, share a fusion.
            if (class_name, plan.fusion) not in seen:
                project.check_cancelled()
                seen.add((class_name, plan.fusion))
                for winner, loser, sites in critical_pairs(plan):
                    pair = rules(class_name)[winner], rules(class_name)[loser]
                    found.setdefault(pair, Overlap(*pair, tuple(sites), job))
    return list(found.values())


def rival_notes(overlaps: Sequence[Overlap]) -> dict[Anchor, str]:
    """Returns a Markdown note for each rule that has a rival."""
    rivals: dict[Anchor, dict[str, set[str]]] = {}
    for winner, loser, _, _ in overlaps:
        rivals.setdefault(winner, {}).setdefault("wins over", set()).add(loser.name)
        rivals.setdefault(loser, {}).setdefault("loses to", set()).add(winner.name)
    notes = {}
    for rule, sides in rivals.items():
        clauses = [f"it {verb} {listed(sorted(names), 'and', _MOST_RIVALS)}" for verb, names in sorted(sides.items())]
        notes[rule] = render_blocks([Paragraph(prose(f"Rivals, where priority alone decides: {'; '.join(clauses)}."))])
    return notes


def unlisted_pairs(project: Project, overlaps: Sequence[Overlap]) -> Iterator[PlanFinding]:
    """Yields the pairs that CRITICAL_PAIRS.toml lacks, unless an error in it may hide one."""
    document = project.document(PAIRS_PATH)
    if document is None or not document.knows_all("pair"):
        return
    known = {frozenset(pair.view.get("rules") or ()) for pair in document.unplaced_items("pair")}
    for winner, loser, sites, job in overlaps:
        if (pair := frozenset((winner.name, loser.name))) not in known:
            known.add(pair)
            message = (
                f"priority alone gives {listed(sites, 'and', _MOST_SITES)} to {quote(winner.name)} and not to "
                f"{quote(loser.name)} in {job}, and {PAIRS_PATH} does not list the pair"
            )
            yield finding(UNLISTED_PAIR, loser, message)
