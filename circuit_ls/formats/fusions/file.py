"""This module describes the top level of FUSIONS.toml."""

from collections.abc import Iterator
from functools import partial

from circuit_ls.formats.fusions.routes import ROUTE, route_from
from circuit_ls.formats.fusions.rules import RULE, rule_from
from circuit_ls.formats.layout import fusions_path
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document, Format
from circuit_ls.formats.schema.file_checks import unique
from circuit_ls.formats.schema.findings import Code, Finding, Place, Related, finding
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import Lenient, ListOf, Text
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.terms import VERSION
from circuit_ls.syntax.nodes import Array

_code = partial(Code, file="FUSIONS.toml")

RULE_DUPLICATE_ID = _code(
    "rule-duplicate-id",
    "No two rules of a file share an id. An overlay may reuse an inherited id, and so replaces that rule.",
    'id = "embed"',
    'id = "norm"',
)
ROUTE_DUPLICATE_ID = _code(
    "route-duplicate-id", "No two routes of a file share an id.", 'id = "fragmented"', 'id = "restored"'
)
ROUTE_ID_IS_RULE = _code(
    "route-id-is-rule",
    "Rules and routes share one set of names, the inherited ones included.",
    'id = "embed"',
    'id = "restored"',
)
REMOVE_WITHOUT_INHERITS = _code(
    "remove-without-inherits",
    "`remove` drops inherited rules, so the file must inherit some.",
    'remove = ["reduce"]',
    'inherits = "base"\nremove = ["reduce"]',
)

_TOP_LEVEL = TableShape(
    "FUSIONS.toml",
    [
        Key("schema", VERSION, "The version of this format: 1."),
        optional("inherits", Text(names="class"), "The class whose rules this file starts from."),
        optional("remove", Lenient(ListOf(Text(names="rule"))), "Ids of inherited rules to drop."),
        optional("rule", ListOf(RULE), "A fusion rule: the kernels that run a chain of ops."),
        optional("runtime", ListOf(ROUTE), "A runtime route: a condition that sends a step down another plan."),
    ],
)


@_TOP_LEVEL.also
def _removes_only_inherited(top: View) -> None:
    if isinstance(top.node("remove"), Array) and top.lacks("inherits"):
        top.stray(REMOVE_WITHOUT_INHERITS, "remove", "`remove` needs `inherits`: there are no inherited rules to drop")


def shared_id(name: str, here: Place, other: Place, other_kind: str) -> Finding:
    message = f"the `id` {quote(name)} is also a {other_kind}'s; rules and routes need different ids"
    return finding(ROUTE_ID_IS_RULE, here, message, (Related(other, f"the {other_kind} with this id"),))


def _routes_are_not_rules(document: Document) -> Iterator[Finding]:
    for name in sorted(document.name_set("route") & document.name_set("rule")):
        if (route := document.definition("route", name)) and (rule := document.definition("rule", name)):
            yield shared_id(name, route, rule, "rule")


FUSIONS = Format(
    fusions_path("*"),
    _TOP_LEVEL,
    {"rule": rule_from, "runtime": route_from},
    (
        unique("rule", RULE_DUPLICATE_ID, "an earlier rule has the `id` {}; give this one its own"),
        unique("route", ROUTE_DUPLICATE_ID, "an earlier route has the `id` {}; give this one its own"),
        _routes_are_not_rules,
    ),
)
