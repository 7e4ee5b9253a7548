"""This module reports the engine's figures: roofline estimates, runtime routes, memory fit and per-row loops."""

from collections.abc import Iterable

from circuit_ls.formats.records import Route
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.cost.memory import FIT_CONTEXTS, FIT_SEQUENCES
from circuit_ls.planner.report import Report
from circuit_ls.planner.runs import Run
from circuit_ls.report.document import (
    Block,
    Bullets,
    CodeSpan,
    Inline,
    Paragraph,
    Ref,
    Section,
    Span,
    joined,
    paragraph,
    table,
)
from circuit_ls.report.figures import gigabytes, mark, milliseconds, percent, shortest


def roofline(report: Report) -> Section:
    basis, bandwidth = mark(report.deployment.rates.is_measured), report.deployment.rates.roofline.dram_gbps
    lead = paragraph(
        "A node takes the longer of ",
        CodeSpan("bytes / bandwidth"),
        " and ",
        CodeSpan("FLOPs / peak"),
        ", once per row if it loops, and a step is the sum of its nodes. This assumes that launches are free, that a "
        "step gives each sequence one token, and the context length named under Inputs. Launches make a real step "
        "slower; speculation or a shorter context makes a server faster.",
    )
    rows = [
        (_case(result.run) + basis, milliseconds(result.roofline.time_us), f"{result.roofline.tokens_per_second:.1f}")
        for result in report.runs
    ]
    rows += [
        (f"prefill {tokens_text(one.tokens)}{basis}", milliseconds(one.time_us, 1), f"{one.tokens_per_second:.0f}")
        for one in report.prefill
    ]
    floor = paragraph(
        f"Weight floor at C=1: a step reads {gigabytes(report.weight_floor_bytes)} GB of weights, which takes "
        f"{milliseconds(report.weight_floor_us)} ms at {shortest(bandwidth)} GB/s{basis}."
    )
    return Section("roofline", "Roofline estimates", [lead, table("case | time (ms): | tok/s:", rows), floor])


def routes(report: Report) -> Section | None:
    taken = {arm.route.id: arm.route for result in report.runs for arm in result.plan.arms if arm.route}
    if not taken:
        return None
    lead = paragraph(
        "While it serves, the engine may leave the primary plan by one of these routes. The estimates above are "
        f"for the primary plan; here each route's arm is shown beside it{mark(report.deployment.rates.is_measured)}."
    )
    rows: list[list[Span | Inline]] = [
        [
            _case(result.run),
            Ref("rule", arm.route.id, code=True),
            milliseconds(result.roofline.time_us),
            milliseconds(arm_us),
            str(result.plan.launch_count),
            str(arm.launch_count),
            _rules(arm.rules.keys() - result.plan.rules.keys()),
            _rules(result.plan.rules.keys() - arm.rules.keys()),
        ]
        for result in report.runs
        for arm, arm_us in zip(result.plan.arms, result.arm_times_us, strict=True)
        if arm.route
    ]
    header = "case | route | time (ms): | route time (ms): | launches: | route launches: | route runs | instead of"
    bullets = Bullets([[*route_spans(route), "."] for route in taken.values()])
    return Section("routes", "Runtime routes", [lead, bullets, table(header, rows, key_columns=2)])


def route_spans(route: Route) -> Inline:
    settings = joined(", ", (CodeSpan(f"{key}={value}") for key, value in sorted(route.plans_as.items())))
    return [Ref("rule", route.id, code=True), f": when {route.why}; planned as ", *settings, f" ({route.cite})"]


def memory(report: Report) -> Section:
    fit, device = report.memory, report.deployment.device
    lead = paragraph(
        f"A plan may use {gigabytes(fit.usable)} GB: the {gigabytes(fit.visible)} GB that are visible x "
        f"{shortest(device.usable_fraction)} ({device.usable_why}). The weights take {gigabytes(fit.weights)} GB with "
        f"the embedding in BF16, the KV cache {fit.kv_per_token:.0f} bytes a token, and the recurrent state "
        f"{fit.state_per_sequence / 1e6:.1f} MB a sequence. Activations, workspaces, convolution windows and the "
        "CUDA context come on top."
    )
    rows = [[str(count)] for count in FIT_SEQUENCES]
    for row, count in zip(rows, FIT_SEQUENCES, strict=True):
        for context in FIT_CONTEXTS:
            row += [gigabytes(fit.need(count, context)), "yes" if fit.fits(count, context) else "no"]
    header = "C:" + "".join(f" | {tokens_text(context)} GB: | fits" for context in FIT_CONTEXTS)
    advice = [_advice(report, count) for count in fit.advised()]
    return Section("memory", "Memory fit", [lead, table(header, rows), *advice])


def fallbacks(report: Report) -> Section:
    lead = paragraph(
        "These sites run once for each row, because their rule repeats or a ",
        CodeSpan("[[legacy_path]]"),
        f" loops over sequences. The added time{mark(report.deployment.rates.is_measured)} is what a batched "
        "launch would save; the estimates contain it.",
    )
    rows: list[list[Span | Inline]] = [
        [
            str(result.run),
            loop.layer_kind or "prologue/epilogue",
            milliseconds(loop.added_us),
            percent(loop.share),
            ", ".join(loop.sites),
            joined(", ", (Ref("rule", name) if name in result.plan.rules else name for name in loop.rules)),
        ]
        for result in report.runs
        for loop in result.roofline.loops
    ]
    header = "run | layer kind | added (ms): | share: | sites | rules"
    body: Block = table(header, rows, key_columns=2) if rows else paragraph("None.")
    return Section("fallbacks", "Multi-row fallbacks", [lead, body])


def _advice(report: Report, count: int) -> Paragraph:
    fit, context = report.memory, FIT_CONTEXTS[0]
    need = fit.need(count, context)
    larger = joined(" / ", (Ref("device", name) for name, usable in report.usable_by_device.items() if usable >= need))
    return paragraph(
        f"C={count} at {tokens_text(context)} does not fit: it takes {gigabytes(need)} GB where "
        f"{gigabytes(fit.usable)} GB are usable. Use TP={fit.devices_needed(count)} on {report.deployment.device.id}",
        *([", or one ", *larger, "."] if larger else ["; no device of the registry holds it alone."]),
    )


def _rules(ids: Iterable[str]) -> Inline:
    spans = (CodeSpan(id) if id.startswith("novel.") else Ref("rule", id, code=True) for id in sorted(ids))
    return joined(", ", spans)


def _case(run: Run) -> str:
    return f"decode C={run.rows} ({run})"
