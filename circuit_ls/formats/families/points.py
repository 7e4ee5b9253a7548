"""This module describes the points of a family that the sources have, their discovery and their measurements."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from circuit_ls.formats.companions.measurements import MEASUREMENT, mention_kernel
from circuit_ls.formats.families import pipelines, units
from circuit_ls.formats.families.params import PARAM_NAME, PointParams, keys_are_point_params
from circuit_ls.formats.records import Point
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.findings import AddKeys, Code
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import STR, STRING_MAP, UINT, ListOf, MapOf, Text, Word
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="KERNEL_FAMILIES.toml")

INCOMPLETE = _code(
    "point-incomplete",
    "A point gives a value to every parameter that is not `runtime`.",
    'values = { tile = "bf16" }',
    'values = { tile = "bf16", atoms = "tile16" }',
)
DUPLICATE = _code(
    "point-duplicate",
    "A point is known by its values, so no two points of a family have the same. One point may list several files.",
    'values = { tile = "bf16", atoms',
    'values = { tile = "fp8/channel", atoms',
)
BAD_HOW = _code(
    "point-bad-how", "A point exists in the sources in one of three ways.", 'how = "clone"', 'how = "branch"'
)
NO_FILES = _code(
    "point-no-files", "A point names the sources that hold it.", "files = []", 'files = ["crates/layers/norm.rs"]'
)
UNKNOWN_POINT = _code(
    "evidence-unknown-point",
    "Evidence is for one of the family's points, and repeats all of its values.",
    'point = { tile = "f32"',
    'point = { tile = "bf16"',
)
BAD_EVIDENCE_ROWS = _code(
    "evidence-bad-rows",
    "Evidence lists the row counts measured, each from 1.",
    "rows = [0, 4, 16]",
    "rows = [1, 4, 16]",
)
EVIDENCE_SOURCE = _code(
    "evidence-source",
    "Evidence is either a row of the measurements file or a microbenchmark.",
    'measurement = "gemm::tile @ decode"\nmicrobench = "a loop of launches"',
    'measurement = "gemm::tile @ decode"',
)
BAD_DISCOVERY = _code(
    "discover-bad-shape",
    "A `file` recipe has `glob` and `values`. A `macro` recipe has `file`, `name`, `args` and perhaps `map`.",
    'kind = "file"',
    'kind = "macro"',
    fatal=True,
)
MAP_WITHOUT_ARG = _code(
    "discover-map-without-arg",
    "`map` translates a macro's argument, so `args` must say which argument that is.",
    "args = {}",
    "args = { tile = 0 }",
)

_VALUES = MapOf(STR, PARAM_NAME)
_HOW = {
    "instantiation": "An instance of a template.",
    "copy": "A source file of its own.",
    "branch": "A branch taken at run time.",
}
_RECIPE_KINDS = {"file": "Each file that matches `glob` is a point.", "macro": "Each call of a macro is a point."}
_RECIPE_KEYS = {"file": ("glob", "values"), "macro": ("file", "name", "args")}

POINT = TableShape(
    "a point",
    [
        Key("values", _VALUES, "The value of each point parameter, as a string even when it is a number."),
        Key("how", Word(BAD_HOW, _HOW), "How the sources come to have this point."),
        Key("files", ListOf(Text(names="file"), NO_FILES), "The sources that hold it, from the root."),
        optional("compute", units.COMPUTE, "The unit at this point, if it is not the family's."),
        units.MMA_KEY,
        optional("pipeline", pipelines.PIPELINES, "Pipelines at this point that differ from the family's."),
    ],
)
POINT.checks += [units.mma_goes_with_tensor_cores, units.point_mma_has_a_unit]

EVIDENCE = TableShape(
    "evidence",
    [
        Key("point", _VALUES, "The values of the point that was measured."),
        Key("rows", ListOf(UINT, BAD_EVIDENCE_ROWS), "Each row count measured. This is a list, not a range."),
        optional("measurement", Text(names=MEASUREMENT), "A row of the measurements file, as `<kernel> @ <regime>`."),
        optional("microbench", STR, "A benchmark that is not in the measurements file, in words."),
    ],
)
DISCOVER = TableShape(
    "a discovery recipe",
    [
        Key("kind", Word(BAD_DISCOVERY, _RECIPE_KINDS), "How points are found in the sources."),
        optional("glob", STR, "For `file`: the paths to find. `*` also matches slashes."),
        optional("values", _VALUES, "For `file`: the values of the point in each such file."),
        optional("file", Text(names="file"), "For `macro`: the source that calls it."),
        optional("name", STR, "For `macro`: its name."),
        optional("args", MapOf(UINT, PARAM_NAME), "For `macro`: which argument, from 0, gives each parameter."),
        optional("map", MapOf(STRING_MAP, PARAM_NAME), "For `macro`: each parameter's value by the argument's text."),
    ],
)


@EVIDENCE.also
def _has_rows_and_one_source(evidence: View) -> None:
    if 0 in (evidence.get("rows") or ()):
        evidence.on_value(BAD_EVIDENCE_ROWS, "rows", "`rows` holds 0, but a measured row count is at least 1")
    sources = ("measurement", "microbench")
    if all(map(evidence.has, sources)) or all(map(evidence.lacks, sources)):
        evidence.on_header(EVIDENCE_SOURCE, "evidence needs exactly one of `measurement` and `microbench`")


@EVIDENCE.also
def _mention_measurement(evidence: View) -> None:
    if node := evidence.node("measurement"):
        mention_kernel(evidence, node, node.value.partition(" @ ")[0])


@DISCOVER.also
def _has_the_keys_of_its_kind(recipe: View) -> None:
    kind = recipe.get("kind")
    if kind is None:
        return
    needed = _RECIPE_KEYS[kind]
    stray = [key for keys in _RECIPE_KEYS.values() if keys != needed for key in keys if recipe.has(key)]
    stray += ["map"] if kind == "file" and recipe.get("map") else []
    reasons = [f"needs {listed(missing, 'and')}"] if (missing := [*filter(recipe.lacks, needed)]) else []
    reasons += [f"takes no {listed(stray)}"] if stray else []
    if reasons:
        recipe.on_value(BAD_DISCOVERY, "kind", f"a recipe of `kind` {quote(kind)} {', and '.join(reasons)}")


def points_are_whole_and_distinct(family: View, params: PointParams) -> None:
    seen: dict[frozenset[tuple[str, str]], TomlNode] = {}
    for point in family.tables("point"):
        keys_are_point_params(point, "values", params)
        if (values := point.get("values")) is None:
            continue
        node = point.table.value["values"]
        if missing := [name for name in params.needed if name not in values]:
            message = f"these `values` lack {listed(missing, 'and')}; a point gives every one"
            point.on_value(INCOMPLETE, "values", message, AddKeys(tuple(missing)))
        elif (first := seen.setdefault(frozenset(values.items()), node)) is not node:
            message = f"an earlier point has the same `values`, {values_text(values)}; list these files there"
            family.checker.report(DUPLICATE, node, message, other=(first, "the earlier point"))


def evidence_is_at_a_point(family: View, params: PointParams) -> None:
    points, declared = [point.get("values") for point in family.tables("point")], family.node("point")
    are_known = declared is not None and len(points) == len(declared.value) and None not in points
    known = {frozenset(values.items()) for values in points} if are_known else None
    for evidence in family.tables("evidence"):
        keys_are_point_params(evidence, "point", params)
        values = evidence.get("point")
        if known and values is not None and frozenset(values.items()) not in known:
            message = (
                f"no point of this family has exactly the values {values_text(values)}; copy a point's into `point`"
            )
            evidence.on_value(UNKNOWN_POINT, "point", message)


def recipes_name_point_params(family: View, params: PointParams) -> None:
    for recipe in family.tables("discover"):
        for key in ("values", "args", "map"):
            keys_are_point_params(recipe, key, params)
        mapped, args = recipe.child("map"), recipe.get("args")
        for name, token in mapped.table.keys.items() if mapped and args is not None and recipe.get("kind") else ():
            if name in params.allowed and name not in args:
                message = f"`map` translates {quote(name)}, but `args` does not say which argument it is; add it there"
                family.checker.report(MAP_WITHOUT_ARG, token, message)


def mention_declared_values(family: View, params: PointParams) -> None:
    """Records the parameter values that are ids of reductions or bundles as mentions of them."""
    for section, key in (("point", "values"), ("evidence", "point"), ("discover", "values")):
        mention = partial(family.checker.mention, must_exist=section == "point")
        for values in filter(None, (table.child(key) for table in family.tables(section))):
            for name, param in params.needed.items():
                node = values.node(name)
                if node and param.get("of"):
                    mention("bundle", node.value, node)
                elif node and _names_a_reduction(param) and node.value != "undeclared":
                    mention("reduction", node.value, node)


def _names_a_reduction(param: View) -> bool:
    """Returns true for a `numerics` parameter, unless a `from` or `of` suggests that the kind is a mistake."""
    return param.get("kind") == "numerics" and not param.has("from") and param.lacks("of")


def values_text(values: Mapping[str, str]) -> str:
    return listed((f"{name} = {value}" for name, value in values.items()), "and") or "`{}`"


def point_from(data: dict[str, Any]) -> Point:
    pipeline = pipelines.pipelines_from(data.get("pipeline", {}))
    return Point(data["values"], data["how"], tuple(data["files"]), units.unit_from(data), pipeline)
