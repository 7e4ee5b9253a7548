"""This module guards the order of rules. Equal priorities go by id, so a new id can hand a rule's nodes to another."""

from collections.abc import Mapping, Sequence
from itertools import product

from circuit_ls.formats.records import Element, Rule
from circuit_ls.formats.schema.wording import quote
from circuit_ls.ide import markup
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.ide.renaming import RenameError
from circuit_ls.project.overlays import overlaid
from circuit_ls.project.snapshot import Project


def refuse_another_order(project: Project, mentions: Sequence[Mention], old: str, new: str) -> None:
    """Refuses an id that sorts past a rule of equal priority, unless the two can never match the same node."""
    paths = {each.part.path for each in mentions if each.symbol.defines}
    for class_name in project.classes:
        rules = overlaid(project.rule_documents(class_name), "rule")
        if old not in rules or rules[old][0].path not in paths:
            continue
        own = rules[old][1]
        priority = own.view.get("priority")
        for name, (part, other) in rules.items() if priority is not None else ():
            is_passed = name != old and (old < name) != (new < name) and other.view.get("priority") == priority
            # A rule with an error may compete once that is fixed.
            if is_passed and (None in (own.model, other.model) or can_compete(own.model, other.model)):
                place = markup.where(project, part.place(other.view.table.value["id"])).text
                side = "before" if old < name else "after"
                raise RenameError(
                    f"{quote(old)} and {quote(name)} ({place}) can match the same nodes, and at the same priority, "
                    f"{priority}, the first id wins; choose a name that also sorts {side} "
                    f"{quote(name)}, or first give them different priorities"
                )


def can_compete(first: Rule, second: Rule) -> bool:
    """Returns false only if no run of any model has a node that both rules could take."""
    return (
        not set(first.modes).isdisjoint(second.modes)
        and max(first.rows.lo, second.rows.lo) <= min(first.rows.hi, second.rows.hi)
        and _agree(first.when, second.when)
        and all(_can_both_pass(test, second.dims.get(name, {})) for name, test in first.dims.items())
        and any(_can_share_a_node(*pair) for pair in product(first.pattern, second.pattern))
    )


def _can_share_a_node(first: Element, second: Element) -> bool:
    keys = ("op", "format", "local", "block", "layer_kind", "weight")
    stated = [{key: getattr(each, key) for key in keys if getattr(each, key) is not None} for each in (first, second)]
    # Only an element that names a quantized `input` takes a node with that input. A plain one does not filter.
    quantized = {each.input if "/" in (each.input or "") else None for each in (first, second)}
    return (
        _agree(*stated)
        and not (first.roles and second.roles and set(first.roles).isdisjoint(second.roles))
        and len(quantized) == 1
        and _agree(first.params, second.params)
        and _can_both_pass(first.ranks or {}, second.ranks or {})
    )


def _agree(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    return all(second.get(key, value) == value for key, value in first.items())


def _can_both_pass(*tests: Mapping[str, int]) -> bool:
    """Compares only the bounds of the tests, so tests that differ in a remainder count as passing together."""
    lows, highs = ([test[key] for test in tests for key in (bound, "eq") if key in test] for bound in ("min", "max"))
    return not (lows and highs) or max(lows) <= min(highs)
