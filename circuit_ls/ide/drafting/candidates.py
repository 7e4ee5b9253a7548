"""This module lists the ways to write a rule and its part of a family, starting with the one that claims least."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple, get_args

from circuit_ls.errors import UserError
from circuit_ls.formats.companions.audit import audit_table, right_row
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.layout import AUDIT_PATH, folder_class, fusions_path
from circuit_ls.formats.records import Family, Kernel, Range
from circuit_ls.formats.schema.wording import did_you_mean, listed, near_miss
from circuit_ls.formats.vocabulary import MODES
from circuit_ls.ide.drafting.family import PipelinePlace, extended_family, listing_family, new_family
from circuit_ls.ide.drafting.insertions import Draft, free_name, new_entry
from circuit_ls.ide.drafting.launch import KernelUse
from circuit_ls.ide.drafts import TODO
from circuit_ls.ide.edits import Changes, merged
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import Model
from circuit_ls.planner.compare.uncovered import SiteGap
from circuit_ls.planner.deployment import Deployment, deploy
from circuit_ls.planner.runs import REPORT_RUNS, Run
from circuit_ls.project.lineage import reference_class
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit

USUAL_PRIORITY = 10
_CACHE = "kv_cache_dtype"


class Outline(NamedTuple):
    """This is what the plans ask of a new rule, whichever kernel it launches."""

    gaps: Sequence[SiteGap]  # There is one for each op of the pattern, with its formats.
    pattern: list[dict[str, Any]]
    runs: Sequence[Run]
    rows: Range
    priority: int


class RuleProposal(NamedTuple):
    rule_id: str
    rule: Changes  # These changes include the rule's audit row.
    family: Changes
    notes: list[str]
    may_harm: bool = False  # This is true if the candidate may change what other rules can run.

    @property
    def draft(self) -> Draft:
        return Draft(self.rule_id, merged(self.rule, self.family), self.notes)


def candidates(outline: Outline, kernel: Kernel) -> Iterator[RuleProposal]:
    gaps, gap = outline.gaps, outline.gaps[0]
    project, family = gap.deployment.project, listing_family(gap, kernel)
    rule = _rule(project, outline, kernel, family)
    own = _with_audit_row(project, gap, rule)
    if family is None:
        yield RuleProposal(
            rule["id"], own, new_family(project, gaps, kernel, outline.rows), [_new_kernel_note(gap, kernel)]
        )
        return
    for place in get_args(PipelinePlace):
        extension = extended_family(project, gaps, kernel, family, place)
        notes = [f"The family `{family.id}` now says that `{kernel}` runs these nodes; make sure that it does."]
        yield RuleProposal(rule["id"], own, extension, notes if extension else [], place != "nowhere")


def _new_kernel_note(gap: SiteGap, kernel: Kernel) -> str:
    known = [str(each) for family, _ in gap.deployment.kernels.families.members for each in family.kernels]
    return f"No family lists `{kernel}`, so it gets one of its own{did_you_mean(near_miss(str(kernel), known)) or '.'}"


def _rule(project: Project, outline: Outline, kernel: Kernel, family: Family | None) -> dict[str, Any]:
    gaps, pattern, runs, rows, priority = outline
    deployment = gaps[0].deployment
    modes = [mode for mode in MODES if any(run.mode == mode for run in runs)]
    use = KernelUse(kernel, family, deployment.rules, [element["op"] for element in pattern], modes)
    documents = project.documents(project.paths_of(FUSIONS))
    taken = {name for document in documents for kind in ("rule", "route") for name in document.names(kind)}
    site, cache = identifier(gaps[0].shape.site), deployment.settings.get(_CACHE)
    reads_cache = cache and any(cache == (gap.nodes[0].pipeline or {}).get("cache") for gap in gaps)
    return {
        "id": free_name(f"{site}_{'draft' if kernel.module == TODO else kernel.func}", taken),
        "pattern": pattern,
        "kernels": [kernel._asdict()],
        **use.keys(rows),
        **({"when": {_CACHE: cache}} if reads_cache else {}),
        "numerics": use.numerics(is_fusion=len(pattern) > 1),
        "priority": priority,
        "cite": f"{TODO}: where the engine chooses this kernel",
    }


def _with_audit_row(project: Project, gap: SiteGap, rule: dict[str, Any]) -> Changes:
    """Returns the edits that add the rule to the nearest FUSIONS.toml of the gap's class, and its audit row."""
    class_name = gap.deployment.class_name
    path = (project.rule_set(class_name).files or [fusions_path(class_name)])[-1]
    changes, audit = new_entry(project, path, "rule", rule), project.answer(AUDIT_PATH)
    if folder_class(path) == reference_class(project) and isinstance(audit, str) and (table := audit_table(audit)):
        row = right_row(rule["id"], "reference", None, rule["cite"])
        changes[AUDIT_PATH] = [Edit(table.end, table.end, table.newline + row)]
    return changes


def identifier(site: str) -> str:
    return re.sub(r"\W", "_", site, flags=re.ASCII)


def own_models(project: Project) -> list[Model]:
    """Returns the project's models that can be loaded. If none can, it raises the reason."""
    models, refs = [], list_models(project)
    for ref in refs:
        with suppress(UserError):
            models.append(load_model(project, *ref))
    return models or [load_model(project, *ref) for ref in refs]


def policy_notes(drafted: Deployment, runs: Sequence[Run], rule_id: str) -> Iterator[str]:
    audits = ((run, drafted.audit(drafted.plan(run))) for run in runs)
    if broken := [run for run, audit in audits if audit and any(each.rule == rule_id for each in audit.violations)]:
        where = listed(broken, "and", most=4)
        yield f"It breaks the class's tensor-core policy in {where}; lower its `rows`, or exempt it."


def newly_refused(before: Project, after: Project, device: str, new_rule: str) -> str | None:
    for model, run in product(own_models(before), (*REPORT_RUNS, Run("draft", 1), Run("verify", 2))):
        with suppress(UserError):
            plans = (deploy(each, model, device).plan(run) for each in (before, after))
            earlier, later = ({refusal.rule for refusal in plan.refusals} for plan in plans)
            if broken := later - earlier - {new_rule}:
                return min(broken)
    return None
