"""This module checks that a rule can run the nodes that it took: first the formats that it reads, then their
pipelines.
"""

from enum import IntEnum
from typing import NamedTuple

from circuit_ls.formats.records import Rule
from circuit_ls.model.graph import Graph
from circuit_ls.model.precision import Formats
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.matches import NodeChain, Variant
from circuit_ls.planner.kernels.declared_pipeline import mismatch
from circuit_ls.planner.kernels.families import CompiledFamily
from circuit_ls.planner.kernels.required_pipeline import RequiredPipeline, required_pipeline
from circuit_ls.planner.settings import Settings


class PipelinePolicy(NamedTuple):
    settings: Settings
    rows: int  # The rows only pick the rung of `activation_quantization`.


class Refusal(NamedTuple):
    """A refused rule matched some nodes, and was then left out of the whole plan."""

    rule: str
    kind: str  # This is `format` or `pipeline`.
    reason: str


class GroupCheck(IntEnum):
    """The checks are in the order in which the engine makes them."""

    FORMAT = 1
    REQUIRED_PIPELINE = 2
    DECLARED_PIPELINE = 3


class FailedCheck(NamedTuple):
    check: GroupCheck
    position: int  # This is the position in the pattern of the node that fails.
    detail: str
    in_settings: bool = False
    formats: Formats | None = None

    def refusal(self, rule: Rule, graph: Graph, chain: NodeChain) -> Refusal:
        """Returns the refusal. Raises PlanError if the node has no required pipeline, as no other rule could run it
        either.
        """
        node = graph.nodes[chain[self.position]]
        if self.check is GroupCheck.FORMAT:
            return Refusal(rule.id, "format", f"it reads `{graph.edges[node.inputs[0]].id}` {self.detail}")
        if self.check is GroupCheck.DECLARED_PIPELINE:
            return Refusal(rule.id, "pipeline", f"at `{node.id}`, {self.detail}")
        message = f"the node `{node.id}` has no pipeline under `{rule.id}`: {self.detail}"
        raise PlanError(message, rule.id, self.in_settings, formats=self.formats)


class CheckedVariant(NamedTuple):
    rule: Rule
    chains: list[NodeChain]
    pipelines: list[RequiredPipeline]  # There is one for each element of the pattern, or none without a policy.
    failure: FailedCheck | None


def checked_variant(
    rule: Rule,
    variant: Variant,
    families: tuple[CompiledFamily, ...] | None,
    graph: Graph,
    policy: PipelinePolicy | None,
) -> CheckedVariant:
    pipelines: list[RequiredPipeline] = []
    failure = _format_conflict(rule, variant)
    if policy and not failure:
        try:
            for element, member in zip(rule.pattern, variant.members, strict=True):
                pipelines.append(required_pipeline(member, element, *policy))
        except PlanError as error:
            check = GroupCheck.REQUIRED_PIPELINE
            failure = FailedCheck(check, len(pipelines), error.cause, error.in_settings, error.formats)
    if policy and not failure and families is not None:
        for position, (member, required) in enumerate(zip(variant.members, pipelines, strict=True)):
            if detail := mismatch(rule, member.shape, required, families, graph, policy.settings):
                failure = FailedCheck(GroupCheck.DECLARED_PIPELINE, position, detail)
                break
    return CheckedVariant(rule, variant.chains, pipelines, failure)


def _format_conflict(rule: Rule, variant: Variant) -> FailedCheck | None:
    for position, (element, stored) in enumerate(zip(rule.pattern, variant.first_inputs, strict=True)):
        if element.input and stored not in (None, element.input):
            return FailedCheck(GroupCheck.FORMAT, position, f"as {element.input}, which is stored as {stored}")
    return None
