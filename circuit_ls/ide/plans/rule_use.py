"""This module says in how many of the project's plans each rule is chosen, and what stops it in the others."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from circuit_ls.formats.layout import fusions_path
from circuit_ls.formats.records import Rule
from circuit_ls.formats.schema.wording import counted
from circuit_ls.ide.plans.anchors import Anchor, in_force
from circuit_ls.ide.plans.inspections import Inspection
from circuit_ls.ide.plans.stages import Stage
from circuit_ls.ide.plans.wording import REGISTRY_ERRORS, brief
from circuit_ls.planner.compare.why import RuleUse, RuleUses, not_in_class
from circuit_ls.planner.fusion.selection import Outcome
from circuit_ls.planner.fusion.verdicts import Verdict
from circuit_ls.planner.prefill import prefill_note
from circuit_ls.planner.runs import PREFILL_MODES
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import Paragraph, paragraph, prose
from circuit_ls.report.markdown import render_blocks
from circuit_ls.report.why import why_blocks


class _Use(NamedTuple):
    title: str
    note: str
    is_chosen: bool | None


_LEFT_OUT = _Use("not planned: it has an error, or a word newer than circuit-ls", "The plans leave it out.", None)


def rule_use_stage(project: Project, inspections: Sequence[Inspection], unplanned_models: int) -> Stage:
    plans = [(each.job, each.class_name, each.plan) for each in inspections if each.plan]
    counts = ((unplanned_models, "model"), (len(inspections) - len(plans), "plan"))
    missing = " and ".join(counted(count, noun) for count, noun in counts if count)
    judged, modes = RuleUses(plans), {job.run.mode for job, _, _ in plans}
    caveat, note = missing and f"{missing} cannot be planned", prefill_note(project)
    definitions = {name: in_force(project, name, "rule") for name in {name for _, name, _ in plans}}
    blocked, uses = _blocked_files(project, inspections), {}
    for document in project.documents(path for path in map(fusions_path, project.classes) if path not in blocked):
        for name in (item.id for item in document.unplaced_items("rule") if item.id and not item.model):
            uses[Anchor(document.path, "rule", name)] = _LEFT_OUT
        for rule in document.models("rule"):
            project.check_cancelled()
            anchor = Anchor(document.path, "rule", rule.id)
            absent = {name: _why_absent(anchor, name, rules) for name, rules in definitions.items()}
            title, text = _worded(rule, use := judged.of(rule.id, absent.get), caveat, note)
            uses[anchor] = _Use(title, text, None if modes.isdisjoint(rule.modes) else bool(use.chosen))
    return Stage(
        "all",
        titles={anchor: each.title for anchor, each in uses.items()},
        notes={anchor: each.note for anchor, each in uses.items()},
        is_chosen={anchor: each.is_chosen for anchor, each in uses.items()},
        why_unplanned=REGISTRY_ERRORS if blocked else "",
    )


def _why_absent(rule: Anchor, class_name: str, definitions: Mapping[str, Anchor]) -> Verdict | None:
    """Returns why a class lacks this definition, which an overlay may replace or remove, or None if it has it."""
    definition = definitions.get(rule.name)
    if definition is None:
        return not_in_class(class_name)
    if definition != rule:
        return Verdict(Outcome.NOT_IN_CLASS, f"`{class_name}` uses the definition in {definition.path}")
    return None


def _blocked_files(project: Project, inspections: Sequence[Inspection]) -> set[str]:
    """Returns the rule files that only blocked plans read."""

    def files(is_blocked: bool) -> set[str]:
        classes = {each.class_name for each in inspections if each.is_blocked == is_blocked}
        inherited = {document.path for name in classes for document in project.rule_documents(name)}
        return inherited.union(map(fusions_path, classes))

    return files(True) - files(False)


def _worded(rule: Rule, use: RuleUse, caveat: str, prefill_caveat: str | None) -> tuple[str, str]:
    """Returns a rule's title and note. As in `why`, the count covers its id, while the rest covers this definition."""
    title, (summary, *details), own = brief(use.summary), why_blocks(use), len(use.chosen)
    if use.by_other_definitions:
        count = f"{own + use.by_other_definitions} of {counted(use.plans, 'plan')}"
        title = f"chosen in {count}, {own or 'none'} by this definition"
        summary = paragraph(f"{title.capitalize()}.")
        title += "" if own else f": {brief(use.stops[0].reason)}"
    if caveat:
        title += f" · {caveat}"
        details.append(paragraph(f"Not counted: {caveat}."))
    if prefill_caveat and set(rule.modes) <= set(PREFILL_MODES):
        details.append(Paragraph(prose(prefill_caveat)))
    return title, render_blocks([summary, *details])
