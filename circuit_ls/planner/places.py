"""This module finds where the rules, parameters and settings that a plan names are written."""

from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.layout import hardware_path
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.vocabulary import CLASS_DEFAULTS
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
    return position(project, place) if (place := rule_place(project, class_name, rule_id)) else None


def rule_place(project: Project, class_name: str, rule_id: str) -> Place | None:
    found = overlaid(project.rule_documents(class_name), "rule").get(rule_id)
    return found[0].place(found[1].view.table.header) if found else None


def legacy_path_place(project: Project, class_name: str, arch: str, cite: str) -> Place | None:
    entries = (each for document in project.family_documents(class_name) for each in document.items("legacy_path"))
    found = (each for each in entries if (each[1].view.get("arch"), each[1].view.get("cite")) == (arch, cite))
    return next((part.place(item.view.table.header) for part, item in found), None)


def setting_place(project: Project, model: Model, class_name: str, name: str) -> Place | None:
    """Returns the place of the value in force. A setting that is derived from a checkpoint has none."""
    if name in CLASS_DEFAULTS and class_name != model.target.class_name:
        found = (document := project.document(hardware_path(class_name))) and document.table("defaults")
        return found[0].place(node) if found and (node := found[1].node(name)) else None
    document = project.document(INSTANCES_PATH)
    for part, item in document.items("instance") if document and model.recipe else ():
        settings = (policy := item.view.child("policy")) and policy.child("settings")
        if item.view.get("recipe") == model.label and settings and (node := settings.node(name)):
            return part.place(node)
    return None


def _param_position(project: Project, class_name: str, family_id: str, name: str) -> str | None:
    part, family = overlaid(project.family_documents(class_name), "family")[family_id]
    params = (param for param in family.view.tables("param") if param.get("name") == name)
    return next((position(project, part.place(param.table.header)) for param in params), None)
