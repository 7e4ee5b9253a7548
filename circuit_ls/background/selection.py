"""This module chooses a model and a device from what a request names and what was chosen earlier."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from circuit_ls.background.tasks import Target, Targets, TargetSelection
from circuit_ls.errors import RefusedError, UserError
from circuit_ls.model.catalog import checkpoints_without_recipe, list_models
from circuit_ls.model.checkpoint.locate import config_path, possible_files
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import Model, ModelRef
from circuit_ls.planner.choice import choose
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.errors import BlockedError
from circuit_ls.planner.preflight import device_ids, require_device
from circuit_ls.project.snapshot import Project


class Choice(NamedTuple):
    model: Model
    device: str
    target: Target  # This names the same pair when the client sends it back.


def model_title(target: Target) -> str | None:
    checkpoint, _, precision = target
    return ModelRef(checkpoint, precision).title if checkpoint and precision else checkpoint


class Chooser:
    """A default is looked for only once, because a typo that stops its plans would move it to another model or device.

    `on_choice` gets the new selection when a default is found, or when an awaited id has appeared.
    """

    def __init__(
        self, project: Project, root: Path, selection: TargetSelection, on_choice: Callable[[TargetSelection], None]
    ) -> None:
        self.project = project
        self.root = root
        self._selection = selection
        self._on_choice = on_choice

    def choose(self, wanted: Target) -> Choice:
        """Raises an error if the model does not load. Errors of a known device are left for planning to find."""
        checkpoint, hardware, precision = self._over_selection(wanted)
        path = self.path_of(checkpoint)
        if checkpoint and hardware:
            model, device = load_model(self.project, path or checkpoint, precision), hardware
        else:
            model, device = choose(self.project, path or checkpoint, hardware, precision)
        choice = Choice(model, device, Target(path or model.label, device, model.precision))
        if wanted == Target() and not (checkpoint and hardware):
            self._keep_default(choice)
        return choice

    def targets(self) -> Targets:
        """Lists the choices even while the registries have errors, so that a picker has something to show."""
        project, current, missing = self.project, self.current(Target()), self.missing(Target())
        draftable = tuple(checkpoints_without_recipe(project))
        return Targets(tuple(self._models()), device_ids(project), draftable, current, model_title(current), missing)

    def current(self, wanted: Target) -> Target:
        """Returns what `choose` gives or, if nothing can be planned, what it would try first."""
        try:
            return self.choose(wanted).target
        except UserError:
            checkpoint, hardware, precision = self._over_selection(wanted)
            if checkpoint is None and (first := next(iter(self._models().values()), None)):
                checkpoint, precision = first.id, precision or first.precision
            return Target(checkpoint, hardware or next(iter(device_ids(self.project)), None), precision)

    def missing(self, wanted: Target) -> Target:
        """Returns the wanted, awaited or chosen model and device, each only if the project lacks it."""
        chosen, awaited, _ = self._selection
        model = next((each for each in (wanted, awaited) if each.checkpoint), chosen)
        hardware = wanted.hardware or awaited.hardware or chosen.hardware
        return Target(
            None if self._has_model(model) else model.checkpoint, None if self._has_device(hardware) else hardware
        )

    def select(self, wanted: Target, remembered: bool) -> TargetSelection:
        """Returns the new selection. An id from the list of models means that very model, even if a recipe
        serves it.
        """
        chosen, awaited, is_device_selected = self._selection
        if wanted.precision is None and (ref := self._models().get(wanted.checkpoint or "")):
            wanted = wanted._replace(precision=ref.precision)
        if not remembered:
            if wanted.hardware is not None:
                require_device(self.project, wanted.hardware)
            self._require_model(wanted)
        if wanted.checkpoint is None and wanted.precision:
            chosen = chosen._replace(precision=wanted.precision)
        awaited = (wanted if wanted.checkpoint else awaited)._replace(hardware=wanted.hardware or awaited.hardware)
        return self._with_arrivals(TargetSelection(chosen, awaited, is_device_selected))

    def _over_selection(self, wanted: Target) -> Target:
        self._change(self._with_arrivals(self._selection))
        return _laid_over(self._selection, wanted)

    def _with_arrivals(self, selection: TargetSelection) -> TargetSelection:
        """Chooses each awaited id that the project has."""
        chosen, awaited, is_device_selected = selection
        if awaited.checkpoint and self._has_model(awaited):
            chosen = _laid_over(selection, self._by_own_id(awaited._replace(hardware=None)))
            awaited = Target(hardware=awaited.hardware)
        if awaited.hardware and self._has_device(awaited.hardware):
            return TargetSelection(chosen._replace(hardware=awaited.hardware), awaited._replace(hardware=None), True)
        return TargetSelection(chosen, awaited, is_device_selected)

    def _by_own_id(self, target: Target) -> Target:
        """Names the model by its own id, because after a typo a recipe's checkpoint or circuit could name another
        model.
        """
        with suppress(UserError):
            if target.checkpoint and target.checkpoint not in self._models() and not self.path_of(target.checkpoint):
                model = load_model(self.project, target.checkpoint, target.precision)
                return Target(model.label, target.hardware, model.precision)
        return target

    def _keep_default(self, choice: Choice) -> None:
        """Keeps the default as the choice, unless it cannot be deployed and so was only the first of choices that
        failed.
        """
        with suppress(UserError):
            deploy(self.project, choice.model, choice.device)
            chosen = self._selection.chosen
            kept = chosen._replace(hardware=choice.device) if chosen.checkpoint else choice.target
            self._change(self._selection._replace(chosen=kept))

    def _change(self, selection: TargetSelection) -> None:
        if selection != self._selection:
            self._selection = selection
            self._on_choice(selection)

    def _has_device(self, name: str | None) -> bool:
        """Returns true if the project has the device, or if an error may be hiding it."""
        try:
            if name is not None:
                require_device(self.project, name)
        except UserError as error:
            return isinstance(error, BlockedError)
        return True

    def _require_model(self, target: Target) -> None:
        """Raises an error for an unknown model. One with errors may be selected, since its report names them."""
        name = target.checkpoint
        is_listed = any(name == ref.id and target.precision in (None, ref.precision) for ref in self._models().values())
        if name is not None and not is_listed and not self.path_of(name):
            with suppress(RefusedError):
                load_model(self.project, name, target.precision)

    def _has_model(self, target: Target) -> bool:
        try:
            self._require_model(target)
        except UserError:
            return False
        return True

    def path_of(self, checkpoint: str | None) -> str | None:
        """Returns the checkpoint's path, or None if it is not given by one. A relative path starts at the root."""
        if not checkpoint or checkpoint in self._models():
            return None
        path = checkpoint if checkpoint.startswith("~") else str(self.root / checkpoint)
        # The checkpoint is loaded outside the memo, so these reads are what makes the result depend on its files.
        for file in possible_files(path, checkpoint):
            self.project.named_file(str(file))
        return path if config_path(path) else None

    def _models(self) -> dict[str, ModelRef]:
        return {ref.id: ref for ref in list_models(self.project)}


def _laid_over(selection: TargetSelection, wanted: Target) -> Target:
    chosen = selection.chosen
    if wanted.checkpoint in (None, chosen.checkpoint):
        return Target(chosen.checkpoint, wanted.hardware or chosen.hardware, wanted.precision or chosen.precision)
    return wanted._replace(hardware=wanted.hardware or (chosen.hardware if selection.is_device_selected else None))
