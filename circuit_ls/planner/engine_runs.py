"""This module lists the runs that the engine plans for a model. Every verdict and every comparison covers all
of them.
"""

from contextlib import suppress

from circuit_ls.errors import UserError
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import Model
from circuit_ls.planner.prefill import classes_with_rules, lacks_prefill_kernels
from circuit_ls.planner.runs import PLANNED_MODES, PREFILL_MODES, REPORT_RUNS, Run, listed_runs
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project


def engine_runs(project: Project, model: Model) -> tuple[Run, ...]:
    """Returns the runs that are asked for, with those of a report."""
    runs = dict.fromkeys((*REPORT_RUNS, *runs_asked_for(project, model)))
    return tuple(sorted(runs, key=lambda run: (PLANNED_MODES.index(run.mode), run.rows)))


def runs_asked_for(project: Project, model: Model) -> list[Run]:
    """Returns a recipe's own runs. Declared formats take those of all the recipes, as far as they have the modes."""
    if model.recipe:
        return listed_runs(model.recipe)
    return [run for run in _runs_of_recipes(project) if model.graph.section(run.section)]


def plans_prefill(project: Project, model: Model, class_name: str) -> bool:
    """Returns false where the engine prefills without a plan, so that the plan's gaps stop nothing."""
    if model.recipe and PREFILL_MODES[0] in model.recipe.plans:
        return True
    has_rules = not set(classes_with_rules(project, PREFILL_MODES[0])).isdisjoint(project.planning_chain(class_name))
    return has_rules and not lacks_prefill_kernels(project, class_name)


@memoized
def _runs_of_recipes(project: Project) -> tuple[Run, ...]:
    """Returns the runs of all the recipes but for prefill, which the engine plans only for a recipe that asks
    for it.
    """
    runs: list[Run] = []
    with suppress(UserError):  # Declared formats need no recipe, so a recipe's error must not stop them.
        for ref in (ref for ref in list_models(project) if ref.precision == "recipe"):
            with suppress(UserError):
                recipe = load_model(project, *ref).recipe
                runs += listed_runs(recipe) if recipe else ()
    return tuple(run for run in dict.fromkeys(runs) if run.mode not in PREFILL_MODES)
