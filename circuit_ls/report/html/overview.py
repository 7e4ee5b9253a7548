"""This module writes the top of the page, with the headline figures and three charts."""

from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.assessment import Assessment
from circuit_ls.planner.capacity import Capacity
from circuit_ls.planner.cost.memory import FIT_CONTEXTS
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.report import PrefillTime, Report
from circuit_ls.planner.runs import Run
from circuit_ls.report.figures import gigabytes, mark, milliseconds
from circuit_ls.report.html.markup import Markup, tag, together, tracked
from circuit_ls.report.html.memory_chart import memory_chart
from circuit_ls.report.html.roofline_chart import roofline_chart
from circuit_ls.report.html.time_chart import time_chart
from circuit_ls.report.sections.expected import ACCURACY


def headline(report: Report) -> Markup:
    cards = [
        *(_decode_card(each.run, each) for each in report.overview.assessments),
        _prefill_card(report.prefill[0]),
        _memory_card(report.overview.capacity),
        _plan_card(report.runs[0].run, report.runs[0].plan),
    ]
    basis = "measured bandwidth and peaks" if report.deployment.rates.is_measured else "datasheet peaks"
    note = tag(
        "p",
        f"Roofline figures, from {basis}{mark(report.deployment.rates.is_measured)}. Expected ones are {ACCURACY}.",
        class_="note",
    )
    return tag("section", tag("div", *cards, class_="cards"), note, id="headline")


def charts(report: Report) -> Markup:
    """Returns the charts of all steps. Radio buttons choose the one that is shown, so the page needs no script."""
    tabs, panes = [], []
    for index, step in enumerate(report.runs):
        case = _case(step.run)
        button = tag("input", type="radio", name="step", id=f"step-{index}", checked=None if index else "")
        tabs.append(tag("label", button, case))
        both = roofline_chart(report, step, case), time_chart(step, case)
        panes.append(tag("div", *both, class_=f"pane step-{index}"))
    grid = tag("div", *panes, memory_chart(report.memory), class_="charts")
    choice = tag("div", *tabs, class_="tabs", role="radiogroup", aria_label="Step")
    return tag("section", tag("h2", f"On {report.deployment.device.id}"), choice, grid, id="charts")


def _case(run: Run) -> str:
    return f"decode C={run.rows}"


def _decode_card(run: Run, step: Assessment) -> Markup:
    time = tracked(f"{_case(run)} ms", milliseconds(step.roofline_us))
    expected = tracked(f"{_case(run)} expected", f"{step.tokens_per_second:.1f}")
    return _card(
        _case(run),
        f"{step.roofline_tokens_per_second:.1f}",
        "tok/s",
        together(time, " ms a step", tag("div", "expected ", expected, " tok/s")),
    )


def _prefill_card(estimate: PrefillTime) -> Markup:
    case = f"prefill {tokens_text(estimate.tokens)}"
    rate = tracked(f"{case} tok/s", f"{estimate.tokens_per_second:.0f}")
    return _card(case, f"{estimate.time_us / 1e3:.1f}", "ms", together(rate, " tok/s"))


def _memory_card(capacity: Capacity) -> Markup:
    memory, most = capacity.fullest, capacity.most_sequences[FIT_CONTEXTS[0]]
    need, usable = gigabytes(memory.need(most or 1, FIT_CONTEXTS[0])), gigabytes(memory.usable)
    detail = together(tracked("needed GB", need), " of ", tracked("usable GB", usable), " GB")
    return _card(
        f"fits at {tokens_text(FIT_CONTEXTS[0])}",
        f"C={most}" if most else "none" if most == 0 else "any",
        "",
        detail,
        bad=most == 0,
    )


def _plan_card(run: Run, plan: Plan) -> Markup:
    detail = together(tracked("groups", str(plan.group_count)), " groups")
    if plan.placeholder_count:
        detail = together(detail, ", ", tracked("novel groups", str(plan.placeholder_count)), " with no rule")
    return _card(f"plan C={run.rows}", str(plan.launch_count), "launches", detail)


def _card(name: str, value: str, unit: str, detail: Markup, *, bad: bool = False) -> Markup:
    return tag(
        "div",
        tag("div", name, class_="name"),
        tag("div", tracked(f"{name} {unit}".strip(), value), " ", tag("small", unit), class_="value"),
        tag("div", detail, class_="detail"),
        class_="card bad" if bad else "card",
    )
