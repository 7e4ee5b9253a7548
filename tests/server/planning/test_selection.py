"""No typo changes the chosen model or device."""

import pytest

from tests.server.planning.client import DEVICES, FUSIONS, IN_BACKGROUND, fresh_titles
from tests.server.session import Session

CIRCUITS = "kernels/circuits"
INSTANCES = f"{CIRCUITS}/INSTANCES.toml"
CONFIG = f"{CIRCUITS}/configs/example--dense-70b-fp8/config.json"
OVERLAY = "kernels/b200/common/FUSIONS.toml"
RECIPE, DECLARED = "example/dense-8b-speculative", "example/dense-70b-fp8"
SELECTED = {"checkpoint": DECLARED, "hardware": "b200"}

# Each case has what the user selected, a typo, and the id that then counts as missing.
TYPOS = {
    "circuit": ({}, f"{CIRCUITS}/dense.toml", "\ninclude", "\n=include", {}),
    "block": ({}, f"{CIRCUITS}/blocks/decoder.toml", '"silu_mul"', '"silu_mull"', {}),
    "recipe": ({}, INSTANCES, '"hopper/dense-8b/bf16"', "12345.6", {}),
    "recipe id": ({}, INSTANCES, f'"{RECIPE}"', f'"{RECIPE}x"', {"checkpoint": RECIPE}),
    "recipe syntax": ({}, INSTANCES, f'"{RECIPE}"', f'"{RECIPE}', {}),
    "config": (SELECTED, CONFIG, "{", "{,", {}),
    "device id": ({}, DEVICES, 'id = "h100-sxm"', 'id = "h100-sxn"', {"hardware": "h100-sxm"}),
    "selected device id": (SELECTED, DEVICES, 'id = "b200"', 'id = "b20"', {"hardware": "b200"}),
    "device syntax": (SELECTED, DEVICES, 'id = "b200"', 'id = "b200', {}),
    "device figure": ({}, DEVICES, "= 3350", "= x3350", {}),
    "class": ({}, FUSIONS, '"once"', '"onse"', {}),
    "overlay": ({"hardware": "b200"}, OVERLAY, '"once"', '"onse"', {}),
}


@pytest.fixture
def session(example_copy):
    with Session(example_copy, settings=IN_BACKGROUND) as session:
        yield session.open(example_copy / DEVICES)
        assert session.log == ""


def named(result):
    return result["checkpoint"], result["modelTitle"], result["hardware"]


@pytest.mark.parametrize(("selected", "path", "right", "wrong", "missing"), TYPOS.values(), ids=TYPOS)
def test_a_typo_keeps_the_choice(session, example_copy, selected, path, right, wrong, missing):
    file, devices = example_copy / path, example_copy / DEVICES
    if selected:
        session.command("circuit.select", selected)
    before = fresh_titles(session, devices)
    model, formats = (DECLARED, "declared formats") if "checkpoint" in selected else (RECIPE, "recipe")
    choice = model, f"{model} ({formats})", selected.get("hardware", "h100-sxm")

    (session if file == devices else session.open(file)).replace(file, right, wrong)
    targets, report = session.command("circuit.targets"), session.command("circuit.report")
    assert [(named(each), each["missing"]) for each in (targets, report)] == [(choice, missing)] * 2
    assert missing.get("hardware", file.name) in report["failure"]
    during = fresh_titles(session, devices)
    for device in before.keys() & during.keys():
        is_marked = during[device].startswith(f"(outdated) {before[device].split(' · ')[0]}")
        assert is_marked or (device != choice[2] and during[device] == before[device]), during
        assert len(during[device]) <= 100

    session.replace(file, wrong, right)
    assert named(session.command("circuit.report")) == choice
    assert fresh_titles(session, devices) == before


def test_the_lenses_of_other_classes_go_on(session, example_copy):
    session.command("circuit.select", SELECTED)
    before = fresh_titles(session, example_copy / DEVICES)
    session.open(example_copy / OVERLAY).replace(example_copy / OVERLAY, '"once"', '"onse"')
    during = fresh_titles(session, example_copy / DEVICES)
    assert during["b200"].startswith("(outdated) ")
    assert during["h100-sxm"] == before["h100-sxm"]


def test_the_default_is_kept_without_lenses(example_copy):
    with Session(example_copy) as session:
        choice = named(session.command("circuit.report"))
        session.open(example_copy / INSTANCES).replace(example_copy / INSTANCES, '"hopper/dense-8b/bf16"', "5")
        assert named(session.command("circuit.targets")) == choice


def test_a_recipe_that_was_selected_by_its_checkpoint_is_kept(session, example_copy):
    choice = named(session.command("circuit.select", {"checkpoint": "example/moe"}))
    session.open(example_copy / INSTANCES).replace(example_copy / INSTANCES, '"example/moe"', '"example/mow"')
    assert named(session.command("circuit.targets")) == choice


def test_a_newly_selected_model_never_shows_the_figures_of_the_last(session, example_copy):
    fresh_titles(session, example_copy / DEVICES)
    session.open(example_copy / CONFIG).replace(example_copy / CONFIG, "{", "{,")
    session.command("circuit.select", SELECTED)
    assert all(title.startswith("not planned: ") for title in fresh_titles(session, example_copy / DEVICES).values())
