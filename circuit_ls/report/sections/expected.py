"""This module reports our own figures: the expected time of each step, and how many sequences fit."""

from collections.abc import Sequence

from circuit_ls.formats.layout import CONFIG_PATH
from circuit_ls.formats.time_constants import MEDIAN_ERROR
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.assessment import WorkableDegree
from circuit_ls.planner.cost.memory import FIT_CONTEXTS, MemoryFit
from circuit_ls.planner.report import CostedPlan, Report
from circuit_ls.report.document import DataTable, Paragraph, Section, paragraph, table
from circuit_ls.report.figures import SERVING_MODES, case_name, milliseconds, shortest
from circuit_ls.report.sections.coverage import share_without_rule

ACCURACY = f"estimates, with a median error of {MEDIAN_ERROR:.0%} on measured runs of other engines"


def expected_time(report: Report) -> Section:
    given, constants = report.deployment.rates, report.deployment.rates.constants
    rates = (
        f"{100 * constants.bandwidth_efficiency:.0f}% of the roofline's bandwidth, "
        f"{100 * constants.compute_efficiency:.0f}% of its peaks and {shortest(constants.launch_us)} µs a launch"
    )
    own = f" {CONFIG_PATH} sets {', '.join(given.overridden)}." if given.overridden else ""
    lead = paragraph(
        f"These are {ACCURACY}. Each fused group is timed on the unit that it uses, at {rates}.{own} A step gives each "
        f"sequence one token, at a context of {tokens_text(given.roofline.context_tokens)}. A placeholder counts as "
        "one batched launch, so a step with no rule for some site shows what it could take once it has one."
    )
    return Section("expected", "Expected time", [lead, speed_table(report.runs)])


def speed_table(results: Sequence[CostedPlan]) -> DataTable:
    rows = [
        [
            case_name(result.run),
            share_without_rule(result),
            milliseconds(result.expected.time_us),
            f"{result.run.rows * 1e6 / result.expected.time_us:.1f}",
            f"{1e6 / result.expected.time_us:.1f}" if result.run.mode in SERVING_MODES else "-",
            milliseconds(result.roofline.time_us),
        ]
        for result in results
    ]
    return table("step | no rule: | expected (ms): | tok/s: | per user: | roofline (ms):", rows)


def capacity(report: Report) -> Section:
    lead = paragraph(f"By the figures above, {sequences_that_fit(report.memory)}.")
    return Section("capacity", "Capacity", [lead, *(degree_advice(degree) for degree in report.degrees)])


def sequences_that_fit(memory: MemoryFit) -> str:
    if memory.weights > memory.usable:
        return "the weights alone do not fit"
    first, second = (f"{capacity_text(memory.capacity(context))} at {tokens_text(context)}" for context in FIT_CONTEXTS)
    return f"the most sequences that fit are {first} and {second}"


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
