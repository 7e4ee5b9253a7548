"""This module finds the errors of each side of a comparison, and the edits that no plan can see."""

from collections.abc import Iterable
from typing import NamedTuple

from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.formats.schema.wording import quote
from circuit_ls.model.loading import model_findings
from circuit_ls.model.model import Model
from circuit_ls.project.blocking import entry_of, registry_findings, sorted_by_effect
from circuit_ls.project.findings import own_findings
from circuit_ls.project.places import described, finding_lines
from circuit_ls.project.snapshot import Project


class SideErrors(NamedTuple):
    """These are the errors of the two sides. The plans that read none of them are still compared."""

    findings: tuple[Finding, ...] = ()
    lines: tuple[str, ...] = ()


class _Newer(NamedTuple):
    """This is a key or word that is newer than circuit-ls. It stays equal when its entry only moves."""

    path: str
    message: str
    entry: object


class SideFindings:
    """These are the findings of one side's registries and recipes, and of the models that load."""

    def __init__(self, project: Project, models: Iterable[Model]) -> None:
        # An error in INSTANCES.toml can hide a recipe, which would otherwise read as one that was removed.
        found = [registry_findings(project), sorted_by_effect(project, own_findings(project, INSTANCES_PATH))]
        found += [model_findings(project, model) for model in models]
        errors = dict.fromkeys(each for findings in found for each in (*findings.stopping, *findings.unknown_keys))
        ordered = tuple(sorted(errors, key=lambda each: each.place))
        self.errors = SideErrors(ordered, tuple(finding_lines(project, ordered)))
        self.newer = {
            _Newer(each.place.path, each.message, entry and entry.key): described(project, each)
            for findings in found
            for each in findings.newer
            for entry in [entry_of(project, each)]
        }


def newer_in_edits(before: SideFindings, after: SideFindings, revision: str) -> list[str]:
    """Returns a line for each newer key or word of an entry that was added, changed or removed."""
    added = {key: line for key, line in after.newer.items() if key not in before.newer}
    named = {key[:2] for key in added}
    removed = [line for key, line in before.newer.items() if key not in after.newer and key[:2] not in named]
    return [*added.values(), *(f"At {quote(revision)}, {line}" for line in removed)]
