"""This module checks a plan and its arms against the class's tensor-core policy."""

from typing import NamedTuple

from circuit_ls.formats.records import Kernel, Rule, TensorCorePolicy
from circuit_ls.model.graph import Node
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.kernels.families import UNDECLARED, Families
from circuit_ls.planner.runs import Run
from circuit_ls.planner.shapes import Shape


class OffTensorCores(NamedTuple):
    """The policy covers the nodes of this site, and they do not run on tensor cores."""

    site: str
    op: str
    weight: str | None
    rule: str | None  # A placeholder has no rule and no unit.
    kernels: tuple[Kernel, ...]
    unit: str | None  # This is `cuda_core`, `memory` or `host`.
    exemption: int | None  # This is an index into the policy's exemptions.


class Audit(NamedTuple):
    """An audit counts nodes, and adds up those of the primary plan and of its arms."""

    covered: int
    on_tensor_cores: int
    gaps: tuple[OffTensorCores, ...]
    exempted: tuple[OffTensorCores, ...]
    violations: tuple[OffTensorCores, ...]


def audit(plan: Plan, policy: TensorCorePolicy) -> Audit:
    covered = on_tensor_cores = 0
    wanted, found = _covered_shapes(plan, policy), dict[object, OffTensorCores]()
    placements = (each for variant in plan.with_arms for each in variant.grouping.placements) if wanted else ()
    for shape, rule, count in placements:
        if shape not in wanted:
            continue
        node, unit = shape.node, None if is_placeholder(rule) else _unit(rule, plan.kernels.families)
        covered += count if unit else 0
        if unit == "tensor_core":
            on_tensor_cores += count
        elif (key := (shape.site, node.name, node.weight, rule.kernels, unit)) not in found:
            exemption = _exemption(node, rule, plan.run, policy)
            found[key] = OffTensorCores(*key[:3], unit and rule.id, rule.kernels, unit, exemption)
    with_rule = [each for each in found.values() if each.unit]
    return Audit(
        covered,
        on_tensor_cores,
        gaps=tuple(each for each in found.values() if not each.unit),
        exempted=tuple(each for each in with_rule if each.exemption is not None),
        violations=tuple(each for each in with_rule if each.exemption is None),
    )


def _unit(rule: Rule, families: Families) -> str:
    label = families.unit_label(rule.kernels) or "host"
    if label == UNDECLARED:
        kernels = " + ".join(map(str, rule.kernels))
        reason = f"no kernel family on this class gives a compute unit for all of `{kernels}`"
        raise PlanError(f"the tensor-core policy covers the rule `{rule.id}`, and {reason}", rule.id)
    return label.partition(":")[0]


def _covered_shapes(plan: Plan, policy: TensorCorePolicy) -> set[Shape]:
    run, by_op = plan.run, plan.shapes.by_op
    return {
        shape
        for wanted in policy.requirements
        if run.mode in wanted.modes and run.rows >= wanted.min_rows
        for op in {name.partition(":")[0] for name in wanted.ops}
        for shape in by_op.get((run.section, op), ())
        if _names(wanted.ops, shape.node) and (wanted.weights is None or shape.node.weight in wanted.weights)
    }


def _exemption(node: Node, rule: Rule, run: Run, policy: TensorCorePolicy) -> int | None:
    for index, exemption in enumerate(policy.exemptions if rule.kernels else ()):
        in_run = run.mode in exemption.modes and exemption.rows.holds(run.rows)
        if in_run and _names(exemption.ops, node) and all(kernel in exemption.kernels for kernel in rule.kernels):
            return index
    return None


def _names(ops: tuple[str, ...], node: Node) -> bool:
    return node.op in ops or node.name in ops
