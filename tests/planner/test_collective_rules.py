"""Rules with `comm`, `ranks` and `path`, on the ranks of the example's recipe."""

import pytest

from circuit_ls.ide.drafting.rule import draft_rule
from circuit_ls.ide.edits import with_changes
from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.planner.runs import Run
from circuit_ls.project.snapshot import Project
from tests.cli.running import run
from tests.model.example import INSTANCES, RECIPE, edited
from tests.planner.deployments import chosen, verdicts

FUSIONS = "kernels/hopper/common/FUSIONS.toml"
PATTERN = 'pattern = [{ op = "all_reduce" }]'
ONE_SHOT = f'{PATTERN}\npath = "one_shot"\ncomm = [{{ api = "exchange", kernel = "swap", at = 0 }}]'
PARALLEL = '[instance.parallel]\nranks = 2\ndegree = { kv_heads = 2, inter = 2, vocab = 2 }\nwhy = ""\n\n'
ROW_KB = 8  # 4,096 values of BF16


def files(rule=PATTERN, setting=""):
    parallel = edited(INSTANCES, "[instance.policy]", f"{PARALLEL}[instance.policy]")
    return edited(FUSIONS, PATTERN, rule, edited(INSTANCES, "settings = { ", f"settings = {{ {setting}", parallel))


def rank(*arguments):
    project = Project(files(*arguments))
    return chosen(project, RECIPE, "h100-sxm").on_rank(0)


def verdict(deployment, rows=1):
    return verdicts(deployment.plan(Run("multi_seq", rows)))["all_reduce"]


@pytest.mark.parametrize(("test", "outcome"), [("{ eq = 2 }", "chosen"), ("{ min = 3 }", "pattern")])
def test_ranks_tests_the_size_of_the_group(test, outcome):
    found = verdict(rank(PATTERN.replace(" }", f", ranks = {test} }}")))
    assert found.outcome == outcome
    assert outcome == "chosen" or "fails on `ranks`: it wants `min=3`" in found.reason


def test_one_shot_takes_a_payload_up_to_the_limit():
    deployment = rank(ONE_SHOT, f'all_reduce_oneshot_max_kb = "{4 * ROW_KB}", ')
    assert [verdict(deployment, rows).outcome for rows in (4, 5)] == ["chosen", "setting"]
    assert "all_reduce_oneshot_max_kb=32" in verdict(deployment, 5).reason


def test_one_shot_needs_its_setting_only_where_there_is_a_collective():
    assert rank(ONE_SHOT).plan(Run("decode", 1)).missing_settings == (("all_reduce_oneshot_max_kb", ("all_reduce",)),)
    assert verdict(rank(ONE_SHOT)).reason == "its `path` needs the setting `all_reduce_oneshot_max_kb`"


def test_a_collective_call_counts_as_a_launch():
    plain, calling = rank(), rank(ONE_SHOT, 'all_reduce_oneshot_max_kb = "64", ')
    before, after = (each.plan(Run("multi_seq", 1)).launch_count for each in (plain, calling))
    assert after - before == verdict(calling).groups > 0


def test_equal_ranks_are_one_job_for_each_run():
    plans = project_plans(Project(files()))
    jobs = [job for job in plans.jobs if job.rank is not None]
    assert [str(job).partition(" on ")[2] for job in jobs[:1]] == ["h100-sxm, decode n=1, rank 0"]
    assert [verdicts(plans.deployment(job).plan(job.run))["all_reduce"].outcome for job in jobs] == ["chosen"] * len(
        jobs
    )
    assert {job.rank for job in jobs} == {0}


def test_the_command_prints_a_ranks_plan(example_copy):
    assert "has no ranks" in run("plan", "--root", example_copy, "--rank", 0).err
    (example_copy / INSTANCES).write_text(files().read(INSTANCES))
    assert "rule=all_reduce" in run("plan", "--root", example_copy, "--rank", 1).out
    assert run("plan", "--root", example_copy, "--rank", 2)[::2] == (
        2,
        f"circuit-ls: {RECIPE} has no rank 2: its ranks are 0 to 1\n",
    )


def test_a_rule_is_drafted_for_a_collective_that_has_none():
    before = rank(PATTERN.replace(" }", ", ranks = { min = 3 } }"))
    site = min(before.plan(Run("decode", 1)).uncovered_sites)
    draft = draft_rule(before.project, site, "comm::pair_sum", [before.model], "h100-sxm")
    after = chosen(with_changes(before.project, draft.changes), RECIPE, "h100-sxm").on_rank(0)
    assert site.endswith("@all_reduce")
    assert site not in after.plan(Run("decode", 1)).uncovered_sites
