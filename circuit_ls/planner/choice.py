"""This module chooses the model and the device that a command plans when the user names neither, or only one."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import NoRecipeError, load_model
from circuit_ls.model.model import Model, Precision
from circuit_ls.planner.deployment import ModelOnClass, deploy, offline
from circuit_ls.planner.preflight import checked_device, device_ids, require_valid_devices_file
from circuit_ls.planner.report import costed_plan
from circuit_ls.planner.runs import REPORT_RUNS, Run
from circuit_ls.project.snapshot import Project

_Choice = TypeVar("_Choice")


def _ignore(_: str) -> None:
    pass


def choose(
    project: Project,
    checkpoint: str | None = None,
    hardware: str | None = None,
    precision: Precision | None = None,
    allow_network: bool = False,
    run: Run | None = None,
    on_skip: Callable[[str], None] = _ignore,
) -> tuple[Model, str]:
    """Returns the first model and device whose report, or whose `run`, can be planned."""
    devices = device_ids(project) if hardware is None else (checked_device(project, hardware).id,)
    if not devices:
        require_valid_devices_file(project)
        raise RefusedError("the project has no device to plan for; add a [[device]] to kernels/DEVICES.toml")

    def plan(pair: tuple[Callable[[], Model], str]) -> None:
        deployment = deploy(project, pair[0](), pair[1])
        for each in [] if run else REPORT_RUNS:
            costed_plan(deployment, each)
        if run:
            deployment.plan(run)

    def in_order(load: Callable[[], Model]) -> Sequence[str]:
        try:
            return own_class_first(project, load(), devices)
        except UserError:
            return devices  # Planning the model says why it does not load.

    models = _models(project, checkpoint, precision, allow_network)
    if len(models) == len(devices) == 1:
        return models[0](), devices[0]  # There is nothing to choose, so a trial would only cost the plans twice.
    pairs = ((model, device) for model in models for device in in_order(model))
    load, device = _first(pairs, plan, on_skip)
    return load(), device


def own_class_first(project: Project, model: Model, devices: Sequence[str]) -> list[str]:
    """Returns the devices with those of the model's own class first, because a recipe is written for one class."""
    own = {device.id for device in project.devices if device.class_name == model.target.class_name}
    return sorted(devices, key=lambda name: name not in own)


def choose_offline(
    project: Project,
    run: Run,
    checkpoint: str | None = None,
    precision: Precision | None = None,
    on_skip: Callable[[str], None] = _ignore,
) -> ModelOnClass:
    if precision == "declared":
        raise UserError("only a recipe can be planned offline, since it names its own class")
    try:
        models = _models(project, checkpoint, "recipe", allow_network=False)
    except NoRecipeError as error:
        raise UserError(error.advising("only a recipe can be planned offline")) from None
    return offline(project, _first(models, lambda load: offline(project, load()).plan(run), on_skip)())


def _models(
    project: Project, checkpoint: str | None, precision: Precision | None, allow_network: bool
) -> list[Callable[[], Model]]:
    """Returns a function that loads each model, because one that is never tried need not be loaded."""
    if checkpoint is not None:
        named = load_model(project, checkpoint, precision, allow_network=allow_network)
        return [lambda: named]
    refs = [ref for ref in list_models(project) if precision in (None, ref.precision)]
    if not refs:
        what = {None: "model", "recipe": "recipe", "declared": "checkpoint config"}[precision]
        raise RefusedError(f"the project has no {what} to plan; name one with --checkpoint")
    return [partial(load_model, project, ref.id, ref.precision) for ref in refs]


def _first(choices: Iterable[_Choice], plan: Callable[[_Choice], object], on_skip: Callable[[str], None]) -> _Choice:
    """Returns the first choice that can be planned, or else the first of all, whose planning then says why it fails."""
    skipped: list[str] = []
    tried: list[_Choice] = []
    for choice in choices:
        tried.append(choice)
        try:
            plan(choice)
        except UserError as error:
            skipped.append(str(error))
            continue
        for reason in dict.fromkeys(skipped):
            on_skip(f"passed over: {reason}")
        return choice
    return tried[0]
