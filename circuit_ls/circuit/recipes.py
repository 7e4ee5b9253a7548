"""A model from a recipe of INSTANCES.toml."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from circuit_ls.circuit.builder import Blueprint, graph_of
from circuit_ls.circuit.definitions import codes
from circuit_ls.circuit.definitions.circuits import named_circuit
from circuit_ls.circuit.definitions.instances import LAYER_LETTERS, Instance, layer_letters
from circuit_ls.circuit.definitions.precision_files import PLANS, TABLES, overrides, read_plan, read_table
from circuit_ls.circuit.definitions.source import Located, Problem, refusal, stems
from circuit_ls.circuit.model import Model, Recipe, Target
from circuit_ls.circuit.precision import Served, Tabled, first_match
from circuit_ls.circuit.sequence import MisfitError
from circuit_ls.project.files import Files
from circuit_ls.registry.wording import quote

_T = TypeVar("_T")


class _Precision(NamedTuple):
    source: Tabled | Served
    entries: list[Located]  # where its overrides are written
    description: str


def recipe_model(files: Files, circuits: Files, instance: Instance, notes: tuple[str, ...]) -> Model:
    graph = build_recipe(files, circuits, instance, graph_of)
    recipe = instance.at.value
    plans = {mode: tuple(rows) for mode, rows in recipe["plans"].items()}
    return Model(
        label=recipe["recipe"],
        checkpoint=recipe["checkpoint"],
        graph=graph,
        formats=f"recipe {recipe['recipe']} ({_precision(files, instance.at).description})",
        target=Target(*recipe["target"].split("/")),
        settings=recipe["policy"]["settings"],
        origins={},
        levers=frozenset(recipe["policy"]["opt_in_levers"]),
        recipe=Recipe(
            recipe["recipe"], recipe["golden"], recipe.get("variant"), plans, tuple(recipe.get("verify_batch", ()))
        ),
        notes=notes,
    )


def build_recipe(files: Files, circuits: Files, instance: Instance, build: Callable[[Blueprint], _T]) -> _T:
    """Puts the blame for a misfit on the line of the recipe, or of its precision table, that causes it."""
    if instance.problems:
        raise refusal(*instance.problems)
    at = instance.at
    circuit = named_circuit(circuits, at.child("arch"))
    precision = _precision(files, at)
    layer_kinds = tuple(LAYER_LETTERS[letter] for letter in layer_letters(at.child("layer_kinds").value))
    try:
        return build(Blueprint(circuit, layer_kinds, tuple(at.child("dims").value.items()), precision.source))
    except MisfitError as misfit:
        raise refusal(_placed(misfit, at, precision)) from None


def _placed(misfit: MisfitError, at: Located, precision: _Precision) -> Problem:
    if misfit.aspect == "precision":
        matches = (first_match(precision.source.overrides, module) for module in misfit.names)
        index = min((match for match in matches if match is not None), default=None)
        culprit = at.key("precision") if index is None else precision.entries[index].child("match")
        return culprit.problem(codes.PRECISION_MISFIT, str(misfit))
    dims = at.entries("dims")
    culprit = next((dims[name] for name in misfit.names if name in dims), at.key(misfit.aspect))
    return culprit.problem(codes.RECIPE_MISFIT, str(misfit))


def _precision(files: Files, instance: Located) -> _Precision:
    stated = instance.child("precision")
    is_table = stated.node.kind == "string"
    name, folder, read = (
        (stated, TABLES, read_table) if is_table else (stated.child("checkpoint_plan"), PLANS, read_plan)
    )
    path = f"{folder}/{name.value}.toml"
    file = read(files, path)
    if file is None:
        raise refusal(name.unknown(codes.FILE_NOT_FOUND, f"there is no {quote(path)}", stems(files, folder)))
    if file.problems:
        raise refusal(*file.problems)
    theirs, ours = file.at.child("checkpoint").value, instance.child("checkpoint").value
    if theirs != ours:
        raise refusal(name.problem(codes.RECIPE_MISFIT, f"{path} is for {quote(theirs)}, not for {quote(ours)}"))
    if file.quantization is None:
        table = Tabled(overrides(file.at.child("linear").value))
        return _Precision(table, file.at.items("linear"), f"precision table `{name.value}`")
    serving = stated.value
    served = Served(overrides(serving["engine"]), file.quantization, serving["tier"], frozenset(serving["caps"]))
    return _Precision(served, stated.items("engine"), f"checkpoint plan `{name.value}`, tier `{served.tier}`")
