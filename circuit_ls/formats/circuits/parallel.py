"""This module describes how a circuit's dims are split over devices, and how many devices a recipe gives each."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.names import DIM_NAME
from circuit_ls.formats.schema.findings import DropKey, Finding, SetKey
from circuit_ls.formats.schema.key_paths import KeyPath
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import BOOL, STR, UINT, MapOf, UInt, Word
from circuit_ls.formats.schema.wording import listed, quote

_REMAINDERS = {
    "front": "The first ranks take one more unit each.",
    "back": "Each rank takes the rounded-up share, and the last rank what is left.",
    "exact": "The degree must divide the units.",
}
_SCOPES = {
    "every": "The dim itself shrinks, in every shape that names it.",
    "marked": "Only outputs that name the dim in `split` are split.",
}
_DEGREES = TableShape(
    "a dim's degrees",
    [
        Key("min", UINT, "The fewest ranks that may share the dim.", example=1),
        Key("max", UINT, "The most ranks that may share it.", example=8),
    ],
)
PARALLEL_DIM = TableShape(
    "a parallel dim",
    [
        Key("unit", UINT, "The number of elements that stay together on one rank.", example=1),
        Key("pad", BOOL, "Whether the dim is first rounded up to whole units."),
        Key("remainder", Word(codes.PARALLEL_PART, _REMAINDERS), "Which ranks take the units that are left over."),
        Key("scope", Word(codes.PARALLEL_PART, _SCOPES), "Which edges are split."),
        Key("degree", _DEGREES, "How many ranks may share the dim."),
        optional("tie", DIM_NAME, "The dim whose degree and ranks this one follows. A dim without `tie` is a *part*."),
        Key("why", STR, "Where the engine splits it."),
    ],
)
PARALLEL = TableShape(
    "a recipe's `parallel`",
    [
        Key(
            "ranks",
            UInt(codes.PARALLEL_RANKS, lambda ranks: ranks >= 2, "2 or more"),
            "The number of devices.",
            example=2,
        ),
        Key(
            "degree",
            MapOf(UINT, DIM_NAME),
            "For each part of the circuit, how many ranks share it. At 1, each has a copy.",
        ),
        Key("why", STR, "Where the launch recipe sets this."),
    ],
)


class Parallel(NamedTuple):
    """This holds a recipe's number of ranks, and the degree of each part."""

    ranks: int
    degree: Mapping[str, int]  # The degrees are keyed by part.


class ParallelDim(NamedTuple):
    unit: int
    pad: bool
    remainder: str
    scope: str
    min_degree: int
    max_degree: int
    tie: str | None
    at: KeyPath

    def units(self, size: int) -> int:
        return -(-size // self.unit)

    def why_no_split(self, size: int, degree: int) -> str | None:
        """Returns why so many ranks cannot share the dim, or None. The degree's bounds are not tested."""
        units = self.units(size)
        if degree == 1:
            return None
        if size % self.unit and not self.pad:
            return f"{size} is no multiple of its `unit`, {self.unit}, and `pad` is false"
        if self.remainder == "exact":
            return f"its {units} units do not divide by {degree}" if units % degree else None
        taken = degree - 1 if self.remainder == "front" else (degree - 1) * -(-units // degree)
        return f"its {units} units leave none for the last rank" if units <= taken else None


def parallel_dim(at: KeyPath) -> ParallelDim:
    dim = at.value
    bounds = dim["degree"]["min"], dim["degree"]["max"]
    return ParallelDim(dim["unit"], dim["pad"], dim["remainder"], dim["scope"], *bounds, dim.get("tie"), at)


def parallel_findings(recipe: KeyPath, dims: Mapping[str, ParallelDim]) -> list[Finding[KeyPath]]:
    """Checks a recipe against its circuit's `[parallel]` tables. The engine reads them only for such a recipe."""
    if not recipe.has("parallel"):
        return []
    at, sizes = recipe.child("parallel"), recipe.value["dims"]
    return (
        [each for name, dim in dims.items() for each in _table_findings(name, dim, dims, sizes)]
        or list(_degree_findings(at, {name: dim for name, dim in dims.items() if dim.tie is None}))
        or list(_split_findings(at.child("degree"), dims, sizes))
    )


def _table_findings(
    name: str, dim: ParallelDim, dims: Mapping[str, ParallelDim], sizes: Mapping[str, int]
) -> Iterator[Finding[KeyPath]]:
    at, code = dim.at, codes.PARALLEL_PART
    if not dim.unit:
        yield at.child("unit").finding(code, "`unit` is 0, but must be 1 or more")
    if not at.value["why"].strip():
        yield at.child("why").finding(code, "`why` is blank; say where the engine splits the dim")
    if not 1 <= dim.min_degree <= dim.max_degree:
        message = f"`min` is {dim.min_degree}, but must be from 1 to `max`, which is {dim.max_degree}"
        yield at.child("degree").child("min").finding(code, message)
    parts = [other for other in dims if dims[other].tie is None]
    if dim.tie is not None and dim.tie not in parts:
        yield at.child("tie").unknown(code, f"`tie` names {quote(dim.tie)}, which is no part of the circuit", parts)
    if name not in sizes:
        key = KeyPath(at.path, at.keys, name, is_key=True)
        yield key.unknown(code, f"a recipe with `parallel` has no value for the dim {quote(name)}", sizes)


def _degree_findings(at: KeyPath, parts: Mapping[str, ParallelDim]) -> Iterator[Finding[KeyPath]]:
    degrees, ranks = at.child("degree"), at.value["ranks"]
    missing = [name for name in parts if not degrees.has(name)]
    unknown = [name for name in degrees.value if name not in parts]
    for name in unknown:
        reason = f"{quote(name)} is no part of the circuit: it has no `[parallel]` table, or is tied to another dim"
        found = degrees.key(name).unknown(codes.PARALLEL_UNKNOWN_PART, reason, missing)
        yield found._replace(remedies=(*found.remedies, DropKey(name)))
    if missing and not unknown:
        remedies = (SetKey(("parallel", "degree", name), 1) for name in missing)
        yield degrees.finding(codes.PARALLEL_MISSING_DEGREE, f"`degree` lacks {listed(missing, 'and')}", *remedies)
    for name, degree in degrees.value.items():
        if (part := parts.get(name)) and not part.min_degree <= degree <= min(part.max_degree, ranks):
            bounds = f"the circuit allows {part.min_degree} to {part.max_degree}, and there are {ranks} ranks"
            message = f"{quote(name)} has the degree {degree}, but {bounds}"
            yield degrees.child(name).finding(codes.PARALLEL_DEGREE, message, other=part.at)


def _split_findings(
    degrees: KeyPath, dims: Mapping[str, ParallelDim], sizes: Mapping[str, int]
) -> Iterator[Finding[KeyPath]]:
    for name, dim in dims.items():
        part = dim.tie or name
        degree, units, part_units = degrees.child(part), dim.units(sizes[name]), dims[part].units(sizes[part])
        if units != part_units:
            message = f"{quote(name)} has {units} units, and {quote(part)}, to which it is tied, has {part_units}"
            yield degree.finding(codes.PARALLEL_SPLIT, message, other=dim.at)
        elif reason := dim.why_no_split(sizes[name], degree.value):
            message = f"{degree.value} ranks cannot share {quote(name)}: {reason}"
            yield degree.finding(codes.PARALLEL_SPLIT, message, other=dim.at)
