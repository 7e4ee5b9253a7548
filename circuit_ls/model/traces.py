"""This module finds the recipe that a trace's file name refers to."""

from circuit_ls.formats.traces import named_in
from circuit_ls.model.catalog import recipe_names
from circuit_ls.project.snapshot import Project


def traced_recipes(project: Project, path: str) -> list[str]:
    """Returns the recipes whose id's last part is the model in the file name, or else those that start with it."""
    if (named := named_in(path)) is None:
        return []
    endings = {each.recipe: each.recipe.rpartition("/")[2] for each in recipe_names(project) if each.recipe}
    exact = [recipe for recipe, ending in endings.items() if ending == named.model]
    return exact or [recipe for recipe, ending in endings.items() if ending.startswith(named.model)]
