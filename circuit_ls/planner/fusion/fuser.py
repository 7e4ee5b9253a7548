"""This module fuses a section of a graph under the rules that apply, and leaves out those that cannot run their
nodes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from circuit_ls.formats.records import Element, Rule
from circuit_ls.model.graph import Graph
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.group_checks import CheckedVariant, PipelinePolicy, Refusal, checked_variant
from circuit_ls.planner.fusion.grouping import Grouping, LaunchOrder, Taken, launch_order, placeholder
from circuit_ls.planner.fusion.matches import Matches, Rewrites
from circuit_ls.planner.fusion.matching import Matcher
from circuit_ls.planner.fusion.near_misses import near_miss
from circuit_ls.planner.kernels.families import CompiledFamily
from circuit_ls.planner.kernels.required_pipeline import RequiredPipeline
from circuit_ls.planner.shapes import NodeSet, Shape, Shapes


class Candidate(NamedTuple):
    """A candidate is a rule that applies to a run."""

    rule: Rule
    matcher: Matcher
    # These families list the rule's kernels. With None, its pipelines are not checked.
    families: tuple[CompiledFamily, ...] | None


class FusionInputs(NamedTuple):
    section: str
    candidates: tuple[Candidate, ...]  # The candidates are in order of precedence.
    policy: PipelinePolicy | None  # There is no policy if the manifest declares no pipelines.
    is_strict: bool  # If this is true, an uncovered node or a refused rule is an error.


@dataclass(frozen=True, eq=False)
class Fusion:
    """A fusion is a checked grouping, which is shared by all runs to which the same rules apply."""

    inputs: FusionInputs
    grouping: Grouping
    checked: list[CheckedVariant]
    refusals: tuple[Refusal, ...]

    @cached_property
    def pipelines(self) -> list[RequiredPipeline | None]:
        """Gives each node the pipeline that it requires of its kernels."""
        pipelines: list[RequiredPipeline | None] = [None] * len(self.grouping.place)
        for checked in self.checked:
            for position, required in enumerate(checked.pipelines):
                for chain in checked.chains:
                    pipelines[chain[position]] = required
        return pipelines


class Fuser:
    """A fuser belongs to one graph, and serves every class, run and version of the rules."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.shapes = graph, Shapes(graph)
        # The plans of a graph differ in few rules, so most of these steps recur. Their results go when the fuser goes.
        self.matcher = lru_cache(1024)(self._matcher)
        self.near_miss = lru_cache(1024)(near_miss)
        self.fuse = lru_cache(256)(self._fuse)
        self.check = lru_cache(2048)(self._check)
        self._take = lru_cache(2048)(Matcher.take)
        self._placeholders = lru_cache(512)(self._new_placeholders)
        self._grouping = lru_cache(128)(self._new_grouping)
        self._launch_order = lru_cache(48)(self._new_launch_order)

    def _matcher(self, section: str, pattern: Sequence[Element], excluded: frozenset[Shape] = frozenset()) -> Matcher:
        return Matcher(self.shapes, section, pattern, excluded)

    def _fuse(self, inputs: FusionInputs) -> Fusion:
        candidates, refusals = inputs.candidates, list[Refusal]()
        families = {candidate.rule.id: candidate.families for candidate in candidates}
        while True:
            grouping = self._grouping(inputs.section, tuple(self._match(inputs, candidates)))
            checked = list[CheckedVariant]()
            for rule, matches in grouping.taken:
                rewrites = grouping.rewrites_read_by(matches)
                checked += self.check(rule, matches, rewrites, families.get(rule.id), inputs.policy)
            refused = _refusals(grouping, checked)
            if not refused:
                return Fusion(inputs, grouping, checked, tuple(refusals))
            ids = {refusal.rule for refusal in refused}
            kept = tuple(candidate for candidate in candidates if candidate.rule.id not in ids)
            # A placeholder is not among the candidates, so its refusal leaves nothing to take away.
            if inputs.is_strict or len(kept) == len(candidates):
                raise PlanError(f"the rule `{refused[0].rule}` cannot run: {refused[0].reason}", refused[0].rule)
            candidates, refusals = kept, refusals + refused

    def _check(
        self,
        rule: Rule,
        matches: Matches,
        rewrites: tuple[Rewrites, ...],
        families: tuple[CompiledFamily, ...] | None,
        policy: PipelinePolicy | None,
    ) -> list[CheckedVariant]:
        return [checked_variant(rule, each, families, self.graph, policy) for each in matches.variants(rewrites)]

    def _match(self, inputs: FusionInputs, candidates: Sequence[Candidate]) -> Iterator[tuple[Rule, Matches]]:
        owned = 0
        for rule, matcher, _ in candidates:
            matches = self._take(matcher, owned & matcher.reach)
            if matches.chains:
                yield rule, matches
                owned |= matches.nodes
        uncovered = self.shapes.sections[inputs.section].nodes & ~owned
        if uncovered and inputs.is_strict:
            node = next(node for index, node in enumerate(self.graph.nodes) if uncovered >> index & 1)
            raise PlanError(f"no rule covers the node `{node.id}` (`{node.name}`)")
        for shape, nodes in self.shapes.nodes_of.items() if uncovered else ():
            if uncovered & nodes:
                yield self._placeholders(shape, uncovered & nodes)

    def _new_placeholders(self, shape: Shape, nodes: NodeSet) -> tuple[Rule, Matches]:
        rule = placeholder(shape)
        return rule, Matches(self.shapes, rule.pattern, [(index,) for index in shape.members if nodes >> index & 1])

    def _new_grouping(self, section: str, taken: Taken) -> Grouping:
        place, stuck = self._launch_order(section, frozenset(each for _, each in taken if len(each.pattern) > 1))
        if stuck is not None:
            rule, chain = next((rule, chain) for rule, each in taken for chain in each.chains if stuck in chain)
            node = self.graph.nodes[chain[0]].id
            raise PlanError(
                f"the groups cannot be ordered: that of `{rule.id}` at `{node}` and a later one wait for each other",
                rule.id,
            )
        return Grouping(self.shapes, section, taken, place)

    def _new_launch_order(self, section: str, fused: frozenset[Matches]) -> LaunchOrder:
        return launch_order(self.shapes, section, (chain for matches in fused for chain in matches.chains))


# A model keeps its graph from one version of the project to the next, and so finds its fuser again after an edit.
fuser_of = lru_cache(40)(Fuser)


def _refusals(grouping: Grouping, checked: list[CheckedVariant]) -> list[Refusal]:
    """Returns the first format conflict, or else the first pipeline mismatch of each rule, in launch order."""
    failed = [(grouping.first(each.chains), each.rule, each.failure) for each in checked if each.failure]
    failed.sort(key=lambda each: (each[2].check, grouping.place[each[0][0]]))
    refused: dict[str, Refusal] = {}
    for chain, rule, failure in failed:
        refusal = failure.refusal(rule, grouping.shapes.graph, chain)
        if refusal.kind == "format":
            return [refusal]
        refused.setdefault(rule.id, refusal)
    return list(refused.values())
