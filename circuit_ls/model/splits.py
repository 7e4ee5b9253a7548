"""This module works out how much of each dim every rank holds, for a recipe's `parallel` or a tensor-parallel
degree.
"""

from collections.abc import Mapping
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.formats.circuits.parallel import Parallel, ParallelDim
from circuit_ls.model.model import Model

MAX_RANKS = 1024
_QUERY_HEADS = "q_heads"
_EVEN_NOTE = "The circuit has no `[parallel]` tables, so the devices divide its heads and FFN widths evenly."


class Split(NamedTuple):
    """A split shares one dim among the first `degree` ranks. The other ranks are idle for it."""

    part: str
    whole: int
    sizes: tuple[int, ...]  # This is the size on each of those ranks.
    marked: bool = False  # If this is true, the dim stays whole and only the outputs that ask for it are split.

    @property
    def degree(self) -> int:
        return len(self.sizes)

    def size_on(self, rank: int) -> int:
        return self.whole if self.degree == 1 else self.sizes[rank] if rank < self.degree else 0


class Sharding(NamedTuple):
    ranks: int
    splits: Mapping[str, Split]  # The splits are keyed by dim.
    notes: tuple[str, ...] = ()  # These are whole sentences on what is assumed.
    declared: bool = True  # This is true if the splits come from the circuit's `[parallel]` tables.


class DegreeError(UserError):
    """This error says that the model cannot be shared by this number of devices."""


def slices(dim: ParallelDim, size: int, degree: int) -> tuple[int, ...]:
    """Returns each rank's share of a dim. The degree must be one that the dim allows."""
    units = dim.units(size)
    if degree == 1:
        return (size,)
    if dim.remainder == "back":
        share = -(-units // degree)
        counts = [share] * (degree - 1) + [units - share * (degree - 1)]
    else:
        counts = [units // degree + (rank < units % degree) for rank in range(degree)]
    return tuple(count * dim.unit for count in counts)


def recipe_sharding(model: Model, parallel: Parallel) -> Sharding:
    """Returns the splits that a recipe asks for. The recipe must have passed its checks."""
    _require_within_limit(model, parallel.ranks)
    splits = {}
    for name, dim in model.blueprint.circuit.parallel.items():
        part, size = dim.tie or name, model.graph.dims[name]
        splits[name] = Split(part, size, slices(dim, size, parallel.degree[part]), dim.scope == "marked")
    return Sharding(parallel.ranks, splits)


def tensor_sharding(model: Model, degree: int) -> Sharding:
    """Splits every part over all the devices, as the engine serves. Raises DegreeError if that cannot be done."""
    if degree == 1:
        return Sharding(1, {})
    _require_within_limit(model, degree)
    tables = model.blueprint.circuit.parallel
    try:
        return _declared(model, tables, degree) if tables else _even(model, degree)
    except DegreeError as error:
        raise DegreeError(f"{model.label} cannot be split over {degree} devices: {error}") from None


def why_degree_fails(model: Model, degree: int) -> str | None:
    try:
        tensor_sharding(model, degree)
    except DegreeError as error:
        return str(error)
    return None


def _require_within_limit(model: Model, ranks: int) -> None:
    if not 1 <= ranks <= MAX_RANKS:
        raise DegreeError(f"{model.label} cannot be planned on {ranks} devices; the limits are 1 and {MAX_RANKS}")


def _declared(model: Model, tables: Mapping[str, ParallelDim], degree: int) -> Sharding:
    sizes, splits, notes = model.graph.dims, {}, []
    for name, dim in tables.items():
        if reason := _why_table_is_unusable(name, tables, sizes):
            raise DegreeError(f"`[parallel.{name}]` in {dim.at.path} {reason}")
        if not dim.min_degree <= degree <= dim.max_degree:
            raise DegreeError(f"`[parallel.{name}]` allows {dim.min_degree} to {dim.max_degree}")
    # A dim of 0 belongs to blocks that this model does not have.
    used = {name: dim for name, dim in tables.items() if sizes[name]}
    copied = {name for name in _cache_dims(model) & used.keys() if sizes[name] < degree}
    parts_with_copies = {used[name].tie or name for name in copied}
    for name, dim in used.items():
        part, size = dim.tie or name, sizes[name]
        if name in copied:
            if degree % size:
                raise DegreeError(f"its {size} `{name}` cannot each be copied to as many devices")
            notes.append(_copy_note(name, size))
            shares = (1,) * degree
        elif part in parts_with_copies or dim.units(size) != tables[part].units(sizes[part]):
            # The `unit` of a tied dim suits one ratio of query heads to KV heads, and this model has another.
            if size % degree:
                raise DegreeError(f"`{name}`, {size}, does not divide by {degree}")
            shares = (size // degree,) * degree
        elif reason := dim.why_no_split(size, degree):
            raise DegreeError(f"`{name}` is {size}, and {reason}")
        else:
            shares = slices(dim, size, degree)
        splits[name] = Split(part, size, shares, dim.scope == "marked")
    return Sharding(degree, splits, tuple(notes))


def _why_table_is_unusable(name: str, tables: Mapping[str, ParallelDim], sizes: Mapping[str, int]) -> str | None:
    """Returns what is wrong with a `[parallel]` table, which the checks see only if a recipe with `parallel`
    uses it.
    """
    dim = tables[name]
    if name not in sizes:
        return "is for a dim that the model lacks"
    if dim.tie and (dim.tie not in tables or tables[dim.tie].tie):
        return "is tied to no part"
    return None if dim.unit else "has a `unit` of 0"


def is_split_by_name(dim: str) -> bool:
    """Returns true if the devices divide the dim in a circuit that has no `[parallel]` tables."""
    # Every device needs the indexer's whole answer, so each computes it.
    return dim.endswith(("_heads", "inter")) and dim != "index_heads"


def _even(model: Model, degree: int) -> Sharding:
    """Splits heads and FFN widths evenly as one part, so only the projections back to the stream need a collective."""
    sizes = {name: size for name, size in model.graph.dims.items() if size}
    if _QUERY_HEADS not in sizes:
        raise DegreeError(f"its circuit has neither `[parallel]` tables nor the dim `{_QUERY_HEADS}`")
    if sizes[_QUERY_HEADS] % degree:
        raise DegreeError(f"its {sizes[_QUERY_HEADS]} query heads do not divide by {degree}")
    names = filter(is_split_by_name, sizes)
    splits = {name: Split(_QUERY_HEADS, sizes[name], (-(-sizes[name] // degree),) * degree) for name in names}
    copied = sorted(name for name in _cache_dims(model) & splits.keys() if sizes[name] < degree)
    return Sharding(degree, splits, (_EVEN_NOTE, *(_copy_note(name, sizes[name]) for name in copied)), False)


def _cache_dims(model: Model) -> set[str]:
    """Returns the dims that determine the size of a KV cache."""
    templates = map(model.blueprint.circuit.template, {block.template for block in model.graph.sample.blocks})
    caches = (state for template in templates for state in template.states if state.kind == "paged_kv")
    return {name for cache in caches for size in cache.sizes for name in size.names}


def _copy_note(name: str, heads: int) -> str:
    return f"With more devices than KV heads (`{name}` is {heads}), each device keeps a copy of one."
