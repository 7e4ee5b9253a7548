"""This module defines a plan, which is the fused groups of one graph in one run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.formats.records import LegacyPath, Route, Rule
from circuit_ls.model.graph import Graph
from circuit_ls.planner.fusion.digest import hashed_rules, plan_digest
from circuit_ls.planner.fusion.fuser import Fusion
from circuit_ls.planner.fusion.group_checks import Refusal
from circuit_ls.planner.fusion.grouping import Grouping, is_placeholder
from circuit_ls.planner.fusion.launches import copies, launches
from circuit_ls.planner.fusion.selection import MissingSetting, Selection
from circuit_ls.planner.kernels.available import AvailableKernels
from circuit_ls.planner.kernels.required_pipeline import RequiredPipeline
from circuit_ls.planner.runs import Run
from circuit_ls.planner.settings import Settings, holds
from circuit_ls.planner.shapes import Shape, Shapes


class SiteGroups(NamedTuple):
    """These groups of a plan run one rule on the same nodes of one block template."""

    label: str  # A label names the block and the nodes, as in `attn [add,post_norm]`.
    sites: tuple[str, ...]
    rule: Rule
    groups: int
    launches: int


@dataclass(frozen=True, eq=False)
class Plan:
    """A primary plan has an arm for each route that changes it. An arm is a plan too, and has its `route`."""

    run: Run
    selection: Selection
    fusion: Fusion
    is_checked: bool  # This is false if the families lack the kernels to check the run against.
    route: Route | None = None
    arms: tuple["Plan", ...] = ()

    @property
    def grouping(self) -> Grouping:
        return self.fusion.grouping

    @property
    def shapes(self) -> Shapes:
        return self.grouping.shapes

    @property
    def graph(self) -> Graph:
        return self.shapes.graph

    @property
    def settings(self) -> Settings:
        return self.selection.settings

    @property
    def kernels(self) -> AvailableKernels:
        return self.selection.kernels

    @property
    def refusals(self) -> tuple[Refusal, ...]:
        return self.fusion.refusals

    @property
    def pipelines(self) -> list[RequiredPipeline | None]:
        return self.fusion.pipelines

    @property
    def missing_settings(self) -> tuple[MissingSetting, ...]:
        return self.selection.missing_settings

    @property
    def with_arms(self) -> tuple["Plan", ...]:
        return self, *self.arms

    @property
    def rules(self) -> dict[str, Rule]:
        """Gives the chosen rules and the placeholders by their ids, in the order of their first launches."""
        return {group.rule.id: group.rule for group, _ in self.grouping.alike}

    @property
    def group_count(self) -> int:
        return sum(self.grouping.counts.values())

    @property
    def placeholder_count(self) -> int:
        """Counts the placeholders. The engine cannot run a plan that has any."""
        return sum(len(matches.chains) for rule, matches in self.grouping.taken if is_placeholder(rule))

    @property
    def launch_count(self) -> int:
        return sum(launches(rule, self.run) * len(matches.chains) for rule, matches in self.grouping.taken)

    @property
    def copy_count(self) -> int:
        return sum(copies(rule, self.run) * len(matches.chains) for rule, matches in self.grouping.taken)

    @property
    def fused_edge_count(self) -> int:
        return len(self.grouping.fused)

    @property
    def materialized_edge_count(self) -> int:
        return len(self.grouping.edges) - len(self.grouping.fused)

    @property
    def materialized_bytes(self) -> int:
        """Adds up the edges that go through memory, each once and in its stored format."""
        total = 0
        for edge, count in self.grouping.materialized:
            # The engine fuses without sizing an edge, so an edge that has no size must not stop the plan.
            with suppress(RefusedError):
                total += count * self.graph.edge_bytes(edge, self.run.rows)
        return total

    @cached_property
    def sites(self) -> tuple[SiteGroups, ...]:
        """Returns the groups by site, in the order in which the report lists them."""
        return tuple(
            SiteGroups(label, sites, rule, groups, groups * launches(rule, self.run))
            for label, sites, rule, groups in self.grouping.labelled
        )

    @cached_property
    def uncovered_sites(self) -> frozenset[str]:
        taken = self.grouping.taken
        return frozenset(self.shapes.of[each.chains[0][0]].site for rule, each in taken if is_placeholder(rule))

    @cached_property
    def legacy_loops(self) -> dict[Shape, LegacyPath]:
        """Maps each shape that a legacy path runs once for each sequence to the first such path."""
        return {
            shape: path
            for path in reversed(self.kernels.legacy_paths)
            if self._takes(path)
            for shape in self.shapes.all
            if path.layer_kind == shape.node.layer_kind and (not path.sites or shape.site in path.sites)
        }

    @cached_property
    def digest(self) -> str:
        return plan_digest(self.grouping, self.run)

    def differs_from(self, other: "Plan") -> bool:
        """Returns true if the digests differ. A digest is slow to compute, so the cheaper signs come first."""
        if self.grouping is other.grouping and self.run == other.run:
            return False
        return hashed_rules(self.grouping) != hashed_rules(other.grouping) or self.digest != other.digest

    @property
    def why_digest_is_unknown(self) -> str | None:
        """Returns a reason if a rule has `stream` or `scratch`, which the engine hashes in an unknown form."""
        for rule in self.rules.values():
            if key := "stream" if rule.stream != "main" else "scratch" if rule.scratch else None:
                return f"the rule `{rule.id}` has `{key}`, so the engine's digest cannot be computed"
        return None

    @property
    def notes(self) -> tuple[str, ...]:
        """Returns a sentence for each key of a chosen rule that the planner does not model."""
        return tuple(note for rule in self.rules.values() for note in _unmodelled(rule))

    def _takes(self, path: LegacyPath) -> bool:
        is_switched_off = bool(path.unless) and holds(path.unless, self.settings)
        is_reached = self.run.mode in path.per_sequence and self.run.rows > path.rows_above
        return path.arch == self.graph.arch and is_reached and not is_switched_off


def _unmodelled(rule: Rule) -> Iterator[str]:
    uses = [
        ("stream", rule.stream != "main", "its overlap is not costed, and the digest may differ from the engine's"),
        ("scratch", rule.scratch, "the digest may differ from the engine's"),
        ("elides", any(element.elides for element in rule.pattern), "the elided edges are counted as if produced"),
    ]
    for key, used, effect in uses:
        if used:
            yield f"The rule `{rule.id}` uses `{key}`, which the planner does not model: {effect}."
