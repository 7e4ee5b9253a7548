"""Fuses a section of a graph under the rules that apply, leaving out those whose formats or pipelines do not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from circuit_ls.formats.records import Element, Rule
from circuit_ls.model.graph import Graph
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.group_checks import Checked, PipelinePolicy, checked_variant
from circuit_ls.planner.fusion.grouping import Group, Grouping, LaunchOrder, launch_order, placeholder
from circuit_ls.planner.fusion.matches import Matches, Rewrites
from circuit_ls.planner.fusion.matching import Matcher
from circuit_ls.planner.fusion.shapes import NodeSet, Shape, Shapes
from circuit_ls.planner.kernels.families import CompiledFamily
from circuit_ls.planner.kernels.required_pipeline import Required
from circuit_ls.planner.results import Refusal
from circuit_ls.project.memo import memoized_method, memoized_while_used

_Taken = tuple[tuple[Rule, Matches], ...]


class Candidate(NamedTuple):
    """A rule that applies to a run."""

    rule: Rule
    matcher: Matcher
    families: tuple[CompiledFamily, ...] | None  # those that list its kernels; None if it is not checked against them


class FusionInputs(NamedTuple):
    section: str
    candidates: tuple[Candidate, ...]  # in order of precedence
    policy: PipelinePolicy | None  # None for a manifest that declares no pipelines
    on_device: bool  # placeholders and refusals, where an offline plan fails


@dataclass(frozen=True, eq=False)
class RuleCheck:
    """A class, since the memo refers to it weakly, and cannot do so to a list."""

    variants: list[Checked]


@dataclass(frozen=True, eq=False)
class Fusion:
    """Shared by all runs to which the same rules apply."""

    inputs: FusionInputs
    grouping: Grouping
    checks: list[RuleCheck]
    refusals: tuple[Refusal, ...]

    @property
    def shapes(self) -> Shapes:
        return self.grouping.shapes

    @property
    def alike(self) -> list[tuple[Group, int]]:
        return self.grouping.alike

    @property
    def pairs(self) -> tuple[list[tuple[Shape, Rule]], list[int]]:
        return self.grouping.pairs

    def placements(self) -> Iterator[tuple[Shape, Rule, int]]:
        """How many nodes of a shape a rule runs. A pair may come more than once."""
        return ((self.shapes.of[index], group.rule, count) for group, count in self.alike for index in group.nodes)

    @cached_property
    def pipelines(self) -> list[Required | None]:
        """By node."""
        pipelines: list[Required | None] = [None] * len(self.shapes.of)
        for checked in (each for check in self.checks for each in check.variants):
            for position, required in enumerate(checked.pipelines):
                for chain in checked.chains:
                    pipelines[chain[position]] = required
        return pipelines


class Fuser:
    """Of one graph. Its plans differ in few rules, so each step is kept by what it was computed from."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.graph)

    @memoized_method(1024)
    def matcher(self, section: str, pattern: Sequence[Element], excluded: frozenset[Shape] = frozenset()) -> Matcher:
        return Matcher(self.shapes, section, pattern, excluded)

    @memoized_while_used
    def fuse(self, inputs: FusionInputs) -> Fusion:
        candidates, refusals = inputs.candidates, list[Refusal]()
        while True:
            grouping = self._grouping(inputs.section, self._match(inputs, candidates))
            families = {candidate.rule.id: candidate.families for candidate in candidates}
            checks = [
                self.check(rule, matches, grouping.rewrites_read_by(matches), families.get(rule.id), inputs.policy)
                for rule, matches in grouping.taken
            ]
            refused = _refusals(grouping, [each for check in checks for each in check.variants])
            if not refused:
                return Fusion(inputs, grouping, checks, tuple(refusals))
            ids = {refusal.rule for refusal in refused}
            kept = tuple(candidate for candidate in candidates if candidate.rule.id not in ids)
            # A placeholder is not among the rules, so there is nothing to take away for it.
            if not inputs.on_device or len(kept) == len(candidates):
                raise PlanError(f"the rule `{refused[0].rule}` cannot run: {refused[0].reason}", refused[0].rule)
            candidates, refusals = kept, refusals + refused

    @memoized_while_used
    def check(
        self,
        rule: Rule,
        matches: Matches,
        rewrites: tuple[Rewrites, ...],
        families: tuple[CompiledFamily, ...] | None,
        policy: PipelinePolicy | None,
    ) -> RuleCheck:
        variants = matches.variants(rewrites)
        return RuleCheck([checked_variant(rule, variant, families, self.graph, policy) for variant in variants])

    def _match(self, inputs: FusionInputs, candidates: Sequence[Candidate]) -> _Taken:
        taken, owned = [], 0
        for rule, matcher, _ in candidates:
            matches = matcher.take(owned)
            if matches.chains:
                taken.append((rule, matches))
                owned |= matches.nodes
        uncovered = self.shapes.sections[inputs.section].nodes & ~owned
        if uncovered and not inputs.on_device:
            node = next(node for index, node in enumerate(self.graph.nodes) if uncovered >> index & 1)
            raise PlanError(f"no rule covers the node `{node.id}` (`{node.name}`)")
        lacking = [(shape, uncovered & nodes) for shape, nodes in self.shapes.nodes_of.items()] if uncovered else ()
        return (*taken, *(self._placeholders(shape, nodes) for shape, nodes in lacking if nodes))

    @memoized_method(512)
    def _placeholders(self, shape: Shape, nodes: NodeSet) -> tuple[Rule, Matches]:
        rule = placeholder(shape)
        return rule, Matches(self.shapes, rule.pattern, [(index,) for index in shape.members if nodes >> index & 1])

    @memoized_while_used
    def _grouping(self, section: str, taken: _Taken) -> Grouping:
        place, stuck = self._launch_order(section, frozenset(each for _, each in taken if len(each.pattern) > 1))
        if stuck is not None:
            rule, chain = next((rule, chain) for rule, each in taken for chain in each.chains if stuck in chain)
            node = self.graph.nodes[chain[0]].id
            raise PlanError(
                f"the groups cannot be ordered: that of `{rule.id}` at `{node}` and a later one wait for each other",
                rule.id,
            )
        return Grouping(self.shapes, section, taken, place)

    @memoized_method(48)
    def _launch_order(self, section: str, fused: frozenset[Matches]) -> LaunchOrder:
        return launch_order(self.shapes, section, (chain for matches in fused for chain in matches.chains))


def _refusals(grouping: Grouping, checked: list[Checked]) -> list[Refusal]:
    """The first format conflict, else the first pipeline mismatch of each rule, in launch order."""
    faults = [(grouping.first(each.chains), each.rule, each.fault) for each in checked if each.fault]
    faults.sort(key=lambda fault: (fault[2].stage, grouping.place[fault[0][0]]))
    refused: dict[str, Refusal] = {}
    for chain, rule, fault in faults:
        refusal = fault.refusal(rule, grouping.shapes.graph, chain)
        if refusal.kind == "format":
            return [refusal]
        refused.setdefault(rule.id, refusal)
    return list(refused.values())
