"""This module counts the launches and copies that one group of a rule makes in a run."""

from collections import Counter
from typing import NamedTuple

from circuit_ls.formats import row_table
from circuit_ls.formats.records import Rule, Selector
from circuit_ls.planner.fusion.selection import selectors
from circuit_ls.planner.runs import Run


class ServedRun(NamedTuple):
    """This is one run of a row table, with the selector that a `per_run` rule gives it."""

    run: row_table.TableRun
    selector: Selector

    def times(self, word: str | None) -> int:
        k, n, _ = self.run
        return {None: 0, "once": 1, "per_seq": n, "per_row": k * n, "per_seq_row_but_last": (k - 1) * n}[word]


def served_runs(rule: Rule, run: Run) -> list[ServedRun]:
    if not (run.table and rule.runs):
        return []
    pairs = zip(run.table.runs, selectors(rule, run.table), strict=True)
    return [ServedRun(each, selector) for each, selector in pairs if selector]


def times(word: str | None, rows: int) -> int:
    """Returns the number that a rule's `repeat` or `copies` means at this many rows."""
    if word and word.startswith("chunk"):
        return -(-rows // int(word.removeprefix("chunk")))
    return {None: 0, "per_run": 0, "once": 1, "per_row": rows, "per_row_but_last": rows - 1}[word]


def launches(rule: Rule, run: Run) -> int:
    if rule.runs:
        return sum(each.times(launch.times) for each in served_runs(rule, run) for launch in each.selector.launches)
    return (len(rule.kernels) + len(rule.comm)) * times(rule.repeat, run.rows)


def kernel_launches(rule: Rule, run: Run) -> Counter[str]:
    """Returns what `launches` counts, by the name that a profiler gives each kernel."""
    counts = Counter[str]()
    for each in served_runs(rule, run):
        for launch in each.selector.launches:
            counts[launch.kernel.func] += each.times(launch.times)
    for name in () if rule.runs else (*(kernel.func for kernel in rule.kernels), *rule.comm):
        counts[name] += times(rule.repeat, run.rows)
    return counts


def copies(rule: Rule, run: Run) -> int:
    if rule.runs:
        return sum(each.times(each.selector.copies) for each in served_runs(rule, run))
    return times(rule.copies, run.rows) if rule.copies else 0
