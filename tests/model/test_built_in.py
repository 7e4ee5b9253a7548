"""The circuits and rules that come with circuit-ls."""

import json

import pytest

from circuit_ls.errors import RefusedError
from circuit_ls.model.loading import load_model
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.report import costed_plan, report_of
from circuit_ls.planner.runs import REPORT_RUNS, Run
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from tests.cli.running import run
from tests.model.example import EXAMPLE

BASE = {"num_hidden_layers": 2, "hidden_size": 512, "num_attention_heads": 8, "num_key_value_heads": 2}
BASE |= {"vocab_size": 1024, "intermediate_size": 1024}
CONFIGS = {
    "llama": {},
    "qwen3": {},
    "qwen3_moe": {"num_experts": 16, "num_experts_per_tok": 4, "moe_intermediate_size": 384, "mlp_only_layers": []},
    "mixtral": {"num_local_experts": 8, "num_experts_per_tok": 2},
}
LEFT_ALONE = ["lm_head", *(f"model.layers.{i}.{moe}.gate" for i in (0, 1) for moe in ("mlp", "block_sparse_moe"))]
MODELOPT = {"quant_method": "modelopt", "ignore": LEFT_ALONE, "kv_cache_quant_algo": "FP8"}
QUANTIZATIONS = {
    "bf16": None,
    "blocks": {"quant_method": "fp8", "weight_block_size": [128, 128], "modules_to_not_convert": LEFT_ALONE},
    "static": MODELOPT | {"quant_algo": "FP8"},
    "nvfp4": MODELOPT | {"quant_algo": "NVFP4"},
}
RUNS = (*REPORT_RUNS, Run("verify", 4), Run("prefill", 2048), Run("prefill_chunk", 1))


def planned(model_type, **keys):
    config = BASE | CONFIGS[model_type] | {"model_type": model_type} | keys
    texts = {"kernels/circuits/configs/my--model/config.json": json.dumps(config)}
    project = Project(MemoryFiles(texts, EXAMPLE))
    return project, load_model(project, "my/model")


@pytest.mark.parametrize("quantization", QUANTIZATIONS)
@pytest.mark.parametrize("model_type", ["llama", "qwen3_moe", "mixtral"])
def test_rules_cover_every_node_on_one_device_and_on_four(model_type, quantization):
    project, model = planned(model_type, quantization_config=QUANTIZATIONS[quantization])
    whole = deploy(project, model, "h100-sxm")
    for deployment in (whole, whole.split_over(4).on_rank(0)):
        for result in (costed_plan(deployment, each) for each in RUNS):
            assert (result.plan.placeholder_count, result.plan.refusals, result.roofline.loops) == (0, (), ())
            assert result.violations == ()


@pytest.mark.parametrize(("model_type", "expert_bytes"), [("qwen3_moe", 16 * 3 * 384), ("mixtral", 8 * 3 * 1024)])
def test_the_size_of_a_mixture_of_experts(model_type, expert_bytes):
    project, model = planned(model_type)
    layer = 2 * 512 * (2 * 512 + 2 * 128 + model.graph.dims["experts"] + expert_bytes)
    memory = report_of(deploy(project, model, "b200")).memory
    assert (memory.weights, memory.kv_per_token) == (2 * layer + 2 * 2 * 512 * 1024, 2 * 2 * 128 * 2)


@pytest.mark.parametrize("keys", [{"mlp_only_layers": [0]}, {"decoder_sparse_step": 2}, {"use_sliding_window": True}])
def test_a_config_of_another_shape_is_refused_by_its_key(keys):
    with pytest.raises(RefusedError, match=next(iter(keys))):
        planned("qwen3_moe", **keys)


def test_a_recipe_for_the_dense_circuit_needs_only_its_first_dims():
    """Checkouts without circuits have such recipes."""
    project, model = planned("llama")
    dims = ["hidden", "inter", "vocab", "q_heads", "kv_heads", "head_dim", "qk_norm", "draft_head"]
    recipe = load_model(project, "example/dense-8b-speculative")
    assert model.blueprint.circuit.dims == list(recipe.graph.dims) == dims
    assert report_of(deploy(project, recipe, "h100-sxm")).runs


def test_every_rule_is_chosen_for_some_model_of_the_example():
    project, chosen = (Project(EXAMPLE)), set()
    for name in ("example/dense-8b-speculative", "example/moe-mixed"):
        model = load_model(project, name)
        deployment = deploy(project, model, "h100-sxm").split_over(2).on_rank(0)
        runs = [*RUNS, *([Run("draft", 1)] if model.recipe.golden else [])]
        for each in (deployment, deployment.with_settings({"kv_cache_dtype": "fp8"})):
            chosen |= {rule for run in runs for rule in each.plan(run).rules}
    assert {rule.id for rule in deployment.rules} - chosen == {"silu_mul_fast", "attend_verify_runs"}


@pytest.mark.parametrize("checkpoint", ["Qwen/Qwen3-30B-A3B", "mistralai/Mixtral-8x7B-v0.1"])
@pytest.mark.parametrize("in_corpus", [False, True])
def test_published_mixtures_of_experts(shared, corpus, checkpoint, in_corpus, tmp_path, monkeypatch):
    configs = shared / "corpus" / "late" / "configs"
    expected = next(
        each for each in json.loads((configs / "expected.json").read_text()) if each["checkpoint"] == checkpoint
    )
    monkeypatch.chdir(corpus if in_corpus else tmp_path)
    ran = run("plan", "--checkpoint", configs / checkpoint.replace("/", "--"), "--hardware", "b200", "--format", "json")
    memory = json.loads(ran.out)["memory"]
    assert (ran.status, memory["kv_bytes_per_token"]) == (0, expected["kv_bytes_per_token"])
    assert memory["weight_bytes"] == pytest.approx(expected["weights_gb"] * 1e9, rel=1e-3)
