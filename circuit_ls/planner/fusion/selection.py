"""This module decides which rules and routes apply to a run, before any of them takes a node."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from circuit_ls.formats.records import Route, Rule, Selector
from circuit_ls.formats.row_table import RowTable
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.fuser import Candidate, Fuser
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.matching import Matcher, passes, precedence
from circuit_ls.planner.kernels.available import AvailableKernels
from circuit_ls.planner.runs import Run
from circuit_ls.planner.settings import Settings, holds

ONE_SHOT_LIMIT = "all_reduce_oneshot_max_kb"


class Outcome(StrEnum):
    """This is what became of a rule in one plan. The outcomes are in the order of how far the rule got."""

    NOT_IN_CLASS = "class"
    MODE = "mode"
    ROWS = "rows"
    SELECTOR = "selector"
    PATTERN = "pattern"
    DIMS = "dims"
    SETTING = "setting"
    LEVER = "lever"
    KERNEL = "kernel"
    RIVAL = "rival"
    REFUSED = "refused"
    CHOSEN = "chosen"


class UnmetCondition(NamedTuple):
    outcome: Outcome
    reason: str


class MissingSetting(NamedTuple):
    """The model lacks this setting, and rules that fit the model test it. The engine refuses such a plan."""

    name: str
    rules: tuple[str, ...]

    @property
    def cause(self) -> str:
        return f"the rule `{self.rules[0]}` fits this model and tests the setting `{self.name}`, which the model lacks"


class PlanInputs(NamedTuple):
    """A plan depends on these, on its graph and on its run. No rate of a device is among them."""

    rules: tuple[Rule, ...]
    routes: tuple[Route, ...]
    kernels: AvailableKernels
    settings: Settings
    levers: frozenset[str]
    trusted: frozenset[str]  # The rules of these ids need not match their families' pipelines.


class Selection:
    """This holds a class's rules as they apply to one section of a graph. A route changes some of the settings."""

    def __init__(self, fuser: Fuser, inputs: PlanInputs, section: str, route: Route | None) -> None:
        self.fuser, self.section = fuser, section
        self.rules, self.kernels, self._levers = inputs.rules, inputs.kernels, inputs.levers
        self._trusted = inputs.trusted
        self.settings = Settings({**inputs.settings, **route.plans_as}) if route else inputs.settings
        self.by_id = {rule.id: rule for rule in inputs.rules}
        self.matchers = {rule.id: fuser.matcher(section, rule.pattern) for rule in inputs.rules}
        self.fitting = [rule for rule in inputs.rules if self.matchers[rule.id].can_match]

    @cached_property
    def missing_settings(self) -> tuple[MissingSetting, ...]:
        """Returns the settings that the model lacks and a rule that fits it tests, whatever the rule's modes
        and rows.
        """
        graph, testers = self.fuser.graph, dict[str, list[str]]()
        for rule in self.fitting:
            tested = [*rule.when, ONE_SHOT_LIMIT] if rule.path == "one_shot" else rule.when
            keys = [key for key in tested if key not in self.settings]
            dims = rule.dims.keys() - graph.dims.keys()
            if not (keys or dims) or not self.matchers[rule.id].alone.matches.chains:
                continue
            if not keys:
                lacking = f"its `dims` test `{min(dims)}`, which is not a dim of the circuit `{graph.arch}`"
                raise PlanError(f"the rule `{rule.id}` fits this model, and {lacking}", rule.id)
            for key in keys:
                testers.setdefault(key, []).append(rule.id)
        return tuple(MissingSetting(key, tuple(ids)) for key, ids in testers.items())

    def candidates(self, run: Run, is_checked: bool) -> Iterator[Candidate]:
        """Yields the rules that apply to the run, in order of precedence."""
        for candidate in self._usable:
            rule = candidate.rule
            if not serves(rule, run) or (rule.runs and any(unserved_runs(rule, run.table))):
                continue
            if rule.path == "one_shot":
                candidate = candidate._replace(matcher=self.one_shot_matcher(rule, run))
            yield candidate if is_checked else candidate._replace(families=None)

    def unmet_conditions(self, rule: Rule) -> Iterator[UnmetCondition]:
        """Yields what keeps the rule out of every run: its dims, its settings, its lever and its kernels."""
        for name, test in rule.dims.items():
            size = self.fuser.graph.dims.get(name)
            if size is None or not passes(size, test):
                wanted = ", ".join(f"{key} = {value}" for key, value in test.items())
                found = "the model has no such dim" if size is None else f"it is {size}"
                yield UnmetCondition(Outcome.DIMS, f"it needs the dim `{name}` to pass `{wanted}`, and {found}")
        for key, value in rule.when.items():
            if (setting := self.settings.get(key)) != value:
                found = "no such setting" if setting is None else f"`{key}={setting}`"
                reason = f"it needs the setting `{key}={value}`, and the policy has {found}"
                yield UnmetCondition(Outcome.SETTING, reason)
        if rule.numerics == "differs" and rule.lever not in self._levers:
            reason = f"it needs the lever `{rule.lever}`, which is not among the `opt_in_levers`"
            yield UnmetCondition(Outcome.LEVER, reason)
        for kernel in dict.fromkeys(rule.kernels) if self.kernels.absences else ():
            if absence := self.kernels.absences.get(kernel):
                yield UnmetCondition(Outcome.KERNEL, f"its kernel `{kernel}` is absent ({absence})")

    def one_shot_matcher(self, rule: Rule, run: Run) -> Matcher:
        """Returns a matcher that takes only the collectives whose payload is within the policy's one-shot limit."""
        graph, limit = self.fuser.graph, self.settings.get(ONE_SHOT_LIMIT, "0")
        if not (limit.isascii() and limit.isdecimal() and len(limit) <= 20):
            raise PlanError(f"the setting `{ONE_SHOT_LIMIT}={limit}` is no number of KiB", rule.id, in_settings=True)
        payloads = {
            shape: sum(graph.edge_bytes(graph.edges[edge], run.rows) for edge in shape.node.outputs)
            for shape in self.matchers[rule.id].first_shapes
        }
        excluded = frozenset(shape for shape, payload in payloads.items() if not 0 < payload <= 1024 * int(limit))
        return self.fuser.matcher(self.section, rule.pattern, excluded)

    @cached_property
    def usable_ids(self) -> frozenset[str]:
        """Names the rules that may take nodes in some run."""
        return frozenset(each.rule.id for each in self._usable if each.matcher.alone.matches.chains)

    @cached_property
    def _usable(self) -> list[Candidate]:
        rules = sorted((rule for rule in self.fitting if not any(self.unmet_conditions(rule))), key=precedence)
        families = self.kernels.families
        return [
            Candidate(
                rule,
                self.matchers[rule.id],
                None if is_placeholder(rule) or rule.id in self._trusted else families.listing(rule),
            )
            for rule in rules
        ]


def serves(entry: Rule | Route, run: Run) -> bool:
    return run.mode in entry.modes and entry.rows.holds(run.rows)


def route_applies(route: Route, run: Run, settings: Mapping[str, str]) -> bool:
    return run.table is None and serves(route, run) and holds(route.when, settings)


def selectors(rule: Rule, table: RowTable) -> list[Selector | None]:
    """Returns, for each run of the table, the first of the rule's selectors that serves it."""
    return [
        next(
            (
                selector
                for selector in rule.runs
                if selector.k.holds(run.k)
                and selector.n.holds(run.n)
                and selector.contiguous in (None, run.contiguous)
                and selector.carried in (None, table.carried)
            ),
            None,
        )
        for run in table.runs
    ]


def unserved_runs(rule: Rule, table: RowTable | None) -> Iterator[UnmetCondition]:
    """Yields a reason for each run of the row table that none of the rule's selectors serves."""
    if not rule.runs:
        return
    if table is None:
        yield UnmetCondition(Outcome.SELECTOR, "its `[[rule.run]]` selectors need a row table")
        return
    for run, selector in zip(table.runs, selectors(rule, table), strict=True):
        if selector is None:
            kind = "a carried" if table.carried else "an uncarried"
            yield UnmetCondition(Outcome.SELECTOR, f"no `[[rule.run]]` serves the run `{run}` of {kind} table")
