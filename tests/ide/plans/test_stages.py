"""What the stages of planning say of the example project and of the real one."""

import re

from circuit_ls.ide.plans.anchors import Anchor
from circuit_ls.ide.plans.stages import hover_note, lens_title
from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.planner.compare.why import RuleUses
from circuit_ls.planner.report import costed_plan
from circuit_ls.planner.runs import REPORT_RUNS
from tests.ide.plans.planned import DEVICES, FAMILIES, FUSIONS, OVERLAY, TRACE, edited, findings, planned
from tests.planner.deployments import chosen, chosen_report

REAL_FUSIONS = "kernels/gb10/common/FUSIONS.toml"


def test_the_chosen_model_comes_first_and_the_example_is_clean():
    _, stages = planned({})
    assert list(stages) == ["chosen", "devices", "all", "golden"]
    assert stages["all"].findings == stages["golden"].findings == ()


def test_a_device_that_gives_no_number_is_one_finding_and_leaves_the_rest():
    texts = edited(DEVICES, "gb10", "= 273", "= 1e-40")
    assert [each[:2] for each in findings(texts)] == [("plan-failed", '"gb10"')]
    _, stages = planned(texts)
    assert "cannot be planned" in stages["devices"].titles[Anchor(DEVICES, "device", "gb10")]
    assert stages["all"].titles[Anchor(FUSIONS, "rule", "argmax")].endswith(" · 33 plans cannot be planned")


def test_an_error_in_one_class_leaves_the_lenses_of_the_others():
    _, stages = planned(edited(OVERLAY, "head_gemm", '"once"', '"onse"') | {TRACE: None})
    assert re.match(
        r".* of the step · chosen in \d+ of \d+ plans · \d+ plans cannot be planned", rule_lens("argmax", stages)
    )
    assert {anchor.path for anchor in stages["all"].titles} == {FUSIONS}
    assert "b200" not in {anchor.name for anchor in stages["devices"].titles} >= {"h100-sxm", "gb10"}
    assert (stages["all"].why_unplanned, stages["all"].findings) == ("the registries have errors", ())


def rule_lens(rule, stages):
    return lens_title(Anchor(FUSIONS, "rule", rule), stages)


def rule_note(rule, stages):
    return hover_note(Anchor(FUSIONS, "rule", rule), stages)


def test_a_saving_is_the_time_without_the_rule_and_a_lost_rule_is_none():
    def expected_us(project):
        return costed_plan(chosen(project), REPORT_RUNS[0]).expected.time_us

    project, stages = planned({})
    saved = expected_us(planned(edited(FUSIONS, "add_norm_fused", "priority = 50", "priority = 1"))[0]) - expected_us(
        project
    )
    assert "which is rough" in rule_note("add_norm_fused", stages)
    assert f"it saves an expected {saved:.1f} µs a step" in hover_note(
        Anchor(FUSIONS, "rule", "add_norm_fused"), stages
    )
    assert "without it no rule covers `head.argmax`" in rule_note("argmax", stages)


def test_a_rule_that_slows_the_step_says_so():
    kernel = '{ module = "norm", func = "add_rms_norm" }'
    _, stages = planned(edited(FUSIONS, "add_norm_fused", kernel, ", ".join([kernel] * 4)))
    assert "it costs an expected" in rule_note("add_norm_fused", stages)


def test_a_prefill_rule_is_judged_on_the_prefill_plans():
    _, stages = planned(
        edited(FUSIONS, "argmax", '"decode", "multi_seq", "verify", "verify_batch", "draft"', '"prefill"')
    )
    assert re.fullmatch(r"1 group in prefill · chosen in \d+ of \d+ plans", rule_lens("argmax", stages))


def test_titles_tell_levers_and_replaced_definitions():
    _, stages = planned({})
    titles = {anchor.name: title for anchor, title in stages["all"].titles.items() if anchor.path == FUSIONS}
    assert titles["silu_mul_fast"].startswith("no plan uses it: it needs the lever fast_silu")
    own = [
        int(title.split(", ")[1].split()[0]) for key, title in stages["all"].titles.items() if key.name == "head_gemm"
    ]
    assert titles["head_gemm"].startswith(f"chosen in {sum(own)} of")


def test_a_family_has_the_share_that_the_report_gives_it():
    project, stages = planned({})
    step = chosen_report(project).runs[0]
    family = step.gaps[0].family
    sites = {row.site for row in step.gaps if row.family == family}
    share = sum(each.time_us for each in step.expected.groups if sites & set(each.sites)) / step.expected.time_us
    title = stages["chosen"].titles[Anchor(FAMILIES, "family", family)]
    assert title.startswith(f"{100 * share:.1f}% of the step")
    assert "measured" in title.split(" · ")[1]


def test_for_every_real_rule_the_lens_and_why_agree_with_the_plans(corpus):
    project, stages = planned({}, corpus)
    plans = project_plans(project)
    jobs = plans.jobs
    results = [plans.deployment(job).plan(job.run) for job in jobs]
    used = [{rule for each in plan.with_arms for rule in each.rules} for plan in results]
    uses = RuleUses((job, plans.class_of(job), plan) for job, plan in zip(jobs, results, strict=True))
    assert len(stages["all"].titles) > 170
    for anchor, title in stages["all"].titles.items():
        count = sum(anchor.name in rules for rules in used)
        why = uses.of(anchor.name).summary
        expected = f"chosen in {count} of {len(jobs)} plans" if count else "no plan uses it: "
        assert title.startswith(expected), anchor
        assert why.startswith(expected), anchor
    for rule, groups in next(
        plan for job, plan in zip(jobs, results, strict=True) if job.run.rows == 1
    ).grouping.counts.items():
        notes = [note for anchor, note in stages["chosen"].notes.items() if anchor[1:] == ("rule", rule)]
        assert all(f"its {groups} group" in note for note in notes)
    anchors = {anchor for stage in stages.values() for anchor in stage.titles}
    assert max(len(lens_title(anchor, stages) + " (updating…)") for anchor in anchors) <= 100


def test_a_real_edit_fuses_only_the_plans_that_it_can_reach(corpus, fusing):
    def fusings(entry, old, new):
        before = fusing.count
        planned(edited(REAL_FUSIONS, entry, old, new, corpus), corpus)
        return fusing.count - before

    planned({}, corpus)
    assert fusings("cross_layer_add_norm", "repeat", "# a remark\nrepeat") == 0
    assert fusings("cross_layer_add_norm", 'cite = "', 'cite = "also ') == 0
    assert 0 < fusings("ffn_residual_add_per_row_gdn_k2k3", "priority = ", "priority = 1") < 40
