"""An assessment says how fast a deployment is under a load, how many sequences fit, and what causes the time.

Every summary, lens, chart and table formats an assessment, and none works out a figure of its own.
"""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.formats.records import Device
from circuit_ls.model.splits import why_degree_fails
from circuit_ls.planner.cost.expected import CountedWork, GroupTime, total_us
from circuit_ls.planner.cost.memory import FIT_CONTEXTS, MemoryFit
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.runs import REPORT_RUNS, Run

_MOST_DEVICES = 256


class Requests(NamedTuple):
    """Each request has so many tokens in its prompt, and so many in its answer."""

    prompt: int
    output: int


class Load(NamedTuple):
    run: Run
    context: int | None = None  # With neither a context nor requests, the context is that of the class.
    requests: Requests | None = None


class Assessment(NamedTuple):
    """Times are in microseconds, and are those of the slowest rank. Sizes are those of the whole model."""

    device: Device
    ranks: int
    run: Run
    context: int
    roofline_us: float
    expected_us: float
    groups: tuple[GroupTime, ...]  # These make up the expected time of the step, the slowest first.
    uncovered_share: float
    uncovered_sites: frozenset[str]
    weight_bytes: float
    kv_bytes_per_token: float
    most_sequences: int | None  # This is from true sizes. It is None if a sequence takes no memory.
    engine_fit: MemoryFit  # This is the engine's own figure, for the whole model on one device.

    @property
    def concurrency(self) -> int:
        return self.run.rows

    @property
    def fits(self) -> bool:
        return self.most_sequences is None or self.concurrency <= self.most_sequences

    @property
    def tokens_per_second(self) -> float:
        return self.concurrency * self.tokens_per_second_per_user

    @property
    def tokens_per_second_per_user(self) -> float:
        return 1e6 / self.expected_us

    @property
    def roofline_tokens_per_second(self) -> float:
        return self.concurrency / (self.roofline_us / 1e6)


class WorkableDegree(NamedTuple):
    """These are tensor-parallel degrees for a number of sequences that one device does not hold."""

    sequences: int
    by_memory: int  # This divides the need by the memory of one device.
    allowed: int | None  # This is the least degree from there on by which the model can be split.
    workable: int | None  # This is the least allowed degree at which every rank fits.


def assess(deployment: Deployment, load: Load) -> Assessment:
    context, ranks = _context(deployment, load), deployment.distinct_ranks
    plans = [rank.plan(load.run) for rank in ranks]
    costs = [rank.cost(plan, context) for rank, plan in zip(ranks, plans, strict=True)]
    # A request is at its longest when it ends.
    longest = sum(load.requests) if load.requests else context
    (whole,) = deployment.split_over(1).true_fits(context)
    return Assessment(
        device=deployment.device,
        ranks=len(deployment.ranks),
        run=load.run,
        context=context,
        roofline_us=max(cost.roofline.time_us for cost in costs),
        expected_us=max(total_us(works, deployment.rates) for works in token_work(deployment, load)),
        groups=max((cost.expected for cost in costs), key=lambda expected: expected.time_us).groups,
        uncovered_share=max(cost.roofline.uncovered_share for cost in costs),
        uncovered_sites=frozenset[str]().union(*(plan.uncovered_sites for plan in plans)),
        weight_bytes=whole.weights,
        kv_bytes_per_token=whole.kv_per_token,
        most_sequences=most_sequences(deployment, longest),
        engine_fit=deployment.footprints.engine_fit(deployment.device),
    )


def token_work(deployment: Deployment, load: Load) -> list[list[CountedWork]]:
    """Returns the work with which each distinct rank gives every sequence one token."""
    works = []
    for rank in deployment.distinct_ranks:
        expected = rank.cost(_timed_plan(rank, load.run), _context(deployment, load)).expected
        works.append(list(expected.works))
        if load.requests and load.run.rows > 1:
            # While one request gives its output, each of the others is replaced once.
            works[-1] += expected.added_by_prompts(load.requests.prompt, (load.run.rows - 1) / load.requests.output)
    return works


def most_sequences(deployment: Deployment, context: int) -> int | None:
    """Returns how many sequences fit on the fullest rank, or None if a sequence takes no memory."""
    counts = (fit.capacity(context) for fit in deployment.true_fits(context))
    return min((count for count in counts if count is not None), default=None)


def workable_degree(deployment: Deployment, sequences: int, by_memory: int) -> WorkableDegree:
    def fits(degree: int) -> bool:
        try:
            ranks = deployment.split_over(degree).true_fits(FIT_CONTEXTS[0])
        except RefusedError:
            return False  # The circuit cannot be built at this degree, and `estimate --tp` says why.
        return all(fit.fits(sequences, FIT_CONTEXTS[0]) for fit in ranks)

    degrees = range(max(by_memory, 2), _MOST_DEVICES + 1)
    allowed = [degree for degree in degrees if not why_degree_fails(deployment.model, degree)]
    # Each try builds a graph, and the first degree nearly always fits.
    index = 0 if allowed and fits(allowed[0]) else bisect_left(allowed, True, key=fits)
    return WorkableDegree(sequences, by_memory, next(iter(allowed), None), next(iter(allowed[index:]), None))


def _context(deployment: Deployment, load: Load) -> int:
    if load.requests:
        return load.requests.prompt + load.requests.output // 2
    return load.context or deployment.rates.roofline.context_tokens


def _timed_plan(deployment: Deployment, run: Run) -> Plan:
    """Beyond the rows that the rules serve, their widest kernels are timed at the run's rows.

    A placeholder has no real cost, so it could make the plan look faster than those kernels are.
    """
    plan, usual = deployment.plan(run), REPORT_RUNS[-1]
    if run.mode == usual.mode and run.rows > usual.rows:
        starts = [rule.rows.lo for rule in deployment.rules if run.mode in rule.modes and rule.rows.lo <= run.rows]
        widest = deployment.plan(run._replace(rows=max([usual.rows, *starts])))
        if widest.placeholder_count < plan.placeholder_count:
            return replace(widest, run=run, arms=())
    return plan
