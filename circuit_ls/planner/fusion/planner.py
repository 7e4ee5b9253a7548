"""This module makes the plans of one graph under one class's rules."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from circuit_ls.formats import ladders
from circuit_ls.formats.records import Route
from circuit_ls.model.graph import Graph
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.fuser import FusionInputs, fuser_of
from circuit_ls.planner.fusion.group_checks import PipelinePolicy
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.selection import PlanInputs, Selection, route_applies
from circuit_ls.planner.runs import Run
from circuit_ls.planner.settings import Settings

Planner = Callable[[Run, bool], Plan]  # It takes the last two arguments of `_plan`.


@lru_cache(64)
def planner_of(graph: Graph, inputs: PlanInputs, is_strict: bool) -> Planner:
    """Returns the planner of a graph. The devices of a class mostly have equal inputs, and so share its plans.

    With `is_strict`, an uncovered node, a refused rule and a missing setting are errors, as in a golden plan.
    Each edit of a rule makes new planners. They hold no reference cycle, so a dropped one is freed at once.
    """
    selection_of = lru_cache(None)(partial(Selection, fuser_of(graph), inputs))
    return lru_cache(256)(partial(_plan, selection_of, inputs, is_strict))


def _plan(
    selection_of: Callable[[str, Route | None], Selection],
    inputs: PlanInputs,
    is_strict: bool,
    run: Run,
    is_checked: bool,
) -> Plan:
    """Returns the primary plan with its arms. With `is_checked`, rules are held to their families' pipelines."""

    def fused(route: Route | None) -> Plan:
        selection = selection_of(run.section, route)
        policy = _pipeline_policy(selection.settings, run.rows) if inputs.kernels.has_pipelines else None
        wanted = FusionInputs(run.section, tuple(selection.candidates(run, is_checked)), policy, is_strict)
        return Plan(run, selection, selection.fuser.fuse(wanted), is_checked, route)

    own = selection_of(run.section, None)
    if not own.fuser.graph.section(run.section):
        raise PlanError(f"the model has no {run.section} section")
    if (missing := own.missing_settings) and is_strict:
        raise PlanError(missing[0].cause, missing[0].rules[0], in_settings=True)
    primary = fused(None)
    arms = [fused(route) for route in inputs.routes if route_applies(route, run, inputs.settings)]
    return replace(primary, arms=tuple(arm for arm in arms if arm.differs_from(primary))) if arms else primary


def _pipeline_policy(settings: Settings, rows: int) -> PipelinePolicy:
    """Returns the policy at these rows. Runs on the ladder's first rung all get one row, so that they share fusions."""
    ladder = settings.get(ladders.SETTING, "")
    with suppress(ladders.LadderError):  # The fuser reports a bad ladder if a node needs it.
        if ladders.words_at(ladder, rows) != ladders.words_at(ladder, 1):
            return PipelinePolicy(settings, rows)
    return PipelinePolicy(settings, 1)
