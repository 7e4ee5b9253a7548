"""This module describes a trace, which sums up a profile of one rank of the running engine."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from circuit_ls.formats.layout import TRACES_FOLDER
from circuit_ls.formats.row_table import RowTable, RowTableError, parse_row_table
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document, Format
from circuit_ls.formats.schema.findings import Code, Finding, finding
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.symbols import symbol_kind
from circuit_ls.formats.schema.types import NUM, STR, STRINGS, UINT, ListOf, MapOf, Number, Text, UInt, Word
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.terms import VERSION
from circuit_ls.formats.vocabulary import MODES
from circuit_ls.limits import LARGEST_FIGURE, MAX_ROWS, SMALLEST_FIGURE

_code = partial(Code, file="traces/model--device--label.toml")

BAD_VALUE = _code(
    "trace-bad-value",
    "A trace names its source, covers at least one step, and has no time below 0.",
    "steps = 0",
    "steps = 10",
)
BAD_EXCLUSIVE = _code(
    "trace-bad-exclusive",
    "Exclusive time is the part of a launch that no earlier launch overlaps. So it is at most the kernel's total, and "
    "that of all kernels fits in the window.",
    "exclusive_us = 450",
    "exclusive_us = 350",
)
UNKNOWN_RUN = _code(
    "trace-unknown-run",
    "A key of `[plan.execution]` names a run as a plan's first line does. `circuit-ls trace` cannot plan any other.",
    '"decode 1"',
    '"decode n=1"',
    severity="warning",
)
# A trace records what a past build ran, so no rename changes these.
TRACED_KERNEL = symbol_kind("traced kernel", "file", can_rename=False)
TRACED_SITE = symbol_kind("traced site", "file", can_rename=False)

_RUN = re.compile(r"(\w+) n=([0-9]{1,9})(?: \((.*)\))?")


class TraceName(NamedTuple):
    model: str
    device: str
    label: str


class TracedRun(NamedTuple):
    mode: str
    rows: int
    table: RowTable | None


class TracedKernel(NamedTuple):
    """The calls and times are those of one step."""

    kernel: str
    site: str | None
    calls: float
    total_us: float
    exclusive_us: float


class Trace(NamedTuple):
    path: str
    steps: int
    step_us: float
    launch_floor_us: float
    dims: Mapping[str, int]
    context: int | None
    runs: tuple[str, ...]  # These are the keys of `[plan.execution]`.
    kernels: tuple[TracedKernel, ...]


def parse_run(text: str) -> TracedRun | None:
    """Reads a run such as `verify n=2` or `verify_batch n=8 (4x2)`, and returns None for any other text."""
    match = _RUN.fullmatch(text)
    if match and match[1] in MODES and 1 <= (rows := int(match[2])) <= MAX_ROWS:
        with suppress(RowTableError):
            table = None if match[3] is None else parse_row_table(match[3])
            if table.rows == rows and match[1] == "verify_batch" if table else match[1] != "verify_batch":
                return TracedRun(match[1], rows, table)
    return None


def named_in(path: str) -> TraceName | None:
    """Returns the parts of a trace's file name, or None if the name has another form."""
    words = path.rpartition("/")[2].removesuffix(".toml").split("--", 2)
    return TraceName(*words) if len(words) == 3 and all(words) else None


_TIME = Number(BAD_VALUE, lambda time: 0 <= time <= LARGEST_FIGURE, f"from 0 to {LARGEST_FIGURE:g}")
_WINDOW = Number(BAD_VALUE, lambda time: SMALLEST_FIGURE <= time <= LARGEST_FIGURE, "a finite time above 0")
_FIGURE = TableShape(
    "a figure with its basis", [Key("value", _TIME, "The figure."), Key("basis", STR, "How it was found.")]
)
_RUNNERS = {"legacy": "Hand-written code launched the kernels.", "plan": "The plan launched the kernels."}
_EXECUTION = TableShape(
    "a traced run",
    [
        Key("by", Word(BAD_VALUE, _RUNNERS), "What launched the kernels of this run."),
        Key("why", STR, "How that is known."),
        optional("sites", STRINGS, "The groups that the plan launched, such as `attn [add,post_norm]`."),
    ],
)
_PLAN = TableShape(
    "a trace's `[plan]`",
    [
        optional("dims", MapOf(UINT), "The dims in which the profiled rank differs from the whole model."),
        optional("dims_basis", STR, "Where those dims come from."),
        optional("kv_tokens", UINT, "The context: the tokens in a sequence's cache during the window."),
        optional("kv_basis", STR, "Where that context comes from."),
        optional("execution", MapOf(_EXECUTION), 'The runs of one step, each under a key such as `"verify n=2"`.'),
    ],
)
_KERNEL = TableShape(
    "a traced kernel",
    [
        Key("kernel", Text(names=TRACED_KERNEL), "A rule's `func`, or the `kernel` of a collective call."),
        optional("site", Text(names=TRACED_SITE), "The `block.node` that it ran for, if several sites launch it."),
        optional("label", STR, "What tells these launches from others of the same kernel."),
        optional("note", STR, "A remark."),
        Key("calls", UINT, "Its launches in the whole window."),
        Key("total_us", _TIME, "The time of those launches."),
        Key("exclusive_us", _TIME, "The part of that time in which no earlier launch was still running."),
        optional("energy_uj", NUM, "The energy of those launches."),
        optional("step_total_us", ListOf(NUM), "The total time in each step."),
        optional("step_exclusive_us", ListOf(NUM), "The exclusive time in each step."),
    ],
)


def _exceeds(time_us: float, most_us: float) -> bool:
    """Returns true if a time exceeds a limit by more than rounding explains, as a trace's times are rounded sums."""
    return time_us > most_us and not math.isclose(time_us, most_us, rel_tol=1e-6, abs_tol=0.01)


@_KERNEL.also
def _exclusive_is_within_total(row: View) -> None:
    exclusive, total = row.get("exclusive_us"), row.get("total_us")
    if exclusive is not None and total is not None and _exceeds(exclusive, total):
        row.on_value(BAD_EXCLUSIVE, "exclusive_us", f"`exclusive_us` is above `total_us`, which is {total}")


@_PLAN.also
def _runs_are_known(plan: View) -> None:
    execution = plan.child("execution")
    for name, token in execution.table.keys.items() if execution else ():
        if parse_run(name) is None:
            message = f"{quote(name)} is not a run; write one such as `verify n=2` or `verify_batch n=8 (4x2)`"
            plan.checker.report(UNKNOWN_RUN, token, message)


def _exclusive_fits_the_window(document: Document) -> Iterator[Finding]:
    top = document.part(0)
    window = top.checked.root.node("window_us")
    busy_us = math.fsum(row.view.get("exclusive_us") or 0 for row in document.unplaced_items("kernel"))
    if window and _exceeds(busy_us, window.value):
        message = f"the kernels' `exclusive_us` add up to {busy_us:.3f}, which does not fit in this window"
        yield finding(BAD_EXCLUSIVE, top.place(window), message)


TRACE = Format(
    f"{TRACES_FOLDER}/*.toml",
    TableShape(
        "a trace",
        [
            Key("schema", VERSION, "The version of this file's format. The engine reads only 1."),
            Key("source", Text(BAD_VALUE), "The profile that this file sums up."),
            Key("step_kernel", Text(names=TRACED_KERNEL), "A kernel that runs once in each step."),
            Key("steps", UInt(BAD_VALUE, lambda steps: steps > 0, "above 0"), "The steps in the window.", example=1),
            Key("window_us", _WINDOW, "The time that those steps took.", example=1),
            optional("step_us", ListOf(NUM), "The time of each step."),
            optional("tokens_per_step", _FIGURE, "The tokens that a step yields on average."),
            optional("launch_floor_us", _FIGURE, "The time of the shortest launch."),
            optional("plan", _PLAN, "What the engine was running."),
            Key("kernel", ListOf(_KERNEL), "The launches of one kernel, or those at one site."),
        ],
    ),
    {"kernel": dict, "plan": dict},
    (_exclusive_fits_the_window,),
)


def trace_from(document: Document) -> Trace:
    """Builds the record of a document that has no errors. It leaves out the long lists, which nothing reads."""
    top = document.part(0).checked.root
    steps, plan = top.get("steps"), _top_level(document, "plan")
    rows = (item.view for item in document.unplaced_items("kernel"))
    return Trace(
        path=document.path,
        steps=steps,
        step_us=top.get("window_us") / steps,
        launch_floor_us=_top_level(document, "launch_floor_us").get("value", 0.0),
        dims=plan.get("dims", {}),
        context=plan.get("kv_tokens"),
        runs=tuple(plan.get("execution", ())),
        kernels=tuple(
            TracedKernel(
                row.get("kernel"),
                row.get("site"),
                *(row.get(key) / steps for key in ("calls", "total_us", "exclusive_us")),
            )
            for row in rows
        ),
    )


def _top_level(document: Document, key: str) -> dict[str, Any]:
    part = document.part_with(key)
    return part.checked.root.table.value[key].plain() if part else {}
