"""This module finds blockers, which are the reasons why the engine cannot serve a deployment in one run."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from circuit_ls.formats.schema.wording import counted, listed
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.cost.execution import NO_PATH
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.runs import Run

_MOST_SITES = 3


class BlockerKind(StrEnum):
    """The kinds are in the order in which a run's blockers are given."""

    SETTING = "setting"
    INSTRUCTION = "instruction"
    UNCOVERED = "uncovered"
    VIOLATION = "violation"
    MEMORY = "memory"


class Blocker(NamedTuple):
    kind: BlockerKind
    message: str  # This is a clause without a full stop.
    run: Run
    sites: tuple[str, ...] = ()


def blockers_of(deployment: Deployment, run: Run, most_sequences: int | None, context: int) -> tuple[Blocker, ...]:
    """Returns the blockers of the run on every rank. `most_sequences` is how many fit at the context."""
    try:
        plans = [(rank, rank.plan(run)) for rank in deployment.distinct_ranks]
        found = [each for rank, plan in plans for each in (*missing_settings(plan), *missing_instructions(rank, plan))]
        if sites := _distinct(
            site for _, plan in plans for each in plan.with_arms for site in sorted(each.uncovered_sites)
        ):
            found.append(Blocker(BlockerKind.UNCOVERED, f"no rule covers {_named(sites)}", run, sites))
        audits = (rank.audit(plan) for rank, plan in plans)
        if sites := _distinct(each.site for audit in audits if audit for each in audit.violations):
            message = f"{_named(sites)} {'is' if len(sites) == 1 else 'are'} off tensor cores"
            found.append(Blocker(BlockerKind.VIOLATION, message, run, sites))
    except PlanError as error:
        found = [Blocker(BlockerKind.SETTING if error.in_settings else BlockerKind.UNCOVERED, error.cause, run)]
    if most_sequences is not None and run.sequences > most_sequences:
        room = f"only {counted(most_sequences, 'sequence')}" if most_sequences else "not even one sequence"
        found.append(Blocker(BlockerKind.MEMORY, f"memory holds {room} of {tokens_text(context)} tokens", run))
    return tuple(dict.fromkeys(found))


def missing_settings(plan: Plan) -> Iterator[Blocker]:
    return (Blocker(BlockerKind.SETTING, each.cause, plan.run) for each in plan.missing_settings)


def missing_instructions(deployment: Deployment, plan: Plan) -> Iterator[Blocker]:
    """Yields a blocker for each pair of formats that the device cannot multiply, and for each MMA that it lacks."""
    device, pairs = deployment.device, dict[tuple[str | None, str | None], list[str]]()
    for shape, execution in deployment.executions.items():
        if execution.text == NO_PATH and shape.node.section == plan.run.section:
            pairs.setdefault((shape.node.weight, shape.activation), []).append(shape.site)
    for (weight, activation), sites in pairs.items():
        message = f"{device.id} has no instruction for `{weight}` weights with `{activation}` activations"
        yield Blocker(BlockerKind.INSTRUCTION, message, plan.run, _distinct(sites))
    lacking, unrunnable = dict[str, dict[str, list[str]]](), deployment.unrunnable_kernels
    for rule, matches in (pair for each in plan.with_arms for pair in each.grouping.taken) if unrunnable else ():
        for kernel in filter(unrunnable.__contains__, rule.kernels):
            sites = lacking.setdefault(unrunnable[kernel], {}).setdefault(str(kernel), [])
            sites += [site for site, _ in matches.nodes_by_site]
    for mma, kernels in lacking.items():
        message = f"{device.id} lacks `{mma}`, the instruction of {listed(kernels, 'and', 2)}"
        yield Blocker(
            BlockerKind.INSTRUCTION, message, plan.run, _distinct(s for each in kernels.values() for s in each)
        )


def _distinct(sites: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(sites))


def _named(sites: tuple[str, ...]) -> str:
    return listed(sites, "and", _MOST_SITES)
