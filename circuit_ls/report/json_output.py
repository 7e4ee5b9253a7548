"""Reports and runs as JSON. The field names are public, so each is spelled out here."""

from collections.abc import Sequence

from circuit_ls.formats.records import Roofline
from circuit_ls.formats.time_constants import MEDIAN_ERROR
from circuit_ls.planner.results import (
    FIT_CONTEXTS,
    FIT_SEQUENCES,
    Audit,
    AuditFinding,
    ExpectedTime,
    GapRow,
    MemoryFit,
    PlanSummary,
    Report,
    RunResult,
    StepCost,
)
from circuit_ls.planner.runs import Run
from circuit_ls.planner.setup import Setup
from circuit_ls.report.json_text import json_text
from circuit_ls.report.sections.ranks import ranks_json

_SCHEMA = 1
_Object = dict[str, object]


def report_json(report: Report) -> str:
    given = report.inputs
    return dumped(
        violations=[_violation(*pair) for pair in report.violations],
        model=given.label,
        checkpoint=given.checkpoint,
        precision=given.precision,
        device=given.device.id,
        classes=given.chain,
        rule_files=given.rule_files,
        settings=dict(sorted(given.settings.items())),
        notes=[*report.missing_settings, *report.notes],
        kernel_sources=given.sources,
        roofline=_roofline(given.roofline, given.measured),
        estimate={"median_error": MEDIAN_ERROR, **given.constants._asdict()},
        formats=[_fields(row, "pair", "weight", "activation", "nodes", "execution") for row in report.formats],
        runs=list(map(_run, report.runs)),
        parallel=ranks_json(report.parallel),
        prefill=[_fields(one, "tokens", "tokens_per_second", time_ms=one.time_us / 1e3) for one in report.prefill],
        weight_floor={"bytes": report.weight_floor_bytes, "time_ms": report.weight_floor_us / 1e3},
        memory=_memory(report.memory) | {"degrees": [degree._asdict() for degree in report.degrees]},
        absent_kernels=[{"kernel": str(kernel), "why": why} for kernel, why in report.absent_kernels],
    )


def run_json(
    setup: Setup, result: RunResult, notes: Sequence[str], violations: Sequence[tuple[Run, AuditFinding]]
) -> str:
    model, basis = setup.model, setup.basis
    return dumped(
        violations=[_violation(*pair) for pair in violations],
        model=model.label,
        checkpoint=model.checkpoint,
        precision=model.precision,
        device=setup.device.id if setup.device else None,
        settings=dict(sorted(setup.settings.items())),
        notes=notes,
        roofline=_roofline(basis.roofline, basis.measured is not None) if basis else None,
        runs=[_run(result)],
    )


def dumped(**fields: object) -> str:
    return json_text({"schema": _SCHEMA, **fields})


def _fields(value: object, *names: str, **others: object) -> _Object:
    return {name: getattr(value, name) for name in names} | others


def _roofline(roofline: Roofline, measured: bool) -> _Object:
    return {"basis": "measured" if measured else "datasheet", **roofline._asdict()}


def _named(run: Run) -> _Object:
    return _fields(run, "mode", "rows", row_table=str(run.table) if run.table else None)


def _run(result: RunResult) -> _Object:
    routes = [
        {"id": arm.route.id, "time_ms": arm.time_us and arm.time_us / 1e3, "plan": _plan(arm.plan)}
        for arm in result.arms
    ]
    return _named(result.run) | {
        "uncovered_share": result.uncovered_share,
        "expected_us": result.expected_us,
        "plan": _plan(result.plan),
        "expected": _expected(result.expected) if result.expected else None,
        "step": _step(result.step) if result.step else None,
        "audit": _audit(result.audit) if result.audit else None,
        "routes": routes,
    }


def _plan(plan: PlanSummary) -> _Object:
    counts = ("groups", "placeholders", "launches", "copies", "fused_edges", "materialized_edges", "materialized_bytes")
    sites = [
        _fields(site, "label", "rule", "emitter", "groups", "launches", kernels=list(map(str, site.kernels)))
        for site in plan.sites
    ]
    refused = [_fields(refusal, "rule", "kind", "reason") for refusal in plan.refusals]
    return _fields(plan, "digest", *counts, sites=sites, refused=refused)


def _expected(expected: ExpectedTime) -> _Object:
    facts = ("sites", "rule", "groups", "launches", "loops", "on_cuda_cores")
    groups = [_fields(group, *facts, time_ms=group.time_us / 1e3) for group in expected.groups]
    return {"time_ms": expected.time_us / 1e3, "groups": groups}


def _step(step: StepCost) -> _Object:
    fallbacks = [
        _fields(loop, "layer_kind", "share", "sites", "rules", added_ms=loop.added_us / 1e3) for loop in step.fallbacks
    ]
    gaps = list(map(_gap, step.gaps))
    return _fields(step, "tokens_per_second", time_ms=step.time_us / 1e3, gaps=gaps, fallbacks=fallbacks)


def _gap(row: GapRow) -> _Object:
    weight, activation = row.formats or (None, None)
    return _fields(row, "site", "op", weight=weight, activation=activation) | {
        **_fields(row, "execution", "nodes", "share", "bytes", "flops", "peak", time_ms=row.time_us / 1e3),
        "class": row.gap_class.value,
        **_fields(row, "family", "rule", "unit", kernels=list(map(str, row.kernels))),
        "differs": [{"param": name, "family": family, "node": node} for name, family, node in row.differences],
    }


def _audit(audit: Audit) -> _Object:
    findings = {name: list(map(_finding, getattr(audit, name))) for name in ("gaps", "exempted", "violations")}
    return _fields(audit, "covered", "on_tensor_cores", **findings)


def _finding(finding: AuditFinding) -> _Object:
    number = None if finding.exemption is None else finding.exemption + 1
    kernels = list(map(str, finding.kernels))
    return _fields(finding, "site", "op", "weight", "rule", "unit", kernels=kernels, exemption=number)


def _violation(run: Run, finding: AuditFinding) -> _Object:
    return _named(run) | _finding(finding)


def _memory(fit: MemoryFit) -> _Object:
    return {
        "visible_bytes": fit.visible,
        "usable_bytes": fit.usable,
        "weight_bytes": fit.weights,
        "kv_bytes_per_token": fit.kv_per_token,
        "state_bytes_per_sequence": fit.state_per_sequence,
        "capacity": [{"context": context, "most_sequences": fit.capacity(context)} for context in FIT_CONTEXTS],
        "fit": [
            {
                "sequences": count,
                "context": context,
                "bytes": fit.need(count, context),
                "fits": fit.fits(count, context),
                "devices": fit.devices_needed(count, context),
            }
            for context in FIT_CONTEXTS
            for count in FIT_SEQUENCES
        ],
    }
