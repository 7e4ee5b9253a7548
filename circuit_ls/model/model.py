"""A model that is ready to plan: its graph, its policy, and where both came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Literal, NamedTuple

from circuit_ls.formats.circuits.parallel import Parallel
from circuit_ls.model.builder import Blueprint, build_graph
from circuit_ls.model.graph import Graph
from circuit_ls.model.precision import Formats

Precision = Literal["recipe", "declared"]


class ModelRef(NamedTuple):
    """A reference has what `load_model` needs to load one of a project's models."""

    id: str  # This is the id of the recipe or of the checkpoint, and is also the model's label.
    precision: Precision


class Target(NamedTuple):
    """Whose kernel sources serve the model."""

    class_name: str | None  # the recipe's own class; None for declared formats
    model: str | None  # None when no kernel model fits; plans print `(none)`
    quant: str


class Recipe(NamedTuple):
    id: str
    golden: bool
    variant: str | None
    plans: Mapping[str, tuple[int, ...]]  # mode to row counts
    verify_batch: tuple[str, ...]  # row tables, as written
    parallel: Parallel | None


class Stated(NamedTuple):
    """What a checkpoint's files say of its true sizes. The engine's own figures take no account of it."""

    tied_head: bool = False
    kv_cache_dtype: str | None = None  # from either config file
    windows: Mapping[int, int] = MappingProxyType({})  # by layer, the tokens that it attends to


@dataclass(frozen=True, slots=True)
class Model:
    """Unless it has a fault it holds no line numbers, so it stays equal while its files keep their meaning."""

    label: str
    checkpoint: str
    graph: Graph
    blueprint: Blueprint  # what the graph was built from
    paths: tuple[str, ...]  # the TOML files that describe it
    formats: str  # where the formats come from, as the report's `formats` row says it
    target: Target
    settings: Mapping[str, str]  # before the defaults of the device's class: see `settings.on_class`
    origins: Mapping[str, str]  # setting to where its value comes from; empty for a recipe
    levers: frozenset[str]
    recipe: Recipe | None  # None for declared formats
    notes: tuple[str, ...]  # whole sentences, for the report and standard error
    no_estimate: str | None  # why it can be fused but not costed, with the file and line
    unusable_formats: Mapping[Formats, str] = field(default_factory=dict)  # each with the file and line that gives it
    stated: Stated = field(default_factory=Stated)
    only_by_path: bool = False  # its label does not find it again

    def __hash__(self) -> int:
        return hash(self.graph)

    @property
    def precision(self) -> Precision:
        return "recipe" if self.recipe else "declared"

    @property
    def ref(self) -> ModelRef:
        return ModelRef(self.label, self.precision)


def graph_for(blueprint: Blueprint, earlier: object) -> Graph:
    """The graph of the `earlier` model if it has this blueprint, so that its plans stand."""
    return earlier.graph if isinstance(earlier, Model) and earlier.blueprint == blueprint else build_graph(blueprint)
