"""The plans of one graph under one class's rules, with their audits and verdicts. No device's speed enters here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from circuit_ls.formats import ladders
from circuit_ls.formats.records import Route, Rule, TensorCorePolicy
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.fuser import Candidate, Fuser, Fusion, FusionInputs
from circuit_ls.planner.fusion.group_checks import PipelinePolicy
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.matching import Matcher
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.selection import (
    ClassRules,
    Conditions,
    Settings,
    route_applies,
    unmet_conditions,
    unserved_runs,
)
from circuit_ls.planner.fusion.verdicts import (
    CHAIN_FORMS,
    PROGRESS,
    CriticalPair,
    nearness,
    pattern_fault,
    rival_verdict,
    rivals,
)
from circuit_ls.planner.kernels.audit import audit
from circuit_ls.planner.kernels.available import AvailableKernels
from circuit_ls.planner.kernels.classifier import Classifier
from circuit_ls.planner.results import Audit, MissingSetting, Outcome, Verdict
from circuit_ls.planner.runs import PREFILL_MODES, Run
from circuit_ls.project.memo import memoized_method

_ONE_SHOT_LIMIT = "all_reduce_oneshot_max_kb"
_RUNS_KEPT = 128
_VARIATIONS_KEPT = 128


class ClassInputs(NamedTuple):
    """All that plans depend on besides the graph. The devices of a class mostly have the same."""

    rules: ClassRules
    available: AvailableKernels
    settings: Settings
    levers: frozenset[str]
    policy: TensorCorePolicy | None  # None offline: as in the engine, such a plan is only fused
    on_device: bool
    lacks_prefill_kernels: bool


class Planned(NamedTuple):
    """The primary plan of a run, or the arm of a route."""

    route: Route | None
    settings: Settings
    plan: Plan


class ClassPlanner:
    def __init__(self, fuser: Fuser, inputs: ClassInputs) -> None:
        self.fuser = fuser
        self.inputs = inputs

    def primary(self, run: Run) -> Planned:
        if (missing := self.missing_settings(run.section)) and not self.inputs.on_device:
            raise PlanError(missing[0].cause, missing[0].rules[0], in_settings=True)
        return self._plan(run, None)

    @memoized_method(_RUNS_KEPT)
    def plans(self, run: Run) -> list[Planned]:
        """The primary plan, then each route's arm that differs from it."""
        primary, settings = self.primary(run), self.inputs.settings
        arms = [self._plan(run, route) for route in self.inputs.rules.routes if route_applies(route, run, settings)]
        return [primary, *(arm for arm in arms if arm.plan.differs_from(primary.plan))]

    @memoized_method(_RUNS_KEPT)
    def audit(self, run: Run) -> Audit | None:
        plans, policy = [planned.plan for planned in self.plans(run)], self.inputs.policy
        return audit(plans, policy, self.inputs.available.families) if policy and self.is_checked(run) else None

    @memoized_method(_RUNS_KEPT)
    def verdicts(self, run: Run) -> dict[str, Verdict]:
        """For each rule, the furthest that it gets in the primary plan or in a route's arm."""
        plans, near = self.plans(run), self._nearness(run.section)
        found = {id: _shared(stop.outcome, stop.reason, near[id]) for id, stop in self.inputs.rules.out_of(run).items()}
        for planned in plans:
            for rule in self.inputs.rules.serving(run):
                verdict, best = self._verdict(rule, planned), found.get(rule.id)
                if best is None or PROGRESS[verdict.outcome] > PROGRESS[best.outcome]:
                    found[rule.id] = _in_arm(verdict, planned.route) if planned.route else verdict
        return found

    @memoized_method(_VARIATIONS_KEPT)
    def varied(self, inputs: ClassInputs) -> "ClassPlanner":
        """Its fusions last as long as this planner, so the next version of the rules finds most of them made."""
        return ClassPlanner(self.fuser, inputs)

    def critical_pairs(self, run: Run) -> tuple[CriticalPair, ...]:
        pairs = (pair for planned in self.plans(run) for pair in _critical_pairs(planned.plan.fusion, self.fuser))
        return tuple(dict.fromkeys(pairs))

    def is_checked(self, run: Run) -> bool:
        """Against the families. If they lack the prefill kernels, that would refuse every prefill rule."""
        return not (self.inputs.lacks_prefill_kernels and run.mode in PREFILL_MODES)

    @memoized_method(8)
    def classifier(self, rows: int) -> Classifier:
        return Classifier(self.inputs.available.families, self.fuser.graph, self.inputs.settings, rows)

    @memoized_method(2)
    def missing_settings(self, section: str) -> tuple[MissingSetting, ...]:
        """A rule that fits the model must be able to tell whether it applies, whatever its modes and rows."""
        graph, rules, testers = self.fuser.graph, self.inputs.rules.rules, dict[str, list[str]]()
        if not graph.section(section):
            raise PlanError(f"the model has no {section} section")
        for rule in rules:
            tested = [*rule.when, *([_ONE_SHOT_LIMIT] if rule.path == "one_shot" else [])]
            keys = [key for key in tested if key not in self.inputs.settings]
            dims = rule.dims.keys() - graph.dims.keys()
            if not (keys or dims) or not self._matchers(section)[rule.id].alone.matches.chains:
                continue
            if not keys:
                lacking = f"its `dims` test `{min(dims)}`, which is not a dim of the circuit `{graph.arch}`"
                raise PlanError(f"the rule `{rule.id}` fits this model, and {lacking}", rule.id)
            for key in keys:
                testers.setdefault(key, []).append(rule.id)
        return tuple(MissingSetting(key, tuple(ids)) for key, ids in testers.items())

    @memoized_method(4 * _RUNS_KEPT)
    def _plan(self, run: Run, route: Route | None) -> Planned:
        """Kept even where an arm is dropped as equal to the primary plan, so that its fusion stays too."""
        settings = Settings({**self.inputs.settings, **route.plans_as}) if route else self.inputs.settings
        policy = _pipeline_policy(settings, run.rows) if self.inputs.available.has_pipelines else None
        inputs = FusionInputs(run.section, tuple(self._candidates(run, settings)), policy, self.inputs.on_device)
        return Planned(route, settings, Plan(self.fuser.fuse(inputs), run))

    def _candidates(self, run: Run, settings: Settings) -> Iterator[Candidate]:
        matchers, unmet = self._matchers(run.section), self._unmet(settings)
        families, is_checked = self.inputs.available.families, self.is_checked(run)
        for rule in self.inputs.rules.serving(run):
            matcher = matchers[rule.id]
            if not matcher.can_match or rule.id in unmet or (rule.runs and any(unserved_runs(rule, run.table))):
                continue
            if rule.path == "one_shot":
                matcher = self._one_shot_matcher(rule, run, settings)
            yield Candidate(rule, matcher, families.listing(rule) if is_checked and not is_placeholder(rule) else None)

    def _one_shot_matcher(self, rule: Rule, run: Run, settings: Settings) -> Matcher:
        """It takes only the collectives whose payload is within the policy's limit."""
        graph, limit = self.fuser.graph, settings.get(_ONE_SHOT_LIMIT, "0")
        if not (limit.isascii() and limit.isdecimal() and len(limit) <= 20):
            raise PlanError(f"the setting `{_ONE_SHOT_LIMIT}={limit}` is no number of KiB", rule.id, in_settings=True)
        payloads = {
            shape: sum(graph.edge_bytes(graph.edges[edge], run.rows) for edge in shape.node.outputs)
            for shape in self._matchers(run.section)[rule.id].first_shapes
        }
        excluded = frozenset(shape for shape, payload in payloads.items() if not 0 < payload <= 1024 * int(limit))
        return self.fuser.matcher(run.section, rule.pattern, excluded)

    def _verdict(self, rule: Rule, planned: Planned) -> Verdict:
        run, fusion = planned.plan.run, planned.plan.fusion
        if groups := fusion.grouping.counts.get(rule.id):
            return Verdict(Outcome.CHOSEN, "", groups, nearness=CHAIN_FORMS)
        for refusal in fusion.refusals:
            if refusal.rule == rule.id:
                reason = f"the {refusal.kind} check refuses it: {refusal.reason}"
                return Verdict(Outcome.REFUSED, reason, nearness=CHAIN_FORMS)
        matcher = self._matchers(run.section)[rule.id]
        stops = [*unserved_runs(rule, run.table), *self._unmet(planned.settings).get(rule.id, ())]
        if not matcher.alone.matches.chains:
            stops.append(Verdict(Outcome.PATTERN, pattern_fault(matcher)))
        elif rule.path == "one_shot" and not self._one_shot_matcher(rule, run, planned.settings).alone.matches.chains:
            limit = planned.settings.get(_ONE_SHOT_LIMIT)
            need = f"a payload within `{_ONE_SHOT_LIMIT}={limit}`" if limit else f"the setting `{_ONE_SHOT_LIMIT}`"
            stops.append(Verdict(Outcome.SETTING, f"its `path` needs {need}"))
        if not stops:
            return rival_verdict(rule, matcher, fusion.grouping)
        stops.sort(key=lambda stop: PROGRESS[stop.outcome])
        reason = "; ".join(stop.reason for stop in stops)
        return _shared(stops[0].outcome, reason, nearness(matcher))

    @memoized_method(2)
    def _matchers(self, section: str) -> dict[str, Matcher]:
        return {rule.id: self.fuser.matcher(section, rule.pattern) for rule in self.inputs.rules.rules}

    @memoized_method(2)
    def _nearness(self, section: str) -> dict[str, int]:
        return {id: nearness(matcher) for id, matcher in self._matchers(section).items()}

    @memoized_method(16)
    def _unmet(self, settings: Settings) -> dict[str, Sequence[Verdict]]:
        """Of the rules that have an unmet condition."""
        inputs = self.inputs
        conditions = Conditions(settings, inputs.levers, self.fuser.graph.dims, inputs.available.absences)
        return {rule.id: stops for rule in inputs.rules.rules if (stops := list(unmet_conditions(rule, conditions)))}


def _pipeline_policy(settings: Settings, rows: int) -> PipelinePolicy:
    """Runs on the first rung of the ladder all get one row, so that they share their fusions."""
    ladder = settings.get(ladders.SETTING, "")
    with suppress(ladders.LadderError):  # The fuser says so, if a node needs the setting.
        if ladders.words_at(ladder, rows) != ladders.words_at(ladder, 1):
            return PipelinePolicy(settings, rows)
    return PipelinePolicy(settings, 1)


@lru_cache(maxsize=8192)
def _shared(outcome: Outcome, reason: str, nearness: int) -> Verdict:
    """Most verdicts recur in hundreds of plans, and are kept once."""
    return Verdict(outcome, reason, nearness=nearness)


def _in_arm(verdict: Verdict, route: Route) -> Verdict:
    return verdict._replace(reason=", ".join(filter(None, [f"in the arm of the route `{route.id}`", verdict.reason])))


@memoized_method(1)
def _critical_pairs(fusion: Fusion, fuser: Fuser) -> list[CriticalPair]:
    """A rule that the checks would refuse does not lose by priority alone."""
    grouping, refused = fusion.grouping, {refusal.rule for refusal in fusion.refusals}
    pairs = list[CriticalPair]()
    for rule, matcher, families in fusion.inputs.candidates:
        has_lost_chains = grouping.counts.get(rule.id, 0) < len(matcher.alone.matches.chains)
        if has_lost_chains and rule.id not in refused and (winners := rivals(rule, matcher, grouping)):
            matches = matcher.take(0)
            checked = fuser.check(rule, matches, grouping.rewrites_read_by(matches), families, fusion.inputs.policy)
            if not any(each.fault for each in checked.variants):
                pairs += (CriticalPair(winner.id, rule.id, sites) for winner, sites in winners)
    return pairs
