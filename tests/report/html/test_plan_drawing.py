"""The kinds of layer in a plan, and their drawing as a browser shows it."""

import pytest

from circuit_ls.cli.root_flag import open_project
from circuit_ls.planner.runs import Run
from circuit_ls.report.html.lanes import assign_lanes
from circuit_ls.report.layer_kinds import plan_by_layer
from circuit_ls.report.pages import report_pages
from tests import needs
from tests.planner.deployments import chosen

GLM = "glm-5.3/glm-5.3-flash-nvfp4-tp3-512k"
RUN = Run.of_sequences(16)

# This gives the text of each frame, with the names of the nodes that lie inside it.
FRAMES = """fold => [...fold.querySelectorAll(".group")].map(group => {
    const frame = group.querySelector("rect").getBoundingClientRect();
    const inside = ({ top, bottom }) => top > frame.top && bottom < frame.bottom;
    const nodes = [...fold.querySelectorAll(".node")].filter(node => inside(node.getBoundingClientRect()));
    return [group.querySelector(".rule").textContent, nodes.map(node => node.querySelector("text").textContent)];
})"""
# This gives the names of the nodes at which each arrow starts and ends.
ARROWS = """fold => [...fold.querySelectorAll(".edges path")].map(path => [0, path.getTotalLength()].map(length => {
    const { y } = path.getPointAtLength(length);
    const touches = box => y >= box.y - 6 && y <= box.y + box.height;
    return [...fold.querySelectorAll(".node")].find(node => touches(node.getBBox()))?.querySelector("text").textContent;
}))"""
CUT_OFF = """section => [
    ...[...section.querySelectorAll(".rule, .cost > span, .scroll")].filter(one => one.scrollWidth > one.clientWidth),
    ...[...section.querySelectorAll(".op")].filter(op => {
        return op.previousSibling.getBoundingClientRect().right > op.getBoundingClientRect().left;
    }),
].map(each => each.textContent)"""


def deployment_of(root, *names):
    return chosen(open_project(root), *names)


@pytest.mark.parametrize("model", ["example/dense-8b-speculative", "example/dense-70b-fp8"])
def test_the_kinds_hold_every_layer_once_and_add_up_to_the_step(model):
    deployment = deployment_of(needs.REPOSITORY, model, "h100-sxm")
    kinds = plan_by_layer(deployment, RUN, 8192).kinds
    assert sorted(layer for kind in kinds for layer in kind.layers) == list(range(len(deployment.graph.layer_kinds)))
    step_us = deployment.cost(deployment.plan(RUN), 8192).expected.time_us
    assert sum(kind.time_us * (len(kind.layers) or 1) for kind in kinds) == pytest.approx(step_us)
    assert sum(kind.share for kind in kinds) == pytest.approx(1)


def test_a_span_within_another_takes_the_inner_lane_and_a_free_lane_is_used_again():
    assert assign_lanes({0: 9, 1: 4, 2: 6, 6: 8}) == {1: 0, 6: 0, 2: 1, 0: 2}


def test_frames_hold_their_nodes_and_a_site_with_no_rule_is_marked(page):
    page.set_content(report_pages(deployment_of(needs.REPOSITORY, "example/dense-70b-fp8"), html=True).html)
    layer = page.locator("#layers details[open]")
    assert "78 layers" in layer.locator("summary").inner_text()
    frames = layer.evaluate(FRAMES)
    assert frames[0] == frames[-1] == ["add_norm_fused", ["add", "input_norm"]]
    assert ["rope_cache_fused", ["rope", "kv_write"]] in frames
    assert layer.locator(".neighbour > text:first-of-type").all_text_contents() == ["add", "input_norm"]
    assert layer.locator(".group.red .rule").all_text_contents() == ["no rule for attn.attend"]
    readers = [reader for writer, reader in layer.evaluate(ARROWS) if writer == "v"]
    assert readers == ["kv_write", "attend"]


def test_the_layers_of_glm_are_those_of_rank_0_and_fit_half_a_screen(page, newest):
    page.set_viewport_size({"width": 540, "height": 800})
    page.set_content(report_pages(deployment_of(newest, GLM, "gb10"), html=True).html)
    assert page.locator("#layers h2").inner_text() == "The plan at C=16, on rank 0"
    assert page.locator("#layers summary b").all_inner_texts() == [
        "embed",
        "kda + mlp",
        "dsa + moe",
        "kda + moe",
        "head",
    ]
    assert ["glm_ar_fused_post", ["o@all_reduce", "post"]] in page.locator("#layers details[open]").evaluate(FRAMES)
    page.locator("#layers details").evaluate_all("all => all.forEach(fold => fold.open = true)")
    assert page.locator("#layers").evaluate(CUT_OFF) == []
