"""A model stays the same object while its files keep their meaning, and an edit rebuilds only what it touches."""

import pytest

from circuit_ls.errors import RefusedError
from circuit_ls.model import checks
from circuit_ls.model.loading import load_model
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from tests.model.example import (
    CIRCUIT,
    CONFIG,
    DECLARED,
    EXAMPLE,
    INSTANCES,
    LIBRARY,
    MAP,
    RECIPE,
    TABLE,
    circuit_findings,
    edited,
    first_recipe,
    place_of,
)

MOVES = [
    *((path, "schema = 1", "# A comment.\n\nschema = 1") for path in (CIRCUIT, LIBRARY, MAP, TABLE, INSTANCES)),
    (LIBRARY, 'op = "rope"', "op  =  'rope' # turns"),
    (CONFIG, "{", "\n{"),
]


def models(project):
    return load_model(project, RECIPE), load_model(project, DECLARED, "declared")


@pytest.fixture
def builds(monkeypatch):
    """The circuits that the checks build."""
    built, build = [], checks.build_graph

    def counting(blueprint, **options):
        built.append(blueprint.circuit.keys["arch"])
        return build(blueprint, **options)

    monkeypatch.setattr(checks, "build_graph", counting)
    return built


@pytest.mark.parametrize(
    "edit",
    [
        *MOVES,
        (INSTANCES, "[[instance]]", first_recipe().replace(RECIPE, "new").replace("true", "false") + "[[instance]]"),
        (LIBRARY, "[block.attn]", "[block.spare]\nnode = []\n[block.attn]"),
    ],
)
@pytest.mark.parametrize("branches", [False, True])
def test_an_edit_that_means_nothing_to_a_model_keeps_it(edit, branches):
    project = Project(EXAMPLE)
    before = models(project)
    after = models(Project(edited(*edit), project.branch() if branches else project))
    assert [id(model) for model in after] == [id(model) for model in before]


def test_a_setting_changes_the_model_and_a_dim_its_graph():
    project = Project(EXAMPLE)
    before = load_model(project, RECIPE)
    project = Project(edited(INSTANCES, 'silu = "off"', 'silu = "on"'), project)
    after = load_model(project, RECIPE)
    assert (after.settings["decode_split_silu"], after.graph is before.graph) == ("on", True)
    project = Project(edited(INSTANCES, "hidden = 4096", "hidden = 2048"), project)
    assert load_model(project, RECIPE).graph.dims["hidden"] == 2048


def test_1_and_true_differ_in_meaning():
    def requiring(value):
        config = edited(CONFIG, "{", '{"flag": 1,')
        return edited(MAP, "[keys]", f"[keys]\nflag = {{ require = {value} }}", config)

    project = Project(requiring("1"))
    models(project)
    with pytest.raises(RefusedError, match="requires true"):
        models(Project(requiring("true"), project))


@pytest.mark.parametrize("edit", MOVES)
def test_checks_build_nothing_after_a_comment(edit, builds):
    project = Project(EXAMPLE)
    circuit_findings(project)
    assert builds
    builds.clear()
    assert (circuit_findings(Project(edited(*edit), project)), builds) == ((), [])


def test_checks_build_only_the_models_that_have_the_edited_block(builds):
    project = Project(EXAMPLE)
    circuit_findings(project)
    builds.clear()
    circuit_findings(Project(edited(CIRCUIT, 'id = "join"', 'id = "both"'), project))
    assert set(builds) == {"dense"}


def test_a_fault_moves_with_its_line():
    broken = edited(LIBRARY, '"n x inter"', '"n x itner"')
    moved = MemoryFiles({LIBRARY: "\n\n" + broken.read(LIBRARY)}, broken)
    project = None
    for files in (broken, moved):
        project = Project(files, project)
        (found,) = circuit_findings(project)
        assert files.read(LIBRARY)[found.place.start : found.place.end] == '"n x itner"'
        assert found.remedies[0].text == "n x inter"
        with pytest.raises(RefusedError, match=place_of(files, LIBRARY, "itner")):
            load_model(project, RECIPE)
