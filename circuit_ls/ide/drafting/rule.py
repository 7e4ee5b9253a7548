"""Drafts all that covering a site takes: the rule, its family's part, and its row in the audit table.

Each draft is planned before it is given, so that it is known to be chosen.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple, get_args

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.companions.audit import audit_table, right_row
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.layout import AUDIT_PATH, folder_class, fusions_path
from circuit_ls.formats.records import Family, Kernel, Range, Rule
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, near_miss, quote
from circuit_ls.formats.vocabulary import MODES
from circuit_ls.ide.drafting.family import PipelinePlace, extended_family, listing_family, new_family
from circuit_ls.ide.drafting.insertions import Draft, free_name, new_entry
from circuit_ls.ide.drafting.launch import KernelUse
from circuit_ls.ide.drafts import TODO
from circuit_ls.ide.edits import Changes, merged, with_changes
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import Model
from circuit_ls.planner.compare.uncovered import SiteGap, site_gaps, uncovered_count
from circuit_ls.planner.deployment import Deployment, deploy
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.selection import Outcome
from circuit_ls.planner.fusion.verdicts import verdict
from circuit_ls.planner.preflight import checked_device
from circuit_ls.planner.runs import REPORT_RUNS, Run
from circuit_ls.planner.shapes import is_quantized
from circuit_ls.project.lineage import reference_class
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit

_KERNEL = re.compile(r"[\w.-]+::\w+", re.ASCII)
_USUAL_PRIORITY = 10
_CACHE = "kv_cache_dtype"


def draft_rule(
    project: Project,
    site: str,
    kernel: str | None = None,
    models: Sequence[Model] | None = None,
    device: str | None = None,
    run: Run | None = None,
) -> Draft:
    """For the first of the models and devices, by default all, in which the site has no rule."""
    if kernel is not None and not _KERNEL.fullmatch(kernel):
        raise UserError(f"{quote(kernel)} is not a kernel; write it as `module::func`")
    launched = Kernel.parse(kernel) if kernel else Kernel(TODO, _identifier(site))
    gaps = _find_gaps(project, site, _own_models(project) if models is None else models, device, run)
    gap = next((each for each in gaps if _takes_its_weight(each, launched)), gaps[0])
    draft = _chosen_draft(project, gap, launched)
    deployment = gap.deployment
    notes = [
        f"The rule `{draft.name}` is for `{site}` of {deployment.model.label} on {deployment.device.id}.",
        *draft.notes,
    ]
    if others := [each for each in gaps if each is not gap and each.deployment is gap.deployment]:
        formats = [" x ".join(filter(None, each.nodes[0].formats[1:])) or each.shape.node.name for each in others]
        notes.append(f"The site also has nodes in {listed(formats, 'and')}; draft again, with their kernel.")
    return draft._replace(notes=[*notes, *_reach_notes(project, draft.changes)])


def _reach_notes(project: Project, changes: Changes) -> Iterator[str]:
    """A class inherits its rules and families, so a draft for one device may change the plans of many."""
    after = with_changes(project, changes)
    for path in changes:
        readers = [
            device.id
            for device in after.devices
            for documents in (after.rule_documents(device.class_name), after.family_documents(device.class_name))
            if any(document.path == path for document in documents)
        ]
        if readers:
            yield f"The change to {path} reaches {listed(readers, 'and', len(readers))}."


def _own_models(project: Project) -> list[Model]:
    """Those that can be loaded. If none can, the reason is raised."""
    models, refs = [], list_models(project)
    for ref in refs:
        with suppress(UserError):
            models.append(load_model(project, *ref))
    return models or [load_model(project, *ref) for ref in refs]


def _find_gaps(
    project: Project, site: str, models: Sequence[Model], device: str | None, run: Run | None
) -> list[SiteGap]:
    """On the first device that has any."""
    sites = {model: dict.fromkeys(node.site for node in model.graph.nodes) for model in models}
    having = [model for model in models if site in sites[model]]
    if not having:
        known = list(dict.fromkeys(name for names in sites.values() for name in names))
        whose = f"{models[0].label} has no" if len(models) == 1 else "no model has the"
        advice = did_you_mean(closest(site, known), "a site is `<block>.<node>`, as `circuit-ls gaps` lists them")
        raise UserError(f"{whose} site {quote(site)}{advice}")
    failures, is_covered = [], False
    for device_id in [each.id for each in project.devices] if device is None else [checked_device(project, device).id]:
        gaps: list[SiteGap] = []
        for model in having:
            try:
                gaps += site_gaps(deploy(project, model, device_id), site, run)
                is_covered = True
            except UserError as error:
                failures.append(error)
        if gaps:
            return gaps
    if failures and not is_covered:
        raise failures[0]
    where = f" on {device}" if device else " on every device"
    raise RefusedError(f"a rule already covers {quote(site)}{where}; `circuit-ls gaps` lists the sites that have none")


def _takes_its_weight(gap: SiteGap, kernel: Kernel) -> bool:
    family, node = listing_family(gap, kernel), gap.shape.node
    entries = [entry for entry in family.ops if entry.op in (node.op, node.name)] if family else []
    return any(not entry.weight or node.weight in entry.weight for entry in entries)


class _Candidate(NamedTuple):
    rule_id: str
    rule: Changes  # with its audit row
    family: Changes
    notes: list[str]
    may_harm: bool = False  # it may change what other rules can run

    @property
    def draft(self) -> Draft:
        return Draft(self.rule_id, merged(self.rule, self.family), self.notes)


def _chosen_draft(project: Project, gap: SiteGap, kernel: Kernel) -> Draft:
    """The simplest draft that covers most of the gap's nodes, and costs no other node its rule."""
    deployment, site, runs = gap.deployment, gap.shape.node.site, gap.runs
    before = uncovered_count(gap.deployment, runs, site)
    goal = before - sum(each.number for each in gap.nodes)
    partial: list[tuple[int, Draft]] = []
    reasons, harm = [], ""
    for candidate in _candidates(project, gap, kernel):
        draft = candidate.draft
        after = with_changes(project, draft.changes)
        try:
            drafted = deploy(after, deployment.model, deployment.device.id)
            new_rule = next(each for each in drafted.rules if each.id == draft.name)
            verdicts = [verdict(new_rule, drafted.plan(run)) for run in runs]
        except RefusedError as error:
            reasons.append(str(error))
            continue
        if verdicts[0].outcome is Outcome.KERNEL:
            return _noting(draft, f"It is not chosen yet: {verdicts[0].reason}.")
        reasons.append(verdicts[0].reason)
        if (left := uncovered_count(drafted, runs, site)) >= before:
            continue
        if candidate.may_harm and (broken := _newly_refused(project, after, deployment.device.id, draft.name)):
            harm = f", and to declare this one would break the rule {quote(broken)}"
            continue
        if all(each.outcome is not Outcome.CHOSEN for each in verdicts):
            draft = _without_new_rule(candidate, drafted, gap)
        draft = _noting(draft, *_policy_notes(drafted, runs, draft.name))
        if left <= goal:
            return draft
        partial.append((left, draft))
    if not partial:
        problem = f"`{kernel}` cannot run {quote(site)}: {reasons[0] or 'it has another pipeline'}{harm}"
        raise RefusedError(f"{problem}; name another kernel, or a new one")
    note = "In some runs the site needs another pipeline, and so a kernel of its own; draft again for those."
    return _noting(min(partial, key=lambda each: each[0])[1], note)


def _noting(draft: Draft, *notes: str) -> Draft:
    return draft._replace(notes=[*draft.notes, *notes])


def _without_new_rule(candidate: _Candidate, drafted: Deployment, gap: SiteGap) -> Draft:
    """For a site that a rule of the class takes as soon as the family allows it."""
    rows = (row for run in gap.runs for row in drafted.plan(run).sites)
    name = next(row.rule.id for row in rows if gap.shape.node.site in row.sites and not is_placeholder(row.rule))
    return Draft(name, candidate.family, [*candidate.notes, "That rule exists already, so only its family changes."])


def _policy_notes(drafted: Deployment, runs: Sequence[Run], rule_id: str) -> Iterator[str]:
    audits = ((run, drafted.audit(drafted.plan(run))) for run in runs)
    if broken := [run for run, audit in audits if audit and any(each.rule == rule_id for each in audit.violations)]:
        where = listed(broken, "and", most=4)
        yield f"It breaks the class's tensor-core policy in {where}; lower its `rows`, or exempt it."


def _newly_refused(before: Project, after: Project, device: str, new_rule: str) -> str | None:
    for model, run in product(_own_models(before), (*REPORT_RUNS, Run("draft", 1), Run("verify", 2))):
        with suppress(UserError):
            plans = (deploy(each, model, device).plan(run) for each in (before, after))
            earlier, later = ({refusal.rule for refusal in plan.refusals} for plan in plans)
            if broken := later - earlier - {new_rule}:
                return min(broken)
    return None


def _candidates(project: Project, gap: SiteGap, kernel: Kernel) -> Iterator[_Candidate]:
    """From the one that says least."""
    family = listing_family(gap, kernel)
    for names_block in (False, True):
        rule = _rule(project, gap, kernel, family, names_block)
        own = _with_audit_row(project, gap, rule)
        if family is None:
            drafted = new_family(project, gap, kernel, _rows(gap))
            yield _Candidate(rule["id"], own, drafted, [_new_kernel_note(gap, kernel)])
            continue
        for place in get_args(PipelinePlace):
            extension = extended_family(project, gap, kernel, family, place)
            notes = [f"The family `{family.id}` now says that `{kernel}` runs these nodes; make sure that it does."]
            yield _Candidate(rule["id"], own, extension, notes if extension else [], place != "nowhere")


def _new_kernel_note(gap: SiteGap, kernel: Kernel) -> str:
    known = [str(each) for family, _ in gap.deployment.kernels.families.members for each in family.kernels]
    return f"No family lists `{kernel}`, so it gets one of its own{did_you_mean(near_miss(str(kernel), known)) or '.'}"


def _rule(project: Project, gap: SiteGap, kernel: Kernel, family: Family | None, names_block: bool) -> dict[str, Any]:
    deployment, node = gap.deployment, gap.shape.node
    modes = [mode for mode in MODES if any(run.mode == mode for run in gap.runs)]
    use = KernelUse(kernel, family, deployment.rules, [node.op], modes)
    documents = project.documents(project.paths_of(FUSIONS))
    taken = {name for document in documents for kind in ("rule", "route") for name in document.names(kind)}
    site, cache = _identifier(node.site), deployment.settings.get(_CACHE)
    return {
        "id": free_name(f"{site}_{'draft' if kernel.module == TODO else kernel.func}", taken),
        "pattern": [_element(gap, names_block)],
        "kernels": [kernel._asdict()],
        **use.keys(_rows(gap)),
        **({"when": {_CACHE: cache}} if cache and cache == (gap.nodes[0].pipeline or {}).get("cache") else {}),
        "numerics": use.numerics(is_fusion=False),
        # Below its rivals, it takes only what has no rule today.
        "priority": min([_USUAL_PRIORITY, *(rule.priority - 1 for rule in _rivals(gap))]),
        "cite": f"{TODO}: where the engine chooses this kernel",
    }


def _rivals(gap: SiteGap) -> list[Rule]:
    node = gap.shape.node
    return [
        rule
        for rule in gap.deployment.rules
        if any(element.op == node.op and node.role in (element.roles or [node.role]) for element in rule.pattern)
    ]


def _rows(gap: SiteGap) -> Range:
    rows, rivals = [run.rows for run in gap.runs], _rivals(gap)
    # The runs are samples, so the gap may begin as soon as a rival's rows end.
    return Range(min([*rows, *(rule.rows.hi + 1 for rule in rivals)]) if rivals else 1, max(rows))


def _element(gap: SiteGap, names_block: bool) -> dict[str, str]:
    node, activation = gap.shape.node, gap.shape.activation
    element = {
        "op": node.op,
        "role": node.role,
        "format": None if node.role else node.name.partition(":")[2],
        "local": None if node.weight and not names_block else node.local,
        "block": node.block if names_block else None,
        "weight": node.weight,
        "input": activation if is_quantized(activation) else None,
    }
    return {key: value for key, value in element.items() if value}


def _with_audit_row(project: Project, gap: SiteGap, rule: dict[str, Any]) -> Changes:
    """The rule goes into the nearest FUSIONS.toml of the gap's class."""
    class_name = gap.deployment.class_name
    path = (project.rule_set(class_name).files or [fusions_path(class_name)])[-1]
    changes, audit = new_entry(project, path, "rule", rule), project.answer(AUDIT_PATH)
    if folder_class(path) == reference_class(project) and isinstance(audit, str) and (table := audit_table(audit)):
        row = right_row(rule["id"], "reference", None, rule["cite"])
        changes[AUDIT_PATH] = [Edit(table.end, table.end, table.newline + row)]
    return changes


def _identifier(site: str) -> str:
    return re.sub(r"\W", "_", site, flags=re.ASCII)
