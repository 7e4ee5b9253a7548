"""This module drafts a rule for one site or for several, with its part of a family and its row in the audit table.

Each draft is planned before it is returned, so that it is known to be chosen.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.records import Kernel, Range, Rule
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, quote
from circuit_ls.ide.drafting.candidates import (
    USUAL_PRIORITY,
    Outline,
    RuleProposal,
    candidates,
    identifier,
    newly_refused,
    own_models,
    policy_notes,
)
from circuit_ls.ide.drafting.chains import element_of
from circuit_ls.ide.drafting.family import listing_family
from circuit_ls.ide.drafting.fusion import draft_fusion
from circuit_ls.ide.drafting.insertions import Draft
from circuit_ls.ide.drafts import TODO
from circuit_ls.ide.edits import Changes, with_changes
from circuit_ls.model.model import Model
from circuit_ls.model.ranks import recipe_ranks
from circuit_ls.planner.choice import own_class_first
from circuit_ls.planner.compare.uncovered import SiteGap, site_gaps, uncovered_count
from circuit_ls.planner.deployment import Deployment, deploy
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.selection import Outcome
from circuit_ls.planner.fusion.verdicts import verdict
from circuit_ls.planner.preflight import checked_device
from circuit_ls.planner.runs import Run
from circuit_ls.project.snapshot import Project

_KERNEL = re.compile(r"[\w.-]+::\w+", re.ASCII)


def draft_rule(
    project: Project,
    site: str,
    kernel: str | None = None,
    models: Sequence[Model] | None = None,
    device: str | None = None,
    run: Run | None = None,
) -> Draft:
    """Drafts a rule for a site, or for comma-separated sites to fuse. By default it tries every model and device."""
    if kernel is not None and not _KERNEL.fullmatch(kernel):
        raise UserError(f"{quote(kernel)} is not a kernel; write it as `module::func`")
    sites = [each.strip() for each in site.split(",")]
    if "" in sites or len(set(sites)) < len(sites):
        raise UserError(f"{quote(site)} must name each site once, with a comma between two")
    launched = Kernel.parse(kernel) if kernel else Kernel(TODO, identifier("_".join(sites)))
    having = _models_with(project, sites, own_models(project) if models is None else models)
    devices = [each.id for each in project.devices] if device is None else [checked_device(project, device).id]
    if len(sites) > 1:
        deployment, draft = _first_fusion(project, sites, launched, having, devices, run)
    else:
        gaps = _find_gaps(project, sites[0], having, devices, run)
        gap = next((each for each in gaps if _takes_its_weight(each, launched)), gaps[0])
        deployment, draft = gap.deployment, _chosen_draft(project, gap, launched)
        if others := [each for each in gaps if each is not gap and each.deployment is deployment]:
            formats = [" x ".join(filter(None, each.nodes[0].formats[1:])) or each.shape.node.name for each in others]
            draft = draft.noting(
                f"The site also has nodes in {listed(formats, 'and')}; draft again, with their kernel."
            )
    where = f"{listed(sites, 'and', len(sites))} of {deployment.model.title} on {deployment.device.id}"
    notes = [f"The rule `{draft.name}` is for {where}.", *draft.notes, *_reach_notes(project, draft.changes)]
    return draft._replace(notes=notes)


def _reach_notes(project: Project, changes: Changes) -> Iterator[str]:
    """Yields notes on the devices that a draft reaches, which may be many, since classes inherit files."""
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


def _sites_of(project: Project, model: Model) -> dict[str, None]:
    """A collective is a site only in the graphs of a recipe's ranks."""
    graphs = [model.graph]
    with suppress(UserError):
        graphs += ranks.graphs[:1] if (ranks := recipe_ranks(project, model)) else []
    return dict.fromkeys(node.site for graph in graphs for node in graph.nodes)


def _models_with(project: Project, sites: Sequence[str], models: Sequence[Model]) -> list[Model]:
    own = {model: _sites_of(project, model) for model in models}
    known = list(dict.fromkeys(name for names in own.values() for name in names))
    if site := next((each for each in sites if each not in known), None):
        whose = f"{models[0].label} has no" if len(models) == 1 else "no model has the"
        advice = did_you_mean(closest(site, known), "a site is `<block>.<node>`, as `circuit-ls gaps` lists them")
        raise UserError(f"{whose} site {quote(site)}{advice}")
    if having := [model for model in models if all(site in own[model] for site in sites)]:
        return having
    raise UserError(f"no one model has {listed(sites, 'and')}")


def _first_fusion(
    project: Project,
    sites: Sequence[str],
    kernel: Kernel,
    models: Sequence[Model],
    devices: Sequence[str],
    run: Run | None,
) -> tuple[Deployment, Draft]:
    """Tries each model on one device: the first of its recipe's own class, or else the first of all."""
    failures = list[UserError]()
    if not devices:
        raise RefusedError("the project has no device to draft for; run `circuit-ls check`")
    for model in models:
        device = own_class_first(project, model, devices)[0]
        try:
            # The engine runs a recipe's ranks, in which a collective may stand between two sites.
            deployment = deploy(project, model, device).ranks[0]
            return deployment, draft_fusion(deployment, sites, kernel, run)
        except UserError as error:
            failures.append(error)
    raise failures[0]


def _find_gaps(
    project: Project, site: str, models: Sequence[Model], devices: Sequence[str], run: Run | None
) -> list[SiteGap]:
    """Returns the site's gaps on the first device that has any, starting with the first model's own class."""
    failures, is_covered = [], False
    for device_id in own_class_first(project, models[0], devices):
        gaps: list[SiteGap] = []
        for model in models:
            try:
                deployment = deploy(project, model, device_id)
                gaps += site_gaps(deployment, site, run) or site_gaps(deployment.ranks[0], site, run)
                is_covered = True
            except UserError as error:
                failures.append(error)
        if gaps:
            return gaps
    if failures and not is_covered:
        raise failures[0]
    where = f" on {devices[0]}" if len(devices) == 1 else " on every device"
    raise RefusedError(f"a rule already covers {quote(site)}{where}; `circuit-ls gaps` lists the sites that have none")


def _takes_its_weight(gap: SiteGap, kernel: Kernel) -> bool:
    family, node = listing_family(gap, kernel), gap.shape.node
    entries = [entry for entry in family.ops if entry.op in (node.op, node.name)] if family else []
    return any(not entry.weight or node.weight in entry.weight for entry in entries)


def _chosen_draft(project: Project, gap: SiteGap, kernel: Kernel) -> Draft:
    """Returns the simplest draft that covers the most of the gap's nodes, and takes no other node's rule away."""
    deployment, site, runs = gap.deployment, gap.shape.node.site, gap.runs
    before = uncovered_count(gap.deployment, runs, site)
    goal = before - sum(each.number for each in gap.nodes)
    partial: list[tuple[int, Draft]] = []
    reasons, harm = [], ""
    # With a priority below its rivals', the rule takes only the nodes that have no rule today.
    priority = min([USUAL_PRIORITY, *(rule.priority - 1 for rule in _rivals(gap))])
    outlines = (Outline([gap], [element_of(gap.shape, exact)], runs, _rows(gap), priority) for exact in (False, True))
    for candidate in (each for outline in outlines for each in candidates(outline, kernel)):
        draft = candidate.draft
        after = with_changes(project, draft.changes)
        try:
            drafted = deploy(after, deployment.model, deployment.device.id)
            drafted = drafted if deployment.rank is None else drafted.on_rank(deployment.rank)
            new_rule = next(each for each in drafted.rules if each.id == draft.name)
            verdicts = [verdict(new_rule, drafted.plan(run)) for run in runs]
        except RefusedError as error:
            reasons.append(str(error))
            continue
        if verdicts[0].outcome is Outcome.KERNEL:
            return draft.noting(f"It is not chosen yet: {verdicts[0].reason}.")
        reasons.append(verdicts[0].reason)
        if (left := uncovered_count(drafted, runs, site)) >= before:
            continue
        if candidate.may_harm and (broken := newly_refused(project, after, deployment.device.id, draft.name)):
            harm = f", and to declare this one would break the rule {quote(broken)}"
            continue
        if all(each.outcome is not Outcome.CHOSEN for each in verdicts):
            draft = _without_new_rule(candidate, drafted, gap)
        draft = draft.noting(*policy_notes(drafted, runs, draft.name))
        if left <= goal:
            return draft
        partial.append((left, draft))
    if not partial:
        cause = f"`{kernel}` cannot run {quote(site)}: {reasons[0] or 'it has another pipeline'}{harm}"
        raise RefusedError(f"{cause}; name another kernel, or a new one")
    note = "In some runs the site needs another pipeline, and so a kernel of its own; draft again for those."
    return min(partial, key=lambda each: each[0])[1].noting(note)


def _without_new_rule(candidate: RuleProposal, drafted: Deployment, gap: SiteGap) -> Draft:
    """Returns a draft of only the family's changes, for a site that an existing rule then takes."""
    rows = (row for run in gap.runs for row in drafted.plan(run).sites)
    name = next(row.rule.id for row in rows if gap.shape.node.site in row.sites and not is_placeholder(row.rule))
    return Draft(name, candidate.family, [*candidate.notes, "That rule exists already, so only its family changes."])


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
