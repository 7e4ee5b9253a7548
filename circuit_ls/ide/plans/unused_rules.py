"""This module repeats the engine's test that golden plans use each rule. Where it cannot, it reports nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product

from circuit_ls.errors import UserError
from circuit_ls.formats.records import Element, Rule
from circuit_ls.formats.schema.findings import finding
from circuit_ls.formats.schema.wording import quote
from circuit_ls.ide.plans.anchors import Anchor, PlanFinding, in_force
from circuit_ls.ide.plans.codes import UNUSED_RULE
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import Model
from circuit_ls.model.ranks import tensor_ranks
from circuit_ls.model.splits import why_degree_fails
from circuit_ls.planner.compare.plan_set import PlanSet
from circuit_ls.planner.compare.why import RuleUses
from circuit_ls.planner.deployment import ModelOnClass
from circuit_ls.planner.fusion.fuser import fuser_of
from circuit_ls.planner.fusion.matching import failing_key
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.runs import PREFILL_MODES, Job
from circuit_ls.planner.settings import holds
from circuit_ls.planner.shapes import Shape, Shapes
from circuit_ls.project.memo import memoized_last
from circuit_ls.project.snapshot import Project

_MOST_DEVICES = 8


def unused_rules(plan_set: PlanSet) -> Iterator[PlanFinding]:
    """Yields the rules that fail the test. Only the rules of the golden recipes' own classes are judged."""
    project, by_class = plan_set.project, dict[str, list[Job]]()
    for job in plan_set.jobs:
        by_class.setdefault(plan_set.class_of(job), []).append(job)
    classes, circuits = {name: _GoldenPlans(plan_set, jobs) for name, jobs in by_class.items()}, _Circuits(project)
    judges: dict[Anchor, tuple[Rule, list[_GoldenPlans]]] = {}
    for name, plans in classes.items():
        anchors = in_force(project, name, "rule")
        for rule in project.rule_set(name).rules:
            judges.setdefault(anchors[rule.id], (rule, []))[1].append(plans)
    for anchor, (rule, golden) in judges.items():
        if message := _why_unused(rule, golden, circuits):
            yield finding(UNUSED_RULE, anchor, message)


class _GoldenPlans:
    """This class holds the golden plans of one hardware class."""

    def __init__(self, plan_set: PlanSet, jobs: Sequence[Job]) -> None:
        self._plan_set = plan_set
        self.plans: dict[Job, Plan] = {}
        self.chosen: dict[str, Job] = {}  # This maps a rule's id to the first plan that has it.
        for job in jobs:
            with suppress(UserError):
                if (recipe := plan_set.deployment(job)).is_checked(job.run):
                    self.plans[job] = recipe.plan(job.run)
                    self.chosen = dict.fromkeys(_chosen(self.plans[job]), job) | self.chosen
        self._failed_modes = {job.run.mode for job in jobs if job not in self.plans}

    def named_plans(self) -> Iterator[tuple[Job, str, Plan]]:
        return ((job, self._plan_set.class_of(job), plan) for job, plan in self.plans.items())

    def can_judge(self, rule: Rule) -> bool:
        unplanned = set(PREFILL_MODES) - {job.run.mode for job in self.plans}
        return bool(self.plans) and self._failed_modes.isdisjoint(rule.modes) and not unplanned >= set(rule.modes)

    def may_fall_back_on(self, rule: Rule) -> bool:
        """Returns true if, without the kernels of `bit_identical` rules, a plan takes this rule or cannot be made."""
        chosen, failed_modes = self._fallbacks
        return rule.id in chosen or not failed_modes.isdisjoint(rule.modes)

    @cached_property
    def _fallbacks(self) -> tuple[set[str], set[str]]:
        chosen, failed_modes, reduced = set[str](), set[str](), dict[object, ModelOnClass]()
        for job in self.plans:
            if job.model not in reduced:
                recipe = self._plan_set.deployment(job)
                rules = (rule for rule in recipe.rules if rule.numerics == "bit_identical")
                reduced[job.model] = recipe.without(kernels=[kernel for rule in rules for kernel in rule.kernels])
            try:
                chosen.update(_chosen(reduced[job.model].plan(job.run)))
            except UserError:
                failed_modes.add(job.run.mode)
        return chosen, failed_modes


def _chosen(plan: Plan) -> list[str]:
    return [rule for each in plan.with_arms for rule in each.grouping.counts]


class _Circuits:
    """This class knows the kinds of node in the project's models."""

    def __init__(self, project: Project) -> None:
        refs, models = list_models(project), []
        for ref in refs:
            with suppress(UserError):
                models.append(load_model(project, *ref))
        self._project, self._are_all_built = project, len(models) == len(refs)
        self.golden_models = [model for model in models if model.recipe and model.recipe.golden]
        self._others = [model for model in models if model not in self.golden_models]
        self.golden = [shape for model in self.golden_models for shape in _shapes(project, model, 1)]

    def may_fit_another(self, element: Element) -> bool:
        """Returns true if a model that is not golden, whole or split, has a matching node or cannot be built."""
        try:
            for degree, model in product(range(1, _MOST_DEVICES + 1), self._others):
                self._project.check_cancelled()
                if _fits(element, _shapes(self._project, model, degree)):
                    return True
        except UserError:
            return True
        return not self._are_all_built


@memoized_last(64)
def _shapes(project: Project, model: Model, degree: int) -> list[Shape]:
    if degree == 1:
        return fuser_of(model.graph).shapes.all
    graphs = () if why_degree_fails(model, degree) else tensor_ranks(project, model, degree).graphs
    return [shape for graph in dict.fromkeys(graphs) for shape in Shapes(graph).all]


def _fits(element: Element, shapes: Iterable[Shape]) -> bool:
    return any(failing_key(element, shape) is None for shape in shapes)


def _why_unused(rule: Rule, golden: Sequence[_GoldenPlans], circuits: _Circuits) -> str | None:
    name, used_in = quote(rule.id), [plans.chosen[rule.id] for plans in golden if rule.id in plans.chosen]
    if rule.numerics == "differs":
        return f"the rule {name} `differs`, so no golden plan may choose it, but {used_in[0]} does" if used_in else None
    if used_in or not all(plans.can_judge(rule) for plans in golden) or _is_excused(rule, circuits):
        return None
    if rule.numerics == "reference" and any(plans.may_fall_back_on(rule) for plans in golden):
        return None
    use = RuleUses(each for plans in golden for each in plans.named_plans()).of(rule.id)
    return f"no golden plan chooses the rule {name}: {use.stops[0].reason}"


def _is_excused(rule: Rule, circuits: _Circuits) -> bool:
    golden = circuits.golden
    if rule.numerics == "bit_identical":
        ops = {shape.node.op for shape in golden}
        is_switched_off = not any(holds(rule.when, model.settings) for model in circuits.golden_models)
        return is_switched_off or any(not element.roles and element.op not in ops for element in rule.pattern)
    if all(_fits(element, golden) for element in rule.pattern):
        return False
    return circuits.may_fit_another(rule.pattern[0])
