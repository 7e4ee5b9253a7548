"""The editor's features in circuits, libraries, config maps and recipes, on the example project."""

import pytest

from circuit_ls.ide.completion.completion import suggestions_at
from circuit_ls.ide.hovers.hover import hover_at
from circuit_ls.ide.navigation import definitions_at, references_at
from circuit_ls.ide.outline import outline_of
from circuit_ls.ide.rename import RenameError, rename
from circuit_ls.syntax.editing import Edit, apply
from tests import checking
from tests.ide import marks
from tests.needs import REPOSITORY

CIRCUIT = "kernels/circuits/dense.toml"
OTHER = "kernels/circuits/other.toml"
LIBRARY = "kernels/circuits/blocks/decoder.toml"
MAP = "kernels/circuits/dense.config.toml"
RECIPES = "kernels/circuits/INSTANCES.toml"
RULES = "kernels/hopper/common/FUSIONS.toml"
# A circuit that shares names with the example's, and no file.
UNRELATED = {
    OTHER: """schema = 1
arch = "other"
description = "An embedding and nothing else"
include = []
dims = ["vocab", "width"]
layer_module = "layers.{i}"
prologue = ["embed"]
epilogue = []
draft = []
layout = { kind = "list", blocks = {} }

[block.embed]
stream_out = "embedded"
node = [{ id = "mix", op = "embed", out = [{ edge = "embedded", format = "bf16", shape = "n x vocab*width" }] }]
"""
}


def text_of(path):
    return checking.text_of(path, REPOSITORY)


def at(path, marked, instead_of=None, texts=UNRELATED):
    return marks.at(path, marked, instead_of, texts, REPOSITORY)


def labels(*where):
    return [each.label for each in suggestions_at(at(*where))]


def accept(label, path, marked, instead_of=None, texts=None):
    context = at(path, marked, instead_of, texts)
    [chosen] = [each for each in suggestions_at(context) if each.label == label]
    return {path: apply(context.document.text, [Edit(*chosen.span, marks.expanded(chosen.snippet or chosen.text))])}


def new_codes(texts):
    before, after = (checking.check(each, root=REPOSITORY) for each in ({}, texts))
    return [each.code for each in checking.added(before, after)]


def renamed(path, marked, name, texts=UNRELATED):
    context = at(path, marked, texts=texts)
    return marks.changed(context.project, rename(context, name))


def test_a_node_is_written_with_completion_alone():
    last_line = 'shape = "n x hidden" }]\n\n[[block.head.node]]\nid = "lm_head"'
    texts = accept("[[block.head.node]]", CIRCUIT, last_line.replace("\n\n", "\nno‸\n"), last_line)
    assert 'id = "new_node"\nop = "rms_norm"\nin = ["normed"]\nout = [{ edge = "new_edge", ' in texts[CIRCUIT]
    texts = accept("linear", CIRCUIT, '"new_node"\nop = "‸"', '"new_node"\nop = "rms_norm"', texts)
    texts = accept("role", CIRCUIT, 'op = "linear"\nro‸\n', 'op = "linear"\n', texts)
    texts = accept("down", CIRCUIT, 'role = "‸"', None, texts)
    texts = accept("binding", CIRCUIT, 'role = "down"\nbi‸', 'role = "down"', texts)
    texts = accept("draft.mix", CIRCUIT, "binding = [‸]", None, texts)
    texts = accept("new_edge", CIRCUIT, '"‸normed"]\nout = [{ edge = "logits"', None, texts)
    assert new_codes(texts) == []


@pytest.mark.parametrize(
    ("path", "marked", "instead_of", "expected"),
    [
        (CIRCUIT, 'in = ["‸logits"]', None, ["logits", "normed", "stream"]),
        (CIRCUIT, 'in = ["‸', 'in = ["normed"]', ["normed", "stream"]),
        (CIRCUIT, '{ edge = "‸next_token", buffer', None, ["next_token", "logits", "normed", "stream"]),
        (CIRCUIT, 'edge = "‸"', 'edge = "mixed"', ["mixed"]),
        (CIRCUIT, 'prologue = ["‸embed"]', None, ["embed", "head", "draft_input", "attn", "ffn"]),
        (CIRCUIT, 'include = ["‸decoder"]', None, ["decoder", "experts"]),
        (LIBRARY, '{ ‸keys = "write"', None, ["keys"]),
        (RECIPES, 'arch = "‸dense"', None, ["dense", "moe", "other"]),
        (RECIPES, "‸ q_heads = 32", " inter = 14336, vocab = 128256, q_heads = 32", ["inter", "vocab"]),
        (OTHER, '"n x vocab*‸width"', None, ["vocab", "width"]),
        (OTHER, '"n x wi‸ }]', '"n x vocab*width" }]', ["vocab", "width"]),
    ],
)
def test_exactly_what_is_in_scope_is_offered(path, marked, instead_of, expected):
    assert labels(path, marked, instead_of) == expected


def test_a_dim_replaces_only_its_word_of_a_shape():
    assert '"n x inter*head_dim"' in accept("inter", LIBRARY, '"n x q_he‸ads*head_dim"')[LIBRARY]


@pytest.mark.parametrize(
    ("path", "marked", "parts"),
    [
        (LIBRARY, 'in = ["que‸ry"]', ["**Edge** `query`", "n x q_heads", "block `attn`, node `q`"]),
        (LIBRARY, '"n x q_heads*head‸_dim"', ["**Dim** `head_dim`", f"`128` at `{RECIPES}:"]),
        (LIBRARY, '{ ke‸ys = "write"', ["**State** `keys`", "paged"]),
        (CIRCUIT, '["draft_input", "at‸tn"', ["**Block** `attn`", LIBRARY]),
        (CIRCUIT, '["dec‸oder"]', ["**Library** `decoder`", "Attention and MLP"]),
        (RECIPES, "[[inst‸ance]]", ["**Recipe** `example/dense-8b-speculative`", "`arch`: dense"]),
    ],
)
def test_hovers(path, marked, parts):
    text = hover_at(at(path, marked)).markdown
    assert [part for part in parts if part not in text] == []


@pytest.mark.parametrize(
    ("path", "marked", "target", "line"),
    [
        (CIRCUIT, '["draft_input", "at‸tn"', LIBRARY, "[block.«attn»]"),
        (LIBRARY, "[[block.at‸tn.node]]", LIBRARY, "[block.«attn»]"),
        (CIRCUIT, '"n x vo‸cab"', CIRCUIT, '"«vocab»"'),
        (MAP, "\nvo‸cab =", CIRCUIT, '"«vocab»"'),
        (CIRCUIT, '"embedded", "str‸eam"', CIRCUIT, 'stream_in = "«stream»"'),
        (RECIPES, 'arch = "de‸nse"', CIRCUIT, "«»"),
    ],
)
def test_definitions(path, marked, target, line):
    context = at(path, marked)
    [place] = definitions_at(context)
    assert place.path == target and line in marks.shown(context.project, place)


def test_the_outline_lists_blocks_and_their_nodes():
    project = checking.pristine(REPOSITORY)
    blocks = {each.name: [node.name for node in each.children] for each in outline_of(project, CIRCUIT)}
    assert blocks["head"] == ["final_norm", "lm_head", "argmax"]
    assert [each.name for each in outline_of(project, RECIPES)][:1] == ["example/dense-8b-speculative"]


@pytest.mark.parametrize(
    ("path", "marked", "paths", "count"),
    [
        (CIRCUIT, 'in = ["nor‸med"]', {CIRCUIT}, 2),
        (LIBRARY, '{ ke‸ys = "write"', {LIBRARY}, 3),
        (CIRCUIT, 'prologue = ["em‸bed"]', {CIRCUIT}, 3),
        (CIRCUIT, '"draft‸_head"', {CIRCUIT, MAP, RECIPES}, 5),
        (RECIPES, 'recipe = "ex‸ample', {RECIPES}, 1),
        (CIRCUIT, 'id = "m‸ix"', {CIRCUIT}, 1),
    ],
)
def test_a_rename_stays_within_the_files_that_share_the_name(path, marked, paths, count):
    texts = renamed(path, marked, "fresh")
    assert set(texts) == paths and sum(text.count("fresh") for text in texts.values()) == count
    assert len(references_at(at(path, marked))) == count


@pytest.mark.parametrize("marked", ["[block.f‸fn]", '"n x 2*in‸ter"', 'when = "qk‸_norm"'])
def test_a_rename_in_a_library_leaves_every_file_sound(marked):
    assert new_codes(renamed(LIBRARY, marked, "fresh", {})) == []


@pytest.mark.parametrize(
    ("element", "paths"),
    [('local = "mix"', {RULES, CIRCUIT, OTHER}), ('local = "mix", block = "draft_input"', {RULES, CIRCUIT})],
)
def test_a_rule_that_names_a_node_is_renamed_with_every_node_that_it_means(element, paths):
    rules = text_of(RULES).replace('{ op = "embed"', f'{{ op = "embed", {element}', 1)
    assert set(renamed(CIRCUIT, 'id = "m‸ix"', "fresh", {**UNRELATED, RULES: rules})) == paths


@pytest.mark.parametrize(
    ("marked", "name", "why"),
    [
        ('"n x vo‸cab"', "hidden", "taken: it names a dim"),
        ('"n x vo‸cab"', "n", "would not read it as a dim"),
        ('"n x vo‸cab"', "a-b", "would not read it as a dim"),
        ('"n x vo‸cab"', "7", "would not read it as a dim"),
        ('prologue = ["em‸bed"]', "attn", "taken: it names a block"),
        ('in = ["nor‸med"]', "logits", "taken: it names an edge"),
        ('["dec‸oder"]', "x", "a library cannot be renamed"),
    ],
)
def test_refusals(marked, name, why):
    with pytest.raises(RenameError, match=why):
        renamed(CIRCUIT, marked, name)


def test_a_name_of_an_unrelated_circuit_is_free():
    assert set(renamed(CIRCUIT, '"draft‸_head"', "width")) == {CIRCUIT, MAP, RECIPES}
