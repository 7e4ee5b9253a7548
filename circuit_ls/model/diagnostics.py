"""The findings for the files under kernels/circuits/ that take other files, or a graph, to see.

Every recipe is built, and every config, with only the layers that differ. Each result is free of places, so that
an edit which keeps a file's meaning builds nothing.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

from circuit_ls.errors import UserError
from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.circuits import CIRCUIT
from circuit_ls.formats.circuits.config_maps import CONFIG_MAP
from circuit_ls.formats.circuits.files import CIRCUIT_FORMATS
from circuit_ls.formats.circuits.located import Problem, ProblemError, refusal
from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.circuits.precision_files import CHECKPOINT_PLAN, PRECISION_TABLE
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.model import recipe_checks
from circuit_ls.model.builder import Blueprint, build_graph
from circuit_ls.model.catalog import recipe_names
from circuit_ls.model.checkpoint.locate import checkpoint_folders, from_project
from circuit_ls.model.checkpoint.mapping import apply_map
from circuit_ls.model.circuits import circuit
from circuit_ls.model.config_maps import config_map, map_for
from circuit_ls.model.declared import map_problem
from circuit_ls.model.node_sizes import cost_misfit
from circuit_ls.model.operands import operand_misfits
from circuit_ls.model.precision import Declared
from circuit_ls.model.recipe_precision import plan_quantization, table_entries
from circuit_ls.model.recipes import resolved_recipe
from circuit_ls.project.checks import check
from circuit_ls.project.contents import root_of
from circuit_ls.project.memo import memoized
from circuit_ls.project.places import finding_of
from circuit_ls.project.snapshot import Project

_Subject = TypeVar("_Subject", bound=Hashable)


@check(*CIRCUIT_FORMATS, gives_errors=True)
def models_can_be_built(project: Project, document: Document) -> list[Finding]:
    return [finding_of(project, problem) for problem in _all_problems(project) if problem.at.path == document.path]


@memoized
def _all_problems(project: Project) -> tuple[Problem, ...]:
    """A fault that several models meet is reported once."""
    found: dict[object, list[Problem]] = {}
    for problems in _problems_by_check(project):
        for each in [each for each in problems if _place_and_code(each) not in found]:
            found.setdefault(_place_and_code(each), []).append(each)
    return tuple(each for problems in found.values() for each in problems)


def _place_and_code(problem: Problem) -> object:
    return problem.at.path, problem.at.keys, problem.within, problem.code


def _problems_by_check(project: Project) -> Iterator[tuple[Problem, ...]]:
    recipes = range(len(_recipes(project)))
    yield from _each(project, table_entries, project.paths_of(PRECISION_TABLE))
    yield from _each(project, plan_quantization, project.paths_of(CHECKPOINT_PLAN))
    yield from _each(project, _check_circuit, project.paths_of(CIRCUIT))
    yield from _each(project, config_map, project.paths_of(CONFIG_MAP))
    for check_recipe in (_build_recipe, *recipe_checks.CHECKS):
        yield from _each(project, check_recipe, recipes)
    if project.paths_of(CONFIG_MAP):
        yield from _each(project, _mapped, checkpoint_folders(project))
        yield from _each(project, _build_config, _distinct_configs(project))


def _recipes(project: Project) -> tuple[object, ...]:
    return () if project.unreadable(INSTANCES_PATH) else recipe_names(project)


def _each(
    project: Project, run: Callable[[Project, _Subject], object], subjects: Iterable[_Subject]
) -> Iterator[tuple[Problem, ...]]:
    return (_problems(project, run, subject) for subject in subjects)


@memoized
def _problems(project: Project, run: Callable[[Project, _Subject], object], subject: _Subject) -> tuple[Problem, ...]:
    """Those that `run` raises. A file's own errors are reported with that file."""
    try:
        run(project, subject)
    except ProblemError as error:
        return tuple(each for each in error.problems if isinstance(each, Problem))
    except UserError:
        pass  # A file is unreadable, a config.json is at fault, or an op has no cost. `plan` says which.
    return ()


def _check_circuit(project: Project, path: str) -> None:
    if problems := circuit(project, path).block_problems:
        raise refusal(*problems)


def _build_recipe(project: Project, index: int) -> None:
    recipe = resolved_recipe(project, index)
    with recipe.placing_misfits():
        graph = build_graph(recipe.blueprint)
    if misfit := next(iter(operand_misfits(graph).values()), None) or cost_misfit(graph, recipe.settings):
        raise refusal(recipe.problem(misfit, codes.NO_ESTIMATE))


class _MappedConfig(NamedTuple):
    map_path: str
    layer_kinds: tuple[str, ...]
    dims: tuple[tuple[str, int], ...]


def _distinct_configs(project: Project) -> Iterable[str]:
    """One of those that have the same blocks, since they show the same faults of the circuit and the map."""
    distinct: dict[object, str] = {}
    for checkpoint_id in checkpoint_folders(project):
        with suppress(UserError):
            if mapped := _mapped(project, checkpoint_id):
                switches = tuple(bool(value) for _, value in mapped.dims)
                distinct.setdefault((mapped.map_path, frozenset(mapped.layer_kinds), switches), checkpoint_id)
    return distinct.values()


@memoized
def _mapped(project: Project, checkpoint_id: str) -> _MappedConfig | None:
    checkpoint = from_project(project, checkpoint_id)
    if checkpoint is None or root_of((found := map_for(project, checkpoint.config)).at.path):
        return None
    mapped = apply_map(project, found, checkpoint.config)
    return _MappedConfig(found.at.path, mapped.layer_kinds, tuple(mapped.dims.items()))


def _build_config(project: Project, checkpoint_id: str) -> None:
    """Formats are left out, since they cannot show a fault of the circuit or the map."""
    if mapped := _mapped(project, checkpoint_id):
        found = config_map(project, mapped.map_path)
        blueprint = Blueprint(found.circuit, mapped.layer_kinds, mapped.dims, Declared(None))
        misfit = cost_misfit(build_graph(blueprint), None)
        if problem := misfit and map_problem(found, misfit):
            raise refusal(problem)
