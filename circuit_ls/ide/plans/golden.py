"""This module has the checks that use the golden plans: whether their files are current, and which rules are unused."""

import re
from collections.abc import Iterable, Iterator, Sequence

from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.layout import GOLDEN_FOLDER
from circuit_ls.formats.schema.findings import finding
from circuit_ls.formats.schema.wording import counted, listed
from circuit_ls.ide.plans.anchors import PlanFinding, recipe_anchor
from circuit_ls.ide.plans.codes import STALE_GOLDEN
from circuit_ls.ide.plans.unused_rules import unused_rules
from circuit_ls.model.catalog import recipe_names
from circuit_ls.model.loading import model_findings
from circuit_ls.model.model import Model
from circuit_ls.planner.compare.plan_set import PlanSet, golden_plans
from circuit_ls.planner.runs import PLANNED_MODES, Job
from circuit_ls.project.blocking import class_findings
from circuit_ls.project.snapshot import Project
from circuit_ls.report.golden import drawings_of, file_name, golden_files, plan_files

_REMEDY = f"`circuit-ls plan --golden {GOLDEN_FOLDER}` writes them"
_MOST_FILES = 6


def golden_findings(project: Project) -> Iterator[PlanFinding]:
    plans = golden_plans(project)
    jobs = plans.jobs
    models = {job.model: plans.models[job.model] for job in jobs}
    understood = {ref for ref, model in models.items() if not _has_newer_keys(project, model)}
    are_all_known = _loads_every_golden_recipe(project, {ref.id for ref in plans.unloaded})
    if stored := plan_files(project.listing(GOLDEN_FOLDER).files):
        made = {file_name(models[job.model], job.run): job for job in jobs}
        extra = [name for name in stored if name not in made] if are_all_known else []
        yield from _stale_files(plans, [job for job in jobs if job.model in understood], extra, made)
    if are_all_known and len(understood) == len(models):
        yield from unused_rules(plans)


def _has_newer_keys(project: Project, model: Model) -> bool:
    """Returns true if the model or its class has a newer key, with which the engine may plan it differently."""
    of_class = class_findings(project, model.target.class_name or "")
    return bool(of_class.newer or model_findings(project, model).newer)


def _loads_every_golden_recipe(project: Project, unloaded: set[str]) -> bool:
    document = project.document(INSTANCES_PATH)
    if document is None or not document.knows_all("instance"):
        return False
    recipes = (item.view for item in document.unplaced_items("instance"))
    return not any(recipe.get("golden") and recipe.get("recipe") in unloaded for recipe in recipes)


def _stale_files(
    plans: PlanSet, jobs: Iterable[Job], extra: Sequence[str], made: dict[str, Job]
) -> Iterator[PlanFinding]:
    """Yields one finding for each recipe whose stored plans are missing, different or left over."""
    project, stale = plans.project, dict[str, dict[str, list[str]]]()
    for plan in golden_files(plans, jobs):
        stored = project.answer(f"{GOLDEN_FOLDER}/{plan.file_name}")
        if plan.is_stale(stored if isinstance(stored, str) else None):
            state = "missing" if stored is None else "different"
            stale.setdefault(plan.job.model.id, {}).setdefault(state, []).append(plan.file_name)
    recipe_of = {_stem(name): job.model.id for name, job in made.items()}
    first = next(iter(recipe_of.values()), None) or next((each.recipe for each in recipe_names(project)), None)
    for name in extra:
        if recipe := recipe_of.get(_stem(name), first):
            stale.setdefault(recipe, {}).setdefault("made by no recipe", []).append(name)
    for recipe, files in stale.items():
        clauses = [
            f"{counted(len(names), 'plan')} {'is' if len(names) == 1 else 'are'} {state} "
            f"({listed(names, 'and', _MOST_FILES)})"
            for state, names in files.items()
        ]
        remedy = f"; {_REMEDY}" if files.keys() & {"missing", "different"} else ""
        stored_names = project.listing(GOLDEN_FOLDER).files
        if drawings := [each for name in files.get("different", ()) for each in drawings_of(name, stored_names)]:
            remedy += f", and only the engine can write the stale drawings ({listed(drawings, 'and', _MOST_FILES)})"
        yield finding(STALE_GOLDEN, recipe_anchor(recipe), f"in {GOLDEN_FOLDER}/, {'; '.join(clauses)}{remedy}")


def _stem(file: str) -> str:
    """Returns the circuit and variant in a plan file's name, which identify its recipe."""
    return re.split(f"-(?:{'|'.join(PLANNED_MODES)})-", file)[0]
