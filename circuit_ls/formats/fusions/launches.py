"""This module describes what a rule launches: its kernels, and the selectors of a per-run rule."""

from functools import partial
from typing import Any

from circuit_ls.formats import records
from circuit_ls.formats.records import Kernel, Launch, Selector, record
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.findings import Code, Remedy, Replace
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import BOOL, STR, ListOf, RangeType, Word
from circuit_ls.formats.schema.wording import Suggestion, candidates, closest, did_you_mean, quote

_code = partial(Code, file="FUSIONS.toml")

BAD_RANGE = _code("run-bad-range", "`k` and `n` are ranges from 1, lower end first.", "n = [8, 1]", "n = [1, 8]")
NO_LAUNCHES = _code(
    "run-no-launches",
    "A selector launches at least one kernel.",
    "launches = []",
    'launches = [{ module = "scan", func = "step", times = "per_seq" }]',
)
FOREIGN_KERNEL = _code(
    "run-foreign-kernel",
    "A selector launches only kernels that its rule lists, since that list decides where the rule is available.",
    'func = "walk", times',
    'func = "step", times',
)
BAD_TIMES = _code(
    "run-bad-times",
    "A selector counts its launches and copies with one of four words.",
    'times = "twice"',
    'times = "per_seq"',
    fatal=True,
)

_TIMES = Word(
    BAD_TIMES,
    {
        "once": "Once for the run.",
        "per_seq": "Once for each of the n sequences.",
        "per_row": "Once for each of the k·n rows.",
        "per_seq_row_but_last": "Once for each row but a sequence's last: (k-1)·n.",
    },
)
_KERNEL_KEYS = [
    Key("module", STR, "The module that holds the kernel: its source file's stem, unless renamed."),
    Key("func", STR, "The kernel's entry point."),
]

KERNEL = TableShape("a kernel", _KERNEL_KEYS)
LAUNCH = TableShape("a launch", [*_KERNEL_KEYS, Key("times", _TIMES, "How often the kernel is launched for the run.")])
SELECTOR = TableShape(
    "a run selector",
    [
        Key("k", RangeType(BAD_RANGE), "Rows per sequence that this selector serves."),
        Key("n", RangeType(BAD_RANGE), "Sequences per run that this selector serves."),
        optional("contiguous", BOOL, "Serves only runs whose state slots are, or are not, consecutive."),
        optional("carried", BOOL, "Serves only verifies that do, or do not, use carried state."),
        Key("launches", ListOf(LAUNCH, NO_LAUNCHES), "The kernels launched for one run, in order."),
        optional("copies", _TIMES, "How often the run also copies memory."),
    ],
)


def kernel_in(table: View) -> Kernel | None:
    module, func = table.get("module"), table.get("func")
    return None if module is None or func is None else Kernel(module, func)


def kernel_replacements(table: View, kernel: Kernel, meant: Suggestion | None) -> list[Remedy]:
    """Returns a remedy for each suggested kernel that differs from a `{ module, func }` in only one half."""
    remedies: list[Remedy] = []
    for other in map(Kernel.parse, candidates(meant)):
        halves = zip(Kernel._fields, kernel, other, strict=True)
        wrong = [
            Replace(new, table.table.value[key].start - table.table.start) for key, old, new in halves if old != new
        ]
        remedies += wrong if len(wrong) == 1 else []
    return remedies


@KERNEL.also
@LAUNCH.also
def _mention_kernel(table: View) -> None:
    if kernel := kernel_in(table):
        halves = (table.checker.inside(table.table.value[key]) for key in ("module", "func"))
        table.checker.mention("kernel", str(kernel), table.table, *halves)


def launches_are_listed(rule: View) -> None:
    if not rule.has("run") or rule.get("kernels") is None:
        return
    listed = [str(kernel_in(table)) for table in rule.tables("kernels")]
    for selector in rule.tables("run"):
        for launch in selector.tables("launches"):
            if (kernel := kernel_in(launch)) and str(kernel) not in listed:
                meant = closest(str(kernel), listed)
                message = f"{quote(kernel)} is not in the rule's `kernels`{did_you_mean(meant, 'add it there')}"
                rule.checker.report(FOREIGN_KERNEL, launch.table, message, *kernel_replacements(launch, kernel, meant))


def selector_from(data: dict[str, Any]) -> Selector:
    launches = tuple(Launch(record(Kernel, item), item["times"]) for item in data["launches"])
    return record(Selector, data, k=records.Range.of(data["k"]), n=records.Range.of(data["n"]), launches=launches)
