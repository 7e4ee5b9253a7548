"""This module gathers a rule's verdicts over many plans into one answer."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.layout import fusions_path
from circuit_ls.formats.records import Range, Rule
from circuit_ls.formats.schema.wording import closest, counted, did_you_mean, listed, quote
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.selection import Outcome
from circuit_ls.planner.fusion.verdicts import PROGRESS, Verdict, verdict
from circuit_ls.planner.preflight import stop_at
from circuit_ls.planner.runs import Job
from circuit_ls.project.blocking import registry_errors, sorted_by_effect
from circuit_ls.project.snapshot import Project


class Stop(NamedTuple):
    """One reason stops the rule in all of these plans."""

    outcome: Outcome
    reason: str
    rivals: tuple[str, ...]
    jobs: list[Job]


@dataclass(frozen=True, slots=True)
class RuleUse:
    rule: str
    plans: int
    chosen: tuple[tuple[Job, Verdict], ...]
    stops: tuple[Stop, ...]  # The nearest miss comes first.
    by_other_definitions: int  # This counts the plans that choose another rule of the same id.

    @property
    def summary(self) -> str:
        if self.chosen:
            return f"chosen in {len(self.chosen)} of {counted(self.plans, 'plan')}"
        return f"no plan uses it: {self.stops[0].reason}" if self.stops else "no plan uses it"


def rules_named(project: Project, rule_id: str) -> list[Rule]:
    """Returns the rule of that id from each FUSIONS.toml that has one, or raises an error that says why none does."""
    paths = list(map(fusions_path, project.classes))
    items = [item for document in project.documents(paths) for _, item in document.items("rule")]
    if found := [item.model for item in items if item.id == rule_id and item.model]:
        return found
    errors = (each for each in registry_errors(project) if each.place.path in paths)
    stop_at(project, sorted_by_effect(project, errors).stopping, f"{quote(rule_id)} cannot be judged")
    known = sorted({item.id for item in items if item.id})
    if rule_id in known:
        raise RefusedError(f"plans leave out the rule {quote(rule_id)}, as it has a word newer than circuit-ls")
    choices = f"the rules are {listed(known, 'and')}" if known else "the project has none"
    raise UserError(f"there is no rule {quote(rule_id)}{did_you_mean(closest(rule_id, known), choices)}")


def not_in_class(class_name: str) -> Verdict:
    return Verdict(Outcome.NOT_IN_CLASS, f"it is not among the rules of `{class_name}`")


class RuleUses:
    """This judges rules over many plans. Plans in which a rule must fare alike are judged once."""

    def __init__(self, plans: Iterable[tuple[Job, str, Plan]]) -> None:
        """Takes each plan with its job and the name of its class."""
        self.jobs: list[Job] = []
        groups = defaultdict[object, dict[Plan, list[int]]](dict)
        self._groups: dict[object, _SameSelection] = {}
        for number, (job, class_name, plan) in enumerate(plans):
            self.jobs.append(job)
            key = class_name, *(each.selection for each in plan.with_arms)
            if key not in self._groups:
                self._groups[key] = _SameSelection(class_name, plan, groups[key])
            groups[key].setdefault(plan, []).append(number)

    def of(self, rule_id: str, why_absent: Callable[[str], Verdict | None] = lambda _: None) -> RuleUse:
        """Returns the rule's use. `why_absent` gives a verdict for each class that does not use this definition
        of it.
        """
        found, by_others = defaultdict[Verdict, list[int]](list), 0
        for group in self._groups.values():
            absent = why_absent(group.class_name)
            for each, numbers in group.verdicts(rule_id):
                found[absent or each] += numbers
                by_others += len(numbers) if absent and each.groups else 0
        for numbers in found.values():
            numbers.sort()
        chosen = sorted((number, each) for each, numbers in found.items() if each.groups for number in numbers)
        stops: dict[object, tuple[tuple[bool, int, int], Stop]] = {}
        for each in sorted(found, key=lambda each: (_distance(each), found[each][0])):
            if not each.groups:
                key = each.outcome, each.reason, each.rivals
                _, stop = stops.setdefault(key, (_distance(each), Stop(*key, [])))
                stop.jobs.extend(map(self.jobs.__getitem__, found[each]))
        nearest_first = tuple(stop for _, stop in sorted(stops.values(), key=lambda it: (it[0], -len(it[1].jobs))))
        uses = tuple((self.jobs[number], each) for number, each in chosen)
        return RuleUse(rule_id, len(self.jobs), uses, nearest_first, by_others)


_Alike = list[tuple[Plan, list[int]]]  # One plan represents all the jobs of these numbers.


class _SameSelection:
    """These plans are of one graph under the same rules and settings, and differ only in their runs."""

    def __init__(self, class_name: str, first: Plan, plans: dict[Plan, list[int]]) -> None:
        self.class_name, self._plans = class_name, plans
        self._rules = first.selection.by_id
        self._usable = frozenset[str]().union(*(each.selection.usable_ids for each in first.with_arms))
        self._partitions: dict[object, _Alike] = {}

    def verdicts(self, rule_id: str) -> Iterator[tuple[Verdict, list[int]]]:
        rule = self._rules.get(rule_id)
        if rule is None:
            yield not_in_class(self.class_name), [number for each in self._plans.values() for number in each]
            return
        depends_on_run = rule.runs or rule.path == "one_shot"
        alike = self._plans.items() if depends_on_run else self._alike(rule.modes, rule.rows, rule_id in self._usable)
        for plan, numbers in alike:
            yield verdict(rule, plan), numbers

    def _alike(self, modes: tuple[str, ...], rows: Range, is_usable: bool) -> _Alike:
        """Sorts the plans by how such a rule fares. One that no run can use fails alike throughout its modes
        and rows.
        """
        if (modes, rows, is_usable) not in self._partitions:
            parts: dict[object, tuple[Plan, list[int]]] = {}
            for plan, numbers in self._plans.items():
                has_mode = plan.run.mode in modes
                is_served = has_mode and rows.holds(plan.run.rows)
                fusions = tuple(each.fusion for each in plan.with_arms) if is_served and is_usable else ()
                parts.setdefault((has_mode, is_served, fusions), (plan, []))[1].extend(numbers)
            self._partitions[modes, rows, is_usable] = list(parts.values())
        return self._partitions[modes, rows, is_usable]


def _distance(verdict: Verdict) -> tuple[bool, int, int]:
    """Orders the stops. Any stop in a model that has the rule's first node is nearer than one in a model without it."""
    return not verdict.nearness, -PROGRESS[verdict.outcome], -verdict.nearness
