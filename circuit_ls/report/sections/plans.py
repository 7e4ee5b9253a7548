"""This module reports what runs where: the fused plan, the gap reports, and the kernels that the device lacks."""

from circuit_ls.planner.cost.gap_report import GapRow, share_of
from circuit_ls.planner.fusion.grouping import is_placeholder, runs_on
from circuit_ls.planner.fusion.plan import SiteGroups
from circuit_ls.planner.kernels.classification import GapClass
from circuit_ls.planner.report import CostedPlan, Report
from circuit_ls.report.document import Block, CodeSpan, Inline, Ref, Section, Span, joined, paragraph, prose, table
from circuit_ls.report.figures import mark, milliseconds, percent
from circuit_ls.report.sections.inputs import command

_SHARES = {
    "shared and measured on this class": GapClass.SHARED,
    "shared but unmeasured": GapClass.UNMEASURED,
    "parameterisation": GapClass.PARAMETERIZATION,
    "policy variant": GapClass.POLICY_VARIANT,
    "novel": GapClass.NOVEL,
}


def fused_plan(report: Report) -> Section:
    run, plan = report.runs[0].run, report.runs[0].plan
    lead = paragraph(
        f"The plan with digest {plan.digest} has {plan.group_count} groups, {plan.launch_count} launches, "
        f"{plan.fused_edge_count} fused edges and {plan.placeholder_count} placeholder groups. ",
        CodeSpan(f"{command(report.deployment)} --format plan"),
        " prints every group.",
    )
    refusals = [
        paragraph("Rule ", Ref("rule", refusal.rule, code=True), " is refused: ", *prose(refusal.reason), ".")
        for refusal in plan.refusals
    ]
    rows: list[list[Span]] = [
        [site.label, runs_on(site.rule), rule_span(site), str(site.groups)] for site in plan.sites
    ]
    return Section("plan", f"Fused plan: {run}", [lead, *refusals, table("site | kernels | rule | groups:", rows)])


def rule_span(site: SiteGroups) -> Span:
    return site.rule.id if is_placeholder(site.rule) else Ref("rule", site.rule.id)


def gaps(step: CostedPlan, measured: bool) -> Section:
    run = step.run
    shares = ", ".join(f"{name} {percent(share_of(step.gaps, gap_class))}" for name, gap_class in _SHARES.items())
    lead = paragraph(f"A step takes {milliseconds(step.roofline.time_us)} ms{mark(measured)}. Of that time: {shares}.")
    header = "site | op | formats | execution | n: | share: | class | family | detail"
    return Section(f"gaps-{run.rows}", f"Gap report: {run}", [lead, table(header, map(_gap, step.gaps), key_columns=3)])


def absent_kernels(report: Report) -> Section:
    lead = paragraph(
        "Rules that suit this model and its settings name these kernels, and the class would have to add them."
    )
    rows: list[list[Span | Inline]] = [[str(kernel), prose(why)] for kernel, why in report.absent_kernels]
    body: Block = table("kernel | why", rows) if rows else paragraph("None.")
    return Section("absent", "Rule kernels this device cannot run", [lead, body])


def _gap(row: GapRow) -> list[Span | Inline]:
    differences = ", ".join(f"{name} {family}->{node}" for name, family, node in row.differences)
    return [
        row.site if row.rule else Ref("gap", row.site),
        row.op,
        " x ".join(row.formats) if row.formats else "-",
        row.execution or "-",
        str(row.nodes),
        percent(row.share),
        row.gap_class.value,
        Ref("family", row.family) if row.family else "-",
        [*_detail(row), f"; differs: {differences}" if differences else ""],
    ]


def _detail(row: GapRow) -> Inline:
    if row.rule:
        kernels = " + ".join(map(str, row.rule.kernels)) or f"({row.rule.emitter} emitter)"
        unit = f" compute={row.unit}" if row.unit else ""
        return [f"{kernels} rule=", Ref("rule", row.rule.id), unit, "" if row.family else "; in no family for this op"]
    if row.family:
        return ["no rule; the op is implemented by ", Ref("family", row.family, code=True)]
    if row.one_row_families:
        families = joined(", ", (Ref("family", family) for family in row.one_row_families))
        return ["no rule; a launch of ", *families, " takes one row only"]
    return ["no rule, and no family on this device has the op"]
