"""This module reports our own figures: the expected time of each step, and how many sequences fit."""

from collections.abc import Sequence

from circuit_ls.formats.layout import CONFIG_PATH
from circuit_ls.formats.time_constants import MEDIAN_ERROR
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.assessment import Assessment
from circuit_ls.planner.capacity import Capacity, WorkableDegree, degree_for_one
from circuit_ls.planner.cost.memory import FIT_CONTEXTS
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.report import Report
from circuit_ls.planner.runs import PREFILL_MODES
from circuit_ls.report.document import DataTable, Paragraph, Section, paragraph, table
from circuit_ls.report.figures import SERVING_MODES, case_name, gigabytes, milliseconds, shortest
from circuit_ls.report.sections.coverage import share_without_rule

ACCURACY = f"estimates, with a median error of {MEDIAN_ERROR:.1%} on measured runs that the fit has not seen"


def expected_time(report: Report) -> Section:
    given, constants = report.deployment.rates, report.deployment.rates.constants
    rates = (
        f"{100 * constants.bandwidth_efficiency:.0f}% of the roofline's bandwidth, "
        f"{100 * constants.compute_efficiency:.0f}% of its peaks and {shortest(constants.launch_us)} µs a launch"
    )
    ranks = report.overview.capacity.ranks
    own = f" {CONFIG_PATH} sets {', '.join(given.overridden)}." if given.overridden else ""
    lead = paragraph(
        f"These are {ACCURACY}. Each fused group is timed on the unit that it uses, at {rates}.{own} A step gives each "
        f"sequence one token, at a context of {tokens_text(given.roofline.context_tokens)}. A placeholder counts as "
        "one batched launch, so a step with no rule for some site shows what it could take once it has one."
        + (f" The times are those of the slowest of the recipe's {ranks} ranks." if ranks > 1 else "")
    )
    return Section("expected", "Expected time", [lead, speed_table(report.overview.assessments)])


def speed_table(assessments: Sequence[Assessment]) -> DataTable:
    rows = [
        [
            case_name(each.run),
            share_without_rule(each),
            milliseconds(each.expected_us),
            # How many of its rows a verify or a draft yields depends on the acceptance, which is never assumed.
            f"{each.tokens_per_second:.1f}" if each.run.mode in (*SERVING_MODES, *PREFILL_MODES) else "-",
            f"{each.tokens_per_second_per_user:.1f}" if each.run.mode in SERVING_MODES else "-",
            milliseconds(each.roofline_us),
            "serves" if each.servable else "refuses",
        ]
        for each in assessments
    ]
    return table("step | no rule: | expected (ms): | tok/s: | per user: | roofline (ms): | engine", rows)


def capacity(report: Report) -> Section:
    found = report.overview.capacity
    lead = paragraph(f"In true sizes, which may differ from those above: {fit_text(report.deployment, found)}")
    advice = [degree_advice(degree) for degree in report.degrees if found.ranks == 1]
    return Section("capacity", "Capacity", [lead, *advice])


def fit_text(deployment: Deployment, found: Capacity) -> str:
    fullest = found.fullest
    where = f" on the fullest of {found.ranks} ranks" if found.ranks > 1 else ""
    weights = f"{gigabytes(fullest.weights)} GB of weights in {gigabytes(fullest.usable)} GB{where}"
    if found.holds_one:
        first, second = (f"{capacity_text(most)} at {tokens_text(size)}" for size, most in found.most_sequences.items())
        return f"{weights}; the most sequences that fit are {first} and {second}."
    reason = "the weights alone do not fit" if fullest.weights > fullest.usable else "not even one sequence fits"
    degree = degree_for_one(deployment, found)
    return f"{weights}; {reason}. {f'TP={degree} is workable' if degree else 'No TP degree is workable'}."


def capacity_text(sequences: int | None) -> str:
    return "any number" if sequences is None else str(sequences)


def degree_advice(degree: WorkableDegree) -> Paragraph:
    case = f"For C={degree.sequences} at {tokens_text(FIT_CONTEXTS[0])}"
    if degree.workable == degree.by_memory:
        return paragraph(f"{case}, TP={degree.workable} is workable: the model can be split that way, and it fits.")
    facts = [f"{case}, the advice of TP={degree.by_memory} only divides the memory."]
    if degree.allowed is None:
        facts.append("The model cannot be split over that many devices or more.")
    elif degree.allowed == degree.workable:
        facts.append(f"The next workable degree is TP={degree.workable}.")
    else:
        facts.append(f"The model can be split at TP={degree.allowed}, but each device keeps a copy of some parts, so")
        facts.append(f"it takes TP={degree.workable} to fit." if degree.workable else "it fits at no degree.")
    return paragraph(" ".join(facts))
