"""A model's speed and fit under any load, on one device or split over several."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.layout import CONFIG_PATH
from circuit_ls.formats.records import Device
from circuit_ls.formats.schema.wording import listed
from circuit_ls.model.model import Model
from circuit_ls.model.node_sizes import cost_misfit
from circuit_ls.model.ranks import tensor_ranks
from circuit_ls.model.splits import degree_problem
from circuit_ls.planner.class_planner import Planned
from circuit_ls.planner.cost.expected import CountedWork, PlanWork, total_us
from circuit_ls.planner.cost.memory import TrueSizes, most_sequences, true_sizes
from circuit_ls.planner.cost.rates import NVLINK, Rates
from circuit_ls.planner.cost.step import Step
from circuit_ls.planner.errors import cause_of
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.fusion.selection import Settings
from circuit_ls.planner.model_planner import ModelPlanner
from circuit_ls.planner.overrides import checked_overrides
from circuit_ls.planner.planner import Planner
from circuit_ls.planner.runs import REPORT_RUNS, Run

_CACHE_FORMAT = "kv_cache_dtype"


class Requests(NamedTuple):
    """Tokens in and out of each request."""

    prompt: int
    output: int


class Load(NamedTuple):
    concurrency: int
    context: int | None = None  # None is the class's own, unless there are `requests`
    requests: Requests | None = None

    @property
    def run(self) -> Run:
        return Run("decode" if self.concurrency == 1 else "multi_seq", self.concurrency)


class EstimateRow(NamedTuple):
    device: Device
    tp: int
    concurrency: int
    context: int
    roofline_us: float
    expected_us: float
    uncovered_share: float
    runnable: bool  # no plan has a placeholder
    weight_bytes: float  # of the whole model, as is the cache
    kv_bytes_per_token: float
    most_sequences: int | None  # None if a sequence takes no memory

    @property
    def fits(self) -> bool:
        return self.most_sequences is None or self.concurrency <= self.most_sequences

    @property
    def tokens_per_second(self) -> float:
        return self.concurrency * self.tokens_per_second_per_user

    @property
    def tokens_per_second_per_user(self) -> float:
        return 1e6 / self.expected_us


class Estimator:
    """A model on `tp` devices of one kind. `settings` replace those of the model and of the class."""

    def __init__(
        self, planner: Planner, model: Model, device: str, tp: int = 1, settings: Mapping[str, str] | None = None
    ) -> None:
        self._project, self._model, self._device, self._tp = planner.project, model, planner.device(device), tp
        planning = planner.planning(model, device)
        stated = {_CACHE_FORMAT: model.stated.kv_cache_dtype} if model.stated.kv_cache_dtype else {}
        changes = {**stated, **(settings or {})}.items() - planning.setup.settings.items()
        whole = planning.with_settings(dict(changes))
        self._settings = Settings(whole.setup.settings)
        if changes and not model.no_estimate and (misfit := cost_misfit(model.graph, self._settings)):
            raise UserError(str(misfit))
        self._split = tensor_ranks(planner.project, model, tp)
        self._ranks = [whole.on_graph(graph) for graph in dict.fromkeys(self._split.graphs)]
        assert whole.setup.rates and whole.setup.basis
        self._rates, self.basis = whole.setup.rates, whole.setup.basis

    def missing_settings(self, loads: Sequence[Load]) -> list[str]:
        return [note for rank in self._ranks for note in rank.missing_setting_notes([load.run for load in loads])]

    @property
    def notes(self) -> Iterator[str]:
        yield from self._split.deployment.notes
        if self._tp > 1 and (link := self._rates.link(self._tp)).name != NVLINK:
            yield f"On {self._device.id} at TP={self._tp}, collectives go over {link.name}, at {link.gbps:g} GB/s."
        if self._rates.overridden:
            yield f"For {self._device.id}, {CONFIG_PATH} sets {listed(self._rates.overridden, 'and')}."

    def estimate(self, load: Load) -> EstimateRow:
        context = self._context(load)
        steps = [self._step(rank, rank.primary(load.run), load) for rank in self._ranks]
        # A request is at its longest when it ends.
        longest = sum(load.requests) if load.requests else context
        (whole,) = self._sizes(1, context)
        return EstimateRow(
            device=self._device,
            tp=self._tp,
            concurrency=load.concurrency,
            context=context,
            roofline_us=max(step.time_us for step in steps),
            expected_us=token_us(self.token_work(load), self._rates),
            uncovered_share=max(step.uncovered_share for step in steps),
            runnable=not any(step.has_placeholders for step in steps),
            weight_bytes=whole.weights,
            kv_bytes_per_token=whole.kv_per_token,
            most_sequences=most_sequences(self._sizes(self._tp, longest), self._device, longest),
        )

    def token_work(self, load: Load) -> list[list[CountedWork]]:
        """By rank, what it takes to give every sequence one token. It does not depend on the constants."""
        return [_token_work(self._step(rank, _timed_plan(rank, load.run), load).work, load) for rank in self._ranks]

    def _step(self, rank: ModelPlanner, plan: Plan, load: Load) -> Step:
        return rank.step(Planned(None, self._settings, plan)).at_context(self._context(load))

    def _context(self, load: Load) -> int:
        if load.requests:
            return load.requests.prompt + load.requests.output // 2
        return load.context or self.basis.roofline.context_tokens

    def _sizes(self, degree: int, context: int) -> tuple[TrueSizes, ...]:
        return true_sizes(self._project, self._model, degree, self._settings, context)


class Comparison(NamedTuple):
    model: Model
    requests: Requests | None
    rows: tuple[EstimateRow, ...]  # by device, degree and load
    notes: tuple[str, ...]  # whole sentences
    failures: tuple[str, ...]  # each names the devices that have no rows, and why
    has_unknown_keys: bool  # the notes name them
    missing_settings: tuple[str, ...]  # a whole sentence for each


def compare_devices(
    planner: Planner,
    model: Model,
    devices: Sequence[str],
    degrees: Sequence[int],
    loads: Sequence[Load],
    settings: Mapping[str, str] | None = None,
    advance: Callable[[], None] = lambda: None,
) -> Comparison:
    """`advance` is called after each device."""
    for degree in degrees:
        if problem := degree_problem(model, degree):
            raise UserError(problem)
    rows, notes, failed = list[EstimateRow](), list[str](), dict[str, list[str]]()
    plannings, missing = [], list[str]()
    for device in devices:
        try:
            plannings.append(planner.planning(model, device))
            notes += plannings[-1].notes(())
            for degree in degrees:
                estimator = Estimator(planner, model, device, degree, settings)
                rows += [estimator.estimate(load) for load in loads]
                notes += estimator.notes
                missing += estimator.missing_settings(loads)
        except RefusedError as error:
            failed.setdefault(cause_of(error), []).append(device)
        advance()
    if settings and plannings:
        notes += checked_overrides(settings, [planning.setup for planning in plannings])
    has_unknown_keys = any(planning.unknown_keys() for planning in plannings)
    failures = tuple(f"{', '.join(dict.fromkeys(names))}: {cause}" for cause, names in failed.items())
    said, lacking = tuple(dict.fromkeys(notes)), tuple(dict.fromkeys(missing))
    return Comparison(model, loads[0].requests, tuple(rows), said, failures, has_unknown_keys, lacking)


def token_us(ranks: Sequence[list[CountedWork]], rates: Rates) -> float:
    return max(total_us(works, rates) for works in ranks)


def _timed_plan(planning: ModelPlanner, run: Run) -> Plan:
    """Where the rules end, their widest kernels are timed at these rows. Placeholders could look faster than they."""
    plan = planning.primary(run)
    if run.rows > REPORT_RUNS[-1].rows:
        starts = [rule.rows.lo for rule in planning.setup.rules if run.mode in rule.modes and rule.rows.lo <= run.rows]
        widest = planning.primary(run._replace(rows=max([REPORT_RUNS[-1].rows, *starts])))
        if _uncovered_groups(widest) < _uncovered_groups(plan):
            return Plan(widest.fusion, run)
    return plan


def _uncovered_groups(plan: Plan) -> int:
    return sum(site.groups for site in plan.sites if site.placeholder)


def _token_work(work: PlanWork, load: Load) -> list[CountedWork]:
    """While one request gives its output, each of the others is replaced once."""
    if load.requests is None or load.concurrency == 1:
        return work.step
    return work.step + work.prefills(load.requests.prompt, (load.concurrency - 1) / load.requests.output)
