"""Gathers a model's results on one device into its report."""

from math import isfinite

from circuit_ls.formats.records import Device, Element, Kernel
from circuit_ls.model.graph import DRAFT, MAIN
from circuit_ls.model.settings import on_class
from circuit_ls.planner.cost.execution import format_rows, fp4_costing
from circuit_ls.planner.cost.memory import workable_degree
from circuit_ls.planner.fusion.matching import misfit
from circuit_ls.planner.fusion.selection import Settings, holds
from circuit_ls.planner.model_planner import ModelPlanner
from circuit_ls.planner.ranks import ParallelPlans, parallel_plans
from circuit_ls.planner.results import FIT_CONTEXTS, Inputs, Report
from circuit_ls.planner.runs import REPORT_RUNS
from circuit_ls.planner.setup import Setup
from circuit_ls.project.snapshot import Project


def report_of(planning: ModelPlanner) -> Report:
    project, setup, device = planning.project, planning.setup, planning.device
    runs, costs = tuple(map(planning.result, REPORT_RUNS)), setup.costs(setup.settings)
    memory, kernels, absences = costs.memory(device), _suitable_kernels(setup), setup.available.absences
    parallel = parallel_plans(planning)
    return Report(
        inputs=_inputs(project, setup, device),
        missing_settings=_missing_settings(planning, parallel),
        notes=(*planning.notes(REPORT_RUNS), *planning.source_notes(kernels)),
        formats=format_rows(setup.executions),
        runs=runs,
        parallel=parallel,
        prefill=tuple(map(costs.prefill, FIT_CONTEXTS)),
        weight_floor_bytes=costs.weight_floor(),
        memory=memory,
        degrees=tuple(
            workable_degree(project, setup.model, Settings(setup.settings), device, count, memory.devices_needed(count))
            for count in memory.advised()
        ),
        usable_by_device={other.id: other.usable_bytes for other in project.devices if isfinite(other.usable_bytes)},
        absent_kernels=tuple((kernel, str(absences[kernel])) for kernel in kernels if kernel in absences),
    )


def _missing_settings(planning: ModelPlanner, parallel: ParallelPlans | None) -> tuple[str, ...]:
    """A rule for a collective fits only the graph of a rank."""
    notes = list(planning.missing_setting_notes(REPORT_RUNS))
    for rank in range(parallel.deployment.ranks) if parallel else ():
        notes += planning.on_rank(rank).missing_setting_notes(REPORT_RUNS)
    return tuple(dict.fromkeys(notes))


def _inputs(project: Project, setup: Setup, device: Device) -> Inputs:
    model = setup.model
    assert setup.basis and setup.rates
    return Inputs(
        label=model.label,
        checkpoint=model.checkpoint,
        only_by_path=model.only_by_path,
        precision=model.precision,
        formats=model.formats,
        device=device,
        roofline=setup.basis.roofline,
        measured=setup.basis.measured is not None,
        constants=setup.rates.constants,
        overridden=setup.rates.overridden,
        fp4_costing=fp4_costing(device, setup.executions),
        chain=tuple(project.planning_chain(device.class_name)),
        rule_count=len(setup.rules),
        route_count=len(setup.routes),
        rule_files=tuple(project.rule_set(device.class_name).files),
        sources=setup.available.describe(),
        settings=setup.settings,
        class_settings=on_class(model, setup.hardware).changed,
        origins=model.origins,
        policy=setup.hardware.policy,
    )


def _suitable_kernels(setup: Setup) -> list[Kernel]:
    """Those of every rule that could suit the model, whatever its modes, rows and formats."""

    def has_op(element: Element) -> bool:
        shapes = (shape for section in (MAIN, DRAFT) for shape in setup.shapes.by_op.get((section, element.op), ()))
        return any(misfit(element, shape) not in ("role", "format") for shape in shapes)

    suitable = [rule for rule in setup.rules if holds(rule.when, setup.settings) and has_op(rule.pattern[0])]
    return sorted({kernel for rule in suitable for kernel in rule.kernels})
