"""This module defines a run, which is a mode with its rows, and a job, which is a run of one model on one device."""

from typing import NamedTuple

from circuit_ls.formats.row_table import RowTable, parse_row_table
from circuit_ls.model.graph import DRAFT, MAIN
from circuit_ls.model.model import ModelRef, Recipe

PREFILL_MODES = ("prefill", "prefill_chunk")
PLANNED_MODES = ("decode", "multi_seq", "verify", "verify_batch", "draft", *PREFILL_MODES)


class Run(NamedTuple):
    mode: str
    rows: int
    table: RowTable | None = None

    @classmethod
    def of_table(cls, table: RowTable) -> "Run":
        return cls("verify_batch", table.rows, table)

    @classmethod
    def of_sequences(cls, count: int) -> "Run":
        """Returns the run that gives one token to each of these sequences."""
        return cls("decode" if count == 1 else "multi_seq", count)

    @property
    def sequences(self) -> int:
        if self.table:
            return sum(run.n for run in self.table.runs)
        return self.rows if self.mode in ("multi_seq", "draft") else 1

    @property
    def section(self) -> str:
        return DRAFT if self.mode == "draft" else MAIN

    def __str__(self) -> str:
        return f"{self.mode} n={self.rows}" + (f" ({self.table})" if self.table else "")


REPORT_RUNS = (Run("decode", 1), Run("multi_seq", 16), Run("multi_seq", 128))


def listed_runs(recipe: Recipe) -> list[Run]:
    """Returns the runs of the recipe's `plans` and `verify_batch`."""
    runs = [Run(mode, rows) for mode in PLANNED_MODES for rows in recipe.plans.get(mode, ())]
    return runs + [Run.of_table(parse_row_table(text)) for text in recipe.verify_batch]


class Job(NamedTuple):
    model: ModelRef
    device: str | None  # With no device, a recipe is planned offline on its own class.
    run: Run
    rank: int | None = None  # With no rank, the whole model is planned on one device.

    def __str__(self) -> str:
        rank = "" if self.rank is None else f", rank {self.rank}"
        return f"{self.model.title} {f'on {self.device}' if self.device else 'offline'}, {self.run}{rank}"
