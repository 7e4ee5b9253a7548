"""This module applies the tensor-core policy to the rules as they are written. The planner audits the plans
themselves.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.fusions.launches import kernel_in
from circuit_ls.formats.layout import families_path, folder_class, hardware_path
from circuit_ls.formats.records import Exemption, Kernel, Range
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import AddExemption, Code, EntryFinding, Finding, Related
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.formats.terms import base_of, format_name
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import finding_at
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.units import FamilyIndex, family_index

VIOLATION = Code(
    "policy-violation",
    "The class's policy requires tensor cores for an op, mode and row count that this rule serves on other units. "
    "One exemption must cover all of that and list every kernel of the rule.",
    "rows = [1, 32]",
    "rows = [1, 4]",
    file="FUSIONS.toml",
    severity="warning",
)

_SECTION = "tensor_core_policy"
_Table = dict[str, Any]


class _Policy(NamedTuple):
    """This record holds a policy as plain tables. A value with a word that only a newer engine may know is None."""

    requirements: list[_Table]
    exemptions: list[_Table]
    families: FamilyIndex
    path: str


class _Demand(NamedTuple):
    requirement: int
    op: str
    modes: list[str]
    rows: Range


@check(FUSIONS)
def rules_keep_to_the_policy(project: Project, document: Document) -> Iterator[Finding]:
    name = folder_class(document.path)
    if (policy := _policy(project, name)) and (table := _policy_table(project, name)):
        for part, (violation, index) in document.collect(_violations, policy):
            related = Related(table[0].place(table[1].tables("require")[index].table.header), "the requirement")
            yield part.finding(violation)._replace(related=(related,))


def _policy_table(project: Project, class_name: str) -> tuple[Part, View] | None:
    """Returns None while an exemption may be missing, because the policy has an error or a misspelt header."""
    hardware = project.document(hardware_path(class_name))
    if hardware is None or not hardware.knows_all(_SECTION) or hardware.has_near_miss(_SECTION):
        return None
    return hardware.table(_SECTION)


@memoized
def _policy(project: Project, class_name: str) -> _Policy | None:
    table = _policy_table(project, class_name)
    if not (table and project.exists(families_path(class_name)) and family_index(project, class_name).knows_all):
        return None
    part, view = table
    return _Policy(
        [{key: each.get(key) for key in ("ops", "modes", "min_rows", "weights")} for each in view.tables("require")],
        [{key: each.get(key) for key in ("ops", "modes", "rows", "kernels")} for each in view.tables("exempt")],
        family_index(project, class_name),
        part.path,
    )


def _violations(entry: CheckedEntry, policy: _Policy) -> Iterator[tuple[EntryFinding, int]]:
    for rule in entry.views("rule"):
        name = rule.node("id")
        if not (name and rule.checker.is_whole and all(map(rule.get, ("pattern", "kernels", "rows", "modes")))):
            continue
        kernels = list(dict.fromkeys(str(kernel_in(table)) for table in rule.tables("kernels")))
        families = policy.families.kernels
        units = [families[kernel].units[kernel] if kernel in families else None for kernel in kernels]
        if any(unit is None or unit.compute == "tensor_core" for unit in units):
            continue
        unmet = [
            demand
            for demand in _demands(rule, policy.requirements)
            if not any(_excuses(exemption, demand, kernels) for exemption in policy.exemptions)
        ]
        if unmet:
            _, op, modes, rows = unmet[0]
            message = (
                f"the rule {quote(name.value)} runs {quote(op)} off tensor cores in {listed(modes, 'and')} at rows "
                f"{rows.lo}-{rows.hi}, and no one exemption covers that for {listed(kernels, 'and')}"
            )
            yield finding_at(VIOLATION, name, message, AddExemption(_draft(unmet, kernels), policy.path)), unmet[0][0]


def _demands(rule: View, requirements: list[_Table]) -> Iterator[_Demand]:
    lo, hi = rule.get("rows")[:2]
    for element in rule.get("pattern"):
        roles = [element["role"]] if "role" in element else element.get("roles")
        for op in [f"linear:{role}" for role in roles] if roles else [element["op"]]:
            for index, requirement in enumerate(requirements):
                if None in requirement.values() or not _names(requirement["ops"], op):
                    continue
                modes = [mode for mode in dict.fromkeys(rule.get("modes")) if mode in requirement["modes"]]
                weights, first = list(map(format_name, requirement["weights"])), max(lo, requirement["min_rows"])
                takes_weight = "weight" not in element or "any" in weights or format_name(element["weight"]) in weights
                if modes and first <= hi and takes_weight:
                    yield _Demand(index, op, modes, Range(first, hi))


def _names(ops: list[str], op: str) -> bool:
    return op in ops or base_of(op) in ops


def _excuses(exemption: _Table, demand: _Demand, kernels: list[str]) -> bool:
    """Returns true if the exemption covers the demand. A value that could not be read is taken to cover it."""
    ops, modes, rows, exempted = exemption.values()
    return (
        (ops is None or _names(ops, demand.op))
        and (modes is None or set(demand.modes) <= set(modes))
        and (rows is None or (rows[0] <= demand.rows.lo and demand.rows.hi <= rows[1]))
        and (exempted is None or set(kernels) <= set(exempted))
    )


def _draft(unmet: list[_Demand], kernels: list[str]) -> Exemption:
    return Exemption(
        ops=tuple(dict.fromkeys(demand.op for demand in unmet)),
        modes=tuple(dict.fromkeys(mode for demand in unmet for mode in demand.modes)),
        rows=Range(min(demand.rows.lo for demand in unmet), max(demand.rows.hi for demand in unmet)),
        kernels=tuple(map(Kernel.parse, kernels)),
        kind="backlog",
        reason="",
    )
