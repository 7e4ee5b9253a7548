"""This module reads a recipe's formats from the precision table or the checkpoint plan that it names."""

from typing import NamedTuple

from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.precision_files import CHECKPOINT_PLAN, PRECISION_TABLE
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.formats.terms import format_name
from circuit_ls.model.checkpoint.dialects import read_quantization
from circuit_ls.model.checkpoint.json_object import JsonError, parse_object
from circuit_ls.model.checkpoint.quantization import Quantization
from circuit_ls.model.circuits import named_file
from circuit_ls.model.precision import Formats, Override, Served, Tabled
from circuit_ls.project.contents import valid_contents
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project

PLAN_JSON = "quantization_config"


class RecipePrecision(NamedTuple):
    source: Tabled | Served
    path: str
    entries: list[KeyPath]  # These say where its overrides are written.
    description: str
    notes: tuple[str, ...] = ()


def recipe_precision(project: Project, recipe: KeyPath) -> RecipePrecision:
    stated = recipe.child("precision")
    is_table = isinstance(stated.value, str)
    name = stated if is_table else stated.child("checkpoint_plan")
    file = named_file(project, PRECISION_TABLE if is_table else CHECKPOINT_PLAN, name).at
    theirs, ours = file.value["checkpoint"], recipe.value["checkpoint"]
    if theirs != ours:
        raise refusal(name.finding(codes.RECIPE_MISFIT, f"{file.path} is for {quote(theirs)}, not for {quote(ours)}"))
    if is_table:
        entries = table_entries(project, file.path)
        return RecipePrecision(Tabled(_overrides(entries)), file.path, entries, f"precision table `{name.value}`")
    entries, quantization = stated.items("engine"), plan_quantization(project, file.path)
    served = Served(_overrides(entries), quantization, stated.value["tier"], frozenset(stated.value["caps"]))
    notes = []
    if unknown := sorted({algorithm for _, algorithm in quantization.unknown_algorithms}):
        notes.append(f"The engine disregards the layers that {file.path} quantizes with {listed(unknown)}.")
    description = f"checkpoint plan `{name.value}`, tier `{served.tier}`"
    return RecipePrecision(served, file.path, entries, description, tuple(notes))


def table_entries(project: Project, path: str) -> list[KeyPath]:
    entries = valid_contents(project, path).at.items("linear")
    if (last := entries[-1].child("match")).value != "*":
        raise refusal(last.finding(codes.NO_FALLBACK, 'the last entry must have `match = "*"`, to cover every module'))
    return entries


@memoized
def plan_quantization(project: Project, path: str) -> Quantization:
    text = valid_contents(project, path).at.child(PLAN_JSON)
    try:
        return read_quantization(parse_object(path, text.value))
    except JsonError as error:
        at = text.substring(error.offset, error.offset + 1)
        raise refusal(at.finding(codes.PRECISION_MISFIT, f"in `{PLAN_JSON}`: {error.reason}")) from None


def _overrides(entries: list[KeyPath]) -> tuple[Override, ...]:
    return tuple(
        Override(entry["match"], Formats(format_name(entry["weight"]), format_name(entry["activation"])))
        for entry in (each.value for each in entries)
    )
