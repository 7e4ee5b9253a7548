"""This module describes a `[[runtime]]`, which is a condition under which the engine runs another plan."""

from functools import partial
from typing import Any

from circuit_ls.formats import records
from circuit_ls.formats.citations import Citations
from circuit_ls.formats.records import Route, record
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.types import STR, ListOf, MapOf, RangeType, Text
from circuit_ls.formats.schema.wording import closest, quote
from circuit_ls.formats.terms import MODE, SETTING, SETTINGS

_code = partial(Code, file="FUSIONS.toml")

EMPTY = _code(
    "route-empty",
    "A route has modes, changes some setting, and says why and where the engine takes it.",
    "plans_as = {}",
    'plans_as = { scan_mode = "looped" }',
)
BAD_ROWS = _code(
    "route-bad-rows", "A route's rows are a range from 1, lower end first.", "rows = [0, 64]", "rows = [2, 64]"
)
SETTING_NOT_FIXED = _code(
    "route-setting-not-fixed",
    "A route changes only settings that its `when` fixes, so that both arms are known.",
    'plans_as = { kv_cache_dtype = "fp8" }',
    'plans_as = { scan_mode = "looped" }',
)
SETTING_UNCHANGED = _code(
    "route-setting-unchanged",
    "A route that plans with the settings it started from leads to the same plan.",
    'plans_as = { scan_mode = "batched" }',
    'plans_as = { scan_mode = "looped" }',
)

ROUTE = TableShape(
    "a runtime route",
    [
        Key("id", Text(names="route", defines=True), "The route's name. No rule may have it."),
        Key("when", SETTINGS, "The settings under which the engine tests the condition."),
        Key("modes", ListOf(MODE, EMPTY), "The forward passes in which it is tested."),
        Key("rows", RangeType(BAD_ROWS), "The row counts at which it is tested."),
        Key("plans_as", MapOf(STR, SETTING, EMPTY), "The settings that give the plan of the other arm."),
        Key("why", Text(EMPTY), "The condition, in words."),
        Key("cite", Citations(EMPTY), "Where the engine's source tests it."),
    ],
)


@ROUTE.also
def _changes_what_it_fixes(route: View) -> None:
    fixed, changes = route.get("when"), route.child("plans_as")
    if fixed is None or changes is None:
        return
    for name, token in changes.table.keys.items():
        if name not in fixed:
            reason = f"`plans_as` changes {quote(name)}, which the route's `when` does not fix"
            route.checker.suggest(SETTING_NOT_FIXED, token, reason, closest(name, fixed), "add it to `when`")
        elif changes.get(name) == fixed[name]:
            message = (
                f"`plans_as` leaves {quote(name)} at {quote(fixed[name])}, as in `when`; give the other arm's value"
            )
            changes.on_value(SETTING_UNCHANGED, name, message)


def route_from(data: dict[str, Any]) -> Route:
    return record(Route, data, rows=records.Range.of(data["rows"]))
