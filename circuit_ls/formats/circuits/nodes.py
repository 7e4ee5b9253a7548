"""This module describes a node of a block template: its keys, the checks that need only the node, and its record."""

from collections.abc import Mapping
from typing import NamedTuple

from circuit_ls.formats.circuits.codes import BAD_SHAPE, BINDING, EDGE_FORMAT, QUALIFIER, WIRING
from circuit_ls.formats.circuits.expressions import ROWS, Expression, ExpressionError, parse_expression
from circuit_ls.formats.circuits.names import DIM_NAME, EDGE, EDGE_NAME, NODE_ID, PARAM_VALUE, SIZES, STATE_ID, SWITCH
from circuit_ls.formats.circuits.states import ACCESS, TIMES
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.findings import AddKeys
from circuit_ls.formats.schema.key_paths import KeyPath
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import BOOL, STRINGS, ListOf, MapOf, Text
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.terms import BASE_OP, FORMAT, ROLE, format_name

_QUALIFIERS = {name: op.qualifier for name, op in OPS.items() if op.qualifier}

_PARAMS = MapOf(PARAM_VALUE)
_OUTPUT = TableShape(
    "an output",
    [
        Key("edge", Text(names=EDGE, defines=True), "The edge's name, which must be new in the block."),
        Key("format", FORMAT, "The format of its values."),
        Key(
            "shape",
            SIZES,
            "`<rows> x <width>`, each of dims and numbers joined by `*` and `+`. `n` is the rows of the step.",
            example="n x hidden",
        ),
        optional("split", DIM_NAME, "The `marked` dim of `[parallel]` along which several devices split the edge."),
    ],
)
NODE = TableShape(
    "a node",
    [
        Key(
            "id", Text(names=NODE_ID, defines=True), "Its name in the block. Reports call it `<block>.<id>`, its site."
        ),
        Key("op", BASE_OP, "What it computes."),
        optional("role", ROLE, "Which projection a `linear` node is."),
        optional("format", FORMAT, "The format that an `act_quant` node makes."),
        optional("in", ListOf(EDGE_NAME), "The edges that it reads. A weight multiplies the first.", example=["x"]),
        Key("out", ListOf(_OUTPUT), "The edges that it writes."),
        optional(
            "binding",
            STRINGS,
            "Its modules in the checkpoint, which decide its weight's format. `{L}` is the layer, and `*` any expert.",
        ),
        optional("params", _PARAMS, "Values that rules and families can test. `{name}` means a dim's value."),
        optional("params_when", MapOf(_PARAMS, SWITCH), "By switch, more params that it has while the switch holds."),
        optional("when", SWITCH, "The switch without which it is left out, and its input passes straight through."),
        optional("state", MapOf(ACCESS, Text(names=STATE_ID)), "How it accesses each of the block's states."),
        optional("unquantized", BOOL, "Its weight is BF16, unless a `match` entry of the recipe names its module."),
    ],
)


class Output(NamedTuple):
    edge: str
    format: str
    rows: Expression
    dim: Expression
    split: str | None
    at: KeyPath


class NodeTemplate(NamedTuple):
    id: str
    op: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[Output, ...]
    binding: tuple[str, ...]
    params: Mapping[str, str]
    params_when: Mapping[str, Mapping[str, str]]
    when: str | None
    accesses: Mapping[str, str]
    unquantized: bool
    at: KeyPath


def fits_on_edge(format: str) -> bool:
    return format != "fp8/channel" and not format.startswith("fp8/block")


def node_template(at: KeyPath) -> NodeTemplate:
    node = at.value
    qualifier = node.get("role") or format_name(node.get("format", ""))
    return NodeTemplate(
        id=node["id"],
        op=node["op"],
        name=f"{node['op']}:{qualifier}" if qualifier else node["op"],
        inputs=tuple(node.get("in", ())),
        outputs=tuple(map(_output, at.items("out"))),
        binding=tuple(node.get("binding", ())),
        params=node.get("params", {}),
        params_when=dict(sorted(node.get("params_when", {}).items())),
        when=node.get("when"),
        accesses=dict(sorted(node.get("state", {}).items())),
        unquantized=node.get("unquantized", False),
        at=at,
    )


def _output(at: KeyPath) -> Output:
    output = at.value
    return Output(output["edge"], format_name(output["format"]), *_edge_shape(output["shape"]), output.get("split"), at)


def _edge_shape(shape: str) -> tuple[Expression, Expression]:
    rows_text, times, width_text = shape.partition(TIMES)
    if not times:
        raise ExpressionError(f"{quote(shape)} is not a shape; write `<rows> x <width>`, such as `n x hidden`")
    rows, width = parse_expression(rows_text), parse_expression(width_text)
    if ROWS not in rows.names or ROWS in width.names:
        raise ExpressionError(f"in {quote(shape)}, the rows must mention `n` and the width must not")
    return rows, width


@_OUTPUT.also
def _is_an_edge(output: View) -> None:
    if (format := output.get("format")) and not fits_on_edge(format):
        output.on_value(EDGE_FORMAT, "format", f"{quote(format)} is a format for weights; an edge cannot have it")
    if (shape := output.get("shape")) is not None:
        try:
            _edge_shape(shape)
        except ExpressionError as error:
            output.on_value(BAD_SHAPE, "shape", str(error))


@NODE.also
def _has_its_qualifier(node: View) -> None:
    op = node.get("op")
    for owner, key in _QUALIFIERS.items() if op else ():
        if op != owner:
            node.stray(QUALIFIER, key, f"only `{owner}` takes `{key}`, and this node is {quote(op)}")
        elif node.lacks(key):
            node.on_value(QUALIFIER, "op", f"a `{owner}` node needs `{key}`", AddKeys((key,)))


@NODE.also
def _quantizer_makes_its_format(node: View) -> None:
    made = node.get("format")
    for output in node.tables("out") if made else ():
        if (format := output.get("format")) and format_name(format) != format_name(made):
            output.on_value(EDGE_FORMAT, "format", f"this `act_quant` makes {quote(made)}, not {quote(format)}")


@NODE.also
def _weight_is_bound(node: View) -> None:
    op, unquantized = node.get("op"), node.get("unquantized", False)
    if op and OPS[op].has_weight:
        if node.get("in", []) == []:
            node.on_value(BINDING, "op", f"{quote(op)} multiplies its first input by a weight, so it needs `in`")
        if node.get("binding", []) == [] and unquantized is False:
            node.on_value(BINDING, "op", f"{quote(op)} has a weight, so it needs a `binding` or `unquantized = true`")
    elif op and OPS[op].cost and unquantized:
        node.stray(BINDING, "unquantized", f"{quote(op)} has no weight to leave unquantized")


@NODE.also
def _can_be_left_out(node: View) -> None:
    inputs, outputs = node.get("in", []), node.get("out")
    if node.get("when") and inputs is not None and outputs is not None and (len(inputs), len(outputs)) != (1, 1):
        node.on_value(WIRING, "when", "a node with `when` needs one input and one output, to pass it through")
