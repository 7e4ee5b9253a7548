"""`estimate` times speculation and the first token from the plans of their own runs."""

from itertools import pairwise

import pytest

from tests.cli.running import run
from tests.cli.test_serving import GLM, Q, data
from tests.needs import REPOSITORY

H100 = ("--hardware", "h100-sxm")


def step_ms(*flags):
    return data("plan", REPOSITORY, *H100, *flags)["runs"][0]["expected_us"] / 1e3


@pytest.mark.parametrize(("sequences", "verify"), [(1, ("--mode", "verify", "--rows", 4)), (2, ("--row-table", "4x2"))])
def test_a_step_is_one_verify_and_a_draft_for_each_token(sequences, verify):
    (row,) = data("estimate", REPOSITORY, *H100, "--concurrency", sequences, "--draft", 3, "--accepted", 2.5)["rows"]
    assert row["step_ms"] == pytest.approx(step_ms(*verify) + 3 * step_ms("--mode", "draft", "--rows", sequences))
    assert row["expected_ms"] == pytest.approx(row["step_ms"] / 2.5)
    assert row["tokens_per_second"] == pytest.approx(sequences * 1e3 / row["expected_ms"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--draft", 1), "--draft needs --accepted"),
        (("--accepted", 1.5), "--accepted needs --draft"),
        (("--draft", 1, "--accepted", 2.1), "from 1 to 2"),
        (("--draft", 1, "--accepted", "nan"), "from 1 to 2"),
        (("--draft", "1000k", "--accepted", 1), "more than the limit"),
        (("--draft", 1, "--accepted", 2, "--checkpoint", "example/dense-70b-fp8"), "has no draft head"),
    ],
)
def test_an_acceptance_is_never_assumed(flags, message):
    status, _, err = run("estimate", "--root", REPOSITORY, *H100, *flags)
    assert (status, message in err) == (2, True), err


def test_only_a_model_with_a_draft_head_is_told_of_the_flags():
    assert "--draft N --accepted A" in run("estimate", "--root", REPOSITORY, *H100).out
    assert "--draft" not in run("estimate", "--root", REPOSITORY, *H100, "--checkpoint", "example/dense-70b-fp8").out


def test_the_first_token_is_one_prefill_whose_head_takes_one_row():
    def head_ms(rows):
        (result,) = data("plan", REPOSITORY, *H100, "--mode", "prefill", "--rows", rows)["runs"]
        return next(each["time_ms"] for each in result["expected"]["groups"] if each["sites"] == ["head.lm_head"])

    rows = data("estimate", REPOSITORY, *H100, "--prompt", "4k", "--output", 100)["rows"]
    assert [row["first_token_ms"] for row in rows] == [pytest.approx(step_ms("--mode", "prefill", "--rows", 4096))] * 3
    assert head_ms(4096) == head_ms(512) == pytest.approx(2 * 4096 * 128256 / 3350e6 / 0.811, rel=0.03)


def test_the_real_prefill_is_not_charged_a_head_for_every_token(corpus):
    flags = "--checkpoint", Q, "--hardware", "gb10"
    (row,) = data("estimate", corpus, *flags, "--concurrency", 1, "--prompt", "4k", "--output", 1)["rows"]
    assert row["first_token_ms"] == pytest.approx(1138 - 424 + 10, rel=0.02)
    assert "head.lm_head" not in data("gaps", corpus, *flags, "--mode", "prefill", "--rows", 4096)[0]["sites"]


def test_glm_is_within_eight_percent_of_its_measured_time(newest):
    flags = "--hardware", "gb10", "--concurrency", 1, "--context", 1643, "--draft", 1, "--accepted", 1.672
    (row,) = data("estimate", newest, "--checkpoint", GLM, *flags)["rows"]
    assert row["expected_ms"] == pytest.approx(19.8, rel=0.08)


def test_a_prompt_that_no_pass_takes_whole_is_served_in_several():
    def row(prompt):
        return data("estimate", REPOSITORY, *H100, "--concurrency", 1, "--prompt", prompt, "--output", 1)["rows"][0]

    one, over, two, three, four = map(row, (4096, 4097, 8192, 12288, 16384))
    assert [each["blockers"] for each in (one, over, two, three, four)] == [[]] * 5
    assert over["first_token_ms"] - one["first_token_ms"] == pytest.approx(
        step_ms("--mode", "prefill_chunk", "--rows", 1), rel=1e-4
    )
    # Each pass attends to one pass more than the one before it.
    second, third, fourth = (b["first_token_ms"] - a["first_token_ms"] for a, b in pairwise((one, two, three, four)))
    assert fourth - third == pytest.approx(third - second) and third > second > one["first_token_ms"]
    assert row("2048k")["first_token_ms"] > 512 * one["first_token_ms"]


def test_a_verify_has_no_tokens_per_second():
    out = run("plan", "--root", REPOSITORY, *H100, "--mode", "verify", "--rows", 2, "--format", "summary").out
    assert next(line for line in out.splitlines() if line.startswith("verify n=2")).split()[4:6] == ["-", "-"]
