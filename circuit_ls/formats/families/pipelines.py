"""This module describes pipelines, which give the precision at which a family's kernels do each step of an op."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

from circuit_ls.formats.families.params import PointParams
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.records import Pipeline, Pipelines
from circuit_ls.formats.schema.checking import Checker, View
from circuit_ls.formats.schema.codes import UNKNOWN_STEP
from circuit_ls.formats.schema.findings import Code, UnknownWord
from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.types import Either, ListOf, MapOf, Word, describe
from circuit_ls.formats.schema.wording import closest, listed, quote
from circuit_ls.formats.spellings import canonical_step
from circuit_ls.formats.terms import (
    FORMAT,
    OP_REFERENCE,
    UNKNOWN_CODEC,
    OpName,
    base_of,
    format_name,
    op_name,
    step_type,
)
from circuit_ls.formats.vocabulary import STEPS
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="KERNEL_FAMILIES.toml")

BAD_KEY = _code(
    "pipeline-bad-key",
    "A pipeline's key is an op, which `after <op>` and then `feeds <op>` may follow, with single spaces.",
    'pipeline."rms_norm before linear"',
    'pipeline."rms_norm feeds linear"',
)
BAD_ENTRY = _code(
    "pipeline-bad-entry",
    'A pipeline is a table of steps, or `"uninstantiated"` while no source implements it.',
    'pipeline.all_reduce = "todo"',
    'pipeline.all_reduce = "uninstantiated"',
    fatal=True,
)
FOREIGN_OP = _code(
    "pipeline-foreign-op",
    "A family declares pipelines only for the ops and roles that it implements.",
    'pipeline."layer_norm feeds linear"',
    'pipeline."rms_norm feeds linear"',
)
MISSING_OP = _code(
    "pipeline-missing-op",
    "Each op of a family has a plain entry in the family's own `pipeline`. A `linear` may have one per role.",
    'op = [{ op = "embed" }, { op = "copy" }]',
    'op = [{ op = "embed" }]',
)
BAD_PLACEHOLDER = _code(
    "pipeline-bad-placeholder",
    "`{name}` means a point's value of a parameter that is not `runtime`.",
    'weight = "{format}->bf16"',
    'weight = "{tile}->bf16"',
)

PLACEHOLDER = re.compile(r"\{([^}]*)(\}?)")
_KEY = re.compile(r"([^ ]+)(?: after ([^ ]+))?(?: feeds ([^ ]+))?")
_NEIGHBOUR = OpName(roles=True)
_UNINSTANTIATED = Word(BAD_ENTRY, {"uninstantiated": "No source implements it yet."})


def _is_key(text: str) -> bool:
    key = _KEY.fullmatch(text)
    return bool(key and OP_REFERENCE.accepts(key[1]) and all(map(_NEIGHBOUR.accepts, filter(None, key.groups()[1:]))))


def _unknown_in_key(text: str) -> tuple[UnknownWord, ...]:
    key = _KEY.fullmatch(text)
    ops = zip((OP_REFERENCE, _NEIGHBOUR, _NEIGHBOUR), key.groups(), strict=True) if key else ()
    refused = [expected.unknown_in(op) for expected, op in ops if op and not expected.accepts(op)]
    return tuple(word for words in refused for word in words) if all(refused) else ()


def _head(key: str) -> str:
    return op_name(key.partition(" ")[0])


class _Template(Word):
    """This type also accepts placeholders. A value that has one is checked later, against the family's points."""

    def __init__(self, word: Word) -> None:
        super().__init__(word.code, word.words, lambda text: "{" in text or word.accepts(text), word.label)
        self._word = word

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        if "{" not in node.value:
            self._word.inspect(node, key, checker)


class _Entry(Either):
    def __init__(self, op: str) -> None:
        steps = OPS[op].steps
        keys = [
            Key("in", ListOf(_Template(FORMAT)), "The format of each input, in order."),
            *(Key(step, _Template(step_type(step)), STEPS[step], steps is not None) for step in steps or STEPS),
            Key("out", ListOf(_Template(FORMAT)), "The format of each output, in order."),
        ]
        super().__init__(TableShape(f"a pipeline of {quote(op)}", keys, unknown=UNKNOWN_STEP), _UNINSTANTIATED)
        self.label = f"a table of {listed((key.name for key in keys), 'and')}; or `uninstantiated`"

    def reject(self, node: TomlNode, key: str, checker: Checker) -> None:
        checker.report(BAD_ENTRY, node, f"the pipeline {quote(key)} takes {self.label}, not {describe(node)}")


_entry_of = lru_cache(maxsize=None)(_Entry)
_OP_WITH_ANY_STEPS = next(name for name, op in OPS.items() if op.steps is None)

PIPELINES = MapOf(
    lambda key: _entry_of(op if (op := base_of(_head(key))) in OPS else _OP_WITH_ANY_STEPS),
    Word(
        BAD_KEY,
        OP_REFERENCE.words,
        _is_key,
        "`<op>`, `<op> after <op>`, `<op> feeds <op>`, or both in that order",
        _unknown_in_key,
    ),
)


def _tables(family: View) -> Iterator[tuple[View, View | None]]:
    """Yields each table of pipelines, with the point that it belongs to, if any."""
    by_kernel = family.child("kernel_pipeline")
    for table in (family.child("pipeline"), *(by_kernel.children().values() if by_kernel else ())):
        if table:
            yield table, None
    for point in family.tables("point"):
        if table := point.child("pipeline"):
            yield table, point


def pipelines_match_the_ops(family: View, ops: list[View]) -> None:
    names = [op_name(op.get("op")) for op in ops]
    role_lists = [op.get("roles", []) for op in ops if op.get("op") == "linear"]
    for table, _ in _tables(family):
        for key in filter(table.node, table.table.keys):
            head = _head(key)
            if head not in names and base_of(head) not in names:
                reason = (
                    f"{quote(head)} is not an `op` of this family, whose ops are {listed(dict.fromkeys(names), 'and')}"
                )
            elif head.startswith("linear:") and all(roles and head[7:] not in roles for roles in role_lists):
                reason = f"no `linear` op of this family serves the role of {quote(head)}"
            else:
                continue
            table.stray(FOREIGN_OP, key, reason)
    own = family.child("pipeline")
    if own and family.checker.is_whole and all(map(own.node, own.table.keys)):
        declared = {op_name(key) for key in own.table.keys}
        for op, name in zip(ops, names, strict=True):
            _has_a_pipeline(op, name, declared)


def _has_a_pipeline(op: View, name: str, declared: set[str]) -> None:
    roles = op.get("roles", []) if name == "linear" else []
    if name in declared or roles is None:
        return
    if missing := [key for key in [f"linear:{role}" for role in roles] or [name] if key not in declared]:
        keys = f"{quote(name)}, nor for {listed(missing)}" if roles else quote(name)
        op.on_value(
            MISSING_OP, "op", f'the family\'s `pipeline` has no entry for {keys}; add one, or `"uninstantiated"`'
        )


def placeholders_resolve(family: View, params: PointParams) -> None:
    every_point = [values for point in family.tables("point") if (values := point.get("values")) is not None]
    for table, point in _tables(family):
        points = [point.get("values") or {}] if point else every_point
        for entry in table.children().values():
            for step in entry.table.keys:
                is_step = step in STEPS
                for node in [entry.node(step)] if is_step else entry.items(step):
                    if node and node.kind == "string" and "{" in node.value and _names_params(node, params, family):
                        _resolves(node, step, step_type(step) if is_step else FORMAT, points, family.checker)


def _names_params(node: TomlNode, params: PointParams, family: View) -> bool:
    for placeholder in PLACEHOLDER.finditer(node.value):
        name, span = placeholder[1], family.checker.part_of(node, *placeholder.span(1))
        if not placeholder[2]:
            family.checker.report(
                BAD_PLACEHOLDER, node, f"the `{{` in {quote(node.value)} is never closed; write `{{name}}`"
            )
            return False
        if name not in params.allowed:
            meant = closest(name, params.allowed)
            corrected = meant and meant.within(node.value[: placeholder.start(1)], node.value[placeholder.end(1) :])
            advice = f"expected {listed(sorted(params.allowed))}" if params.allowed else "it has none"
            reason = f"the placeholder {quote(name)} is not a point parameter of this family"
            family.checker.suggest(BAD_PLACEHOLDER, node, reason, corrected, advice)
            return False
        if span:
            family.checker.mention("param", name, span, span)
    return True


def _resolves(node: TomlNode, key: str, expected: Word, points: list[dict[str, str]], checker: Checker) -> None:
    names = [name for name, _ in PLACEHOLDER.findall(node.value)]
    for text in (substitute(node.value, values) for values in points if all(name in values for name in names)):
        reason = f"at one point {quote(node.value)} is {quote(text)}, which"
        if not expected.accepts(text):
            message = f"{reason} {quote(key)} does not take; expected {expected.label}"
            checker.report(expected.code, node, message, unknown=expected.unknown_in(text))
            return
        if key == "cache" and text not in expected.words:
            checker.report(UNKNOWN_CODEC, node, f"{reason} is neither a KV-cache type nor a state type")
            return


def substitute(text: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], text)


def pipelines_from(data: dict[str, Any]) -> Pipelines:
    return {
        " ".join(map(op_name, key.split(" "))): _pipeline(entry) if isinstance(entry, dict) else None
        for key, entry in data.items()
        if _is_key(key)
    }


def _pipeline(data: dict[str, Any]) -> Pipeline:
    steps = {
        step: canonical_step(step, text) or text for step, text in data.items() if step in STEPS and type(text) is str
    }
    return Pipeline(tuple(map(format_name, data["in"])), steps, tuple(map(format_name, data["out"])))
