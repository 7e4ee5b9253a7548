"""Only a change to what the plans read starts planning, and every such change does."""

import json
import time

import pytest

from tests.history import edit_entry
from tests.server.planning.client import (
    CHANGED,
    FUSIONS,
    IN_BACKGROUND,
    REFRESH,
    edit,
    fresh_titles,
    settled,
    titles,
    titles_once,
    with_sources,
)
from tests.server.session import Session, codes

DEMOTION = "add_norm_fused", "priority = 50", "priority = 1"


def started(root, opened=FUSIONS):
    session = Session(root, settings=IN_BACKGROUND, options={"projectChanged": True})
    session.open(root / opened).command("circuit.report", {"show": False})
    return settled(session, root / FUSIONS)


def is_demoted(found):
    return found["add_norm_fused"].startswith("no plan uses it")


def append(file, text):
    with file.open("a") as stream:
        stream.write(text)


def test_saves_that_no_plan_reads_start_nothing(example_copy):
    source, cited = with_sources(example_copy), example_copy / "crates/engine/norm.rs"
    cited.parent.mkdir(parents=True)
    cited.write_text("fn norm() {}\n")
    edit_entry(example_copy / FUSIONS, "argmax", 'cite = "', 'cite = "crates/engine/norm.rs:2 ')
    with started(example_copy) as session:
        assert codes(session.shown(example_copy / FUSIONS)) == ["cite-unresolved"]
        before, told = titles(session, example_copy / FUSIONS), (session.sent(REFRESH), session.sent(CHANGED))
        append(cited, "fn more() {}\n")
        session.wait_for(example_copy / FUSIONS, lambda found: not found)
        append(source, "// a remark\n")
        (example_copy / "kernels/DEVICES.toml").write_bytes((example_copy / "kernels/DEVICES.toml").read_bytes())
        (source.parent / "notes.md").write_text("notes")
        for _ in range(4):
            append(example_copy / "kernels/build.log", "line\n")
            time.sleep(0.3)
            assert titles(session, example_copy / FUSIONS) == before
        settled(session, example_copy / FUSIONS)
        assert (session.sent(REFRESH), session.sent(CHANGED)) == told
        assert session.log == ""


def test_a_kernel_that_leaves_its_source_reaches_the_lenses_and_the_preview(example_copy):
    source = with_sources(example_copy)
    with started(example_copy) as session:
        assert not is_demoted(titles(session, example_copy / FUSIONS))
        source.write_text(source.read_text().replace("add_rms_norm", "other"))
        titles_once(session, example_copy / FUSIONS, is_demoted)
        assert session.sent(CHANGED)


def test_a_new_model_reaches_the_lenses(example_copy):
    configs = example_copy / "kernels/circuits/configs"
    with started(example_copy) as session:
        before = titles(session, example_copy / FUSIONS)["argmax"]
        (configs / "example--more").mkdir()
        (configs / "example--more/config.json").write_bytes((configs / "example--dense-8b/config.json").read_bytes())
        titles_once(session, example_copy / FUSIONS, lambda found: found["argmax"] != before)


@pytest.mark.parametrize("named_by", ["folder", "link in the root", "id in the cache"])
def test_a_checkpoint_outside_the_root_reaches_the_lenses_and_the_preview(
    example_copy, tmp_path, monkeypatch, named_by
):
    cached = tmp_path / "hub/models--me--mine"
    folder, rules = cached / "snapshots/abc", example_copy / FUSIONS
    folder.mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("abc")
    (example_copy / "mine").symlink_to(folder)
    monkeypatch.setenv("HF_HUB_CACHE", str(cached.parent))
    config = json.loads((example_copy / "kernels/circuits/configs/example--dense-8b/config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config))
    checkpoint = {"folder": str(folder), "link in the root": "mine", "id in the cache": "me/mine"}[named_by]
    with started(example_copy) as session:
        default = titles(session, rules)
        session.command("circuit.select", {"checkpoint": checkpoint})
        first = titles_once(session, rules, lambda found: found != default)
        told = len(session.sent(CHANGED))
        (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
        titles_once(session, rules, lambda found: found != first)
        assert len(session.sent(CHANGED)) > told
        (folder / "config.json").unlink()
        titles_once(session, rules, lambda found: found["rms_norm"].startswith("no report: "))
        assert list(session.command("circuit.targets")["missing"]) == ["checkpoint"]
        (folder / "config.json").write_text(json.dumps(config))
        titles_once(session, rules, lambda found: found == first)
        assert session.log == ""


@pytest.fixture(params=["shared/FUSIONS.toml", "shared/rules.toml", "folder", "chain"])
def target(request, example_copy):
    """Makes the rules a link, and gives the file at its end."""
    fusions, shared = example_copy / FUSIONS, example_copy / "shared"
    if request.param == "folder":
        fusions.parent.rename(shared)
        fusions.parent.symlink_to("../../shared")
        return shared / fusions.name
    shared.mkdir()
    end = link = fusions.rename(shared / "rules.toml" if request.param == "chain" else example_copy / request.param)
    if request.param == "chain":
        (link := example_copy / "step.toml").symlink_to("shared/rules.toml")
    fusions.symlink_to(link)
    return end


def test_edits_to_the_target_of_a_link_are_noticed(example_copy, target):
    fusions = example_copy / FUSIONS
    with started(example_copy, "kernels/DEVICES.toml") as session:
        clean = target.read_text()
        edit_entry(target, *DEMOTION)
        titles_once(session, fusions, is_demoted)
        edit(session.open(target, clean), target, "argmax", '"once"', '"onse"')
        # The demoted rule's finding stays until the plans catch up.
        assert codes(session.current(target)) in (["rule-bad-repeat"], ["rule-bad-repeat", "rule-unused"])
        session.replace(target, '"onse"', '"once"')
        assert not is_demoted(fresh_titles(session, target))
        assert "add_norm_fused" in session.command("circuit.report", {"show": False})["markdown"]


def test_a_link_that_is_pointed_elsewhere_is_followed(example_copy):
    fusions, other = example_copy / FUSIONS, example_copy / "other/rules.toml"
    other.parent.mkdir()
    other.write_bytes(fusions.read_bytes())
    with started(example_copy, "kernels/DEVICES.toml") as session:
        (example_copy / "link").symlink_to(other)
        (example_copy / "link").replace(fusions)
        settled(session, fusions)
        edit_entry(other, *DEMOTION)
        titles_once(session, fusions, is_demoted)


def test_a_table_that_the_engine_ignores_leaves_the_lenses_working(example_copy):
    append(example_copy / "kernels/hopper/HARDWARE.toml", '\n[rule]\nowner = "kernels"\n')
    with started(example_copy) as session:
        assert "chosen in" in titles(session, example_copy / FUSIONS)["add_norm_fused"]
        assert session.log == ""
