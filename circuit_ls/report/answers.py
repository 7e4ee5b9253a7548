"""This module answers three questions for one load: does the engine serve it, how fast, and what to work on."""

from typing import NamedTuple

from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.assessment import Assessment, Load, assess
from circuit_ls.planner.blockers import BlockerKind
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.gaps import CauseKind, GapKind
from circuit_ls.planner.report import Report
from circuit_ls.report.document import Block, Bullets, Inline, Paragraph, Ref, Section, joined, paragraph, prose
from circuit_ls.report.figures import case_name
from circuit_ls.report.sections.expected import ACCURACY, fit_text, speed_table
from circuit_ls.report.serving import first_blocker, load_verdict, overview_verdict, served_up_to
from circuit_ls.report.top_gaps import NO_GAPS, TopGap, top_gaps

SPEED_TITLE, WORK_TITLE = "How fast is it?", "What to work on"

_MOST_RULES = 3
_IF_PUT_RIGHT = "The times are what it could reach once that is put right."
_MEASURED = (
    "The class's measured `[roofline]` sets the rates, so editing the device's bandwidth or tensor-core peaks moves "
    "nothing."
)


class Answers(NamedTuple):
    assessment: Assessment
    question: str  # This asks whether the engine serves the load, and names the load.
    verdicts: list[Block]  # The first is on the load, and the others are on the deployment as a whole.
    speed_note: Paragraph
    gaps: list[TopGap]


def answers_for(report: Report, load: Load) -> Answers:
    deployment = report.deployment
    assessment = assess(deployment, load)
    devices = f" on {assessment.ranks} devices" if assessment.ranks > 1 else ""
    question = f"Does it serve {case_name(load.run)} at a context of {tokens_text(assessment.context)}{devices}?"
    verdicts = [load_verdict(assessment), *_on_other_runs(report, assessment), *report.missing_settings]
    if not report.overview.capacity.holds_one:
        verdicts.append(f"Fit: {fit_text(deployment, report.overview.capacity)}")
    notes = [] if assessment.servable else [_IF_PUT_RIGHT]
    notes += [f"Expected times are {ACCURACY}.", *([_MEASURED] if deployment.rates.is_measured else [])]
    speed_note, gaps = Paragraph(prose(" ".join(notes))), top_gaps(deployment, [assessment])
    first, *others = (Paragraph(prose(each)) for each in verdicts)
    return Answers(assessment, question, [first, *_rules_at_fault(deployment, assessment), *others], speed_note, gaps)


def answer_sections(answers: Answers) -> list[Section]:
    items = [[*each.work, " ", *linked_cause(each)] for each in answers.gaps]
    return [
        Section("verdict", answers.question, answers.verdicts),
        Section("speed", SPEED_TITLE, [speed_table([answers.assessment]), answers.speed_note]),
        Section("work", WORK_TITLE, [Bullets(items) if items else paragraph(NO_GAPS)]),
    ]


def linked_cause(top: TopGap) -> Inline:
    """Returns a gap's cause. If the work is a new rule, it adds the sites that the rule could be drafted for."""
    gap = top.gap
    if gap.kind is GapKind.FUSION:
        return [*top.cause, " ", Ref("gap", ",".join(gap.to_fuse))]
    if gap.kind is GapKind.UNCOVERED and gap.cause.kind in (CauseKind.NO_RULE, CauseKind.LEGACY_PATH):
        return [*top.cause, " ", Ref("gap", gap.sites[0])]
    return top.cause


def _on_other_runs(report: Report, assessment: Assessment) -> list[str]:
    """Returns nothing if the verdict on all the runs would only repeat that on the load."""
    overview, first = report.overview, first_blocker(report.overview)
    if first and not served_up_to(overview) and first.message in [each.message for each in assessment.blockers[:1]]:
        return []
    context = overview.assessments[0].context
    where = "" if context == assessment.context else f" That is at a context of {tokens_text(context)}."
    return [overview_verdict(overview) + where]


def _rules_at_fault(deployment: Deployment, assessment: Assessment) -> list[Block]:
    """Links the rules whose kernels the engine refuses, since no gap need name them."""
    rules = [
        row.rule.id
        for blocker in assessment.blockers
        if blocker.kind in (BlockerKind.INSTRUCTION, BlockerKind.VIOLATION)
        for row in deployment.ranks[0].plan(blocker.run).sites
        if not is_placeholder(row.rule) and not set(row.sites).isdisjoint(blocker.sites)
    ]
    links = [Ref("rule", rule) for rule in dict.fromkeys(rules)]
    more = f" and {len(links) - _MOST_RULES} more." if len(links) > _MOST_RULES else "."
    return [paragraph("The refused sites run ", *joined(", ", links[:_MOST_RULES]), more)] if links else []
