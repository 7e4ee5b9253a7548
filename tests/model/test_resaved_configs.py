"""A config as another tool saved it gives its true sizes, or a refusal whose advice leads to them."""

import json
import re
import shutil

import pytest

from tests.cli.running import edit, run
from tests.late import MODELS
from tests.needs import REPOSITORY

DENSE = json.loads((REPOSITORY / "kernels/circuits/configs/example--dense-8b/config.json").read_text())
EXPERTS = DENSE | {"model_type": "qwen3_moe", "moe_intermediate_size": 256, "num_experts_per_tok": 2}
KV_BYTES = 32 * 2 * 8 * 128 * 2
DENSE_BYTES = 2 * (2 * 128256 * 4096 + 32 * 4096 * (2 * 4096 + 2 * 1024 + 3 * 14336))
FP8_BLOCKS = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}


def estimate(root, checkpoint, *flags):
    target = ("--checkpoint", checkpoint, "--precision", "declared", "--hardware", "h100-sxm")
    return run("estimate", "--root", root, *target, "--concurrency", 1, "--format", "json", *flags)


def sizes(ran):
    assert ran.status == 0, ran.err
    (row,) = json.loads(ran.out)["rows"]
    return row["weight_bytes"], row["kv_bytes_per_token"]


@pytest.fixture
def saved(tmp_path):
    def save(config):
        (tmp_path / "config.json").write_text(json.dumps(config, indent=2))
        return tmp_path

    return save


@pytest.mark.parametrize("model_type", ["qwen2", "qwen3"])
@pytest.mark.parametrize("keys", [{}, {"use_sliding_window": None}, {"max_window_layers": 4}])
def test_a_window_is_off_without_its_switch(saved, model_type, keys):
    config = saved(DENSE | {"model_type": model_type, "sliding_window": 64, **keys})
    assert sizes(estimate(REPOSITORY, config)) == (DENSE_BYTES, KV_BYTES)


@pytest.mark.parametrize(("rule", "keys"), [('"ignore"', {"use_sliding_window": True}), ("{ default = true }", {})])
def test_a_window_that_is_switched_on_bounds_the_cache(saved, example_copy, rule, keys):
    old = 'use_sliding_window = { require = false, why = "the circuit attends to the whole context" }'
    edit(example_copy / "kernels/circuits/dense.config.toml", old, f"use_sliding_window = {rule}")
    config = saved(DENSE | {"model_type": "qwen2", "sliding_window": 1024, **keys})
    assert sizes(estimate(example_copy, config, "--context", "4k"))[1] == KV_BYTES / 4


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("per_layer_config", {"05": {"head_dim": 512}}, "`per_layer_config.05.head_dim` is 512"),
        ("overrides", {"3": {"intermediate_size": 0}}, "`overrides.3.intermediate_size` is 0"),
        ("block_configs", [{"ffn": {"no_op": False}}, {"ffn": {"ffn_mult": 1.3}}], "`block_configs.1.ffn.ffn_mult`"),
        ("text_config", {"hidden_size": 4096, "vocab_size": 5}, "`text_config.vocab_size` is 5"),
        ("num_kv_heads", 2, "it is 2"),
        ("numKeyValueHeads", "2", 'it is "2"'),
        ("attention_head_dim", 64.0, "it is 64.0"),
        ("heads_per_layer", [8, 4], "it is [8, 4]"),
        ("mlp_only_layers", [0], "it is [0]"),
        ("kv_lora_rank", 512, "it is 512"),
        ("attention_chunk_size", 8192, "it is 8192"),
        ("n_routed_experts", 64, "it is 64"),
        ("mlp_layer_types", ["dense", "sparse"], '"sparse"'),
        ("hybrid_override_pattern", "M*M*", '"M*M*"'),
        ("multi_query", True, "it is true"),
        ("quantization", {"bits": 4}, "`quantization.bits` is 4"),
    ],
)
def test_an_unknown_key_that_may_be_a_size_is_refused_on_its_line(saved, key, value, named):
    ran = estimate(REPOSITORY, saved({key: value} | DENSE))
    assert (ran.status, "weight_bytes" in ran.out) == (1, False)
    assert f"config.json:2:3: `{key}` may change the model's sizes" in ran.err
    assert named in ran.err


def test_the_advised_rule_lets_such_a_key_pass(saved, example_copy):
    config = saved(DENSE | {"shard size": 8})
    (rule,) = re.findall(r'`("[^`]*"ignore")`', estimate(example_copy, config).err)
    edit(example_copy / "kernels/circuits/dense.config.toml", "[keys]\n", f"[keys]\n{rule}\n")
    assert sizes(estimate(example_copy, config)) == (DENSE_BYTES, KV_BYTES)


def test_unknown_keys_that_are_no_sizes_are_only_named(saved):
    keys = {
        "auto_map": {"AutoConfig": "x.Config"},
        "label2id": {"LABEL_1": 1},
        "vision_config": {"hidden_size": 1152, "num_hidden_layers": 27},
        "task_specific_params": {"text-generation": {"max_length": 50, "no_repeat_ngram_size": 3}},
        "per_layer_config": {"0": {"head_dim": 128, "num_key_value_heads": 8}},
        "mlp_layer_types": ["dense"] * 32,
        "top_k": 50,
        "num_beam_groups": 1,
        "chunk_size_feed_forward": 0,
        "pruned_heads": {},
        "ep_size": 1,
        "layer_norm_eps": 1e-5,
        "hidden_dropout": 0.1,
        "output_hidden_states": True,
        "rotary_dim": 64,
        "use_sliding_window": False,
        "max_window_layers": 28,
        "num_kv_shared_layers": 0,
    }
    ran = estimate(REPOSITORY, saved(DENSE | keys))
    assert sizes(ran) == (DENSE_BYTES, KV_BYTES)
    assert all(f"`{key}`" in ran.err for key in keys)


@pytest.mark.parametrize(("last", "status"), [("full_attention", 0), ("linear_attention", 1)])
def test_an_unknown_list_of_layers_must_agree_with_the_plan(saved, example_copy, last, status):
    edit(example_copy / "kernels/circuits/dense.config.toml", "\nlayer_types =", "\n# layer_types =")
    assert estimate(example_copy, saved(DENSE | {"layer_types": ["full_attention"] * 31 + [last]})).status == status


@pytest.mark.parametrize(
    "keys", [{"num_experts": 4}, {"num_local_experts": 4}, {"num_experts": 4, "num_local_experts": 4}]
)
def test_the_number_of_experts_under_either_name(saved, keys):
    weights = DENSE_BYTES + 2 * 32 * 4096 * (4 + 4 * 3 * 256 - 3 * 14336)
    assert sizes(estimate(REPOSITORY, saved(EXPERTS | keys))) == (weights, KV_BYTES)


def test_two_numbers_of_experts_are_refused(saved):
    ran = estimate(REPOSITORY, saved(EXPERTS | {"num_experts": 4, "num_local_experts": 8}))
    assert (ran.status, "`num_local_experts` may change" in ran.err) == (1, True)


def test_a_known_model_inside_another_needs_only_a_map(saved, example_copy):
    config = saved({"model_type": "seeing", "text_config": DENSE})
    assert "copy kernels/circuits/dense.config.toml" in estimate(example_copy, config).err
    text = (example_copy / "kernels/circuits/dense.config.toml").read_text().partition("[variant")[0]
    head = 'model_types = ["seeing"]\nnest = "text_config"\n[root]'
    (example_copy / "kernels/circuits/seeing.config.toml").write_text(re.sub("model_types = .*", head, text))
    assert sizes(estimate(example_copy, config)) == (DENSE_BYTES, KV_BYTES)


@pytest.mark.parametrize(("degree", "cut"), [(1, []), (2, []), (4, ["is 320 wide, which is 2.5 scale blocks of 128"])])
def test_a_split_inside_a_block_of_scales_is_named(saved, example_copy, degree, cut):
    circuit = example_copy / "kernels/circuits/dense.toml"
    circuit.write_text(re.sub(r"(?m)^unit = \d\d+", "unit = 1", circuit.read_text()))
    ran = estimate(
        example_copy, saved(DENSE | {"intermediate_size": 1280, "quantization_config": FP8_BLOCKS}), "--tp", degree
    )
    assert (ran.status, re.findall(r"is \d+ wide, which is \S+ scale blocks of \d+", ran.err)) == (0, cut)


@pytest.fixture
def late_copy(corpus_copy):
    shutil.copytree(MODELS / "kernels", corpus_copy / "kernels", copy_function=shutil.copyfile, dirs_exist_ok=True)
    return corpus_copy


@pytest.fixture
def case(shared):
    """Gives the folder of a resaved config with its context, and its true sizes."""

    def find(name):
        true = json.loads((shared / "corpus/resaved/expected.json").read_text())[name]
        arguments = shared / "corpus/resaved" / name, "--context", true["context"]
        return arguments, (true.get("weight_bytes"), true["kv_bytes_per_token"])

    return find


def test_the_resaved_configs_that_need_no_change(corpus, case):
    arguments, true = case("window-switch-absent")
    assert sizes(estimate(corpus, *arguments))[1] == true[1]
    arguments, true = case("qwen3-moe-local-experts")
    assert sizes(estimate(corpus, *arguments)) == true


def test_gemmas_heads_by_layer(late_copy, case, saved):
    (folder, *flags), true = case("gemma-per-layer-config")
    ran = estimate(late_copy, folder, *flags)
    assert ran.status == 1
    assert all(key in ran.err for key in ("per_layer_config", "`global_head_dim`", "`num_global_key_value_heads`"))
    config = json.loads((folder / "config.json").read_text())
    config["text_config"] |= {"per_layer_config": None, "global_head_dim": 512, "num_global_key_value_heads": 2}
    assert sizes(estimate(late_copy, saved(config), *flags)) == true


def test_nemotrons_renamed_layers(corpus_copy, case):
    (arguments, true), path = case("nemotron-v5-layer-names"), corpus_copy / "kernels/circuits/nemotron_h.config.toml"
    said = estimate(corpus_copy, *arguments).err
    assert 'add `"linear_attention" = "<layer kind>"`, `"full_attention" = "full_attention"`' in said
    assert "nemotron_h.toml" not in said
    edit(path, "values = { ", 'values = { linear_attention = "mamba", full_attention = "full_attention", ')
    assert "change the rule if the circuit holds" in estimate(corpus_copy, *arguments).err
    edit(path, '[["attention", "moe"]', '[["attention", "moe"], ["full_attention", "moe"]')
    assert sizes(estimate(corpus_copy, *arguments)) == true


def test_qwens_text_model_alone(corpus_copy, case):
    (arguments, true), circuits = case("qwen35-text-only"), corpus_copy / "kernels/circuits"
    said = estimate(corpus_copy, *arguments).err
    assert all(part in said for part in ("copy kernels/circuits/qwen3_5.config.toml", "without `nest` and `[root]`"))
    text = (circuits / "qwen3_5.config.toml").read_text()
    text = re.sub(r"(?ms)^model_types = .*?^(?=\[layers\])", 'model_types = ["qwen3_5_text"]\n', text)
    (circuits / "qwen3_5_text.config.toml").write_text(text)
    assert sizes(estimate(corpus_copy, *arguments)) == true
    assert "qwen3_5_text" not in run("check", "--root", corpus_copy).out


def test_the_resaved_split_that_cuts_a_block(shared, corpus):
    config = shared / "corpus/resaved/tp-cuts-fp8-block"
    assert "scale blocks" not in estimate(corpus, config, "--tp", 4).err
    assert "is 704 wide, which is 5.5 scale blocks of 128" in estimate(corpus, config, "--tp", 8).err


@pytest.mark.parametrize("folder", ["late", "validation"])
def test_published_configs_have_their_true_sizes(shared, corpus, folder):
    configs = shared / "corpus" / folder / "configs"
    for true in json.loads((configs / "expected.json").read_text()):
        ran = estimate(corpus, configs / true["checkpoint"].replace("/", "--"))
        if true["checkpoint"] == "nvidia/Nemotron-H-56B-Base-8K":
            assert (ran.status, 'the layer "-", which the map lacks' in ran.err) == (1, True)
        else:
            # The true figures count the norms' vectors too.
            assert sizes(ran) == (pytest.approx(true["weights_gb"] * 1e9, rel=1e-4), true["kv_bytes_per_token"])
