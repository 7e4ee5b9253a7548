"""This finds where the rules, parameters and settings that a plan names are written."""

from circuit_ls.model.model import Model
from circuit_ls.model.recipes import recipe_position
from circuit_ls.planner.errors import PlanError
from circuit_ls.project.overlays import overlaid
from circuit_ls.project.places import position
from circuit_ls.project.snapshot import Project


def places_of(project: Project, model: Model, class_name: str, error: PlanError) -> list[str]:
    """Returns the places at which an edit may remove the error."""
    places = [
        error.rule and rule_position(project, class_name, error.rule),
        error.param and _param_position(project, class_name, *error.param),
        error.formats and model.unusable_formats.get(error.formats),
        error.in_settings and recipe_position(project, model, "policy", "settings"),
    ]
    return [place for place in places if place]


def rule_position(project: Project, class_name: str, rule_id: str) -> str | None:
    found = overlaid(project.rule_documents(class_name), "rule").get(rule_id)
    return position(project, found[0].place(found[1].view.table.header)) if found else None


def _param_position(project: Project, class_name: str, family_id: str, name: str) -> str | None:
    part, family = overlaid(project.family_documents(class_name), "family")[family_id]
    params = (param for param in family.view.tables("param") if param.get("name") == name)
    return next((position(project, part.place(param.table.header)) for param in params), None)
