"""This module defines a model that is ready to plan: its graph, its policy, and where both came from."""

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

    @property
    def title(self) -> str:
        """Says which formats are meant, because one checkpoint id can name a recipe or the declared formats."""
        return f"{self.id} ({self.formats})"

    @property
    def formats(self) -> str:
        return "recipe" if self.precision == "recipe" else "declared formats"


class ModelTarget(NamedTuple):
    """This record names the build target whose kernel sources serve a model."""

    class_name: str | None  # This is the recipe's own class, or None for declared formats.
    model: str | None  # This is None if no kernel model fits, and plans then print `(none)`.
    quant: str


class Recipe(NamedTuple):
    id: str
    golden: bool
    variant: str | None
    plans: Mapping[str, tuple[int, ...]]  # This maps each mode to its row counts.
    verify_batch: tuple[str, ...]  # These are row tables, as written.
    parallel: Parallel | None


class Stated(NamedTuple):
    """This record holds what a checkpoint's files say of its true sizes. The engine's own figures ignore it."""

    tied_head: bool = False
    kv_cache_dtype: str | None = None  # This may come from either config file.
    windows: Mapping[int, int] = MappingProxyType({})  # This maps a layer to the number of tokens that it attends to.


@dataclass(frozen=True, slots=True)
class Model:
    """A model holds no line numbers unless it has an error, so it stays equal while its files keep their meaning."""

    label: str
    checkpoint: str
    graph: Graph
    blueprint: Blueprint  # The graph was built from this.
    paths: tuple[str, ...]  # These TOML files describe the model.
    formats: str  # This says where the formats come from, for the report's `formats` row.
    target: ModelTarget
    settings: Mapping[str, str]  # `settings.on_class` applies the defaults of the device's class to these.
    origins: Mapping[str, str]  # This says where each setting's value comes from, and is empty for a recipe.
    levers: frozenset[str]
    recipe: Recipe | None  # This is None for declared formats.
    notes: tuple[str, ...]  # These are whole sentences, for the report and standard error.
    no_estimate: str | None  # This says why the model can be fused but not costed, with the file and line.
    # Each maps to the file and line that gives it.
    unusable_formats: Mapping[Formats, str] = field(default_factory=dict)
    stated: Stated = field(default_factory=Stated)
    only_by_path: bool = False  # This is true if the model cannot be found again by its label.

    def __hash__(self) -> int:
        return hash(self.graph)

    @property
    def precision(self) -> Precision:
        return "recipe" if self.recipe else "declared"

    @property
    def title(self) -> str:
        return self.ref.title

    @property
    def ref(self) -> ModelRef:
        return ModelRef(self.label, self.precision)


def graph_for(blueprint: Blueprint, earlier: object) -> Graph:
    """Builds a graph, or reuses that of the `earlier` model if it has this blueprint, so its plans stay valid."""
    return earlier.graph if isinstance(earlier, Model) and earlier.blueprint == blueprint else build_graph(blueprint)
