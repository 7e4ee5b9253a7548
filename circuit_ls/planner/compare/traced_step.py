"""This module reads traces, and works out which rank, runs and context a trace's step had."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from circuit_ls.errors import Lines, Message, Position, RefusedError, UserError
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.file_checks import findings_of
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.formats.schema.wording import capped_lines, listed, quote
from circuit_ls.formats.traces import TRACE, Trace, named_in, parse_run, trace_from
from circuit_ls.model.traces import traced_recipes
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.runs import Run
from circuit_ls.project.memo import memoized
from circuit_ls.project.newer import as_newer
from circuit_ls.project.snapshot import Project


class TracedStep(NamedTuple):
    deployment: Deployment  # This is the profiled rank, if the model has ranks.
    rank: int | None
    context: int
    plans: tuple[tuple[Plan, int], ...]  # Each plan comes with the number of times that a step runs it.
    other_dims: tuple[str, ...]  # The trace gives these dims other values, so it is of another model or rank.
    notes: tuple[str, ...]  # These sentences say what was assumed, and what contradicts the trace.


def checked_trace(project: Project, document: Document) -> Trace:
    """Returns a document's trace, or raises its errors. The document need not be one of the project's."""

    def described(found: Finding) -> str:
        line, column = document.lines.position(found.place.start)
        return Message(Position(document.path, line + 1, column + 1), ": ", found.message, f" [{found.code}]")

    findings = (as_newer(project, each) or each for each in findings_of(document))
    if errors := [each for each in findings if each.severity == "error"]:
        raise RefusedError(Lines.of(*capped_lines(errors, described)))
    return trace_from(document)


def nearest_trace(deployment: Deployment, context: int | None = None) -> Trace | None:
    """Returns the project's trace of this model and device whose context is nearest, leaving out broken ones."""
    project, usual = deployment.project, deployment.rates.roofline.context_tokens
    recipe = deployment.model.recipe
    paths = [
        path
        for path in project.paths_of(TRACE)
        if recipe and (named := named_in(path)) and named.device == deployment.device.id
        if traced_recipes(project, path) == [recipe.id]
    ]
    traces = [trace for path in sorted(paths) if (trace := _valid_trace(project, path))]
    wanted = context or usual
    return min(traces, key=lambda trace: abs(trace.context - wanted) if trace.context else math.inf, default=None)


@memoized
def _valid_trace(project: Project, path: str) -> Trace | None:
    with suppress(UserError):
        document = project.document(path)
        return checked_trace(project, document) if document else None
    return None


def traced_step(deployment: Deployment, trace: Trace, rank: int | None = None) -> TracedStep:
    """Plans the step that the trace saw. Without a `rank`, it takes the first that has the trace's dims."""
    if rank is None and deployment.split:
        fitting = (index for index, each in enumerate(deployment.ranks) if not _other_dims(each, trace))
        rank = next(fitting, 0)
    if rank is not None:
        deployment = deployment.on_rank(rank)
    runs = [_run(trace, text) for text in trace.runs] or [Run("decode", 1)]
    lacking, drafts = [run for run in runs if not deployment.graph.section(run.section)], _drafted_tokens(runs)
    plans = tuple((deployment.plan(run), drafts if run.mode == "draft" else 1) for run in runs if run not in lacking)
    context = trace.context or deployment.rates.roofline.context_tokens
    notes = tuple(_notes(deployment, trace, context, lacking))
    return TracedStep(deployment, rank, context, plans, tuple(_other_dims(deployment, trace)), notes)


def _run(trace: Trace, text: str) -> Run:
    if run := parse_run(text):
        return Run(*run)
    raise RefusedError(f"{trace.path}: {quote(text)} in `[plan.execution]` is not a run, such as `verify n=2`")


def _drafted_tokens(runs: list[Run]) -> int:
    """Returns how many tokens a step drafts. A verify takes one row for each of them, and one for the last token."""
    rows = [each.k for run in runs if run.table for each in run.table.runs]
    return max([2, *rows, *(run.rows for run in runs if run.mode == "verify")]) - 1


def _other_dims(deployment: Deployment, trace: Trace) -> list[str]:
    return [name for name, size in trace.dims.items() if deployment.graph.dims.get(name) != size]


def _notes(deployment: Deployment, trace: Trace, context: int, lacking: list[Run]) -> Iterator[str]:
    for run in lacking:
        yield f"The model has no {run.section} section, so `{run}` has no plan."
    if others := _other_dims(deployment, trace):
        yield f"The trace has other dims than these plans, so their times do not compare: {listed(others, 'and')}."
    if (named := named_in(trace.path)) and named.device != deployment.device.id:
        yield f"By its name, the trace is of {quote(named.device)}, so its times do not compare with these plans."
    if not trace.runs:
        yield "The trace has no `[plan.execution]`, so its step is taken to be `decode n=1`."
    if not trace.context:
        yield f"The trace has no `kv_tokens`, so its context is taken to be {context}."
