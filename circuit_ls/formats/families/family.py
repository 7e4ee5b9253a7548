"""This module describes a `[[family]]`, which is a set of kernels that implement the same ops."""

from functools import partial
from typing import Any

from circuit_ls.formats import records
from circuit_ls.formats.circuits.names import DIM, TextWithNames
from circuit_ls.formats.families import params, pipelines, points, units
from circuit_ls.formats.families.explanations import EXPLANATION
from circuit_ls.formats.records import Discover, Evidence, Family, FamilyOp, Kernel, record
from circuit_ls.formats.schema.checking import Checker, View, span_of
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import BOOL, STR, STRING_MAP, ListOf, MapOf, RangeType, Text, Word
from circuit_ls.formats.schema.wording import closest, quote
from circuit_ls.formats.spellings import is_size_expression
from circuit_ls.formats.terms import FORMAT, MODE, OP_REFERENCE, ROLE, KernelId, OpName, format_name, op_name
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="KERNEL_FAMILIES.toml")

BAD_ROWS = _code(
    "family-bad-rows", "A family's rows are a range from 1, lower end first.", "rows = [0, 4096]", "rows = [1, 4096]"
)
EMPTY = _code("family-empty", "A family has at least one op and one point.", "op = []", 'op = [{ op = "embed" }]')
KERNELS_OR_EMITTERS = _code(
    "family-kernels-or-emitters",
    "A family lists kernels; or, if it serves rules that launch none, their emitters. Never both.",
    'emitters = ["embed_rows"]\nkernels = ["embed::rows"]',
    'emitters = ["embed_rows"]',
)
STRAY_ROLES = _code(
    "family-stray-roles", "Only `linear` has roles.", '{ op = "embed", roles = ["q"] }', '{ op = "embed" }'
)
FOREIGN_KERNEL = _code(
    "family-foreign-kernel",
    "A family says where and how a kernel runs only for the kernels that it lists.",
    'kernel_compute."gemm::scalar"',
    'kernel_compute."gemm::vector"',
)
WORKSPACE_DUPLICATE = _code(
    "workspace-duplicate", "No two workspaces of a family share a name.", 'name = "partials"', 'name = "scales"'
)
WORKSPACE_EMPTY = _code(
    "workspace-empty", "A workspace has a size, and a reason for it.", "bytes = []", 'bytes = ["n*hidden*4"]'
)
WORKSPACE_BAD_EXPRESSION = _code(
    "workspace-bad-expr",
    "A size is a sum of products of names and numbers. A name may be divided, rounding up. There are no brackets.",
    'bytes = ["n*(hidden+1)"]',
    'bytes = ["n*hidden*4"]',
)

_OP = TableShape(
    "a family's op",
    [
        Key("op", OpName(quantized=True), "An op that the family implements."),
        optional("roles", ListOf(ROLE), "For `linear`: the projections it serves; all if empty."),
        optional("weight", ListOf(FORMAT), "The weight formats it takes; all if empty."),
        optional("activation", ListOf(FORMAT), "The formats of the first input that it takes; all if empty."),
        optional("params", STRING_MAP, "Parameters that the node must have, with these values."),
        optional("feeds", ListOf(OP_REFERENCE), "One of these must read the node's output."),
        optional("after", ListOf(OP_REFERENCE), "One of these must produce the node's input."),
        optional("beside", ListOf(OP_REFERENCE), "One of these must read the same input."),
    ],
)


class _WorkspaceSize(Word):
    """This type accepts a size whose names are the model's dims, apart from `n`, `k` and `sm_count`."""

    _dims = TextWithNames(DIM, r"\b(?!(?:n|k|sm_count)\b)([a-z_][a-z0-9_]*)", "")

    def __init__(self) -> None:
        forms = "a sum of products without brackets, such as `n*k/16+4`"
        super().__init__(WORKSPACE_BAD_EXPRESSION, {}, is_size_expression, forms)
        self.embeds = DIM

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        super().inspect(node, key, checker)
        self._dims.inspect(node, key, checker)


_WORKSPACE = TableShape(
    "a workspace",
    [
        Key("name", Text(names="workspace", defines=True), "The name that a rule's `scratch` uses."),
        Key("bytes", ListOf(_WorkspaceSize(), WORKSPACE_EMPTY), "Its size: the largest of these expressions."),
        Key("arena", BOOL, "Whether the shared buffer arena already counts it."),
        Key("why", Text(WORKSPACE_EMPTY), "Why it has this size."),
    ],
)
_OWN_KERNEL = Text(names="kernel")

FAMILY = TableShape(
    "a family",
    [
        Key(
            "id",
            Text(names="family", defines=True),
            "The family's name. A nearer class's family replaces its namesake.",
        ),
        Key("description", STR, "What its kernels do, in a line."),
        Key("compute", units.COMPUTE, "The unit that its kernels run on.", required=False, by_majority=True),
        units.MMA_KEY,
        optional("kernels", ListOf(KernelId(defines=True)), "Its kernels. A kernel is in one family only."),
        optional("emitters", ListOf(Text(names="emitter", defines=True)), "The emitters of rules that have no kernel."),
        Key("rows", RangeType(BAD_ROWS), "The row counts that one launch can cover."),
        optional("modes", ListOf(MODE), "The forward passes it runs in; all if empty."),
        Key("op", ListOf(_OP, EMPTY), "The ops that it implements."),
        Key("pipeline", pipelines.PIPELINES, "The precision of each step, by op.", required=False, by_majority=True),
        optional(
            "kernel_compute", MapOf(units.KERNEL_UNIT, _OWN_KERNEL), "Units of kernels that differ from the family."
        ),
        optional(
            "kernel_pipeline", MapOf(pipelines.PIPELINES, _OWN_KERNEL), "Pipelines of kernels that differ from it."
        ),
        optional(
            "reduction", MapOf(Text(names="reduction"), _OWN_KERNEL), "The `[[reduction]]` that each kernel uses."
        ),
        Key("explain", EXPLANATION, "The family's public description.", required=False, by_majority=True),
        optional("param", ListOf(params.PARAM), "An axis along which the family's code varies."),
        Key("point", ListOf(points.POINT, EMPTY), "A combination of parameter values that the sources have."),
        optional("evidence", ListOf(points.EVIDENCE), "A measurement at one point."),
        optional("discover", ListOf(points.DISCOVER), "A recipe that finds points in the sources."),
        optional("workspace", ListOf(_WORKSPACE), "Scratch memory that a launch needs."),
    ],
)


@_OP.also
def _only_linear_has_roles(entry: View) -> None:
    if entry.get("op") not in (None, "linear") and entry.get("roles"):
        entry.stray(
            STRAY_ROLES, "roles", f"`roles` is only for `linear`, and this is {quote(entry.get('op'))}; drop it"
        )


@FAMILY.also
def _lists_kernels_or_emitters(family: View) -> None:
    kernels, emitters = family.get("kernels", []), family.get("emitters", [])
    if None not in (kernels, emitters) and bool(kernels) == bool(emitters) and (name := family.node("id")):
        reason = "both `kernels` and `emitters`; keep one" if kernels else "no `kernels` and no `emitters`; give it one"
        # The error is given a span rather than the node, so that the id stays usable.
        family.checker.report(KERNELS_OR_EMITTERS, span_of(name), f"the family {quote(name.value)} has {reason}")


@FAMILY.also
def _describes_only_its_own_kernels(family: View) -> None:
    kernels = family.get("kernels", [])
    if kernels is None or not (kernels or family.get("emitters")):
        return
    for key in ("kernel_compute", "kernel_pipeline", "reduction"):
        table = family.child(key)
        for name, token in table.table.keys.items() if table else ():
            if table and name not in kernels:
                reason = f"{quote(name)} in {quote(key)} is not among this family's `kernels`"
                family.checker.suggest(
                    FOREIGN_KERNEL, token, reason, closest(name, kernels), "list it there, or drop this"
                )
                family.checker.fail(table.table.value[name])
                family.checker.with_errors.add(table.table)


@FAMILY.also
def _names_are_unique(family: View) -> None:
    for key, code in (("param", params.DUPLICATE), ("workspace", WORKSPACE_DUPLICATE)):
        seen: dict[str, TomlNode] = {}
        for name in filter(None, (table.node("name") for table in family.tables(key))):
            if (first := seen.setdefault(name.value, name)) is not name:
                message = f"an earlier {quote(key)} of this family has the `name` {quote(name.value)}; choose another"
                family.checker.report(code, name, message, other=(first, "first given here"))


FAMILY.checks += [units.mma_goes_with_tensor_cores, units.kernels_have_one_unit]


@FAMILY.also
def _agrees_with_its_params(family: View) -> None:
    if known := params.point_params(family):
        points.points_are_whole_and_distinct(family, known)
        points.evidence_is_at_a_point(family, known)
        points.recipes_name_point_params(family, known)
        points.mention_declared_values(family, known)
        pipelines.placeholders_resolve(family, known)


@FAMILY.also
def _agrees_with_its_ops(family: View) -> None:
    ops, declared = family.tables("op"), family.node("op")
    if declared and family.checker.is_whole and len(ops) == len(declared.value) and all(op.get("op") for op in ops):
        params.sources_are_own_ops(family, [op_name(op.get("op")) for op in ops])
        pipelines.pipelines_match_the_ops(family, ops)


def _op_from(data: dict[str, Any]) -> FamilyOp:
    feeds, after, beside = (tuple(map(op_name, data.get(key, ()))) for key in ("feeds", "after", "beside"))
    weight, activation = (tuple(map(format_name, data.get(key, ()))) for key in ("weight", "activation"))
    roles = tuple(data.get("roles", ()))
    return FamilyOp(op_name(data["op"]), roles, weight, activation, data.get("params", {}), feeds, after, beside)


def family_from(data: dict[str, Any]) -> Family:
    kernel_units = {Kernel.parse(name): units.unit_from(unit) for name, unit in data.get("kernel_compute", {}).items()}
    return record(
        Family,
        data,
        kernels=tuple(map(Kernel.parse, data.get("kernels", ()))),
        rows=records.Range.of(data["rows"]),
        ops=tuple(map(_op_from, data["op"])),
        params=tuple(map(params.param_from, data.get("param", ()))),
        points=tuple(map(points.point_from, data["point"])),
        evidence=tuple(record(Evidence, each) for each in data.get("evidence", ())),
        discover=tuple(record(Discover, each) for each in data.get("discover", ())),
        unit=units.unit_from(data),
        kernel_units={kernel: unit for kernel, unit in kernel_units.items() if unit},
        pipeline=pipelines.pipelines_from(data["pipeline"]) if "pipeline" in data else None,
        kernel_pipelines={
            Kernel.parse(name): pipelines.pipelines_from(table)
            for name, table in data.get("kernel_pipeline", {}).items()
        },
        workspaces=tuple(workspace["name"] for workspace in data.get("workspace", ())),
    )
