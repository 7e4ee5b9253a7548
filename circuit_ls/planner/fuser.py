"""Fuses a section of a graph under the rules that apply, leaving out those whose formats or pipelines do not fit."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from circuit_ls.planner.declared import mismatch
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.families import Families
from circuit_ls.planner.grouping import Group, Grouping, format_conflict, group_nodes, is_placeholder
from circuit_ls.planner.matching import Matcher
from circuit_ls.planner.required import Member, Required, Value, required_pipeline
from circuit_ls.planner.results import Refusal
from circuit_ls.planner.shapes import Shape, Shapes
from circuit_ls.registry.model import Element, Rule


class Task(NamedTuple):
    shapes: Shapes
    section: str
    rules: list[tuple[Rule, Matcher]]  # in order of precedence
    families: Families
    settings: Mapping[str, str]
    rows: int  # only picks the rung of `activation_quantization`
    on_device: bool  # placeholders and refusals, where an offline plan fails
    pipelines: bool  # False for a manifest that declares none


@dataclass(frozen=True, eq=False)
class Fusion:
    """Shared by all runs with the same rules, so a rule here may hold an old `cite`, `rows`, `modes` or `when`."""

    shapes: Shapes
    section: str
    grouping: Grouping
    pipelines: list[Required | None]  # by node
    refusals: tuple[Refusal, ...]

    def rule_of(self, node: int) -> Rule:
        return self.grouping.groups[self.grouping.group_of[node]].rule

    @cached_property
    def alike(self) -> list[tuple[Group, int]]:
        """One group for each rule and chain of shapes, with their number, in order of first appearance."""
        shape_of = self.shapes.of
        keys = [(rule.id, *[shape_of[index] for index in nodes]) for rule, nodes in self.grouping.groups]
        example = dict(zip(keys, self.grouping.groups, strict=True))
        return [(example[key], count) for key, count in Counter(keys).items()]

    def placements(self) -> Iterator[tuple[Shape, Rule, int]]:
        """How many nodes of a shape a rule runs. A pair may come more than once."""
        return ((self.shapes.of[index], group.rule, count) for group, count in self.alike for index in group.nodes)

    @cached_property
    def edges(self) -> list[int]:
        """Those that the section writes or reads, in edge order."""
        graph = self.shapes.graph
        scope = graph.section(self.section)
        return sorted({edge for node in graph.nodes[scope.start : scope.stop] for edge in node.inputs + node.outputs})


def fuse(task: Task) -> Fusion:
    rules, refusals = task.rules, list[Refusal]()
    check = _PipelineCheck(task)
    while True:
        grouping = group_nodes(task.shapes, task.section, rules, task.on_device)
        conflict = format_conflict(task.shapes.graph, grouping)
        pipelines, refused = ([], [conflict]) if conflict else check.run(grouping)
        if not refused:
            return Fusion(task.shapes, task.section, grouping, pipelines, tuple(refusals))
        ids = {refusal.rule for refusal in refused}
        kept = [(rule, matcher) for rule, matcher in rules if rule.id not in ids]
        # A placeholder is not among the rules, so there is nothing to take away for it.
        if not task.on_device or len(kept) == len(rules):
            raise PlanError(f"the rule `{refused[0].rule}` cannot run: {refused[0].reason}", refused[0].rule)
        rules, refusals = kept, refusals + refused


class _PipelineCheck:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._known: dict[tuple[str, int, Member], tuple[Required, str | None]] = {}

    def run(self, grouping: Grouping) -> tuple[list[Required | None], list[Refusal]]:
        """Each node's required pipeline, and the first mismatch of each rule that has one."""
        nodes = self._task.shapes.graph.nodes
        pipelines: list[Required | None] = [None] * len(nodes)
        refused: dict[str, Refusal] = {}
        as_stored = {format: Value(format) for format in set(grouping.stored)}
        stored = [as_stored[format] for format in grouping.stored]
        for group in grouping.groups if self._task.pipelines else ():
            rule = group.rule
            for position, member in enumerate(self._members(group, stored, grouping.fused)):
                key, index = (rule.id, position, member), group.nodes[position]
                known = self._known.get(key)
                if known is None:
                    known = self._known[key] = self._check(rule, rule.pattern[position], member, nodes[index].id)
                pipelines[index], fault = known
                if fault and rule.id not in refused:
                    refused[rule.id] = Refusal(rule.id, "pipeline", f"at `{nodes[index].id}`, {fault}")
        return pipelines, list(refused.values())

    def _members(self, group: Group, stored: list[Value], fused: set[int]) -> Iterator[Member]:
        shapes = self._task.shapes
        nodes = shapes.graph.nodes
        held = {
            edge: Value(element.holds, True)
            for element, index in group.members()
            if element.holds
            for edge in nodes[index].outputs
        }
        for index in group.nodes:
            inputs = [held.get(edge) or stored[edge] for edge in nodes[index].inputs]
            outputs = [held[edge] if edge in held and edge in fused else stored[edge] for edge in nodes[index].outputs]
            yield Member(shapes.of[index], tuple(inputs), tuple(outputs))

    def _check(self, rule: Rule, element: Element, member: Member, node_id: str) -> tuple[Required, str | None]:
        task = self._task
        try:
            required = required_pipeline(member, element, task.settings, task.rows)
        except PlanError as error:
            message = f"the node `{node_id}` has no pipeline under `{rule.id}`: {error}"
            raise PlanError(message, rule.id, error.in_settings) from None
        if is_placeholder(rule):
            return required, None
        return required, mismatch(rule, member.shape, required, task.families, task.shapes.graph, task.settings)
