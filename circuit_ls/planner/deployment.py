"""This module defines a deployment, which is a model on a device with its ranks and settings. Callers hold only
that.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.layout import CONFIG_PATH, DEVICES_PATH, hardware_path
from circuit_ls.formats.records import Device, HardwareClass, Kernel, Route, Rule
from circuit_ls.formats.schema.wording import listed
from circuit_ls.model.graph import Graph
from circuit_ls.model.loading import model_findings
from circuit_ls.model.model import Model
from circuit_ls.model.ranks import Ranks, recipe_ranks, tensor_ranks
from circuit_ls.model.recipes import recipe_position
from circuit_ls.planner.cost.execution import Execution, executions
from circuit_ls.planner.cost.expected import ExpectedTime
from circuit_ls.planner.cost.memory import Footprints, MemoryFit, footprints_of
from circuit_ls.planner.cost.rates import NVLINK, Rates, rates_of
from circuit_ls.planner.cost.roofline import NodePrices, RooflineTime
from circuit_ls.planner.cost.work import work_model_of
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.audit import Audit, audit
from circuit_ls.planner.fusion.fuser import fuser_of
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.planner import Planner, planner_of
from circuit_ls.planner.fusion.selection import PlanInputs
from circuit_ls.planner.kernels.available import AvailableKernels, available_kernels, declared_kernels, device_kernels
from circuit_ls.planner.kernels.instructions import has_instruction
from circuit_ls.planner.places import places_of, rule_position
from circuit_ls.planner.prefill import lacks_prefill_kernels, unchecked_prefill_note
from circuit_ls.planner.preflight import checked_device, checked_settings, require_valid_class
from circuit_ls.planner.runs import PREFILL_MODES, Run
from circuit_ls.planner.settings import Settings
from circuit_ls.planner.shapes import Shape, Shapes
from circuit_ls.project.blocking import BlockingFindings, class_findings, device_findings
from circuit_ls.project.memo import memoized, memoized_last
from circuit_ls.project.places import described
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import BuildTarget

_CACHE = "kv_cache_dtype"


class Cost(NamedTuple):
    """A step has two times, which are never mixed: the engine's ceiling, and our estimate."""

    roofline: RooflineTime
    expected: ExpectedTime


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOnClass:
    """A model under one class's rules has plans but no costs. With no device, it plans as the golden plans are made."""

    project: Project
    model: Model
    graph: Graph  # This is the whole model's graph, or that of one rank.
    hardware: HardwareClass
    rules: tuple[Rule, ...]
    routes: tuple[Route, ...]
    kernels: AvailableKernels
    settings: Settings
    trusted: frozenset[str] = frozenset()  # These rules are planned as if no pipeline check refused them.
    rank: int | None = None  # This is the first of the ranks that have the graph.
    tp: int | None = None  # This many devices split the model, in place of the ranks of its recipe.

    @property
    def class_name(self) -> str:
        return self.hardware.name

    @property
    def shapes(self) -> Shapes:
        return fuser_of(self.graph).shapes

    def plan(self, run: Run) -> Plan:
        """Returns the plan of this graph on one device. The plans of a split model are those of its `ranks`."""
        self.project.check_cancelled()
        with self.naming_errors(run):
            return self._planner(run, self.is_checked(run))

    def is_checked(self, run: Run) -> bool:
        """Returns false for a prefill if the families lack its kernels, as the check would then refuse every rule."""
        return not (run.mode in PREFILL_MODES and lacks_prefill_kernels(self.project, self.class_name))

    @cached_property
    def split(self) -> Ranks | None:
        """Says how the ranks share the model, or returns None for a model on one device and for one rank."""
        if self.rank is not None or self.tp == 1:
            return None
        return tensor_ranks(self.project, self.model, self.tp) if self.tp else recipe_ranks(self.project, self.model)

    @property
    def ranks(self) -> tuple[Self, ...]:
        """Returns an entry for each device. Ranks that hold equal shares have the same object."""
        return self._ranks or (self,)

    @property
    def distinct_ranks(self) -> tuple[Self, ...]:
        return tuple(dict.fromkeys(self.ranks))

    def on_rank(self, rank: int) -> Self:
        if not self._ranks:
            raise UserError(f"{self.model.label} has no ranks, as it has no `[instance.parallel]`")
        if not 0 <= rank < len(self._ranks):
            raise UserError(f"{self.model.label} has no rank {rank}: its ranks are 0 to {len(self._ranks) - 1}")
        return self._ranks[rank]

    def without(self, rules: Collection[str] = (), kernels: Collection[Kernel] = ()) -> Self:
        """Returns a copy without the rules that have these ids, and without those that launch one of these kernels."""
        ids, absent = set(rules), set(kernels)
        return replace(self, rules=tuple(r for r in self.rules if r.id not in ids and absent.isdisjoint(r.kernels)))

    def has_same_inputs(self, other: "ModelOnClass", but_for_rules: bool = False) -> bool:
        """Returns true if the two must have equal plans and costs. They may be of two versions of the project."""
        same_rules = but_for_rules or (self.rules, self.routes) == (other.rules, other.routes)
        return same_rules and self._other_inputs() == other._other_inputs()

    def notes(self, plans: Sequence[Plan]) -> tuple[str, ...]:
        """Returns whole sentences on what these plans leave out or take for granted."""
        newer = (each for found in self._findings() for each in found.newer)
        notes = [*self.unknown_keys(), *self.model.notes]
        notes += [f"Left out of the plan: {described(self.project, each)}" for each in newer]
        if not all(plan.is_checked for plan in plans):
            notes.append(unchecked_prefill_note(self.class_name))
        notes += [note for plan in plans for each in plan.with_arms for note in each.notes]
        return tuple(dict.fromkeys(notes))

    def unknown_keys(self) -> list[str]:
        """Returns a note for each error that does not stop the plans."""
        errors = (each for found in self._findings() for each in found.unknown_keys)
        return [f"Planned despite an error: {described(self.project, each)}" for each in errors]

    def missing_setting_notes(self, plans: Iterable[Plan]) -> tuple[str, ...]:
        """Returns a note that says which settings these plans lack and where to add them, or no note."""
        missing = list({each.name: each for plan in plans for each in plan.missing_settings}.values())
        if not missing:
            return ()
        recipe = recipe_position(self.project, self.model, "policy", "settings")
        where = f"the recipe's `policy.settings` ({recipe})" if recipe else f"`[policy]` in {self.model.paths[0]}"
        rule = rule_position(self.project, self.class_name, missing[0].rules[0])
        return (
            f"The engine refuses this plan: {missing[0].cause} ({rule}). "
            f"Add {listed([each.name for each in missing], 'and', len(missing))} to {where}. "
            f"The figures here leave out the rules that test {'it' if len(missing) == 1 else 'them'}.",
        )

    @contextmanager
    def naming_errors(self, run: Run) -> Iterator[None]:
        """Gives a PlanError the name of the plan that it stops, and the places that cause it."""
        try:
            yield
        except PlanError as error:
            error.plan_name = f"{self.model.title} {self._where}, {run}"
            error.places = places_of(self.project, self.model, self.class_name, error)
            raise

    @cached_property
    def _planner(self) -> Planner:
        inputs = PlanInputs(self.rules, self.routes, self.kernels, self.settings, self.model.levers, self.trusted)
        return planner_of(self.graph, inputs, not isinstance(self, Deployment))

    @cached_property
    def _ranks(self) -> tuple[Self, ...]:
        graphs = self.split.graphs if self.split else ()
        distinct = {graph: replace(self, graph=graph, rank=graphs.index(graph)) for graph in dict.fromkeys(graphs)}
        return tuple(distinct[graph] for graph in graphs)

    @property
    def _where(self) -> str:
        return "offline"

    def _other_inputs(self) -> tuple[object, ...]:
        is_checked = self.is_checked(Run(PREFILL_MODES[0], 1))
        return self.model, self.graph, self.hardware, self.kernels, self.settings, is_checked

    def _findings(self) -> tuple[BlockingFindings, BlockingFindings]:
        return class_findings(self.project, self.class_name), model_findings(self.project, self.model)


@dataclass(frozen=True, eq=False, kw_only=True)
class Deployment(ModelOnClass):
    """A deployment is a model on a device, where a node without a rule gets a placeholder and every plan has a cost."""

    device: Device
    rates: Rates
    changed_settings: frozenset[str] = frozenset()  # `with_settings` gave these their values.

    def split_over(self, tp: int | None) -> Self:
        return self if tp == self.tp else replace(self, tp=tp)

    def with_settings(self, settings: Mapping[str, str]) -> Self:
        """Returns a deployment in which these settings win over those of the model and of the class."""
        if not settings:
            return self
        merged = Settings({**self.settings, **settings})
        return replace(self, settings=merged, changed_settings=self.changed_settings.union(settings))

    def trusting(self, rule_id: str) -> Self:
        """Plans as if the rule's pipelines were those of its kernels, which tells what fixing a refusal would bring."""
        return replace(self, trusted=self.trusted | {rule_id})

    def audit(self, plan: Plan) -> Audit | None:
        """Returns the plan's audit, or None if the class has no tensor-core policy or the plan is not checked."""
        with self.naming_errors(plan.run):
            return audit(plan, self.hardware.policy) if self.hardware.policy and plan.is_checked else None

    def cost(self, plan: Plan, context: int | None = None) -> Cost:
        """Returns the plan's two times. The default context is that of the class's `[roofline]`."""
        prices, context = self.prices(plan.settings), context or self.rates.roofline.context_tokens
        true_prices = self.prices(self._as_stated(plan.settings))
        return Cost(RooflineTime(plan, prices, context), ExpectedTime(plan, true_prices, self.rates, context))

    def prices(self, settings: Settings) -> NodePrices:
        self._require_sizes()
        work = work_model_of(self.graph, settings, tuple(self.model.stated.windows.items()))
        return NodePrices(work, self.rates.roofline, self.executions)

    @cached_property
    def executions(self) -> dict[Shape, Execution]:
        """Says how the device multiplies each shape that has a weight."""
        return executions(self.shapes, self.device, self.kernels, self.rules)

    @cached_property
    def unrunnable_kernels(self) -> dict[Kernel, str]:
        """Gives the `mma` of each kernel whose instruction the device lacks."""
        families = self.kernels.families
        units = families.units(tuple(kernel for family, _ in families.members for kernel in family.kernels))
        lacking = {
            mma for mma in {unit.mma for unit in units.values()} if mma and not has_instruction(self.device, mma)
        }
        return {kernel: unit.mma for kernel, unit in units.items() if unit.mma in lacking}

    @property
    def footprints(self) -> Footprints:
        self._require_sizes()
        return footprints_of(self.graph, self.settings)

    def true_fits(self, context: int) -> list[MemoryFit]:
        """Returns the fit of each distinct rank, from its true sizes."""
        self._require_sizes()
        sizes = (footprints_of(rank.graph, self._as_stated(self.settings)) for rank in self.distinct_ranks)
        return [each.true_fit(self.device, self.model.stated, context) for each in sizes]

    def assumptions(self) -> Iterator[str]:
        """Yields whole sentences on what the expected time assumes of the ranks and of the device."""
        count = len(self.ranks)
        yield from self.split.sharding.notes if self.split else ()
        if count > 1 and (link := self.rates.link(count)).name != NVLINK:
            yield f"On {self.device.id} at TP={count}, collectives go over {link.name}, at {link.gbps:g} GB/s."
        if self.rates.overridden:
            yield f"For {self.device.id}, {CONFIG_PATH} sets {listed(self.rates.overridden, 'and')}."

    def source_notes(self, kernels: Iterable[Kernel]) -> list[str]:
        """Returns a note for each kernel on which nvcc and the engine's planner differ. It expands macros, slowly."""
        if self.kernels.sources is None:
            return []
        compiled = device_kernels(self.project, kernel_target(self.model, self.class_name), self.device)
        return list(filter(None, map(compiled.difference, kernels)))

    @property
    def _where(self) -> str:
        return f"on {self.device.id}"

    def _other_inputs(self) -> tuple[object, ...]:
        return *super()._other_inputs(), self.device, self.rates

    def _findings(self) -> tuple[BlockingFindings, BlockingFindings]:
        return device_findings(self.project, self.device.id), model_findings(self.project, self.model)

    def _as_stated(self, settings: Settings) -> Settings:
        """Gives the cache the format that the checkpoint's files state, which the engine's own figures may not know."""
        stated = self.model.stated.kv_cache_dtype
        return Settings({**settings, _CACHE: stated}) if stated and _CACHE not in self.changed_settings else settings

    def _require_sizes(self) -> None:
        if self.model.no_estimate:
            raise RefusedError(self.model.no_estimate)


def deploy(project: Project, model: Model, device_id: str) -> Deployment:
    """Puts the model on the device. Raises an error if the device, or a registry that its class reads, has one."""
    device = checked_device(project, device_id)
    hardware = _hardware(project, device.class_name, DEVICES_PATH)
    declared_kernels(project, hardware.name)  # A class without families is refused before its figures are.
    return Deployment(
        project=project,
        model=model,
        graph=model.graph,
        hardware=hardware,
        rules=_rules(project, hardware.name),
        routes=project.rule_set(hardware.name).routes,
        rates=rates_of(project, device),
        kernels=available_kernels(project, kernel_target(model, hardware.name), device),
        settings=Settings(checked_settings(project, model, hardware)),
        device=device,
    )


def offline(project: Project, model: Model) -> ModelOnClass:
    """Puts a recipe on its own class, with every kernel of the families taken as present."""
    class_name = model.target.class_name or ""
    require_valid_class(project, class_name)
    return ModelOnClass(
        project=project,
        model=model,
        graph=model.graph,
        hardware=project.hardware(class_name)
        or _hardware(project, class_name, recipe_position(project, model, "target")),
        rules=_rules(project, class_name),
        routes=project.rule_set(class_name).routes,
        kernels=declared_kernels(project, class_name),
        settings=Settings(model.settings),
    )


def _hardware(project: Project, class_name: str, named_at: object) -> HardwareClass:
    if hardware := project.hardware(class_name):
        return hardware
    raise RefusedError(f"{named_at}: the class `{class_name}` has no {hardware_path(class_name)}")


def kernel_target(model: Model, class_name: str) -> BuildTarget:
    return BuildTarget(class_name, model.target.model or "(none)", model.target.quant)


@memoized
def _rules(project: Project, class_name: str) -> tuple[Rule, ...]:
    return tuple(_without_citation(project, rule) for rule in project.rule_set(class_name).rules)


@memoized_last(4096)
def _without_citation(project: Project, rule: Rule) -> Rule:
    """Returns the rule without its citation, which changes no plan.

    All classes and versions get the same object, so comparing their rules is quick.
    """
    return replace(rule, cite="")
