"""This module says whether the engine serves a deployment under a load, how fast, and how many sequences fit.

Every summary, lens, chart and table formats an assessment, and none works out a figure of its own.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.formats.records import Device
from circuit_ls.formats.row_table import parse_row_table
from circuit_ls.limits import MAX_ROWS
from circuit_ls.model.graph import DRAFT
from circuit_ls.planner.blockers import Blocker, blockers_of
from circuit_ls.planner.capacity import Capacity, capacity_of, most_sequences
from circuit_ls.planner.cost.expected import CountedWork, total_us
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.engine_runs import engine_runs, plans_prefill, runs_asked_for
from circuit_ls.planner.errors import PlanError
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.prefill import longest_pass
from circuit_ls.planner.runs import PREFILL_MODES, REPORT_RUNS, Run


class Requests(NamedTuple):
    """This is the length of each request: the tokens of its prompt, and those of its answer."""

    prompt: int
    output: int


class Speculation(NamedTuple):
    """This says how many tokens a step drafts for each sequence, and how many it yields on average."""

    draft: int
    accepted: float


class Load(NamedTuple):
    run: Run  # With speculation, this only gives the number of sequences.
    context: int | None = None  # With neither a context nor requests, the context is that of the class.
    requests: Requests | None = None
    speculation: Speculation | None = None

    @property
    def step_runs(self) -> dict[Run, int]:
        """Returns the runs of one step, each with how often it is made. The run of the main model comes first."""
        if self.speculation is None:
            return {self.run: 1}
        sequences, rows = self.run.sequences, self.speculation.draft + 1
        if sequences * rows > MAX_ROWS:
            raise UserError(f"{sequences} sequences of {rows} rows are more than the limit of {MAX_ROWS} rows")
        verify = Run("verify", rows) if sequences == 1 else Run.of_table(parse_row_table(f"{rows}x{sequences}"))
        return {verify: 1, Run("draft", sequences): self.speculation.draft}

    @property
    def tokens_per_step(self) -> float:
        return self.speculation.accepted if self.speculation else 1


class Assessment(NamedTuple):
    """An assessment is the answer for one deployment under one load.

    Times are in microseconds, and are those of the slowest rank. Sizes are the true ones of the whole model.
    """

    device: Device
    ranks: int
    run: Run
    context: int
    blockers: tuple[Blocker, ...]  # These blockers are of the runs that the assessment times.
    roofline_us: float  # This and the expected time are for one token of each sequence.
    expected_us: float
    step_us: float  # This is the expected time of a step, which yields several tokens under speculation.
    first_token_us: float | None  # This is one prompt's prefill on an idle server. Only requests have one.
    uncovered_share: float
    uncovered_sites: frozenset[str]
    weight_bytes: float
    kv_bytes_per_token: float
    most_sequences: int | None  # This is None if a sequence takes no memory.

    @property
    def servable(self) -> bool:
        return not self.blockers

    @property
    def concurrency(self) -> int:
        return self.run.rows

    @property
    def fits(self) -> bool:
        return self.most_sequences is None or self.run.sequences <= self.most_sequences

    @property
    def tokens_per_second(self) -> float:
        return self.concurrency * self.tokens_per_second_per_user

    @property
    def tokens_per_second_per_user(self) -> float:
        return 1e6 / self.expected_us

    @property
    def roofline_tokens_per_second(self) -> float:
        return self.concurrency / (self.roofline_us / 1e6)


class Overview(NamedTuple):
    """An overview assesses a deployment as a whole. It leads a summary, a report, a row of the matrix and a lens."""

    runs: tuple[Run, ...]  # These are all the runs that the engine plans for the model.
    blockers: tuple[Blocker, ...]  # These blockers are of all those runs, at the class's context.
    assessments: tuple[Assessment, ...]  # There is one for each of `REPORT_RUNS`.
    capacity: Capacity

    @property
    def servable(self) -> bool:
        return not self.blockers


def overview_of(deployment: Deployment) -> Overview:
    assessments = tuple(assess(deployment, Load(run)) for run in REPORT_RUNS)
    runs, first = engine_runs(deployment.project, deployment.model), assessments[0]
    # A report shows 128 sequences of every model, but memory must hold only as many as the model is to serve.
    must_fit = {first.run, *runs_asked_for(deployment.project, deployment.model)}
    room = {run: first.most_sequences if run in must_fit else None for run in runs}
    blockers = (each for run in runs for each in blockers_of(deployment, run, room[run], first.context))
    return Overview(runs, tuple(blockers), assessments, capacity_of(deployment))


def assess(deployment: Deployment, load: Load) -> Assessment:
    if load.speculation and not deployment.graph.section(DRAFT):
        raise UserError(f"{deployment.model.title} has no draft head, so it cannot speculate")
    context, runs = context_of(deployment, load), load.step_runs
    plans = [[(rank, rank.plan(run), count) for run, count in runs.items()] for rank in deployment.distinct_ranks]
    rooflines = [[(rank.cost(plan, context).roofline, count) for rank, plan, count in each] for each in plans]
    roofline_us = [sum(count * time.time_us for time, count in each) for each in rooflines]
    uncovered = [
        sum(time.uncovered_share * (count * time.time_us / total) for time, count in each)
        for each, total in zip(rooflines, roofline_us, strict=True)
    ]
    step_us = max(total_us(works, deployment.rates) for works in step_work(deployment, load))
    # A request is at its longest when it ends.
    longest = sum(load.requests) if load.requests else context
    most, (whole,) = most_sequences(deployment, longest), deployment.split_over(1).true_fits(context)
    blockers = [each for run in runs for each in blockers_of(deployment, run, most, longest)]
    passes = _prompt_passes(deployment, load.requests.prompt) if load.requests else []
    if passes and plans_prefill(deployment.project, deployment.model, deployment.class_name):
        blockers += [each for run, _, _ in passes for each in blockers_of(deployment, run, None, longest)]
    return Assessment(
        device=deployment.device,
        ranks=len(deployment.ranks),
        run=load.run,
        context=context,
        blockers=tuple(blockers),
        roofline_us=max(roofline_us) / load.tokens_per_step,
        expected_us=step_us / load.tokens_per_step,
        step_us=step_us,
        first_token_us=_first_token_us(deployment, passes) if passes else None,
        uncovered_share=max(uncovered),
        uncovered_sites=frozenset(site for each in plans for _, plan, _ in each for site in plan.uncovered_sites),
        weight_bytes=whole.weights,
        kv_bytes_per_token=whole.kv_per_token,
        most_sequences=most,
    )


def step_work(deployment: Deployment, load: Load) -> list[list[CountedWork]]:
    """Returns the work of one step on each distinct rank."""
    context, sequences, by_rank = context_of(deployment, load), load.run.sequences, []
    for rank in deployment.distinct_ranks:
        times = [(rank.cost(_timed_plan(rank, run), context).expected, count) for run, count in load.step_runs.items()]
        works = [CountedWork(count * each.times, each.work) for time, count in times for each in time.works]
        if load.requests and sequences > 1:
            # While one request gives its output, each of the others is replaced once.
            prompts = (sequences - 1) * load.tokens_per_step / load.requests.output
            works += times[0][0].added_by_prompts(load.requests.prompt, prompts)
        by_rank.append(works)
    return by_rank


def context_of(deployment: Deployment, load: Load) -> int:
    if load.requests:
        return load.requests.prompt + load.requests.output // 2
    return load.context or deployment.rates.roofline.context_tokens


class _Passes(NamedTuple):
    """These passes over a prompt have one run. On average, each of their rows attends to `context` tokens."""

    run: Run
    times: int
    context: int


def _prompt_passes(deployment: Deployment, prompt: int) -> list[_Passes]:
    """Returns the first pass, the later full ones and the rest, as far as the prompt has them."""
    rows = min(prompt, longest_pass(deployment.project, deployment.class_name), MAX_ROWS)
    full, rest = divmod(prompt, rows)
    first, later = PREFILL_MODES
    passes = [
        _Passes(Run(first, rows), 1, rows // 2),
        _Passes(Run(later, rows), full - 1, (full + 1) * rows // 2),
        _Passes(Run(later, rest), 1, prompt - rest // 2),
    ]
    return [each for each in passes if each.run.rows and each.times]


def _first_token_us(deployment: Deployment, passes: list[_Passes]) -> float | None:
    """Returns the time of one prompt's prefill, or None if it cannot be planned. The other figures do not need it."""
    with suppress(PlanError):
        return max(
            sum(times * rank.cost(rank.plan(run), context).expected.time_us for run, times, context in passes)
            for rank in deployment.distinct_ranks
        )
    return None


def _timed_plan(deployment: Deployment, run: Run) -> Plan:
    """Returns the plan to time. Beyond the rows that the rules serve, it has their widest kernels at the run's rows.

    A placeholder has no real cost, so it could make the plan look faster than those kernels are.
    """
    plan, usual = deployment.plan(run), REPORT_RUNS[-1]
    if run.mode == usual.mode and run.rows > usual.rows:
        starts = [rule.rows.lo for rule in deployment.rules if run.mode in rule.modes and rule.rows.lo <= run.rows]
        widest = deployment.plan(run._replace(rows=max([usual.rows, *starts])))
        if widest.placeholder_count < plan.placeholder_count:
            return replace(widest, run=run, arms=())
    return plan
