"""A model is loaded without its unknown and newer keys, and refused by name for a newer op."""

import pytest

from circuit_ls.errors import RefusedError
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.vocabulary import LAYER_KINDS, MODES
from circuit_ls.model.loading import model_findings
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from tests.model.example import (
    CIRCUIT,
    DECLARED,
    EXAMPLE,
    INSTANCES,
    LIBRARY,
    MAP,
    RECIPE,
    TABLE,
    appended,
    declared,
    edited,
    findings,
    load_model,
    place_of,
)

OTHER = "example/moe-mixed"


def faults(files, model):
    found = model_findings(Project(files), model)
    return [[each.unknown[0].name if each.unknown else each.message for each in kind] for kind in found]


def engine(*words):
    listed = ", ".join(f'"{word}"' for word in words)
    return MemoryFiles({"crates/circuit/src/words.rs": f"const WORDS: &[&str] = &[{listed}];"}, EXAMPLE)


@pytest.mark.parametrize(
    ("path", "after"),
    [
        (CIRCUIT, 'arch = "dense"'),
        (CIRCUIT, 'kind = "list"'),
        (CIRCUIT, 'op = "argmax"'),
        (LIBRARY, 'op = "rope"'),
        (TABLE, 'match = "*"'),
        (INSTANCES, "schema = 1"),
        (INSTANCES, "opt_in_levers = []"),
        (MAP, "[layers]"),
    ],
)
def test_an_unknown_key_is_named_and_stops_nothing(path, after):
    files = edited(path, f"\n{after}", f"\n{after}\ncolour = 1")
    load = declared if path == MAP else lambda files: load_model(files, RECIPE)
    assert findings(files) == [("unknown-key", path, "colour")]
    assert load(files).graph.nodes == load(EXAMPLE).graph.nodes
    assert faults(files, load(files)) == [[], ["colour"], []]


def test_another_recipes_unknown_key_is_not_named():
    files = edited(INSTANCES, "golden = true", "golden = true\ncolour = 1")
    assert faults(files, load_model(files, OTHER)) == [[], [], []]


def test_a_misspelt_required_key_is_read_as_the_right_one():
    files = edited(INSTANCES, "layer_kinds =", "layer_kind =")
    assert len(load_model(files, RECIPE).graph.layer_kinds) == 32


@pytest.mark.parametrize(("old", "new"), [('role = "q"', 'rol = "q"'), ('in = ["normed"]', 'inn = ["normed"]')])
def test_a_node_that_cannot_do_without_its_misspelt_key_is_refused(old, new):
    files = edited(LIBRARY, old, new)
    with pytest.raises(RefusedError, match=place_of(files, LIBRARY, new) + ".*did you mean"):
        load_model(files, RECIPE)


@pytest.mark.parametrize("broken", ["golden = ", "golden = 1", 'golden = true\nplans = "x'])
def test_a_recipe_with_a_syntax_error_leaves_the_others(broken):
    files = edited(INSTANCES, "golden = true", broken)
    assert load_model(files, OTHER).label == OTHER
    with pytest.raises(RefusedError, match=INSTANCES):
        load_model(files, DECLARED)


def test_a_recipe_without_an_id_is_not_passed_over_for_declared_formats():
    files = edited(INSTANCES, f'recipe = "{RECIPE}"', "")
    assert load_model(files, OTHER).label == OTHER
    with pytest.raises(RefusedError, match="needs the key `recipe`"):
        load_model(files, DECLARED)


def test_a_model_with_a_newer_op_is_refused_by_name():
    files = edited(CIRCUIT, 'op = "concat"', 'op = "braid"', engine(*OPS, "braid"))
    assert findings(files) == [("newer-word", CIRCUIT, '"braid"')]
    assert declared(files).graph.nodes
    with pytest.raises(RefusedError, match="the op `braid` is newer"):
        load_model(files, RECIPE)


@pytest.mark.parametrize(
    ("path", "old", "new", "known"),
    [
        (INSTANCES, "decode = [1]", "decode = [1], novel = [2]", MODES),
        (CIRCUIT, "blocks = { ", 'blocks = { novel = ["attn"], ', LAYER_KINDS),
    ],
)
def test_a_newer_mode_or_layer_kind_is_left_out(path, old, new, known):
    files = edited(path, old, new, engine(*known, "novel"))
    model = load_model(files, RECIPE)
    assert (faults(files, model), "novel" in model.recipe.plans) == ([[], [], ["novel"]], False)
    with pytest.raises(RefusedError, match="novel"):
        load_model(edited(path, old, new), RECIPE)


def test_a_block_that_only_a_newer_key_uses_is_not_called_unused():
    struct = "#[derive(Deserialize)] #[serde(deny_unknown_fields)] struct Layout { kind: S, blocks: Map, suffix: V }"
    files = MemoryFiles({"crates/circuit/src/layout.rs": struct}, appended(CIRCUIT, "[block.tail]\nnode = []\n"))
    files = edited(CIRCUIT, 'kind = "list"', 'kind = "list"\nsuffix = ["tail"]', files)
    assert findings(files) == [("newer-key", CIRCUIT, "suffix")]
    assert load_model(files, RECIPE).label == RECIPE


@pytest.mark.parametrize("name", ["notes.toml", "NOTES.toml", "blocks/.#decoder.toml"])
def test_another_tools_file_is_left_alone(name):
    assert findings(MemoryFiles({f"kernels/circuits/{name}": "colour = 1"}, EXAMPLE)) == []
