"""This module writes reports and runs as JSON. The field names are public, so each is written out here."""

from collections.abc import Sequence

from circuit_ls.formats.time_constants import MEDIAN_ERROR
from circuit_ls.planner.assessment import Assessment, Load, assess
from circuit_ls.planner.capacity import Capacity
from circuit_ls.planner.cost.execution import format_rows
from circuit_ls.planner.cost.expected import ExpectedTime
from circuit_ls.planner.cost.gap_report import GapRow
from circuit_ls.planner.cost.memory import FIT_CONTEXTS, FIT_SEQUENCES, MemoryFit
from circuit_ls.planner.cost.rates import Rates
from circuit_ls.planner.deployment import Deployment, ModelOnClass
from circuit_ls.planner.fusion.audit import Audit, OffTensorCores
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.report import CostedPlan, Report, costed_plan
from circuit_ls.planner.runs import Job, Run
from circuit_ls.report.json_text import json_text
from circuit_ls.report.sections.ranks import ranks_json
from circuit_ls.report.serving import serving_fields

_SCHEMA = 1
_JOB_FIELDS = ("model", "device", "mode", "rows", "row_table", "rank", "precision")
_Object = dict[str, object]


def report_json(report: Report) -> str:
    deployment = report.deployment
    model, project = deployment.model, deployment.project
    formats = format_rows(deployment.executions)
    return dumped(
        **serving_fields(report.overview.blockers),
        violations=[_violation(*pair) for pair in report.violations],
        model=model.label,
        checkpoint=model.checkpoint,
        precision=model.precision,
        device=deployment.device.id,
        classes=project.planning_chain(deployment.class_name),
        rule_files=project.rule_set(deployment.class_name).files,
        settings=dict(sorted(deployment.settings.items())),
        notes=[*report.missing_settings, *report.notes],
        kernel_sources=deployment.kernels.describe(),
        roofline=_roofline(deployment.rates),
        estimate={"median_error": MEDIAN_ERROR, **deployment.rates.constants._asdict()},
        formats=[_fields(row, "pair", "weight", "activation", "nodes", "execution") for row in formats],
        runs=[_run(each.plan, each) for each in report.runs],
        loads=list(map(assessment_fields, report.overview.assessments)),
        parallel=ranks_json(report),
        prefill=[_fields(one, "tokens", "tokens_per_second", time_ms=one.time_us / 1e3) for one in report.prefill],
        weight_floor={"bytes": report.weight_floor_bytes, "time_ms": report.weight_floor_us / 1e3},
        memory=_memory(report.memory, report.overview.capacity)
        | {"degrees": [degree._asdict() for degree in report.degrees]},
        absent_kernels=[{"kernel": str(kernel), "why": why} for kernel, why in report.absent_kernels],
    )


def run_json(planned: ModelOnClass, run: Run, notes: Sequence[str]) -> str:
    """Returns one run as JSON. An offline plan has no device and no cost, so those fields are null."""
    model, deployment = planned.model, planned if isinstance(planned, Deployment) else None
    costed = costed_plan(deployment, run) if deployment else None
    return dumped(
        **serving_fields(assess(deployment, Load(run)).blockers if deployment else ()),
        violations=[_violation(run, each) for each in costed.violations] if costed else [],
        model=model.label,
        checkpoint=model.checkpoint,
        precision=model.precision,
        device=deployment and deployment.device.id,
        settings=dict(sorted(planned.settings.items())),
        notes=notes,
        roofline=deployment and _roofline(deployment.rates),
        runs=[_run(planned.plan(run), costed)],
    )


def assessment_fields(assessment: Assessment) -> _Object:
    return {
        "device": assessment.device.id,
        "tp": assessment.ranks,
        "concurrency": assessment.concurrency,
        "context": assessment.context,
        **serving_fields(assessment.blockers),
        "roofline_ms": assessment.roofline_us / 1e3,
        "expected_ms": assessment.expected_us / 1e3,
        "tokens_per_second": assessment.tokens_per_second,
        "tokens_per_second_per_user": assessment.tokens_per_second_per_user,
        "uncovered_share": assessment.uncovered_share,
        "weight_bytes": round(assessment.weight_bytes),
        "kv_bytes_per_token": round(assessment.kv_bytes_per_token),
        "fits": assessment.fits,
        "most_sequences": assessment.most_sequences,
    }


def dumped(**fields: object) -> str:
    return json_text({"schema": _SCHEMA, **fields})


def _fields(value: object, *names: str, **others: object) -> _Object:
    return {name: getattr(value, name) for name in names} | others


def _roofline(rates: Rates) -> _Object:
    return {"basis": "measured" if rates.is_measured else "datasheet", **rates.roofline._asdict()}


def _named(run: Run) -> _Object:
    return _fields(run, "mode", "rows", row_table=str(run.table) if run.table else None)


def _run(plan: Plan, costed: CostedPlan | None) -> _Object:
    routes = [
        {"id": arm.route and arm.route.id, "time_ms": costed and costed.arm_times_us[at] / 1e3, "plan": _plan(arm)}
        for at, arm in enumerate(plan.arms)
    ]
    return _named(plan.run) | {
        "uncovered_share": costed.roofline.uncovered_share if costed else 0.0,
        "expected_us": costed and costed.expected.time_us,
        "plan": _plan(plan),
        "expected": costed and _expected(costed.expected),
        "step": costed and _step(costed),
        "audit": _audit(costed.audit) if costed and costed.audit else None,
        "routes": routes,
    }


def _plan(plan: Plan) -> _Object:
    sites = [
        {
            "label": site.label,
            "rule": site.rule.id,
            "emitter": site.rule.emitter,
            "groups": site.groups,
            "launches": site.launches,
            "kernels": list(map(str, site.rule.kernels)),
        }
        for site in plan.sites
    ]
    return {
        "digest": plan.digest,
        "groups": plan.group_count,
        "placeholders": plan.placeholder_count,
        "launches": plan.launch_count,
        "copies": plan.copy_count,
        "fused_edges": plan.fused_edge_count,
        "materialized_edges": plan.materialized_edge_count,
        "materialized_bytes": plan.materialized_bytes,
        "sites": sites,
        "refused": [_fields(refusal, "rule", "kind", "reason") for refusal in plan.refusals],
    }


def _expected(expected: ExpectedTime) -> _Object:
    facts = ("sites", "rule", "groups", "launches", "loops", "on_cuda_cores")
    groups = [_fields(group, *facts, time_ms=group.time_us / 1e3) for group in expected.groups]
    return {"time_ms": expected.time_us / 1e3, "groups": groups}


def _step(costed: CostedPlan) -> _Object:
    step = costed.roofline
    fallbacks = [
        _fields(loop, "layer_kind", "share", "sites", "rules", added_ms=loop.added_us / 1e3) for loop in step.loops
    ]
    gaps = list(map(_gap, costed.gaps))
    return _fields(step, "tokens_per_second", time_ms=step.time_us / 1e3, gaps=gaps, fallbacks=fallbacks)


def _gap(row: GapRow) -> _Object:
    weight, activation = row.formats or (None, None)
    return _fields(row, "site", "op", weight=weight, activation=activation) | {
        **_fields(row, "execution", "nodes", "share", "bytes", "flops", "peak", time_ms=row.time_us / 1e3),
        "class": row.gap_class.value,
        "family": row.family,
        "rule": row.rule and row.rule.id,
        "unit": row.unit,
        "kernels": list(map(str, row.rule.kernels)) if row.rule else [],
        "differs": [{"param": name, "family": family, "node": node} for name, family, node in row.differences],
    }


def _audit(audit: Audit) -> _Object:
    findings = {name: list(map(_finding, getattr(audit, name))) for name in ("gaps", "exempted", "violations")}
    return _fields(audit, "covered", "on_tensor_cores", **findings)


def _finding(finding: OffTensorCores) -> _Object:
    number = None if finding.exemption is None else finding.exemption + 1
    kernels = list(map(str, finding.kernels))
    return _fields(finding, "site", "op", "weight", "rule", "unit", kernels=kernels, exemption=number)


def _violation(run: Run, finding: OffTensorCores) -> _Object:
    return _named(run) | _finding(finding)


def _memory(fit: MemoryFit, capacity: Capacity) -> _Object:
    return {
        "visible_bytes": fit.visible,
        "usable_bytes": fit.usable,
        "weight_bytes": fit.weights,
        "kv_bytes_per_token": fit.kv_per_token,
        "state_bytes_per_sequence": fit.state_per_sequence,
        "capacity": [{"context": context, "most_sequences": most} for context, most in capacity.most_sequences.items()],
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


def job_fields(job: Job | None) -> dict[str, object]:
    if job is None:
        return dict.fromkeys(_JOB_FIELDS)
    mode, rows, table = job.run
    return dict(
        zip(
            _JOB_FIELDS,
            (job.model.id, job.device, mode, rows, table and str(table), job.rank, job.model.precision),
            strict=True,
        )
    )
