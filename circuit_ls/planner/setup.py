"""One model on one device: its plans, and what they cost there."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from circuit_ls.errors import RefusedError
from circuit_ls.model.model import Model
from circuit_ls.planner.class_planner import ClassPlanner, Planned
from circuit_ls.planner.cost.execution import FP4_KIND, Execution, execution
from circuit_ls.planner.cost.roofline import CostModel
from circuit_ls.planner.cost.step import Step
from circuit_ls.planner.device_inputs import DeviceInputs
from circuit_ls.planner.fusion.matching import misfit
from circuit_ls.planner.fusion.shapes import Shape, Shapes
from circuit_ls.planner.results import Arm, RunResult
from circuit_ls.planner.runs import Run
from circuit_ls.project.memo import memoized_method


class Setup:
    """It holds no project, so it lasts for as long as its model and inputs stay the same."""

    def __init__(self, model: Model, inputs: DeviceInputs, planner: ClassPlanner) -> None:
        self.model, self.inputs, self.planner = model, inputs, planner
        self.hardware, self.available = inputs.hardware, inputs.available
        self.device, self.basis, self.rates = inputs.device, inputs.basis, inputs.rates
        self.rules, self.routes = planner.inputs.rules.rules, planner.inputs.rules.routes
        self.settings = planner.inputs.settings

    @property
    def shapes(self) -> Shapes:
        return self.planner.fuser.shapes

    def costs(self, settings: Mapping[str, str]) -> CostModel:
        assert self.basis, "an offline plan has no costs"
        if self.model.no_estimate:
            raise RefusedError(self.model.no_estimate)
        return CostModel(self.shapes, self.basis.roofline, self.executions, settings)

    def step(self, planned: Planned) -> Step:
        costs, available, windows = self.costs(planned.settings), self.available, self.model.stated.windows
        return Step(planned.plan, costs, available.legacy_paths, available.families, self.rates, windows)

    @memoized_method(16)
    def result(self, run: Run) -> RunResult:
        primary, *arms = self.planner.plans(run)
        return RunResult(
            run=run,
            class_name=self.hardware.name,
            plan=primary.plan.summary,
            step=self.step(primary).cost(self.planner.classifier(run.rows)) if self.device else None,
            arms=tuple(
                Arm(arm.route, arm.plan.summary, self.step(arm).time_us if self.device else None)
                for arm in arms
                if arm.route
            ),
            audit=self.planner.audit(run),
        )

    def key(self, run: Run) -> object:
        """Equal for runs that must have equal results. The rules enter only through the plans and executions."""
        plans = [
            (route, settings, plan.fusion.grouping, plan.fusion.refusals)
            for route, settings, plan in self.planner.plans(run)
        ]
        return (
            run,
            plans,
            self.planner.missing_settings(run.section),
            self.model,
            self._inputs_but_rules,
            self.executions,
        )

    @cached_property
    def executions(self) -> dict[Shape, Execution]:
        device = self.device
        if device is None:
            return {}
        return {shape: how for shape in self.shapes.all if (how := execution(shape, device, self._has_fp4_kernel))}

    @cached_property
    def _inputs_but_rules(self) -> DeviceInputs:
        return replace(self.inputs, rules=replace(self.inputs.rules, rules=(), routes=()))

    def _has_fp4_kernel(self, shape: Shape) -> bool:
        available = self.available
        if available.sources is None:
            # Only warp-level kernels are fenced by a guard of this kind.
            return self.device is not None and self.device.runs(f"mma_sync.{FP4_KIND}")
        fp4 = available.fp4_kernels
        return any(
            not fp4.isdisjoint(rule.kernels)
            and available.absences.keys().isdisjoint(rule.kernels)
            and any(not misfit(element, shape) for element in rule.pattern)
            for rule in self.rules
        ) or any(not fp4.isdisjoint(family.kernels) for family, _ in available.families.implementing(shape))
