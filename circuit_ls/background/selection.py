"""This module chooses a model and a device from what a request names and what the user selected earlier."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from circuit_ls.background.tasks import Target, Targets
from circuit_ls.errors import RefusedError, UserError
from circuit_ls.model.catalog import checkpoints_without_recipe, list_models
from circuit_ls.model.checkpoint.locate import config_path, possible_files
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import Model, ModelRef
from circuit_ls.planner.choice import choose
from circuit_ls.planner.preflight import device_ids, require_device
from circuit_ls.project.snapshot import Project


class Choice(NamedTuple):
    model: Model
    device: str
    target: Target  # This names the same pair when the client sends it back.


class Chooser(NamedTuple):
    project: Project
    root: Path
    selected: Target

    def choose(self, wanted: Target) -> Choice:
        checkpoint, hardware, precision = self._over_selection(wanted)
        path = self.path_of(checkpoint)
        model, device = choose(self.project, path or checkpoint, hardware, precision)
        return Choice(model, device, Target(path or model.label, device, model.precision))

    def targets(self) -> Targets:
        """Lists the choices even while the registries have errors, so that a picker has something to show."""
        project, current, missing = self.project, self.current(Target()), self.missing(Target())
        draftable = tuple(checkpoints_without_recipe(project))
        return Targets(tuple(self._models()), device_ids(project), draftable, current, missing)

    def current(self, wanted: Target) -> Target:
        """Returns what `choose` gives or, if nothing can be planned, what it would try first."""
        try:
            return self.choose(wanted).target
        except UserError:
            checkpoint, hardware, precision = self._over_selection(wanted)
            first_model, first_device = next(iter(self._models()), None), next(iter(device_ids(self.project)), None)
            return Target(checkpoint or first_model, hardware or first_device, precision)

    def missing(self, wanted: Target) -> Target:
        """Returns the wanted or selected model and device, each only if the project lacks it."""
        model, hardware = wanted if wanted.checkpoint else self.selected, wanted.hardware or self.selected.hardware
        return Target(
            None if self._has_model(model) else model.checkpoint,
            None if hardware in device_ids(self.project) else hardware,
        )

    def select(self, wanted: Target, remembered: bool) -> Target:
        """An id from the list of models means that very model, even if a recipe serves the same checkpoint."""
        if wanted.precision is None and (ref := self._models().get(wanted.checkpoint or "")):
            wanted = wanted._replace(precision=ref.precision)
        if not remembered:
            if wanted.hardware is not None:
                require_device(self.project, wanted.hardware)
            self._require_model(wanted)
        selected, hardware = self.selected, wanted.hardware or self.selected.hardware
        if wanted.checkpoint in (None, selected.checkpoint):
            return Target(selected.checkpoint, hardware, wanted.precision or selected.precision)
        return wanted._replace(hardware=hardware)

    def _over_selection(self, wanted: Target) -> Target:
        """A selected model or device that has since left the project gives way to the default."""
        selected = self.selected
        hardware = wanted.hardware or (selected.hardware if selected.hardware in device_ids(self.project) else None)
        if wanted.checkpoint in (None, selected.checkpoint) and self._has_model(selected):
            return Target(selected.checkpoint, hardware, wanted.precision or selected.precision)
        return wanted._replace(hardware=hardware)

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
        """Returns None if the checkpoint is not given by a path. A relative path starts at the root."""
        if not checkpoint or checkpoint in self._models():
            return None
        path = checkpoint if checkpoint.startswith("~") else str(self.root / checkpoint)
        # The checkpoint is loaded outside the memo, so these reads are what makes the result depend on its files.
        for file in possible_files(path, checkpoint):
            self.project.named_file(str(file))
        return path if config_path(path) else None

    def _models(self) -> dict[str, ModelRef]:
        return {ref.id: ref for ref in list_models(self.project)}
