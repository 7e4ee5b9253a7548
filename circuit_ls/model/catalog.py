"""This module lists a project's models: its recipes, and then the checkpoints whose configs it holds."""

from typing import NamedTuple

from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.schema.key_paths import KeyPath
from circuit_ls.model.checkpoint.locate import checkpoint_folders
from circuit_ls.model.circuits import circuits_root
from circuit_ls.model.model import ModelRef
from circuit_ls.project.contents import contents
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project


class RecipeNames(NamedTuple):
    """This record holds the names in a recipe. A name is None if the recipe has no usable one."""

    recipe: str | None
    checkpoint: str | None
    arch: str | None


@memoized
def list_models(project: Project) -> tuple[ModelRef, ...]:
    """Returns the project's models. A recipe with an error is listed, and is refused only when it is loaded.

    A checkout with neither circuits nor models is offered the configs of the built-in example.
    """
    recipes = dict.fromkeys(ModelRef(names.recipe, "recipe") for names in recipe_names(project) if names.recipe)
    checkpoints = checkpoint_folders(project)
    if not (recipes or checkpoints):
        checkpoints = checkpoint_folders(project, circuits_root(project))
    return (*recipes, *(ModelRef(name, "declared") for name in checkpoints))


def checkpoints_without_recipe(project: Project) -> list[str]:
    """Returns the checkpoints whose config.json the checkout has, and that no recipe serves."""
    served = {names.checkpoint for names in recipe_names(project)}
    return [name for name in checkpoint_folders(project) if name not in served]


def knows_all_recipes(project: Project) -> bool:
    """Returns false while an error in INSTANCES.toml may keep a recipe out of `list_models`."""
    document = project.document(INSTANCES_PATH)
    return document is None or document.knows_all("instance")


def recipe_entries(project: Project) -> list[KeyPath]:
    """Returns the items of INSTANCES.toml, including the broken ones."""
    file = contents(project, INSTANCES_PATH)
    return file.at.items("instance") if file and isinstance(file.at.value.get("instance"), list) else []


@memoized
def recipe_names(project: Project) -> tuple[RecipeNames, ...]:
    """Returns the names in each of `recipe_entries`."""
    return tuple(RecipeNames(*(_name(at, key) for key in RecipeNames._fields)) for at in recipe_entries(project))


def _name(recipe: KeyPath, key: str) -> str | None:
    value = recipe.value.get(key) if isinstance(recipe.value, dict) else None
    return value if isinstance(value, str) and value.strip() else None
