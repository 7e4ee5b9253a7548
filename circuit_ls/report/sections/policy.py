"""This module reports the tensor-core policy, and whether the plans meet it."""

import re
from collections.abc import Sequence

from circuit_ls.formats.layout import hardware_path
from circuit_ls.formats.records import Exemption, Requirement
from circuit_ls.formats.vocabulary import MODES
from circuit_ls.planner.fusion.audit import OffTensorCores
from circuit_ls.planner.report import Report
from circuit_ls.planner.runs import Run
from circuit_ls.report.document import Block, CodeSpan, Inline, Ref, Section, Span, joined, paragraph, table

_FORMAT_ORDER = ("bf16", "f32", "i32", "fp8/tensor", "fp8/token", "fp8/channel", "fp8/g", "fp8/block", "nvfp4", "mxfp4")
_FINDING_COLUMNS = "run | site | op | weight"


def violations(found: Sequence[tuple[Run, OffTensorCores]], class_name: str) -> Section | None:
    if not found:
        return None
    lead = paragraph(
        f"The engine refuses these plans. The policy in {hardware_path(class_name)} wants the sites below on "
        "tensor cores, and no exemption excuses them. Give each a tensor-core kernel, or add an exemption."
    )
    rows = [[*_placed(run, finding), Ref("rule", finding.rule or "")] for run, finding in found]
    listed = table(f"{_FINDING_COLUMNS} | unit | kernels | rule", rows, key_columns=4)
    return Section("violations", "Tensor-core violations", [lead, listed])


def violation_line(run: Run, finding: OffTensorCores) -> str:
    kernels = " + ".join(map(str, finding.kernels)) or "no kernel"
    return f"{run}: {finding.site} runs on {finding.unit} ({kernels}, rule {finding.rule}), and no exemption excuses it"


def policy(report: Report) -> Section:
    return Section("policy", "Tensor-core policy", _policy_blocks(report))


def _policy_blocks(report: Report) -> list[Block]:
    stated, path = report.deployment.hardware.policy, hardware_path(report.deployment.class_name)
    name = CodeSpan("[tensor_core_policy]")
    if stated is None:
        return [paragraph("There is no ", name, f" in {path}, so any op may run on any unit.")]
    audits = [(result.run, result.audit) for result in report.runs if result.audit]
    counts = [map(str, (run, audit.covered, audit.on_tensor_cores, len(audit.exempted))) for run, audit in audits]
    blocks: list[Block] = [
        paragraph("The ", name, f" of {path} wants these ops on tensor cores, except where an exemption applies."),
        table("ops | modes | from rows: | weights", map(_requirement, stated.requirements), key_columns=2),
        table("run | covered nodes: | on tensor cores: | exempted sites:", counts),
    ]
    if gaps := [_named(run, finding) for run, audit in audits for finding in audit.gaps]:
        lead = paragraph("The policy also covers these sites, for which no rule plans a kernel yet:")
        blocks += [lead, table(_FINDING_COLUMNS, gaps, key_columns=4)]
    exempted = [
        [*_placed(run, finding), f"#{finding.exemption + 1} {stated.exemptions[finding.exemption].kind}"]
        for run, audit in audits
        for finding in audit.exempted
        if finding.exemption is not None
    ]
    if not exempted:
        return [*blocks, paragraph("These plans use no exemption.")]
    return [
        *blocks,
        paragraph("These sites are off tensor cores, each excused by one of the exemptions that follow:"),
        table(f"{_FINDING_COLUMNS} | unit | kernels | exemption", exempted, key_columns=6),
        table("#: | kind | ops | rows | reason", [_exemption(*pair) for pair in enumerate(stated.exemptions, 1)]),
    ]


def _requirement(wanted: Requirement) -> list[str]:
    modes = [mode for mode in MODES if mode in wanted.modes]
    weights = ["any"] if wanted.weights is None else sorted(set(wanted.weights), key=_format_order)
    return [", ".join(wanted.ops), ", ".join(modes), str(wanted.min_rows), ", ".join(weights)]


def _format_order(format: str) -> list[int]:
    kind = next(rank for rank, prefix in enumerate(_FORMAT_ORDER) if format.startswith(prefix))
    return [kind, *map(int, re.findall(r"[0-9]+", format))]


def _exemption(number: int, exemption: Exemption) -> list[str]:
    evidence = f" (evidence: {exemption.evidence})" if exemption.evidence else ""
    rows = f"{exemption.rows.lo}-{exemption.rows.hi}"
    return [str(number), exemption.kind, ", ".join(exemption.ops), rows, exemption.reason + evidence]


def _named(run: Run, finding: OffTensorCores) -> list[Span | Inline]:
    return [str(run), CodeSpan(finding.site), finding.op, finding.weight or "-"]


def _placed(run: Run, finding: OffTensorCores) -> list[Span | Inline]:
    kernels = joined(" + ", (CodeSpan(str(kernel)) for kernel in finding.kernels))
    return [*_named(run, finding), finding.unit or "-", kernels or "-"]
