"""This module writes the sections on harm, which come before all others."""

from collections.abc import Iterator, Sequence

from circuit_ls.formats.records import Kernel
from circuit_ls.planner.compare.changes import PlanChange
from circuit_ls.planner.compare.impact import Impact, OneSided
from circuit_ls.planner.cost.memory import FIT_CONTEXTS
from circuit_ls.planner.runs import Job
from circuit_ls.report.document import Bullets, CodeSpan, Inline, Ref, Section, paragraph, prose
from circuit_ls.report.figures import gigabytes
from circuit_ls.report.impact.wording import capped, names, plans_of, spans

_MOST_MODELS = 3


def harm_sections(impact: Impact) -> Iterator[Section]:
    changes = sorted(impact.changes, key=lambda change: change.size, reverse=True)
    if impact.errors.lines:
        yield Section("errors", "Errors", [Bullets(list(map(prose, impact.errors.lines)))])
    if lost := _lost_rules(changes):
        advice = paragraph(
            "The engine cannot run these plans. ", CodeSpan("circuit-ls why RULE"), " says what stops a rule."
        )
        yield Section("uncovered", "Sites that lost their rule", [Bullets(capped(lost)), advice])
    lists = (
        ("failed", "Plans that now fail", one_sided_items([each for each in impact.one_sided if each.now_fails])),
        ("violation", "New tensor-core violations", _violations(changes)),
        ("unfit", "Models that no longer fit", _unfit(impact)),
    )
    yield from (Section(key, title, [Bullets(capped(items))]) for key, title, items in lists if items)


def one_sided_items(plans: Sequence[OneSided]) -> list[Inline]:
    """Returns an item for each set of models that gain or lose plans on the same devices, for the same reason."""
    by_model: dict[tuple[bool, str | None, str], list[OneSided]] = {}
    for each in sorted(plans, key=lambda each: (each.is_gained, each.reason is None)):
        by_model.setdefault((each.is_gained, each.reason, each.model), []).append(each)
    alike: dict[tuple[bool, str | None, frozenset[str | None]], list[OneSided]] = {}
    for (is_gained, reason, _), members in by_model.items():
        devices = frozenset(each.job.device for each in members if each.job)
        alike.setdefault((is_gained, reason, devices), []).extend(members)
    items: list[Inline] = []
    for (is_gained, reason, _), members in alike.items():
        label = ("Planned again" if is_gained else "Cannot be planned") if reason else "New" if is_gained else "Gone"
        jobs = [each.job for each in members if each.job]
        text = f"{label}: {plans_of(jobs) if jobs else names(each.model for each in members)}."
        items.append([text, *(prose(f" The cause {'was' if is_gained else 'is'}: {reason}") if reason else ())])
    return items


def _lost_rules(changes: Sequence[PlanChange]) -> list[Inline]:
    by_rules: dict[tuple[str, ...], list[tuple[str, Job]]] = {}
    for change in changes:
        for site, rules in change.lost_sites.items():
            by_rules.setdefault(rules, []).append((site, change.job))
    return [
        [
            *spans(CodeSpan(site) for site, _ in found),
            *(
                [" lost ", *spans(Ref("rule", rule, code=True) for rule in rules)]
                if rules
                else [" came without a rule"]
            ),
            f": {plans_of([job for _, job in found], _MOST_MODELS)}",
        ]
        for rules, found in by_rules.items()
    ]


def _violations(changes: Sequence[PlanChange]) -> list[Inline]:
    by_kernels: dict[tuple[str | None, tuple[Kernel, ...], str | None], list[tuple[str, Job]]] = {}
    for change in changes:
        for each in change.new_violations:
            by_kernels.setdefault((each.rule, each.kernels, each.unit), []).append((each.site, change.job))
    return [
        [
            *spans(CodeSpan(site) for site, _ in found),
            " on ",
            *(spans(CodeSpan(str(kernel)) for kernel in kernels) if kernels else ["no kernel"]),
            f" ({unit}) by ",
            Ref("rule", rule or "", code=True),
            f": {plans_of([job for _, job in found], _MOST_MODELS)}",
        ]
        for (rule, kernels, unit), found in by_kernels.items()
    ]


def _unfit(impact: Impact) -> list[Inline]:
    return [
        [
            f"{model.title} on {device}: one sequence needs {gigabytes(after.fullest.need(1, FIT_CONTEXTS[0]))} GB, "
            f"and {gigabytes(after.fullest.usable)} GB are usable."
        ]
        for model, device, _, after in (fit for fit in impact.fits if fit.no_longer_fits)
    ]
