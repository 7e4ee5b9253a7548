"""The later features of config maps, and configs as they are published."""

import pytest

from circuit_ls.errors import RefusedError
from tests.model.example import CONFIG, EXAMPLE, MAP, appended, configured, declared, edited, place_of


def listing(more="", **keys):
    source = f'sources = [{{ key = "kinds", values = {{ 1 = "full_attention" }}{more} }}]'
    return configured(edited(MAP, 'uniform = "full_attention"', source), **keys)


def refusal(files):
    with pytest.raises(RefusedError) as raised:
        declared(files)
    return str(raised.value)


@pytest.mark.parametrize(
    ("more", "keys"),
    [
        ("", {"num_hidden_layers": 2, "kinds": [1, "1"]}),
        ("", {"num_hidden_layers": None, "kinds": [1, 1]}),
        (', trailing = "extra"', {"num_hidden_layers": 2, "extra": 1, "kinds": [1, 1, 1]}),
        (', trailing = "extra"', {"num_hidden_layers": None, "extra": 1, "kinds": [1, 1, 1]}),
        (', draft_tail = "extra"', {"num_hidden_layers": 2, "extra": 1, "kinds": [1, 1, 1]}),
        (', draft_tail = "extra"', {"num_hidden_layers": 2, "extra": 1, "kinds": [1, 1]}),
    ],
)
def test_two_layers(more, keys):
    model = declared(listing(more, **keys))
    assert model.graph.layer_kinds == ("full_attention",) * 2
    assert len(model.notes) == (keys["num_hidden_layers"] is None)


@pytest.mark.parametrize(
    ("more", "keys", "words"),
    [
        ("", {"kinds": [1, 2]}, 'add `"2" = "<layer kind>"`'),
        ("", {"kinds": [1, True]}, "a string or a whole number"),
        ("", {"kinds": "11"}, "has no `chars`"),
        ("", {"kinds": [1, 1, 1]}, "name it as `trailing`"),
        (', trailing = "extra"', {"kinds": [1, 1], "extra": 1}, "plus `extra` is 3"),
    ],
)
def test_a_refused_list_of_layers(more, keys, words):
    files = listing(more, num_hidden_layers=2, **keys)
    assert refusal(files).startswith(place_of(files, CONFIG, '"kinds"'))
    assert words in refusal(files)


@pytest.mark.parametrize(
    ("files", "key", "line"),
    [
        (listing(num_hidden_layers=1, kinds=[2]), "`kinds`", "sources ="),
        (configured(vocab_size=None), "`vocab_size`", 'vocab = "'),
        (configured(num_hidden_layers=None), "`num_hidden_layers`", "count ="),
        (edited(MAP, "[keys]", "[keys]\nflag = { required = true, default = 1 }"), "`flag`", "flag ="),
        (configured(edited(MAP, "[keys]", "[keys]\na.object.b.required = true"), a={}), "`a.b`", "a.object"),
        (
            edited(MAP, 'vocab = "vocab_size"', 'vocab = { key = "vocab_size", allowed = [1] }'),
            "`vocab_size`",
            "allowed",
        ),
    ],
)
def test_a_refusal_names_the_key_the_maps_line_and_what_to_add(files, key, line):
    assert all(part in refusal(files) for part in (key, place_of(files, MAP, line), "; add "))


def test_a_list_of_alike_layers_stands_in_for_their_number():
    assert len(declared(configured(num_hidden_layers=None, layer_types=["full_attention"] * 3)).graph.layer_kinds) == 3


def test_bool_present_leaves_its_key_to_another_rule():
    files = configured(edited(MAP, "qk_norm = { const = 0 }", 'qk_norm = { key = "cap", bool_present = true }'), cap=3)
    assert (declared(files).graph.dims["qk_norm"], "know: `cap`" in declared(files).notes[0]) == (1, True)


def test_first_index():
    files = edited(MAP, "[dims]", '[dims]\nfirst = { first_index = { key = "mlps", value = "sparse" } }')
    model = declared(configured(files, mlps=["dense", "dense", "sparse"]))
    assert (model.graph.dims["first"], model.notes) == (2, ())
    assert 'has no entry "sparse"' in refusal(configured(files, mlps=["dense"]))


def test_a_maps_policy_adds_settings():
    model = declared(appended(MAP, '\n[policy]\ntiling = { value = "wide", why = "the loader" }\n'))
    assert (model.settings["tiling"], model.origins["tiling"]) == ("wide", "the loader")


def test_a_type_that_the_checkout_has_no_map_for_takes_the_built_in_one():
    model = declared(edited(MAP, '"llama"', '"alpaca"'))
    assert "built-in circuit `dense`" in model.notes[0]
    assert len(model.graph.nodes) == len(declared(EXAMPLE).graph.nodes)


def test_a_broken_map_is_not_passed_over_for_the_built_in_one():
    assert "[missing-key]" in refusal(edited(MAP, "model_types =", "# ="))


@pytest.mark.parametrize(
    ("keys", "layers"),
    [
        ({}, [0, 1, 2]),
        ({"use_sliding_window": False}, []),
        ({"max_window_layers": 2}, [2]),
        ({"layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}, [0, 2]),
    ],
)
def test_the_windows_and_the_tied_head_that_a_config_states(keys, layers):
    base = edited(MAP, "\nsliding_window = {", '\nsliding_window = "ignore"\nunused = {')
    stated = declared(configured(base, num_hidden_layers=3, sliding_window=8, tie_word_embeddings=True, **keys)).stated
    assert (stated.tied_head, stated.windows) == (True, dict.fromkeys(layers, 8))
