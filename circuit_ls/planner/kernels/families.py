"""This module indexes the kernel families that a plan may draw on, and finds the point of a node in one of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from circuit_ls.formats.records import Evidence, Family, FamilyOp, Kernel, Point, Rule, Unit
from circuit_ls.model.graph import Graph
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.shapes import Shape, has_params, op_names
from circuit_ls.project.units import group_unit

UNDECLARED = "undeclared"


class CompiledFamily(NamedTuple):
    """The points are those of the family that the class compiles."""

    family: Family
    points: tuple[Point, ...]

    def __hash__(self) -> int:
        return hash(self.family.id)


@dataclass
class Families:
    """These are the families of one build. Evidence is kept apart from the members, because no plan depends on it."""

    members: tuple[CompiledFamily, ...]
    evidence: Mapping[str, tuple[Evidence, ...]]  # The key is the id of a family.

    def __post_init__(self) -> None:
        self._listing: dict[Kernel | str, list[int]] = {}
        self._by_op: dict[str, list[CompiledFamily]] = {}
        for position, compiled in enumerate(self.members):
            names: tuple[Kernel | str, ...] = (*compiled.family.kernels, *compiled.family.emitters)
            for name in names:
                self._listing.setdefault(name, []).append(position)
            for op in {entry.op.partition(":")[0] for entry in compiled.family.ops}:
                self._by_op.setdefault(op, []).append(compiled)
        self.unit_label = lru_cache(4096)(self._unit_label)

    def listing(self, rule: Rule) -> tuple[CompiledFamily, ...]:
        """Returns the families that name one of the rule's kernels, or else its emitter, in manifest order."""
        names: tuple[Kernel | str, ...] = rule.kernels or (rule.emitter,)
        return tuple(self.members[at] for at in sorted({at for name in names for at in self._listing.get(name, ())}))

    def implementing(self, shape: Shape) -> list[CompiledFamily]:
        near = self._by_op.get(shape.node.op, ())
        return [compiled for compiled in near if any(_implements(entry, shape) for entry in compiled.family.ops)]

    def units(self, kernels: tuple[Kernel, ...]) -> dict[Kernel, Unit]:
        """Returns the compute units of the kernels, leaving out those for which no family states one."""
        owners = ((self._listing.get(kernel), kernel) for kernel in kernels)
        return {kernel: unit for at, kernel in owners if at and (unit := self.members[at[0]].family.unit_of(kernel))}

    def _unit_label(self, kernels: tuple[Kernel, ...]) -> str | None:
        """Returns the compute unit of a group that launches these kernels, as plans print it."""
        if not kernels:
            return None
        units = self.units(kernels)
        return str(group_unit([units[each] for each in kernels])) if units.keys() >= set(kernels) else UNDECLARED


def serves_op(entry: FamilyOp, shape: Shape) -> bool:
    node = shape.node
    return entry.op in (node.op, node.name) and (node.op != "linear" or not entry.roles or node.role in entry.roles)


def is_preferred(entry: FamilyOp, shape: Shape) -> bool:
    """Returns true if the entry singles the node out: a `linear` by its role, and any other op by its neighbours."""
    if shape.node.op == "linear":
        return shape.node.role in entry.roles
    return bool(entry.after or entry.feeds or entry.beside) and _has_neighbours(entry, shape)


def _implements(entry: FamilyOp, shape: Shape) -> bool:
    return (
        serves_op(entry, shape)
        and (not entry.weight or shape.node.weight in entry.weight)
        and (not entry.activation or shape.activation in entry.activation)
        and has_params(shape.node, entry.params)
        and _has_neighbours(entry, shape)
    )


def _has_neighbours(entry: FamilyOp, shape: Shape) -> bool:
    producer, consumers, beside = shape.neighbours
    return (
        _names_one(entry.feeds, consumers) and _names_one(entry.after, [producer]) and _names_one(entry.beside, beside)
    )


def _names_one(wanted: tuple[str, ...], ops: Iterable[str | None]) -> bool:
    return not wanted or any(name in wanted for op in ops for name in op_names(op))


def node_point(family: Family, shape: Shape, graph: Graph, settings: Mapping[str, str]) -> dict[str, str]:
    """Returns the node's value of each parameter that tells the family's points apart."""
    point = {}
    for param in family.params:
        source = param.source.get(shape.node.op) if isinstance(param.source, Mapping) else param.source
        if source is None:
            continue
        value = _extract(source, shape, graph, settings)
        if value is None and param.absent is None:
            raise PlanError(
                f"the parameter `{param.name}` of the family `{family.id}` reads `{source}`, "
                f"which `{shape.node.site}` does not have, and it has no `absent` value",
                in_settings=source.startswith("setting:"),
                param=(family.id, param.name),
            )
        if param.kind != "runtime":
            point[param.name] = str(param.absent if value is None else value)
    return point


def _extract(source: str, shape: Shape, graph: Graph, settings: Mapping[str, str]) -> str | int | None:
    node = shape.node
    kind, _, name = source.partition(":")
    if name:
        tables: dict[str, Mapping[str, str | int]] = {"dim": graph.dims, "param": node.params, "setting": settings}
        return tables[kind].get(name)
    first_output = graph.edges[node.outputs[0]] if node.outputs else None
    values: dict[str, str | int | None] = {
        "weight": node.weight,
        "activation": shape.activation,
        "output": first_output.format if first_output else None,
        "in_dim": graph.edges[node.inputs[0]].dim_value if node.inputs else None,
        "out_dim": first_output.dim_value if first_output else None,
        "op": node.name,
        "consumer_op": next(iter(shape.neighbours.consumers), None),
    }
    return values[kind]
