import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from circuit_ls.errors import RefusedError
from circuit_ls.formats.circuits.expressions import ExpressionError, parse_expression
from circuit_ls.model.graph import DRAFT, MAIN
from circuit_ls.model.node_sizes import NodeSizes
from circuit_ls.model.sizes import tensor_bytes, weight_bytes
from circuit_ls.project.files import DiskFiles, MemoryFiles
from tests.model.example import CIRCUIT, EXAMPLE, INSTANCES, LIBRARY, RECIPE, TABLE, edited, load_model

UNSLOTH = "unsloth/Qwen3.8-27B-NVFP4"
EXPERTS = "Qwen/Qwen3.6-35B-A3B-FP8"


@pytest.mark.parametrize(
    ("checkpoint", "precision", "main", "draft", "edges", "inserted", "unquantized", "size"),
    [
        ("NousResearch/Meta-Llama-3.1-8B-Instruct", "declared", 452, 0, 452, 0, 193, 16059990016),
        ("Qwen/Qwen3.6-27B-FP8", "declared", 1316, 30, 1363, 260, 51, 32485671680),
        (UNSLOTH, "declared", 1317, 26, 1360, 257, 56, 25033789888),
        (UNSLOTH, "recipe", 1060, 26, 1103, 0, 56, 20381205636),
        (EXPERTS, "declared", 1144, 38, 1234, 205, 115, 37580630272),
        (EXPERTS, "recipe", 944, 33, 1029, 0, 118, 36876832516),
        ("nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-NVFP4", "declared", 581, 27, 625, 46, 57, 21740008824),
    ],
)
def test_the_engines_models(corpus, checkpoint, precision, main, draft, edges, inserted, unquantized, size):
    graph = load_model(DiskFiles(corpus), checkpoint, precision).graph
    assert (len(graph.section(MAIN)), len(graph.section(DRAFT)), len(graph.edges)) == (main, draft, edges)
    assert Counter(node.op for node in graph.nodes)["act_quant"] == inserted
    assert Counter(node.weight for node in graph.nodes)["bf16"] == unquantized
    assert sum(NodeSizes(graph, node, None).footprint().weights for node in graph.nodes) == size


def graph(files=EXAMPLE):
    return load_model(files, RECIPE).graph


def block(files, prefix):
    return {node.local: node for node in graph(files).nodes if node.id.startswith(f"{prefix}.")}


def test_a_node_that_is_left_out_passes_its_input_through():
    assert [graph().edges[edge].id for edge in block(EXAMPLE, "l0.attn")["rope"].inputs] == [
        "l0.attn.query",
        "l0.attn.key",
    ]
    assert "q_norm" in block(edited(INSTANCES, "qk_norm = 0", "qk_norm = 1"), "l0.attn")


def test_readers_share_a_dynamic_quantizer_and_not_a_static_one():
    assert list(block(EXAMPLE, "draft.attn"))[:5] == ["input_norm", "normed_quant", "q", "k", "v"]
    static = block(edited(TABLE, '"fp8/token"', '"fp8/tensor"'), "draft.attn")
    assert list(static)[:5] == ["input_norm", "q_quant", "q", "k_quant", "k"]
    assert static["k_quant"].binding == ("draft.layer.self_attn.k_proj.input_scale",)


def test_an_activation_is_widened_in_place_for_a_reader_that_wants_f32():
    entry = 'match = "*.down_proj"\nweight = "bf16"\nactivation = "f32"\n[[linear]]\nmatch = "draft.*"'
    files = edited(TABLE, 'match = "draft.*"', entry)
    assert graph(files).activation(block(files, "l0.ffn")["down"]) == "f32"


def test_an_unquantized_node_takes_the_formats_of_a_named_entry_and_not_of_the_catch_all():
    unquantized = edited(LIBRARY, 'role = "down"', 'role = "down"\nunquantized = true')
    entries = 'match = "*.3.mlp.down_proj"\nweight = "nvfp4/g16"\nactivation = "fp8/token"\n[[linear]]\nmatch = "*"'
    table = re.sub(r'match = "\*"\nweight = "bf16"', f'{entries}\nweight = "fp8/channel"', EXAMPLE.read(TABLE))
    files = MemoryFiles({TABLE: table}, unquantized)
    named, other = (block(files, f"l{layer}.ffn") for layer in (3, 2))
    assert (named["down"].weight, graph(files).activation(named["down"])) == ("nvfp4/g16", "fp8/token")
    assert (other["down"].weight, other["gate_up"].weight) == ("bf16", "fp8/channel")
    assert "nvfp4/g16" in {node.weight for node in graph(files).sample.nodes}


def test_a_checkpoints_own_block_leaves_an_unquantized_node_alone():
    files = edited(LIBRARY, 'role = "down"', 'role = "down"\nunquantized = true')
    weights = {node.local: node.weight for node in load_model(files, "example/dense-70b-fp8").graph.nodes}
    assert (weights["down"], weights["gate_up"].startswith("fp8/")) == ("bf16", True)


def test_params_take_switches_and_dims():
    params = 'params = { a = "1", b = "{head_dim}" }\nparams_when = { draft_head = { a = "2" }, qk_norm = { c = "3" } }'
    assert block(edited(LIBRARY, 'op = "rope"', f'op = "rope"\n{params}'), "l0.attn")["rope"].params == {
        "a": "2",
        "b": "128",
    }


def test_switches_choose_the_blocks_of_layers_and_of_the_draft():
    variant = 'draft_when = "draft_head"\ndraft_variant = { "!qk_norm" = ["ffn@other", "head"] }'
    layout = 'kind = "list"\nwhen.draft_head.full_attention = ["ffn"]'
    files = edited(CIRCUIT, 'kind = "list"', layout, edited(CIRCUIT, 'draft_when = "draft_head"', variant))
    assert [placed.template for placed in graph(files).blocks] == ["embed", *["ffn"] * 32, "head", "ffn", "head"]
    assert block(files, "draft.ffn")["down"].binding == ("other.mlp.down_proj",)


def test_an_interval_layout_checks_the_layer_kinds():
    assert graph(edited(CIRCUIT, 'kind = "list"', 'kind = "interval"\nperiod = 1')).layer_kinds
    with pytest.raises(RefusedError, match="layer 0 is `full_attention`"):
        graph(edited(CIRCUIT, 'kind = "list"', 'kind = "interval"\nperiod = 2'))


@pytest.mark.parametrize(("text", "value"), [("n * a/128", 6), ("2*a + n", 261), ("a/2/a", 1), ("7", 7)])
def test_expression(text, value):
    assert parse_expression(text).evaluate({"n": 3, "a": 129}) == value


@given(st.text("na012+*/ (-", max_size=12))
def test_any_expression_gives_a_size_or_a_message(text):
    try:
        assert parse_expression(text).evaluate({"n": 3, "a": 5}) >= 1
    except ExpressionError as error:
        assert "`" in str(error)


@pytest.mark.parametrize(
    ("format", "size"),
    [
        ("bf16", 384),
        ("i32", 768),
        ("fp8/tensor", 196),
        ("fp8/token", 204),
        ("fp8/channel", 448),
        ("fp8/g32", 216),
        ("fp8/block2x48", 208),
        ("nvfp4/g16", 120),
        ("mxfp4/g32", 102),
    ],
)
def test_bytes_of_3_rows_of_64(format, size):
    assert tensor_bytes(format, 3, 64) == size
    assert weight_bytes(format, 3, 64) == (112 if format == "nvfp4/g16" else size)
