"""This module lists the project's plans, which the lenses, `why`, `gaps`, `diff` and `check --plans` all look at."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from circuit_ls.errors import UserError
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import Model, ModelRef
from circuit_ls.model.ranks import recipe_ranks
from circuit_ls.planner.choice import own_class_first
from circuit_ls.planner.deployment import ModelOnClass, deploy, offline
from circuit_ls.planner.engine_runs import engine_runs
from circuit_ls.planner.kernels.available import instructions
from circuit_ls.planner.prefill import bucket_runs, classes_with_rules, lacks_prefill_kernels
from circuit_ls.planner.preflight import device_ids
from circuit_ls.planner.runs import PREFILL_MODES, REPORT_RUNS, Job, Run, listed_runs
from circuit_ls.project.snapshot import Project


class PlanSet:
    """This holds some jobs, and makes one deployment for all those of a model on a device."""

    def __init__(
        self, project: Project, models: Iterable[ModelRef | Model], jobs_of: Callable[[Model], Iterable[Job]]
    ) -> None:
        self.project = project
        self.models: dict[ModelRef, Model] = {}
        self.unloaded: dict[ModelRef, str] = {}  # This has the reason why each other model does not load.
        self.jobs: list[Job] = []
        self._deployments: dict[tuple[ModelRef, str | None], ModelOnClass] = {}
        for each in models:
            project.check_cancelled()
            try:
                model = each if isinstance(each, Model) else load_model(project, each.id, each.precision)
                self.jobs += dict.fromkeys(jobs_of(model))
                self.models[model.ref] = model
            except UserError as error:
                self.unloaded[each.ref if isinstance(each, Model) else each] = str(error)

    def deployment(self, job: Job) -> ModelOnClass:
        """Returns the job's Deployment, or only a ModelOnClass if the job has no device."""
        key, model = (job.model, job.device), self.models[job.model]
        if key not in self._deployments:
            self._deployments[key] = (
                deploy(self.project, model, job.device) if job.device else offline(self.project, model)
            )
        return self._deployments[key] if job.rank is None else self._deployments[key].on_rank(job.rank)

    def class_of(self, job: Job) -> str:
        """Returns the job's class, even if that has errors. It is empty for a device that is too broken to have one."""
        if job.device is None:
            return self.models[job.model].target.class_name or ""
        return next((device.class_name for device in self.project.devices if device.id == job.device), "")


def project_plans(
    project: Project, models: Iterable[ModelRef | Model] | None = None, devices: Sequence[str] | None = None
) -> PlanSet:
    """Returns every run that the engine plans for each model, on each class and rank, and the buckets of prefill."""
    names = device_ids(project) if devices is None else devices
    return PlanSet(
        project, list_models(project) if models is None else models, lambda each: _jobs(project, each, names)
    )


def golden_plans(project: Project) -> PlanSet:
    """Returns the offline plans that the engine keeps as files. A recipe that does not load may be golden too."""
    recipes = [ref for ref in list_models(project) if ref.precision == "recipe"]
    return PlanSet(project, recipes, lambda model: (Job(model.ref, None, run) for run in _golden_runs(model)))


def _jobs(project: Project, model: Model, devices: Sequence[str]) -> Iterator[Job]:
    """Lists the jobs. Of devices that differ only in their rates, one has all the runs, and the others the report's."""
    ref, runs, ranks = model.ref, engine_runs(project, model), _distinct_ranks(project, model)
    known = {device.id: (device.class_name, instructions(device)) for device in project.devices}
    firsts = {known.get(name, name): name for name in reversed(devices)}.values()
    for device in own_class_first(project, model, devices):
        own_runs = runs if device in firsts else REPORT_RUNS
        yield from (Job(ref, device, run, rank) for rank in (None, *ranks) for run in own_runs)
    if model.recipe and all(device.class_name != model.target.class_name for device in project.devices):
        yield from (Job(ref, None, run) for run in _golden_runs(model))
        yield from (Job(ref, None, run, rank) for rank in ranks for run in runs)
    for mode in PREFILL_MODES:
        for device, class_name in _prefill_devices(project, mode, devices).items():
            # Plans that the engine would refuse are made only for a recipe that asks for them.
            if (model.recipe and mode in model.recipe.plans) or not lacks_prefill_kernels(project, class_name):
                yield from (Job(ref, device, run) for run in bucket_runs(project, class_name, mode))


def _distinct_ranks(project: Project, model: Model) -> list[int]:
    if not (model.recipe and model.recipe.parallel):
        return []
    with suppress(UserError):
        if ranks := recipe_ranks(project, model):
            return list(dict.fromkeys(map(ranks.graphs.index, ranks.graphs)))
    return [0]  # The ranks cannot be built, and the jobs of the first one say why.


def _prefill_devices(project: Project, mode: str, devices: Sequence[str]) -> dict[str, str]:
    """Returns a device, with its class, for each class that has rules for the mode. A class that inherits them
    will do.
    """
    known = {device.id: device.class_name for device in project.devices}
    classes = {name: known[name] for name in devices if name in known}
    chosen = []
    for owner in classes_with_rules(project, mode):
        heirs = [name for name in classes if owner in project.planning_chain(classes[name])]
        chosen += ([name for name in heirs if classes[name] == owner] or heirs)[:1]
    return {name: classes[name] for name in chosen}


def _golden_runs(model: Model) -> list[Run]:
    return listed_runs(model.recipe) if model.recipe and model.recipe.golden else []
