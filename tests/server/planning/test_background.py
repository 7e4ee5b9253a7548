"""Lenses, hover notes and plan diagnostics, against a real server process."""

import re

import pytest

from tests.history import edit_entry
from tests.server.planning.client import (
    DEVICES,
    FUSIONS,
    IN_BACKGROUND,
    REFRESH,
    edit,
    eventually,
    fresh_titles,
    is_idle,
    lenses,
    titles,
    workers,
)
from tests.server.session import Session, codes

MISFIT = 'op = "final_norm"', 'op = "final_norm", input = "f32"'


@pytest.fixture
def fusions(example_copy):
    return example_copy / FUSIONS


@pytest.fixture
def session(example_copy, fusions):
    with Session(example_copy, settings=IN_BACKGROUND) as session:
        fresh_titles(session.open(fusions), fusions)
        yield session
        assert session.log == ""


def test_a_count_says_when_it_is_not_fresh_and_then_follows_the_edit(session, fusions):
    before = titles(session, fusions)["add_norm_fused"]
    assert re.match(r".*(µs|ms).* · chosen in 184 of 200 plans", before)
    edit(session, fusions, "add_norm_fused", "priority = 50", "priority = 1")
    assert titles(session, fusions)["add_norm_fused"] == f"(updating…) {before}"
    assert "**Plans** (updating…)" in session.at("hover", fusions, '"add_norm_fused"')["contents"]["value"]
    assert fresh_titles(session, fusions)["add_norm_fused"].startswith("no plan uses it: residual_add takes")
    assert "by priority 10 over 1" in session.at("hover", fusions, '"add_norm_fused"')["contents"]["value"]


def test_comments_and_citations_start_no_planning_and_no_messages(session, fusions, example_copy):
    circuit, before = example_copy / "kernels/circuits/dense.toml", titles(session, fusions)
    eventually(lambda: is_idle(workers(session)))
    refreshes = len(session.sent(REFRESH))
    edit(session, fusions, "argmax", "repeat", "# a remark\n\nrepeat")
    edit(session, fusions, "argmax", 'cite = "', 'cite = "also ')
    session.open(circuit).edit(circuit, 0, 0, "# a remark\n")
    assert titles(session, fusions) == before
    session.settle(1)
    assert len(session.sent(REFRESH)) == refreshes


def test_errors_mark_the_counts_as_outdated_until_they_are_mended(session, fusions):
    before = titles(session, fusions)
    edit(session, fusions, "argmax", '"once"', '"onse"')
    kept, reason = fresh_titles(session, fusions)["rms_norm"].rsplit(" · ", 1)
    assert f"(outdated) {before['rms_norm']}".startswith(kept) and reason == "the registries have errors"
    session.replace(fusions, '"onse"', '"once"')
    assert titles(session, fusions)["rms_norm"].startswith("(updating…)")
    assert fresh_titles(session, fusions) == before


def test_a_device_lens_is_of_the_selected_model_and_opens_its_report(session, example_copy):
    devices = example_copy / DEVICES
    session.open(devices).command("circuit.select", {"checkpoint": "example/dense-70b-fp8"})
    title, lens = fresh_titles(session, devices)["b200"], lenses(session, devices)["b200"]
    report = session.command(lens["command"], *lens["arguments"])
    assert (report["checkpoint"], report["hardware"]) == ("example/dense-70b-fp8", "b200")
    assert "The engine refuses it: no rule covers `attn.attend`." in report["markdown"]
    assert re.fullmatch(r"refused: no rule · could reach [\d.]+ tok/s for one user · \d+ sequences of 4k fit", title)


def test_a_plan_finding_stays_on_its_rule_and_is_sent_once(session, fusions):
    edit(session, fusions, "final_norm", *MISFIT)
    assert "plan-rule-refused" not in codes(session.current(fusions))
    session.wait_for(fusions, lambda found: codes(found) == ["plan-rule-refused"])
    session.edit(fusions, 0, 0, "# above\n").edit(fusions, *[len(session.texts[fusions.as_uri()])] * 2, "# below\n")
    (finding,) = session.current(fusions)
    assert (session.text_in(fusions, finding["range"]), finding["severity"]) == ('"final_norm"', 2)
    edit(session, fusions, "argmax", "priority = 10", "priority = 11")
    session.current(fusions)
    published = len(session.sent("textDocument/publishDiagnostics"))
    fresh_titles(session, fusions)
    session.settle()
    assert len(session.sent("textDocument/publishDiagnostics")) == published
    session.replace(fusions, *reversed(MISFIT))
    session.wait_for(fusions, lambda found: not found)


def test_a_closed_file_is_followed_and_switching_off_clears_everything(session, fusions):
    session.close(fusions)
    edit_entry(fusions, "final_norm", *MISFIT)
    session.wait_for(fusions, lambda found: codes(found) == ["plan-rule-refused"])
    session.settings["backgroundPlanning"] = False
    session.notify("workspace/didChangeConfiguration", {"settings": None})
    session.wait_for(fusions, lambda found: not found)
    assert titles(session, fusions) == {}


def test_a_killed_background_worker_is_replaced(session, fusions):
    edit(session, fusions, "add_norm_fused", "priority = 50", "priority = 1")
    for worker in workers(session):
        worker.kill()
    assert fresh_titles(session, fusions)["add_norm_fused"].startswith("no plan uses it")


def test_switched_off_it_starts_no_process(example_copy, fusions):
    with Session(example_copy) as session:
        session.open(fusions).settle(1)
        assert (titles(session, fusions), workers(session)) == ({}, [])


def test_on_the_real_rules_a_lens_changes_without_a_save(corpus):
    fusions = corpus / "kernels/gb10/common/FUSIONS.toml"
    with Session(corpus, settings=IN_BACKGROUND) as session:
        assert fresh_titles(session.open(fusions), fusions)["cross_layer_add_norm"].endswith("in 1096 of 1620 plans")
        edit(session, fusions, "cross_layer_add_norm", "priority = 100", "priority = 1")
        title = fresh_titles(session, fusions)["cross_layer_add_norm"]
        assert title.startswith("no plan uses it")
        assert "ffn_residual_add" in title


def test_a_device_s_hover_has_the_chosen_model_s_plans(example_copy):
    devices = example_copy / DEVICES
    with Session(example_copy, settings=IN_BACKGROUND) as session:

        def note():
            fresh_titles(session, devices)
            return session.at("hover", devices, 'id = "h200-sxm"', 7)["contents"]["value"].partition("**Plans** ")[2]

        session.open(devices)
        fresh = note()
        assert fresh.startswith("example/dense-8b-speculative (recipe) on ") and "h200-sxm" in fresh
        assert "tok/s" in fresh
        session.replace(devices, "= 4800", "= [4800]")
        assert note() == f"(outdated) {fresh}"
        session.replace(devices, "= [4800]", "= 2400")
        assert note() != fresh and not note().startswith("(")
