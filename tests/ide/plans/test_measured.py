"""A trace's times in the lenses and hovers of rules, and in the preview."""

import pytest

from circuit_ls.ide.plans.anchors import Anchor
from circuit_ls.ide.plans.planning import plan_stages
from circuit_ls.ide.plans.stages import LONGEST_TITLE
from circuit_ls.planner.choice import choose
from circuit_ls.planner.deployment import deploy
from circuit_ls.report.pages import report_pages
from tests.checking import replaced, text_of, with_texts
from tests.ide.plans.planned import FUSIONS, TRACE
from tests.needs import REPOSITORY

GEMV = Anchor(FUSIONS, "rule", "linear_gemv")


def chosen(texts, root=REPOSITORY, **target):
    project = with_texts(texts, root)
    return next(plan_stages(project, lambda: choose(project, **target)))


def page(texts, context=None):
    project = with_texts(texts, REPOSITORY)
    return report_pages(deploy(project, *choose(project)), context=context, html=True).html


def other_trace(label, context):
    return {TRACE.replace("illustrative", label): text_of(TRACE, REPOSITORY).replace("= 4096", f"= {context}")}


def test_a_rule_has_its_measured_time_beside_the_expected_one():
    stage = chosen({})
    assert stage.titles[GEMV] == "6.40 ms measured, 5.97 ms expected (illustrative)"
    assert TRACE in stage.notes[GEMV] and "| 1.92 ms | 1.52 ms | 1.12 ms |" in stage.notes[GEMV]
    assert "with 1 other rule" in stage.titles[Anchor(FUSIONS, "rule", "rms_norm")]
    assert "ffn [down]: 1.92 ms measured, 1.52 ms expected" in page({})


def test_another_device_or_model_has_none():
    for target in ({"hardware": "h200-sxm"}, {"checkpoint": "example/dense-70b-fp8"}):
        assert not any("ms measured" in title for title in chosen({}, **target).titles.values())


def test_the_nearest_trace_is_taken_and_named():
    texts = {TRACE: None} | other_trace("short", 3000) | other_trace("long", 30000)
    assert chosen(texts).titles[GEMV].endswith("(short)")
    assert "--short.toml" in page(texts) and "--long.toml" in page(texts, 20000)


def test_a_group_whose_kernels_have_changed_has_no_measured_time():
    texts = replaced(TRACE, 'kernel = "gemv_bf16"\nsite = "ffn.down"', 'kernel = "old"\nsite = "ffn.down"', REPOSITORY)
    stage = chosen(texts)
    assert "measured" not in stage.titles[GEMV] and "Other kernels ran" in stage.notes[GEMV]
    assert "measured" in stage.titles[Anchor(FUSIONS, "rule", "head_gemv")]
    assert "ffn [down]: " not in page(texts) and "ffn [gate_up]: " in page(texts)


@pytest.mark.parametrize(
    ("old", "new"),
    [("steps = 100", "steps = "), ('"decode n=1"', '"decode"'), ("[plan]", "[plan]\ndims = { hidden = 8 }")],
)
def test_an_unusable_trace_changes_no_lens(old, new):
    texts = replaced(TRACE, old, new, REPOSITORY)
    assert chosen(texts) == chosen({TRACE: None})
    assert "ms measured" not in page(texts)


def test_the_engine_s_trace(newest):
    stage = chosen({}, newest, checkpoint="glm-5.3/glm-5.3-flash-nvfp4-tp3-512k", hardware="gb10")
    titles = {anchor.name: title for anchor, title in stage.titles.items() if "s measured, " in title}
    assert titles["glm_w8a8_dsa_mb1_ku8"] == "3.12 ms measured, 1.50 ms expected (t4c-p1k)"
    assert titles["glm_screen_head_k2"].startswith("≥ 894.1 µs measured")
    assert max(map(len, titles.values())) <= LONGEST_TITLE
