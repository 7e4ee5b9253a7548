"""This module finds the nodes of a site that no rule covers, with what a rule for them must state."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.schema.wording import quote
from circuit_ls.model.graph import DRAFT
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.engine_runs import engine_runs
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.kernels.required_pipeline import RequiredPipeline
from circuit_ls.planner.runs import PREFILL_MODES, Run
from circuit_ls.planner.shapes import Shape, is_quantized


class Uncovered(NamedTuple):
    """These nodes are alike, and have a placeholder in one run."""

    run: Run
    shape: Shape
    number: int
    required: RequiredPipeline | None  # This is None where the families declare no pipelines.

    @property
    def formats(self) -> tuple[str | None, ...]:
        """Nodes that differ in these need different kernels."""
        activation = self.shape.activation
        return self.shape.node.name, self.shape.node.weight, activation if is_quantized(activation) else None

    @property
    def pipeline(self) -> dict[str, Any] | None:
        """Returns the pipeline in the form in which a family declares it."""
        if self.required is None:
            return None
        inputs, steps, outputs = self.required
        written = {step: value.text for step, value in steps.items()}
        return {"in": [each.text for each in inputs], **written, "out": [each.text for each in outputs]}


class SiteGap(NamedTuple):
    """One kernel could run all of these uncovered nodes of a site."""

    deployment: Deployment
    nodes: list[Uncovered]  # The most common come first.

    @property
    def shape(self) -> Shape:
        return self.nodes[0].shape

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(each.run for each in self.nodes))


def site_gaps(deployment: Deployment, site: str, run: Run | None = None) -> list[SiteGap]:
    """Returns a gap for each set of formats, the most common first. Without a `run`, it looks at the model's own."""
    plans = usual_plans(deployment, run)
    found = [each for plan in plans for each in _uncovered(plan, site)]
    if any("unlowered" in each.shape.node.params for each in found):
        raise RefusedError(f"no rule can take {quote(site)} while its node has the param `unlowered`")
    counts = Counter[object]()
    for each in found:
        counts[each.formats] += each.number
    found.sort(key=lambda each: -each.number)
    return [SiteGap(deployment, [each for each in found if each.formats == key]) for key, _ in counts.most_common()]


def usual_plans(deployment: Deployment, run: Run | None) -> list[Plan]:
    """Returns the plan of `run`, or else those of the model's own runs that can be made."""
    plans, failures = [], []
    for tried in [run] if run else _usual_runs(deployment):
        try:
            plans.append(deployment.plan(tried))
        except UserError as error:
            failures.append(error)
    if not plans:
        raise failures[0]
    return plans


def uncovered_count(deployment: Deployment, runs: Sequence[Run], site: str | None = None) -> int:
    """Counts the nodes that have a placeholder, at one site or at every site."""
    return sum(each.number for run in runs for each in _uncovered(deployment.plan(run), site))


def _uncovered(plan: Plan, site: str | None) -> Iterator[Uncovered]:
    for group, count in plan.grouping.alike:
        shape = plan.shapes.of[group.nodes[0]]
        if is_placeholder(group.rule) and site in (None, shape.node.site):
            yield Uncovered(plan.run, shape, count, plan.pipelines[group.nodes[0]] if site else None)


def _usual_runs(deployment: Deployment) -> list[Run]:
    runs = [run for run in engine_runs(deployment.project, deployment.model) if run.mode not in PREFILL_MODES]
    return list(dict.fromkeys([*runs, *([Run("draft", 1)] if deployment.graph.section(DRAFT) else [])]))
