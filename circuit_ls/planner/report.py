"""This module gathers a report: what the engine's own sections show of a deployment, beside our overview of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

from circuit_ls.formats.records import Element, Kernel
from circuit_ls.model.graph import DRAFT, MAIN
from circuit_ls.planner.assessment import Overview, overview_of
from circuit_ls.planner.capacity import WorkableDegree, workable_degree
from circuit_ls.planner.cost.expected import ExpectedTime
from circuit_ls.planner.cost.gap_report import GapRow, gap_rows
from circuit_ls.planner.cost.memory import FIT_CONTEXTS, MemoryFit
from circuit_ls.planner.cost.roofline import RooflineTime
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.fusion.audit import Audit, OffTensorCores
from circuit_ls.planner.fusion.matching import failing_key
from circuit_ls.planner.fusion.plan import Plan, SiteGroups
from circuit_ls.planner.runs import REPORT_RUNS, Run
from circuit_ls.planner.settings import holds


class CostedPlan(NamedTuple):
    plan: Plan
    roofline: RooflineTime
    expected: ExpectedTime
    audit: Audit | None
    gaps: tuple[GapRow, ...]
    arm_times_us: tuple[float, ...]  # This has the roofline time of each of the plan's arms.

    @property
    def run(self) -> Run:
        return self.plan.run

    @property
    def violations(self) -> tuple[OffTensorCores, ...]:
        return self.audit.violations if self.audit else ()


class RankPlans(NamedTuple):
    """This has the plan of each rank in one run."""

    run: Run
    plans: tuple[Plan, ...]

    @property
    def differing_sites(self) -> Mapping[str, list[list[SiteGroups]]]:
        """Returns each rank's groups under every label at which the ranks differ in rule or in number."""
        labels = sorted({site.label for plan in self.plans for site in plan.sites})
        by_label = {label: [[s for s in plan.sites if s.label == label] for plan in self.plans] for label in labels}
        return {
            label: ranks
            for label, ranks in by_label.items()
            if len({tuple((site.rule.id, site.groups) for site in sites) for sites in ranks}) > 1
        }

    @property
    def uncovered_sites(self) -> list[str]:
        return sorted({site for plan in self.plans for site in plan.uncovered_sites})


class PrefillTime(NamedTuple):
    tokens: int
    time_us: float

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / (self.time_us / 1e6)


@dataclass(frozen=True, slots=True)
class Report:
    deployment: Deployment
    missing_settings: tuple[str, ...]  # These sentences say what to add where.
    notes: tuple[str, ...]  # These sentences are also meant for standard error.
    overview: Overview
    runs: tuple[CostedPlan, ...]  # These are of the whole model on one device, as in the engine's report.
    rank_runs: tuple[RankPlans, ...]  # A model on one device has none.
    prefill: tuple[PrefillTime, ...]
    weight_floor_bytes: float
    weight_floor_us: float
    memory: MemoryFit
    degrees: tuple[WorkableDegree, ...]
    usable_by_device: Mapping[str, float]
    absent_kernels: tuple[tuple[Kernel, str], ...]  # Each comes with the reason why the device lacks it.

    @property
    def violations(self) -> list[tuple[Run, OffTensorCores]]:
        return [(each.run, violation) for each in self.runs for violation in each.violations]


def costed_plan(deployment: Deployment, run: Run) -> CostedPlan:
    plan = deployment.plan(run)
    cost = deployment.cost(plan)
    with deployment.naming_errors(run):
        gaps = gap_rows(plan, cost.roofline, deployment.prices(plan.settings))
    arm_times_us = tuple(deployment.cost(arm).roofline.time_us for arm in plan.arms)
    return CostedPlan(plan, *cost, deployment.audit(plan), gaps, arm_times_us)


def report_of(deployment: Deployment) -> Report:
    runs = tuple(costed_plan(deployment, run) for run in REPORT_RUNS)
    plans, rank_runs = [each.plan for each in runs], _rank_runs(deployment)
    # A rule for a collective fits only the graph of a rank, so the ranks may lack other settings.
    all_plans = [*plans, *(plan for each in rank_runs for plan in each.plans)]
    kernels, absences = _suitable_kernels(deployment), deployment.kernels.absences
    prices, footprints = deployment.prices(deployment.settings), deployment.footprints
    memory, devices = footprints.engine_fit(deployment.device), deployment.project.devices
    return Report(
        deployment=deployment,
        missing_settings=deployment.missing_setting_notes(all_plans),
        notes=(*deployment.notes(plans), *deployment.source_notes(kernels)),
        overview=overview_of(deployment),
        runs=runs,
        rank_runs=rank_runs,
        prefill=tuple(PrefillTime(tokens, prices.prefill_us(deployment.shapes, tokens)) for tokens in FIT_CONTEXTS),
        weight_floor_bytes=footprints.step_weights,
        weight_floor_us=footprints.step_weights / (deployment.rates.roofline.dram_gbps * 1e3),
        memory=memory,
        degrees=tuple(workable_degree(deployment, count, memory.devices_needed(count)) for count in memory.advised()),
        usable_by_device={other.id: other.usable_bytes for other in devices if isfinite(other.usable_bytes)},
        absent_kernels=tuple((kernel, str(absences[kernel])) for kernel in kernels if kernel in absences),
    )


def _rank_runs(deployment: Deployment) -> tuple[RankPlans, ...]:
    if not deployment.split:
        return ()
    runs = (*REPORT_RUNS, *([Run("draft", 1)] if deployment.graph.section(DRAFT) else []))
    return tuple(RankPlans(run, tuple(rank.plan(run) for rank in deployment.ranks)) for run in runs)


def _suitable_kernels(deployment: Deployment) -> list[Kernel]:
    """Returns the kernels of every rule that could suit the model, whatever its modes, rows and formats."""
    by_op = deployment.shapes.by_op

    def has_op(element: Element) -> bool:
        shapes = (shape for section in (MAIN, DRAFT) for shape in by_op.get((section, element.op), ()))
        return any(failing_key(element, shape) not in ("role", "format") for shape in shapes)

    suitable = [rule for rule in deployment.rules if holds(rule.when, deployment.settings) and has_op(rule.pattern[0])]
    return sorted({kernel for rule in suitable for kernel in rule.kernels})
