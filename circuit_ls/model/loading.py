"""This module turns the name by which a user calls a model into a model that is ready to plan."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from circuit_ls.errors import Lines, UserError
from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, quote
from circuit_ls.model.catalog import list_models, recipe_names
from circuit_ls.model.checkpoint import locate
from circuit_ls.model.checkpoint.blocks import find_block
from circuit_ls.model.circuits import circuits_root
from circuit_ls.model.declared import declared_model
from circuit_ls.model.model import Model, ModelRef, Precision
from circuit_ls.model.recipes import recipe_entry, recipe_model
from circuit_ls.project.blocking import BlockingFindings, sorted_by_effect
from circuit_ls.project.contents import contents, findings_read_with, own_errors
from circuit_ls.project.memo import memoized, memoized_last
from circuit_ls.project.places import findings_error
from circuit_ls.project.snapshot import Project

_UNREAD_CONFIG = (
    "A recipe serves this checkpoint, so its config.json is not read; `--precision declared` plans the config."
)
_MOST_LISTED = 100


class NoRecipeError(UserError):
    """This error says that no recipe has a name. Its arguments are that name and the ids of the recipes."""

    def __str__(self) -> str:
        return self.advising("`--precision declared` plans a checkpoint without one")

    def advising(self, advice: str) -> Lines:
        name, known = self.args
        choices = f"\nThe recipes are {listed(known, 'and', _MOST_LISTED)}." if known else ""
        hint = did_you_mean(closest(name, known), advice)
        return Lines(f"{INSTANCES_PATH} has no recipe for {quote(name)}{hint}{choices}")


def load_model(
    project: Project, checkpoint: str, precision: Precision | None = None, *, allow_network: bool = False
) -> Model:
    """Loads a model by its recipe id, its checkpoint id, or the path of a config.json or of its folder.

    With no `precision`, a recipe is used if there is one.
    """
    path = locate.config_path(checkpoint)
    name = locate.id_of_path(path) if path else checkpoint
    if precision != "declared" and (recipe_id := _find_recipe(project, name)):
        model = recipe_model(project, recipe_id)
        return replace(model, notes=(*model.notes, _UNREAD_CONFIG)) if path and not precision else model
    if precision == "recipe":
        raise NoRecipeError(name, [names.recipe for names in recipe_names(project) if names.recipe])
    if path is None and (own_id := _own_checkpoint_id(project, name)):
        return _own_model(project, own_id)
    model = _outside_model(project, locate.from_path(path, name) if path else _hub_config(project, name, allow_network))
    return replace(model, only_by_path=True) if path and not _is_found_by_id(project, path, name) else model


def _hub_config(project: Project, checkpoint: str, allow_network: bool) -> locate.Checkpoint:
    """Returns a checkpoint from the Hugging Face cache, or else the hub. A recipe's id means its checkpoint."""
    name = _checkpoint_of(project, checkpoint)
    if cached := locate.from_cache(name):
        # Other programs cache a config.json without the sidecar, and a quantized checkpoint would pass for BF16.
        if allow_network and not find_block(cached, cached.config):
            with suppress(UserError):
                return locate.from_hub(name)
        return cached
    if allow_network and locate.is_hub_id(name):
        return locate.from_hub(name)
    raise _unknown(name, _readable_models(project))


def model_findings(project: Project, model: Model) -> BlockingFindings:
    return _model_findings(project, model.paths, model.recipe.id if model.recipe else None)


@memoized
def _model_findings(project: Project, paths: tuple[str, ...], recipe_id: str | None) -> BlockingFindings:
    """Returns the unknown and newer keys that were left out when the model with these paths was loaded."""
    keys = recipe_entry(project, recipe_id).keys if recipe_id else ()
    found = (each for path in paths for each in findings_read_with(project, path, keys))
    return sorted_by_effect(project, found)._replace(stopping=())


@memoized_last(64)
def _own_model(project: Project, checkpoint_id: str) -> Model:
    earlier = project.earlier_result
    return declared_model(project, _own_checkpoint(project, checkpoint_id), earlier)


@memoized_last(8)
def _outside_model(project: Project, checkpoint: locate.Checkpoint) -> Model:
    return declared_model(project, checkpoint, project.earlier_result)


def _own_checkpoint(project: Project, checkpoint_id: str) -> locate.Checkpoint:
    for root in ("", circuits_root(project)):
        if found := locate.from_project(project, checkpoint_id, root):
            return found
    raise _unknown(checkpoint_id, _readable_models(project))


@memoized
def _own_checkpoint_id(project: Project, name: str) -> str | None:
    own = {each for root in ("", circuits_root(project)) for each in locate.checkpoint_folders(project, root)}
    return name if name in own else next(iter(own & {_checkpoint_of(project, name)}), None)


def _checkpoint_of(project: Project, name: str) -> str:
    recipes = recipe_names(project) if ModelRef(name, "recipe") in _readable_models(project) else ()
    return next((names.checkpoint or name for names in recipes if names.recipe == name), name)


def _is_found_by_id(project: Project, path: Path, name: str) -> bool:
    return name in locate.checkpoint_folders(project) or locate.is_cached(path)


@memoized
def _find_recipe(project: Project, name: str) -> str | None:
    """Returns the id of the recipe that has this name as its id, its checkpoint or its circuit."""
    recipes = recipe_names(project)
    named = [*(each for each in recipes if each.recipe == name), *(each for each in recipes if each.checkpoint == name)]
    of_arch = [each for each in recipes if each.arch == name]
    if not named and len(of_arch) > 1:
        ids = listed([str(each.recipe) for each in of_arch], most=_MOST_LISTED)
        raise UserError(f"{len(of_arch)} recipes have the arch {quote(name)}; name {ids}")
    if (found := next(iter(named or of_arch), None)) and found.recipe:
        return found.recipe
    # An error may hide the recipe, and then declared formats must not silently take its place.
    file = contents(project, INSTANCES_PATH)
    if file and file.broken and (found or name in (project.files.read(INSTANCES_PATH) or "")):
        raise findings_error(project, own_errors(project, INSTANCES_PATH))
    return None


def _readable_models(project: Project) -> tuple[ModelRef, ...]:
    """Lists the models even if INSTANCES.toml is unreadable, because declared formats need no recipe."""
    try:
        return list_models(project)
    except UserError:
        return tuple(ModelRef(name, "declared") for name in locate.checkpoint_folders(project))


def _unknown(name: str, models: tuple[ModelRef, ...]) -> UserError:
    known = [model.id for model in models]
    if locate.is_folder(name):
        reason, advice = f"the folder {quote(name)} has no config.json", ""
    elif locate.is_hub_id(name):
        reason = f"there is no config.json for {quote(name)} in the project or the Hugging Face cache"
        advice = "pass its folder, or `--allow-network` to fetch it"
    else:
        reason, advice = f"{quote(name)} is no model id, and there is no config.json at that path", ""
    choices = f"\nThe project's models are {listed(known, 'and', _MOST_LISTED)}." if known else ""
    return UserError(Lines(reason + did_you_mean(closest(name, known), advice) + choices))
