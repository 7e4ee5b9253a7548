"""Plans the runs of one model on one device, and says where in the project a failure comes from."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from circuit_ls.errors import UserError
from circuit_ls.formats.records import Device, Kernel
from circuit_ls.formats.schema.wording import listed
from circuit_ls.model.graph import Graph
from circuit_ls.model.loading import faults_of
from circuit_ls.model.ranks import recipe_ranks
from circuit_ls.model.recipes import recipe_position
from circuit_ls.planner.class_planner import Planned
from circuit_ls.planner.cost.step import Step
from circuit_ls.planner.device_inputs import DeviceInputs, kernel_target
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.selection import Settings
from circuit_ls.planner.fusion.verdicts import CriticalPair
from circuit_ls.planner.graph_planner import graph_planner
from circuit_ls.planner.kernels.available import device_kernels
from circuit_ls.planner.prefill import unchecked_prefill_note
from circuit_ls.planner.results import Audit, MissingSetting, RunResult, Verdict
from circuit_ls.planner.runs import Run
from circuit_ls.planner.setup import Setup
from circuit_ls.project.blocking import PlanFaults, class_faults, device_faults
from circuit_ls.project.overlays import overlaid
from circuit_ls.project.places import described, position
from circuit_ls.project.snapshot import Project

Result = TypeVar("Result")


class ModelPlanner:
    def __init__(self, project: Project, setup: Setup) -> None:
        self.project = project
        self.setup = setup

    @property
    def device(self) -> Device:
        assert self.setup.device, "an offline plan has no device"
        return self.setup.device

    def primary(self, run: Run) -> Plan:
        return self._placing_faults(self.setup.planner.primary, run).plan

    def plans(self, run: Run) -> list[Planned]:
        """The primary plan, then each route's arm that differs from it."""
        return self._placing_faults(self.setup.planner.plans, run)

    def audit(self, run: Run) -> Audit | None:
        return self._placing_faults(self.setup.planner.audit, run)

    def verdicts(self, run: Run) -> dict[str, Verdict]:
        """For every rule of the class. Devices that share the plan get the same object."""
        return self._placing_faults(self.setup.planner.verdicts, run)

    def critical_pairs(self, run: Run) -> tuple[CriticalPair, ...]:
        return self._placing_faults(self.setup.planner.critical_pairs, run)

    def missing_settings(self, run: Run) -> tuple[MissingSetting, ...]:
        return self._placing_faults(lambda run: self.setup.planner.missing_settings(run.section), run)

    def missing_setting_notes(self, runs: Collection[Run]) -> tuple[str, ...]:
        """Returns a sentence for each setting that these runs lack, which says what to add where."""
        missing = {each.name: each for run in runs for each in self.missing_settings(run)}
        return (self._advice(list(missing.values())),) if missing else ()

    def step(self, planned: Planned) -> Step:
        """Its times alone are cheaper than the run's whole result."""
        return self.setup.step(planned)

    def result(self, run: Run) -> RunResult:
        return self._placing_faults(self.setup.result, run)

    def key(self, run: Run) -> object:
        """Equal, also between two versions of the project, for runs that must have equal results."""
        return self._placing_faults(self.setup.key, run)

    def notes(self, runs: Collection[Run]) -> tuple[str, ...]:
        """Whole sentences on what the plans of these runs leave out or take for granted."""
        setup, newer = self.setup, (each for faults in self._faults() for each in faults.newer)
        notes = [*self.unknown_keys(), *setup.model.notes]
        notes += [f"Left out of the plan: {described(self.project, each)}" for each in newer]
        if not all(map(setup.planner.is_checked, runs)):
            notes.append(unchecked_prefill_note(setup.hardware.name))
        notes += [note for run in runs for planned in self.plans(run) for note in planned.plan.notes]
        return tuple(dict.fromkeys(notes))

    def source_notes(self, kernels: Iterable[Kernel]) -> list[str]:
        """Where nvcc and the engine's planner differ on one of them. It is slow, as it expands the sources' macros."""
        if self.setup.available.sources is None:
            return []
        compiled = device_kernels(self.project, kernel_target(self.setup.model, self.device.class_name), self.device)
        return list(filter(None, map(compiled.difference, kernels)))

    def unknown_keys(self) -> list[str]:
        """The errors that the plans go on despite, as notes."""
        errors = (each for faults in self._faults() for each in faults.unknown_keys)
        return [f"Planned despite an error: {described(self.project, each)}" for each in errors]

    def without(self, rules: Collection[str] = (), kernels: Collection[Kernel] = ()) -> "ModelPlanner":
        """As if the class had neither the rules of these ids nor those that launch one of these kernels."""
        ids, absent = set(rules), set(kernels)
        kept = tuple(rule for rule in self.setup.rules if rule.id not in ids and absent.isdisjoint(rule.kernels))
        return self._varied(replace(self.setup.inputs, rules=replace(self.setup.inputs.rules, rules=kept)), {})

    def with_settings(self, settings: Mapping[str, str]) -> "ModelPlanner":
        """They win over the model's and the class's."""
        return self._varied(self.setup.inputs, settings) if settings else self

    def on_graph(self, graph: Graph) -> "ModelPlanner":
        """For another graph of the model, such as one rank's."""
        model, settings = replace(self.setup.model, graph=graph), self.setup.settings
        return ModelPlanner(self.project, graph_planner(self.project, graph).setup(model, self.setup.inputs, settings))

    def on_rank(self, rank: int) -> "ModelPlanner":
        model = self.setup.model
        ranks = recipe_ranks(self.project, model)
        if ranks is None:
            raise UserError(f"{model.label} has no ranks, as it has no `[instance.parallel]`")
        if not 0 <= rank < len(ranks.graphs):
            raise UserError(f"{model.label} has no rank {rank}: its ranks are 0 to {len(ranks.graphs) - 1}")
        return self.on_graph(ranks.graphs[rank])

    def _varied(self, inputs: DeviceInputs, settings: Mapping[str, str]) -> "ModelPlanner":
        model, merged = self.setup.model, Settings({**self.setup.settings, **settings})
        planner = self.setup.planner.varied(inputs.for_class_planner(merged, model))
        return ModelPlanner(self.project, Setup(model, inputs, planner))

    def _advice(self, missing: Sequence[MissingSetting]) -> str:
        model, first = self.setup.model, missing[0]
        recipe = recipe_position(self.project, model, "policy", "settings")
        where = f"the recipe's `policy.settings` ({recipe})" if recipe else f"`[policy]` in {model.paths[0]}"
        return (
            f"The engine refuses this plan: {first.cause} ({self._rule_position(first.rules[0])}). "
            f"Add {listed([each.name for each in missing], 'and', len(missing))} to {where}. "
            f"The figures here leave out the rules that test {'it' if len(missing) == 1 else 'them'}."
        )

    def _faults(self) -> tuple[PlanFaults, PlanFaults]:
        """Those of the registries, and those of the model's files."""
        project, setup, model = self.project, self.setup, self.setup.model
        return (
            device_faults(project, setup.device.id) if setup.device else class_faults(project, setup.hardware.name),
            faults_of(project, model),
        )

    def _placing_faults(self, compute: Callable[[Run], Result], run: Run) -> Result:
        try:
            return compute(run)
        except PlanError as error:
            model, device = self.setup.model, self.setup.device
            places = [
                error.rule and self._rule_position(error.rule),
                error.param and self._param_position(*error.param),
                error.formats and model.unusable_formats.get(error.formats),
                error.in_settings and recipe_position(self.project, model, "policy", "settings"),
            ]
            see = f" (see {' and '.join(known)})" if (known := [place for place in places if place]) else ""
            message = f"{model.label} {f'on {device.id}' if device else 'offline'}, {run}: {error}{see}"
            raise PlanError(message, error.rule, error.in_settings, error.cause) from None

    def _rule_position(self, rule_id: str) -> str | None:
        found = overlaid(self.project.rule_documents(self.setup.hardware.name), "rule").get(rule_id)
        return position(self.project, found[0].place(found[1].view.table.header)) if found else None

    def _param_position(self, family_id: str, name: str) -> str | None:
        part, family = overlaid(self.project.family_documents(self.setup.hardware.name), "family")[family_id]
        params = (param for param in family.view.tables("param") if param.get("name") == name)
        return next((position(self.project, part.place(param.table.header)) for param in params), None)
