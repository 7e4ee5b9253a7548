"""Every model of a real checkout, on every device and in every mode."""

import pytest

from circuit_ls.formats.row_table import parse_row_table
from circuit_ls.formats.vocabulary import DERIVED_SETTINGS
from circuit_ls.model.catalog import list_models
from circuit_ls.planner import shapes
from circuit_ls.planner.compare.plan_set import golden_plans, project_plans
from circuit_ls.planner.compare.why import RuleUses
from circuit_ls.planner.fusion.verdicts import verdict
from circuit_ls.planner.report import costed_plan
from circuit_ls.planner.runs import PREFILL_MODES, Job, Run
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.report.plan_text import plan_text
from tests.needs import CORPUS
from tests.planner.deployments import deployed, verdicts

OTHER_RUNS = (Run("verify", 3), Run("draft", 2), Run.of_table(parse_row_table("uncarried: 4x3 2x1!")))


@pytest.fixture(scope="module")
def project(corpus):
    return Project(DiskFiles(corpus))


def test_runs_of_every_kind_give_each_node_one_group_and_its_share_of_the_time(project):
    plans = project_plans(project)
    jobs = plans.jobs
    prefill = [job for job in jobs if job.run.mode in PREFILL_MODES]
    assert (len(jobs) - len(prefill), len(prefill), plans.unloaded) == (1560, 60, {})
    others = [Job(model, device, run) for model, device in dict.fromkeys(job[:2] for job in jobs) for run in OTHER_RUNS]
    for job in (*jobs[::7], *others[::2]):
        if nodes := plans.models[job.model].graph.section(job.run.section):
            costed = costed_plan(plans.deployment(job), job.run)
            assert sum(row.nodes for row in costed.gaps) == len(nodes)
            assert sum(node.cost.time_us for node in costed.roofline.nodes) / costed.roofline.time_us == pytest.approx(
                1
            )


def test_verdicts_agree_with_the_plans(project):
    plans = project_plans(project, None, ["gb10", "h100-sxm"])
    for plan in dict.fromkeys(plans.deployment(job).plan(job.run) for job in plans.jobs):
        used, by_rule = {rule for each in plan.with_arms for rule in each.rules}, verdicts(plan)
        assert {rule for rule, verdict in by_rule.items() if verdict.groups} == used & by_rule.keys()
        assert all(verdict.reason for verdict in by_rule.values() if not verdict.groups)


def test_judging_once_for_plans_that_are_alike_changes_nothing(project):
    plans = project_plans(project, None, ["gb10", "h100-sxm"])
    made = {job: plans.deployment(job).plan(job.run) for job in plans.jobs}
    uses = RuleUses((job, plans.class_of(job), plan) for job, plan in made.items())
    for rule in project.rule_set("gb10").rules[::5]:
        use = uses.of(rule.id)
        together = {job: stop.reason for stop in use.stops for job in stop.jobs}
        together |= {job: each.reason for job, each in use.chosen}
        known = {job: plan.selection.by_id.get(rule.id) for job, plan in made.items()}
        assert together.keys() == made.keys()
        assert all(together[job] == verdict(own, made[job]).reason for job, own in known.items() if own)


def test_every_golden_run_plans_offline_as_on_its_own_class(project):
    golden = golden_plans(project)
    for job in (job for job in golden.jobs if job.run.mode not in PREFILL_MODES):
        on_device = deployed(project, job.model.id, "gb10").plan(job.run)
        assert golden.deployment(job).plan(job.run).digest == on_device.digest


def test_the_checks_know_every_setting_that_is_derived(project):
    for ref in (ref for ref in list_models(project) if ref.precision == "declared"):
        settings = deployed(project, ref.id, "gb10", "declared").settings
        assert settings.keys() == DERIVED_SETTINGS.keys()
        assert all(value in DERIVED_SETTINGS[key] for key, value in settings.items())


def test_working_once_for_nodes_that_are_alike_changes_nothing(project, monkeypatch):
    def outcomes(plans):
        for job in [job for job in plans.jobs if job.run.rows == 16 and job.device][1::2]:
            costed = costed_plan(plans.deployment(job), job.run)
            yield plan_text(plans.deployment(job), costed.plan), costed.audit, costed.gaps, costed.roofline.loops

    expected = list(outcomes(project_plans(project, None, ["h100-sxm"])))
    monkeypatch.setattr(shapes, "_traits", lambda node: (id(node),))
    # A fresh project has fresh graphs, and so no cached shapes.
    assert list(outcomes(project_plans(Project(DiskFiles(CORPUS)), None, ["h100-sxm"]))) == expected
