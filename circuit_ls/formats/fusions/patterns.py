"""This module describes the elements of a rule's pattern."""

from functools import partial
from typing import Any

from circuit_ls.formats.ops import OPS
from circuit_ls.formats.records import Element, record
from circuit_ls.formats.schema.checking import Checker, View
from circuit_ls.formats.schema.codes import UNKNOWN_STEP
from circuit_ls.formats.schema.findings import AddKeys, Code, DropKey, replacements_for
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import BOOL, STR, STRING_MAP, UINT, ListOf, MapOf, Text, Word
from circuit_ls.formats.schema.wording import closest_word, listed, quote
from circuit_ls.formats.spellings import canonical_step
from circuit_ls.formats.terms import BASE_OP, FORMAT, LAYER_KIND, ROLE, format_name, step_type
from circuit_ls.formats.vocabulary import STEPS
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="FUSIONS.toml")

BAD_DIM_TEST = _code(
    "rule-bad-dim-test",
    "A test states at least one bound, and `mod` and `rem` go together, with `rem` below `mod`.",
    "hidden = { mod = 128 }",
    "hidden = { mod = 128, rem = 0 }",
    fatal=True,
)
FIRST_SIBLING = _code(
    "pattern-first-sibling",
    "A sibling joins the block of the pattern's first element, so the first element cannot be one.",
    '{ op = "embed", sibling = true }',
    '{ op = "embed" }',
)
MISSING_ROLE = _code(
    "pattern-missing-role",
    "A `linear` element says which projections it covers.",
    '{ op = "linear",',
    '{ op = "linear", role = "q",',
)
ROLE_CONFLICT = _code(
    "pattern-role-conflict",
    "An element has one `role` or a list of `roles`, never both.",
    'role = "q", roles = ["k", "v"]',
    'role = "q"',
)
MISSING_FORMAT = _code(
    "pattern-missing-format",
    "An `act_quant` element says which format it produces.",
    '{ op = "act_quant" }',
    '{ op = "act_quant", format = "fp8/token" }',
)
STRAY_QUALIFIER = _code(
    "pattern-stray-qualifier",
    "Only `linear` has roles, and only `act_quant` has a `format`.",
    '{ op = "embed", role = "q" }',
    '{ op = "embed" }',
)
STRAY_RANKS = _code(
    "pattern-stray-ranks",
    "Only a collective op has a group of ranks to test.",
    '{ op = "embed", ranks = { min = 2 } }',
    '{ op = "embed" }',
)

_COLLECTIVES = [name for name, op in OPS.items() if op.collective]


class _Test(TableShape):
    """This shape checks a test's bounds itself, because the message names the key, which `also` checks are not
    given.
    """

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        errors_before = checker.error_count
        super().inspect(node, key, checker)
        if checker.error_count != errors_before or not checker.is_whole:
            return
        bounds = node.plain()
        if not bounds:
            reason = f"is empty; give it {listed(self.keys)}"
        elif ("mod" in bounds) != ("rem" in bounds):
            reason = "needs both `mod` and `rem`, or neither"
        elif "mod" in bounds and bounds["rem"] >= bounds["mod"]:
            reason = f"can never pass: `rem` is {bounds['rem']}, and must be below `mod`, {bounds['mod']}"
        else:
            return
        checker.report(BAD_DIM_TEST, node, f"the test of {quote(key)} {reason}")


TEST = _Test(
    "a test",
    [
        optional("eq", UINT, "The value must equal this."),
        optional("min", UINT, "The value must be at least this."),
        optional("max", UINT, "The value must be at most this."),
        optional("mod", UINT, "The value is divided by this, and must leave `rem`."),
        optional("rem", UINT, "The remainder that division by `mod` must leave."),
    ],
)

ELEMENT = TableShape(
    "a pattern element",
    [
        Key("op", BASE_OP, "The op of the node."),
        optional("role", ROLE, "For `linear`: which projection."),
        optional("roles", ListOf(ROLE), "For `linear`: any of these projections."),
        optional("format", FORMAT, "For `act_quant`: the format it produces."),
        optional("layer_kind", LAYER_KIND, "The node must be in a layer of this kind."),
        optional("local", Text(names="node"), "The node must have this id within its block template."),
        optional("block", Text(names="block"), "The node must come from this block template."),
        optional("params", STRING_MAP, "Parameters that the node must have, with these values."),
        optional("weight", FORMAT, "The node's weight must have this format."),
        optional("input", FORMAT, "The format in which the kernel reads the node's first input."),
        optional("writes", FORMAT, "The format the outputs are stored in, if not the one the circuit declares."),
        optional("holds", FORMAT, "The format in which the outputs reach later elements."),
        optional(
            "steps",
            MapOf(lambda step: step_type(step) if step in STEPS else STR, Word(UNKNOWN_STEP, STEPS, lambda _: True)),
            "Pipeline steps that run at an unusual precision.",
        ),
        optional("keep", BOOL, "The outputs are written too, so that nodes outside the group may read them."),
        optional("stored", BOOL, "The outputs pass through memory even within the group."),
        optional("elides", BOOL, "The outputs are never computed."),
        optional("sibling", BOOL, "The node joins by being in the first element's block, with no edge between them."),
        optional("ranks", TEST, "For a collective: a test of how many ranks take part."),
    ],
)


@ELEMENT.also
def _qualifiers_suit_the_op(element: View) -> None:
    op = element.get("op")
    if op is None:
        return
    has_roles = bool(element.has("roles") and element.get("roles") != [])
    if op != "linear":
        for key in ["role"] * element.has("role") + ["roles"] * has_roles:
            element.stray(STRAY_QUALIFIER, key, f"{quote(key)} is only for `linear`, and this is {quote(op)}; drop it")
    elif element.has("role") and has_roles:
        element.stray(ROLE_CONFLICT, "roles", "this element has both `role` and `roles`; keep one")
    elif element.lacks("role") and element.get("roles", []) == []:
        element.on_value(
            MISSING_ROLE, "op", "a `linear` element needs a `role`, or a list of `roles`", AddKeys(("role",))
        )
    if op != "act_quant" and element.has("format"):
        element.stray(STRAY_QUALIFIER, "format", f"`format` is only for `act_quant`, and this is {quote(op)}; drop it")
    elif op == "act_quant" and element.lacks("format"):
        message = "an `act_quant` element needs the `format` that it produces"
        element.on_value(MISSING_FORMAT, "op", message, AddKeys(("format",)))
    if op not in _COLLECTIVES and element.has("ranks"):
        element.stray(STRAY_RANKS, "ranks", f"`ranks` is only for {listed(_COLLECTIVES)}, not {quote(op)}; drop it")


@ELEMENT.also
def _steps_belong_to_the_op(element: View) -> None:
    steps, op = element.child("steps"), element.get("op")
    if steps is None or op is None:
        return
    known = OPS[op].steps or tuple(STEPS)
    for name, token in steps.table.keys.items():
        if name not in known and steps.node(name):
            meant = closest_word(name, [step for step in known if not steps.has(step)])
            message = f"{quote(name)} is not a step of {quote(op)}; expected {listed(known)}"
            element.checker.report(UNKNOWN_STEP, token, message, *replacements_for(meant), DropKey(name))


def first_is_no_sibling(rule: View) -> None:
    pattern = rule.node("pattern")
    for first in rule.tables("pattern")[:1]:
        if pattern and first.table is pattern.value[0] and first.get("sibling"):
            message = "the first element cannot be a `sibling`, since the others join it; drop the key"
            first.on_value(FIRST_SIBLING, "sibling", message, DropKey("sibling"))


def can_be_planned(element: Element) -> bool:
    """Returns false if the element needs a word of a newer engine. In a list of roles, one known role is enough."""
    formats = filter(None, (element.format, element.weight, element.input, element.writes, element.holds))
    return (
        element.op in OPS
        and (element.layer_kind is None or bool(LAYER_KIND.accepts(element.layer_kind)))
        and (not element.roles or any(map(ROLE.accepts, element.roles)))
        and all(map(FORMAT.accepts, formats))
        and not any(step_type(step).unknown_in(value) for step, value in element.steps.items())
    )


def element_from(data: dict[str, Any]) -> Element:
    formats = {key: format_name(data[key]) for key in ("format", "weight", "input", "writes", "holds") if key in data}
    roles = (data["role"],) if "role" in data else tuple(data.get("roles", ()))
    steps = {step: canonical_step(step, value) or value for step, value in data.get("steps", {}).items()}
    return record(Element, data, roles=roles, steps=steps, **formats)
