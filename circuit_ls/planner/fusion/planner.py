"""This module makes the plans of one graph under one class's rules."""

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


class Planner:
    """A planner plans one graph. With `is_strict`, an uncovered node, a refused rule and a missing setting are
    errors.
    """

    def __init__(self, graph: Graph, inputs: PlanInputs, is_strict: bool) -> None:
        self._graph, self._inputs, self._is_strict = graph, inputs, is_strict
        self._fuser = fuser_of(graph)
        self._selection = lru_cache(None)(partial(Selection, self._fuser, inputs))
        self.plan = lru_cache(256)(self._plan)

    def _plan(self, run: Run, is_checked: bool) -> Plan:
        """Returns the primary plan with its arms. With `is_checked`, rules must match their families' pipelines."""
        if not self._graph.section(run.section):
            raise PlanError(f"the model has no {run.section} section")
        if (missing := self._selection(run.section, None).missing_settings) and self._is_strict:
            raise PlanError(missing[0].cause, missing[0].rules[0], in_settings=True)
        primary = self._fused(run, None, is_checked)
        routes = (route for route in self._inputs.routes if route_applies(route, run, self._inputs.settings))
        arms = [self._fused(run, route, is_checked) for route in routes]
        return replace(primary, arms=tuple(arm for arm in arms if arm.differs_from(primary))) if arms else primary

    def _fused(self, run: Run, route: Route | None, is_checked: bool) -> Plan:
        selection = self._selection(run.section, route)
        policy = _pipeline_policy(selection.settings, run.rows) if self._inputs.kernels.has_pipelines else None
        inputs = FusionInputs(run.section, tuple(selection.candidates(run, is_checked)), policy, self._is_strict)
        return Plan(run, selection, self._fuser.fuse(inputs), is_checked, route)


# The devices of a class mostly have equal inputs, and so share a planner and its plans.
planner_of = lru_cache(64)(Planner)


def _pipeline_policy(settings: Settings, rows: int) -> PipelinePolicy:
    """Returns the policy at these rows. Runs on the ladder's first rung all get one row, so that they share fusions."""
    ladder = settings.get(ladders.SETTING, "")
    with suppress(ladders.LadderError):  # The fuser reports a bad ladder if a node needs it.
        if ladders.words_at(ladder, rows) != ladders.words_at(ladder, 1):
            return PipelinePolicy(settings, rows)
    return PipelinePolicy(settings, 1)
