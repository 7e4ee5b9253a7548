"""Fits the constants of the expected time to measured runs, and prints the errors that docs/report.md gives.

    python -m tests.bench.fit FOLDER

FOLDER holds `runs.csv` and a folder with the config of each checkpoint that it names. The runs are timed on the
example project's plans, by the code behind `circuit-ls estimate`.
"""

import csv
import math
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from circuit_ls.cli.root_flag import open_project
from circuit_ls.formats.time_constants import FITTED, TimeConstants
from circuit_ls.planner.assessment import Load, Requests, step_work
from circuit_ls.planner.cost.expected import total_us
from circuit_ls.planner.cost.rates import rates_of
from circuit_ls.planner.runs import Run
from tests.needs import REPOSITORY
from tests.planner.deployments import deployed

START = TimeConstants(0.8, 0.7, 0.5, 3.0, 8.0)
BOUNDS = (TimeConstants(0.01, 0.01, 0.01, 0, 0), TimeConstants(1, 1, 1, 100, 100))
# Repeated runs differ by about this much. A larger error counts only linearly, so that outliers do not steer the fit.
NOISE = 0.05


class Measured(NamedTuple):
    row: dict
    device: object
    work: list


class Runs:
    def __init__(self, folder):
        self._project = open_project(REPOSITORY)

        @cache
        def deployment(checkpoint, device, tp):
            return deployed(self._project, str(folder / checkpoint), device).split_over(int(tp))

        self.all = []
        with (folder / "runs.csv").open(newline="", encoding="utf-8-sig") as stream:
            for row in csv.DictReader(stream):
                timed = deployment(row["checkpoint"], row["hardware"], row["tp"])
                load = Load(
                    Run.of_sequences(int(row["concurrency"])), None, Requests(int(row["prompt"]), int(row["output"]))
                )
                self.all.append(Measured(row, timed.device, step_work(timed, load)))

    def by(self, column):
        groups = defaultdict(list)
        for run in self.all:
            groups[run.row[column]].append(run)
        return dict(sorted(groups.items(), key=lambda group: group[0].zfill(8)))

    def errors(self, runs, constants):
        """Expected over measured, less 1."""
        rates = {device: rates_of(self._project, device, constants) for device in {run.device for run in runs}}
        times_us = [max(total_us(works, rates[run.device]) for works in run.work) for run in runs]
        return [time_us / 1e3 / float(run.row["ms_per_token"]) - 1 for run, time_us in zip(runs, times_us, strict=True)]

    def median_error(self, runs, constants):
        return median(map(abs, self.errors(runs, constants)))

    def fit(self, runs):
        from scipy.optimize import least_squares

        def residuals(values):
            return list(map(math.log1p, self.errors(runs, TimeConstants(*map(float, values)))))

        found = least_squares(residuals, START, bounds=BOUNDS, loss="soft_l1", f_scale=NOISE, x_scale=START, ftol=1e-5)
        return TimeConstants(*(float(f"{value:.3g}") for value in found.x))

    def leaving_out(self, checkpoint):
        return self.fit([run for run in self.all if run.row["checkpoint"] != checkpoint])


def main(folder):
    runs = Runs(folder)
    print(f"fitted on all {len(runs.all)} runs: {runs.fit(runs.all)}\nin use: {FITTED}")
    errors = sorted(map(abs, runs.errors(runs.all, FITTED)))
    print(f"its median error is {median(errors):.1%}, and nine in ten are within {errors[len(errors) * 9 // 10]:.1%}\n")
    for checkpoint, own in runs.by("checkpoint").items():
        left_out, in_use = (runs.median_error(own, constants) for constants in (runs.leaving_out(checkpoint), FITTED))
        print(f"{checkpoint}: {len(own)} runs, median error {left_out:.1%} when left out, {in_use:.1%} in use")
    print("\nmedian signed error in use")
    for column in ("hardware", "engine", "tp", "concurrency", "prompt", "output"):
        cells = (f"{value} {median(runs.errors(own, FITTED)):+.0%}" for value, own in runs.by(column).items())
        print(f"  {column}: {', '.join(cells)}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], "runs.csv").is_file():
        sys.exit("usage: python -m tests.bench.fit FOLDER, where FOLDER holds runs.csv")
    main(Path(sys.argv[1]))
