"""This module turns plans into findings, with one for each entry and cause however many plans meet it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import starmap

from circuit_ls.formats.records import Exemption
from circuit_ls.formats.schema.findings import finding
from circuit_ls.formats.schema.wording import counted, listed, quote
from circuit_ls.ide.plans import codes
from circuit_ls.ide.plans.anchors import Anchor, PlanFinding, device_anchor, exemption_anchors, in_force
from circuit_ls.ide.plans.inspections import Inspection
from circuit_ls.model.catalog import knows_all_recipes
from circuit_ls.planner.compare.plan_set import PlanSet
from circuit_ls.planner.runs import PREFILL_MODES
from circuit_ls.project.launch_rows import oversized_launches
from circuit_ls.project.snapshot import Project

_MOST_SITES = 6


def findings_of(project: Project, inspections: Sequence[Inspection], plans: PlanSet) -> list[PlanFinding]:
    rules = cache(partial(in_force, project, section="rule"))
    violations, refusals = dict[Anchor, list[Inspection]](), dict[Anchor, list[Inspection]]()
    failures: dict[object, tuple[Anchor, list[Inspection]]] = {}  # The key is the rule to blame, or else the cause.
    lacking = dict[tuple[Anchor, str], list[Inspection]]()
    # A finding names its first plan, which should be one that is really served.
    for each in sorted(inspections, key=_importance, reverse=True):
        anchors = rules(each.class_name)
        for rule in dict.fromkeys(one.rule for one in each.audit.violations) if each.audit else ():
            violations.setdefault(anchors[str(rule)], []).append(each)
        for rule in dict.fromkeys(refusal.rule for refusal in each.refusals):
            refusals.setdefault(anchors[rule], []).append(each)
        for missing in each.plan.missing_settings if each.plan else ():
            anchor = anchors[missing.rules[0]]
            lacking.setdefault((anchor, missing.cause), []).append(each)
        if each.failure and (failing := anchors.get(each.failing_rule or "")):
            failures.setdefault(failing, (failing, []))[1].append(each)
        elif each.failure and each.job.device and not each.is_blocked:
            failures.setdefault(each.failure, (device_anchor(each.job.device), []))[1].append(each)
    made = {each.plan for each in inspections if each.plan}
    used = {rule for plan in made for each in plan.with_arms for rule in each.grouping.counts}
    found = (
        *starmap(_violation, violations.items()),
        *(_refusal(rule, plans, rule.name in used) for rule, plans in refusals.items()),
        *starmap(_failure, failures.values()),
        *(
            _graded(finding(codes.FAILED, anchor, f"the engine refuses {_where(plans)}: {cause}"), plans)
            for (anchor, cause), plans in lacking.items()
        ),
        *_oversized_launches(project, inspections),
    )
    # A model that does not load might need any exemption.
    has_every_model = knows_all_recipes(project) and not plans.unloaded
    return [*found, *(_unused_exemptions(project, inspections) if has_every_model else ())]


def _importance(inspection: Inspection) -> tuple[bool, bool]:
    recipe = inspection.served_recipe
    return recipe is not None, recipe is not None and recipe.golden


def _graded(found: PlanFinding, inspections: Iterable[Inspection]) -> PlanFinding:
    """Lowers a finding to a hint unless it concerns a recipe that is really served."""
    return found if any(each.served_recipe for each in inspections) else found._replace(severity="hint")


def _where(inspections: Sequence[Inspection]) -> str:
    others = f", and {counted(len(inspections) - 1, 'more plan')}" if len(inspections) > 1 else ""
    return f"{inspections[0].job}{others}"


def _violation(rule: Anchor, inspections: Sequence[Inspection]) -> PlanFinding:
    found = [one for each in inspections if each.audit for one in each.audit.violations if one.rule == rule.name]
    sites = listed(dict.fromkeys(one.site for one in found), "and", _MOST_SITES)
    classes = listed(dict.fromkeys(each.class_name for each in inspections), "and")
    message = (
        f"the rule {quote(rule.name)} runs {sites} on {quote(found[0].unit)}, where the policy of {classes} wants "
        f"tensor cores and has no exemption: {_where(inspections)}"
    )
    return _graded(finding(codes.VIOLATION, rule, message), inspections)


def _refusal(rule: Anchor, inspections: Sequence[Inspection], is_used: bool) -> PlanFinding:
    """Returns the finding for a refused rule. That is often harmless for another model, but fails a golden plan."""
    _, kind, reason = next(refusal for refusal in inspections[0].refusals if refusal.rule == rule.name)
    message = f"the {kind} check refuses the rule {quote(rule.name)} in {_where(inspections)}: {reason}"
    served = [each for each in inspections if each.served_recipe and (each.served_recipe.golden or not is_used)]
    return _graded(finding(codes.REFUSED, rule, message), served)


def _failure(anchor: Anchor, inspections: Sequence[Inspection]) -> PlanFinding:
    message = f"there is no plan for {_where(inspections)}: {inspections[0].failure}"
    return _graded(finding(codes.FAILED, anchor, message), inspections)


def _oversized_launches(project: Project, inspections: Iterable[Inspection]) -> Iterable[PlanFinding]:
    """Returns one finding for each rule with too many rows for a launch, however many classes inherit it."""
    found: dict[Anchor, PlanFinding] = {}
    for class_name in dict.fromkeys(each.class_name for each in inspections if not each.is_blocked):
        for launch in oversized_launches(project, class_name):
            anchor = in_force(project, class_name, "rule")[launch.rule]
            message = f"{launch}; lower `rows`, or state the loop in `repeat`"
            found.setdefault(anchor, finding(codes.OVERSIZED_LAUNCH, anchor, message))
    return found.values()


def _unused_exemptions(project: Project, inspections: Iterable[Inspection]) -> Iterator[PlanFinding]:
    by_class: dict[str, list[Inspection]] = {}
    for each in inspections:
        by_class.setdefault(each.class_name, []).append(each)
    for class_name, plans in by_class.items():
        # A plan that fails might have needed any of them.
        if any(not each.plan or each.plan.missing_settings for each in plans):
            continue
        audited = [each for each in plans if each.audit]
        used = {one.exemption for each in audited if each.audit for one in each.audit.exempted}
        unaudited = set(PREFILL_MODES) - {each.job.run.mode for each in audited}
        for index, (anchor, exemption) in enumerate(exemption_anchors(project, class_name).items()):
            if index not in used and not unaudited.issuperset(exemption.modes):
                caveat = "" if unaudited.isdisjoint(exemption.modes) else "; prefill, which is not audited, may need it"
                yield finding(codes.UNUSED_EXEMPTION, anchor, _unused(exemption, class_name, audited) + caveat)


def _unused(exemption: Exemption, class_name: str, plans: Sequence[Inspection]) -> str:
    reached = [
        each for each in plans if each.job.run.mode in exemption.modes and exemption.rows.holds(each.job.run.rows)
    ]
    if reached:
        detail = f"it excuses nothing in {_where(reached)}"
    else:
        detail = f"none of the {counted(len(plans), 'plan')} on {quote(class_name)} has its modes and rows"
    return f"no plan needs this exemption: {detail}"
