"""This module describes a family's parameters, which are the axes along which its code varies."""

from functools import partial
from typing import Any, NamedTuple

from circuit_ls.formats.records import Param
from circuit_ls.formats.schema.checking import Checker, View
from circuit_ls.formats.schema.findings import AddKeys, Code
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import STR, Either, MapOf, Text, Word
from circuit_ls.formats.schema.wording import closest, listed, quote
from circuit_ls.formats.terms import op_name
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="KERNEL_FAMILIES.toml")

DUPLICATE = _code("param-duplicate", "No two parameters of a family share a name.", 'name = "tile"', 'name = "width"')
BAD_KIND = _code("param-bad-kind", "A parameter is of one of four kinds.", 'kind = "template"', 'kind = "compile"')
MISSING_FROM = _code(
    "param-missing-from",
    "A parameter says how its value is read off a node, unless it names a reduction or an atom bundle.",
    'kind = "runtime"',
    'kind = "runtime"\nfrom = "in_dim"',
)
STRAY_FROM = _code(
    "param-stray-from",
    "A `numerics` parameter names a reduction, and is read off no node.",
    'kind = "numerics"\nfrom = "op"',
    'kind = "numerics"',
)
FOREIGN_OP = _code(
    "param-foreign-op",
    "The keys of a per-op `from` are the family's own ops.",
    'from = { lm_head = "weight" }',
    'from = { linear = "weight" }',
)
BAD_EXTRACTOR = _code(
    "param-bad-extractor",
    "`from` is one of a few properties of a node, or a named dim, node parameter or setting.",
    'from = "width"',
    'from = "in_dim"',
    fatal=True,
)
BAD_DOMAIN = _code(
    "param-bad-domain",
    "Only a `policy` parameter has `of`, and the only domain is `atom_bundle`.",
    'of = "tile_set"',
    'of = "atom_bundle"',
)
UNKNOWN_PARAM = _code(
    "family-unknown-param",
    "Points, evidence and discovery give values only to the family's parameters, and not to `runtime` ones.",
    'point = { format = "bf16"',
    'point = { tile = "bf16"',
)

_KINDS = {
    "runtime": "An argument of the launch. It tells no points apart.",
    "compile": "Fixed when the kernel is built.",
    "policy": "A piece of code that is plugged in.",
    "numerics": "The id of a `[[reduction]]`.",
}
_PROPERTIES = {
    "weight": "The format of the node's weight.",
    "activation": "The format of the node's first input.",
    "output": "The format of the node's first output.",
    "op": "The node's op.",
    "consumer_op": "The op that reads the node's first output.",
    "in_dim": "The width of the node's first input.",
    "out_dim": "The width of the node's first output.",
}
_NAMED = {"dim:": "A dimension of the model.", "param:": "A parameter of the node.", "setting:": "A policy setting."}


class _Extractor(Word):
    def __init__(self) -> None:
        super().__init__(
            BAD_EXTRACTOR,
            _PROPERTIES | _NAMED,
            lambda text: text in _PROPERTIES or (text.startswith(tuple(_NAMED)) and text not in _NAMED),
            listed([*_PROPERTIES, *(f"{prefix}<name>" for prefix in _NAMED)]),
        )

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        super().inspect(node, key, checker)
        prefix, _, name = node.value.partition(":")
        if prefix in ("setting", "dim") and name and (span := checker.part_of(node, len(prefix) + 1, len(node.value))):
            checker.mention(prefix, name, node, span)


PARAM_NAME = Text(names="param")
PARAM = TableShape(
    "a parameter",
    [
        Key("name", Text(names="param", defines=True), "Its name, unique in the family."),
        Key("kind", Word(BAD_KIND, _KINDS), "When and how its value is fixed."),
        optional(
            "from", Either(_Extractor(), MapOf(_Extractor())), "How it is read off a node; a table says so per op."
        ),
        optional("absent", STR, "Its value where `from` finds nothing."),
        optional("of", Word(BAD_DOMAIN, {"atom_bundle": "Ids of `[[atom_bundle]]`."}), "What its values are ids of."),
    ],
)


@PARAM.also
def _has_one_origin(param: View) -> None:
    kind = param.get("kind")
    if kind not in (None, "policy") and param.get("of"):
        param.on_value(BAD_DOMAIN, "of", f"`of` is only for a `policy` parameter, and this one is {quote(kind)}")
    elif kind == "numerics":
        param.stray(STRAY_FROM, "from", "a `numerics` parameter has no `from`; drop it")
    elif kind and param.lacks("from") and param.lacks("of"):
        message = f"a {quote(kind)} parameter needs `from`, to say how it is read off a node"
        param.on_header(MISSING_FROM, message, AddKeys(("from",)))


class PointParams(NamedTuple):
    """These are the parameters that tell points apart. `allowed` also includes those whose kind has an error."""

    needed: dict[str, View]
    allowed: set[str]


def point_params(family: View) -> PointParams | None:
    """Returns the family's point parameters, or None if an error leaves their names in doubt."""
    params, declared = family.tables("param"), family.node("param")
    if not (len(params) == len(declared.value) if declared else family.lacks("param")):
        return None
    named = {param.get("name"): param for param in params}
    if None in named or not family.checker.is_whole:
        return None
    allowed = {name for name, param in named.items() if param.get("kind") != "runtime"}
    return PointParams({name: param for name, param in named.items() if name in allowed and param.get("kind")}, allowed)


def keys_are_point_params(holder: View, key: str, params: PointParams) -> None:
    values = holder.child(key)
    for name, token in values.table.keys.items() if values else ():
        if values and name not in params.allowed:
            known = sorted(params.allowed)
            advice = f"expected {listed(known)}" if known else "the family has none but `runtime` ones"
            reason = f"{quote(name)} in {quote(key)} is not a point parameter of this family"
            meant = closest(name, [param for param in known if not values.has(param)])
            holder.checker.suggest(UNKNOWN_PARAM, token, reason, meant, advice)
            holder.checker.with_errors.add(values.table)


def sources_are_own_ops(family: View, ops: list[str]) -> None:
    for source in filter(None, (param.child("from") for param in family.tables("param"))):
        for name, token in source.table.keys.items():
            if op_name(name) not in ops:
                reason = f"{quote(name)} in `from` is not an `op` of this family"
                family.checker.suggest(
                    FOREIGN_OP, token, reason, closest(name, ops), f"expected {listed(dict.fromkeys(ops))}"
                )


def param_from(data: dict[str, Any]) -> Param:
    return Param(data["name"], data["kind"], data.get("from"), data.get("absent"), data.get("of"))
