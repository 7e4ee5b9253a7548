"""This module writes the three answers at the top of the page, which fit a half-width panel without scrolling."""

from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.assessment import Assessment
from circuit_ls.report.answers import SPEED_TITLE, WORK_TITLE, Answers, linked_cause
from circuit_ls.report.document import Paragraph
from circuit_ls.report.figures import milliseconds
from circuit_ls.report.html.markup import Markup, tag, together, tracked
from circuit_ls.report.html.sections import render_blocks
from circuit_ls.report.sections.expected import capacity_text
from circuit_ls.report.top_gaps import NO_GAPS, TopGap


def first_screen(answers: Answers) -> Markup:
    """Returns the top of the page. A refused load's speed is small and grey, because no server would reach it."""
    tone = "served" if answers.assessment.servable else "refused"
    verdicts = tag("div", render_blocks("verdict", answers.verdicts), class_="verdict")
    note = tag("div", render_blocks("speed", [answers.speed_note]), class_="note")
    work = tag("ol", *map(_gap, answers.gaps)) if answers.gaps else tag("p", NO_GAPS)
    return tag(
        "div",
        tag("section", tag("h2", answers.question), verdicts, id="verdict"),
        tag("section", tag("h2", SPEED_TITLE), _cards(answers.assessment), note, id="speed"),
        tag("section", tag("h2", WORK_TITLE), work, id="work"),
        id="answers",
        class_=tone,
    )


def _cards(assessment: Assessment) -> Markup:
    per_user = together(tracked("tok/s per user", f"{assessment.tokens_per_second_per_user:.1f}"), " tok/s per user")
    ceiling = together("ceiling ", tracked("ceiling", f"{assessment.roofline_tokens_per_second:.1f}"))
    each = together(f"of {tokens_text(assessment.context)} tokens each")
    return tag(
        "div",
        _card("expected speed", f"{assessment.tokens_per_second:.1f}", "tok/s", ceiling),
        _card("expected step", milliseconds(assessment.expected_us), "ms", per_user),
        _card("sequences that fit", capacity_text(assessment.most_sequences), "", each, is_bad=not assessment.fits),
        class_="cards",
    )


def _card(name: str, value: str, unit: str, detail: Markup, *, is_bad: bool = False) -> Markup:
    return tag(
        "div",
        tag("div", name, class_="name"),
        tag("div", tracked(name, value), " ", tag("small", unit), class_="value"),
        tag("div", detail, class_="detail"),
        class_="card bad" if is_bad else "card",
    )


def _gap(top: TopGap) -> Markup:
    return tag("li", render_blocks(f"work {top.gap.key}", [Paragraph(top.work), Paragraph(linked_cause(top))]))
