"""This module classifies a node by how close the kernel families come to serving it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from circuit_ls.formats.records import Rule
from circuit_ls.model.graph import Graph
from circuit_ls.planner.kernels.families import CompiledFamily, Families, node_point, serves_op
from circuit_ls.planner.shapes import Shape


class GapClass(StrEnum):
    """The classes go from the best served node to the least."""

    SHARED = "Shared"
    UNMEASURED = "Shared, unmeasured"
    POLICY_VARIANT = "Policy variant"
    PARAMETERIZATION = "Param. opportunity"
    NOVEL = "Novel"


class Classification(NamedTuple):
    gap_class: GapClass
    family: str | None = None
    differences: tuple[tuple[str, str, str], ...] = ()  # Each has a parameter, the family's value and the node's.
    one_row_families: tuple[str, ...] = ()  # These would serve a novel node, but only at one row.


class Classifier(NamedTuple):
    families: Families
    graph: Graph
    settings: Mapping[str, str]
    rows: int

    def of_covered(self, shape: Shape, rule: Rule) -> Classification:
        for compiled in self.families.listing(rule):
            if any(serves_op(entry, shape) for entry in compiled.family.ops):
                return self._against(compiled, shape)
        return Classification(GapClass.UNMEASURED)

    def of_uncovered(self, shape: Shape) -> Classification:
        able = self.families.implementing(shape)
        found = [self._against(compiled, shape) for compiled in able if compiled.family.rows.holds(self.rows)]
        if not found:
            at_one_row = tuple(family.id for family, _ in able if family.rows.holds(1))
            return Classification(GapClass.NOVEL, one_row_families=at_one_row)
        best = min(found, key=lambda each: (list(GapClass).index(each.gap_class), len(each.differences)))
        # No rule launches the family here, so its measurements are not of this plan.
        return best._replace(gap_class=GapClass.UNMEASURED) if best.gap_class is GapClass.SHARED else best

    def _against(self, compiled: CompiledFamily, shape: Shape) -> Classification:
        family = compiled.family
        point = node_point(family, shape, self.graph, self.settings)
        known = [known.values for known in compiled.points] or [{}]
        differences = min((_differences(values, point) for values in known), key=len)
        if differences:
            policies = {param.name for param in family.params if param.kind == "policy"}
            only_policy = all(name in policies for name, _, _ in differences)
            gap_class = GapClass.POLICY_VARIANT if only_policy else GapClass.PARAMETERIZATION
            return Classification(gap_class, family.id, differences)
        evidence = self.families.evidence[family.id]
        measured = any(self.rows in entry.rows and point.items() <= entry.point.items() for entry in evidence)
        return Classification(GapClass.SHARED if measured else GapClass.UNMEASURED, family.id)


def _differences(values: Mapping[str, str], point: Mapping[str, str]) -> tuple[tuple[str, str, str], ...]:
    return tuple(
        (name, values.get(name, ""), own) for name, own in sorted(point.items()) if values.get(name, "") != own
    )
