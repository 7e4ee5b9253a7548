"""This module has the checks of kernels/circuits/ that need other files or a graph.

It builds every recipe and every config, with only the layers that differ. No result holds a place, so an edit that
keeps a file's meaning builds nothing.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

from circuit_ls.errors import UserError
from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.circuits import CIRCUIT
from circuit_ls.formats.circuits.config_maps import CONFIG_MAP
from circuit_ls.formats.circuits.files import CIRCUIT_FORMATS
from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.circuits.precision_files import CHECKPOINT_PLAN, PRECISION_TABLE
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.formats.schema.key_paths import KeyPath, UnplacedError, refusal
from circuit_ls.model import recipe_checks
from circuit_ls.model.builder import Blueprint, build_graph
from circuit_ls.model.catalog import recipe_names
from circuit_ls.model.checkpoint.locate import checkpoint_folders, from_project
from circuit_ls.model.checkpoint.mapping import apply_map
from circuit_ls.model.circuits import circuit
from circuit_ls.model.config_maps import config_map, map_for
from circuit_ls.model.declared import map_finding
from circuit_ls.model.node_sizes import cost_mismatch
from circuit_ls.model.operands import operand_mismatches
from circuit_ls.model.precision import Declared
from circuit_ls.model.recipe_precision import plan_quantization, table_entries
from circuit_ls.model.recipes import resolved_recipe
from circuit_ls.project.checks import check
from circuit_ls.project.contents import root_of
from circuit_ls.project.memo import memoized
from circuit_ls.project.places import is_unplaced, placed_finding
from circuit_ls.project.snapshot import Project

_Subject = TypeVar("_Subject", bound=Hashable)


@check(*CIRCUIT_FORMATS, gives_errors=True)
def models_can_be_built(project: Project, document: Document) -> list[Finding]:
    return [placed_finding(project, each) for each in _all_findings(project) if each.place.path == document.path]


@memoized
def _all_findings(project: Project) -> tuple[Finding[KeyPath], ...]:
    """Returns the findings of every model. One that several models meet is reported once."""
    found: dict[object, list[Finding[KeyPath]]] = {}
    for findings in _findings_by_check(project):
        for each in [each for each in findings if _place_and_code(each) not in found]:
            found.setdefault(_place_and_code(each), []).append(each)
    return tuple(each for findings in found.values() for each in findings)


def _place_and_code(found: Finding[KeyPath]) -> object:
    return found.place.path, found.place.keys, found.place.within, found.code


def _findings_by_check(project: Project) -> Iterator[tuple[Finding[KeyPath], ...]]:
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
) -> Iterator[tuple[Finding[KeyPath], ...]]:
    return (_raised_by(project, run, subject) for subject in subjects)


@memoized
def _raised_by(
    project: Project, run: Callable[[Project, _Subject], object], subject: _Subject
) -> tuple[Finding[KeyPath], ...]:
    """Returns the findings that `run` raises, except for a file's own errors, which that file reports itself."""
    try:
        run(project, subject)
    except UnplacedError as error:
        return tuple(filter(is_unplaced, error.findings))
    except UserError:
        pass  # A file is unreadable, a config.json is wrong, or an op has no cost. `plan` says which.
    return ()


def _check_circuit(project: Project, path: str) -> None:
    if findings := circuit(project, path).block_findings:
        raise refusal(*findings)


def _build_recipe(project: Project, index: int) -> None:
    recipe = resolved_recipe(project, index)
    with recipe.placing_mismatches():
        graph = build_graph(recipe.blueprint)
    if mismatch := next(iter(operand_mismatches(graph).values()), None) or cost_mismatch(graph, recipe.settings):
        raise refusal(recipe.finding(mismatch, codes.NO_ESTIMATE))


class _MappedConfig(NamedTuple):
    map_path: str
    layer_kinds: tuple[str, ...]
    dims: tuple[tuple[str, int], ...]


def _distinct_configs(project: Project) -> Iterable[str]:
    """Returns one config for each set of blocks, since configs with the same blocks show the same errors."""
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
    """Builds a config's graph without formats, since they cannot show an error of the circuit or the map."""
    if mapped := _mapped(project, checkpoint_id):
        found = config_map(project, mapped.map_path)
        blueprint = Blueprint(found.circuit, mapped.layer_kinds, mapped.dims, Declared(None))
        mismatch = cost_mismatch(build_graph(blueprint), None)
        if unfit := mismatch and map_finding(found, mismatch):
            raise refusal(unfit)
