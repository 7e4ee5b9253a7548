"""The expected time against measured serving runs. If a change makes it better, lower the limits."""

import pytest

from circuit_ls.formats.time_constants import FITTED, MEDIAN_ERROR
from tests.bench.fit import Runs

# What docs/report.md states, rounded up.
LEFT_OUT = {
    "Qwen--Qwen3-235B-A22B-FP8": 0.06,
    "meta-llama--Meta-Llama-3.1-8B": 0.055,
    "nvidia--Llama-3.1-70B-Instruct-FP8": 0.075,
}


@pytest.fixture(scope="module")
def runs(shared):
    return Runs(shared / "corpus/late/measured")


def test_the_error_on_the_runs_of_the_fit(runs):
    assert runs.median_error(runs.all, FITTED) == pytest.approx(0.06, abs=0.005)


def test_reports_state_the_error_on_unseen_runs_which_is_no_worse_than_aiconfigurators(shared):
    unseen = Runs(shared / "corpus/validation/measured")
    error = unseen.median_error(unseen.all, FITTED)
    assert error == pytest.approx(MEDIAN_ERROR, abs=0.001)
    assert error <= 0.129


@pytest.mark.parametrize("checkpoint", LEFT_OUT)
def test_a_model_that_the_fit_has_not_seen_is_estimated_well(runs, checkpoint):
    assert runs.median_error(runs.by("checkpoint")[checkpoint], runs.leaving_out(checkpoint)) <= LEFT_OUT[checkpoint]
