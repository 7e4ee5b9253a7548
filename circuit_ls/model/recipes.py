"""This module builds a model from a recipe of INSTANCES.toml."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.circuits.parallel import Parallel, parallel_findings
from circuit_ls.formats.recipes import LAYER_LETTERS, layer_letters
from circuit_ls.formats.schema.findings import Code, Finding
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.formats.schema.wording import quote
from circuit_ls.model.builder import Blueprint
from circuit_ls.model.catalog import recipe_entries, recipe_names
from circuit_ls.model.circuits import BUILT_IN_NOTE, circuits_root, named_circuit
from circuit_ls.model.dim_typos import misspelt_dims
from circuit_ls.model.mismatch import ModelMismatchError
from circuit_ls.model.model import Model, ModelTarget, Recipe, graph_for
from circuit_ls.model.node_sizes import cost_mismatch
from circuit_ls.model.operands import operand_mismatches
from circuit_ls.model.precision import first_match
from circuit_ls.model.recipe_precision import RecipePrecision, recipe_precision
from circuit_ls.project.contents import contents, own_errors
from circuit_ls.project.memo import memoized, memoized_last
from circuit_ls.project.places import described, placed_finding, placing, position
from circuit_ls.project.snapshot import Project


class ResolvedRecipe(NamedTuple):
    """This is a recipe with the files that it names."""

    at: KeyPath
    precision: RecipePrecision
    blueprint: Blueprint

    @property
    def settings(self) -> dict[str, str]:
        return dict(self.at.value["policy"]["settings"])

    @contextmanager
    def placing_mismatches(self) -> Iterator[None]:
        try:
            yield
        except ModelMismatchError as mismatch:
            raise refusal(self.finding(mismatch, codes.RECIPE_MISFIT)) from None

    def finding(self, mismatch: ModelMismatchError, code: Code) -> Finding[KeyPath]:
        """Returns the finding for a mismatch. It has `code`, unless the precision is what does not fit."""
        code = codes.PRECISION_MISFIT if mismatch.aspect == "precision" else code
        return self.cause(mismatch).finding(
            code, str(mismatch), other=None if mismatch.aspect == "circuit" else mismatch.at
        )

    def cause(self, mismatch: ModelMismatchError) -> KeyPath:
        """Returns the value of the recipe, or of its precision table, that causes the mismatch."""
        if mismatch.aspect == "circuit" and mismatch.at:
            return mismatch.at.child("id")
        if mismatch.aspect == "precision":
            matches = (first_match(self.precision.source.overrides, module) for module in mismatch.names)
            index = min((match for match in matches if match is not None), default=None)
            return self.at.key("precision") if index is None else self.precision.entries[index].child("match")
        holder = self.at.child("policy") if mismatch.aspect == "settings" else self.at
        stated = holder.entries(mismatch.aspect) if mismatch.names else {}
        return next((stated[name] for name in mismatch.names if name in stated), holder.key(mismatch.aspect))


# Each keystroke in a recipe's id makes another model, so only the latest are kept.
@memoized_last(256)
def recipe_model(project: Project, recipe_id: str) -> Model:
    earlier = project.earlier_result
    with placing(project):
        resolved = resolved_recipe(project, _index_of(project, recipe_id))
        with resolved.placing_mismatches():
            graph = graph_for(resolved.blueprint, earlier)
    recipe, mismatch = resolved.at.value, cost_mismatch(graph, resolved.settings)
    return Model(
        label=recipe_id,
        checkpoint=recipe["checkpoint"],
        graph=graph,
        blueprint=resolved.blueprint,
        paths=(INSTANCES_PATH, resolved.precision.path, *resolved.blueprint.circuit.paths),
        formats=f"recipe {recipe_id} ({resolved.precision.description})",
        target=ModelTarget(*recipe["target"].split("/")),
        settings=resolved.settings,
        origins={},
        levers=frozenset(recipe["policy"]["opt_in_levers"]),
        recipe=_recipe(recipe),
        notes=(*([BUILT_IN_NOTE] if circuits_root(project) else []), *resolved.precision.notes),
        no_estimate=described(project, placed_finding(project, resolved.finding(mismatch, codes.NO_ESTIMATE)))
        if mismatch
        else None,
        unusable_formats={
            pair: position(project, resolved.cause(why)) for pair, why in operand_mismatches(graph).items()
        },
    )


def recipe_position(project: Project, model: Model, *keys: str) -> str | None:
    """Returns `file:line:column` of a value of the model's recipe, or None if it has no recipe."""
    if model.recipe is None:
        return None
    at = recipe_entry(project, model.recipe.id)
    for key in keys:
        at = at.child(key)
    return position(project, at)


def recipe_entry(project: Project, recipe_id: str) -> KeyPath:
    return recipe_entries(project)[_index_of(project, recipe_id)]


@memoized
def resolved_recipe(project: Project, index: int) -> ResolvedRecipe:
    at = valid_recipe(project, index)
    circuit = named_circuit(project, at.child("arch"))
    precision = recipe_precision(project, at)
    typos = misspelt_dims(codes.RECIPE_MISFIT, at.child("dims"), circuit, at.value["dims"])
    if findings := [*typos, *parallel_findings(at, circuit.parallel)]:
        raise refusal(*findings)
    layer_kinds = tuple(LAYER_LETTERS[letter] for letter in layer_letters(at.value["layer_kinds"]))
    blueprint = Blueprint(circuit, layer_kinds, tuple(at.value["dims"].items()), precision.source)
    return ResolvedRecipe(at, precision, blueprint)


@memoized
def valid_recipe(project: Project, index: int) -> KeyPath:
    """Returns a recipe. Raises if it has an error, or repeats what must be unique."""
    file, recipes = contents(project, INSTANCES_PATH), recipe_entries(project)
    if file is None or index >= len(recipes):
        raise UserError(f"{INSTANCES_PATH} has no recipe number {index + 1}")
    if file.is_broken("instance", index):
        raise refusal(*own_errors(project, INSTANCES_PATH, "instance", index))
    at = recipes[index]
    earlier = [each for each in recipes[:index] if isinstance(each.value, dict)]
    if first := next((each for each in earlier if each.value.get("recipe") == at.value["recipe"]), None):
        message = f"{quote(at.value['recipe'])} is already the id of a recipe"
        raise refusal(at.child("recipe").finding(codes.RECIPE_VALUE, message, other=first))
    if first := next((each for each in earlier if _plan_stem(each) == _plan_stem(at) is not None), None):
        message = "give this golden recipe another `variant`, since an earlier one has the same `arch` and `variant`"
        cause = at.child("variant" if at.has("variant") else "golden")
        raise refusal(cause.finding(codes.RECIPE_VALUE, message, other=first))
    return at


def _plan_stem(recipe: KeyPath) -> tuple[object, object] | None:
    """Returns the arch and variant that name the files of a golden recipe's plans."""
    return (recipe.value.get("arch"), recipe.value.get("variant")) if recipe.value.get("golden") is True else None


def _index_of(project: Project, recipe_id: str) -> int:
    ids = [names.recipe for names in recipe_names(project)]
    if recipe_id not in ids:
        raise UserError(f"{INSTANCES_PATH} has no recipe {quote(recipe_id)}")
    return ids.index(recipe_id)


def _recipe(recipe: dict[str, Any]) -> Recipe:
    parallel = recipe.get("parallel")
    return Recipe(
        id=recipe["recipe"],
        golden=recipe["golden"],
        variant=recipe.get("variant"),
        plans={mode: tuple(rows) for mode, rows in recipe["plans"].items()},
        verify_batch=tuple(recipe.get("verify_batch", ())),
        parallel=Parallel(parallel["ranks"], parallel["degree"]) if parallel else None,
    )
