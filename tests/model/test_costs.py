"""Each op's cost, against figures worked out by hand."""

import pytest

from circuit_ls.errors import RefusedError
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.vocabulary import STEPS
from circuit_ls.formats.work import Batch, Footprint, Work
from circuit_ls.model.loading import load_model
from circuit_ls.model.node_sizes import NodeSizes
from circuit_ls.planner.cost.execution import format_rows
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.report import report_of
from circuit_ls.planner.runs import Run
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.report.plan_text import plan_text
from tests.model.blocks import block, model, node, project, state
from tests.model.example import edited
from tests.planner.toy import DEVICE, MODEL
from tests.snapshots.test_plans_and_figures import HYBRID

BATCH = Batch(rows=3, sequences=2, context=1000)
LATENT = {"q_heads": 4, "mla_qk": 8, "mla_v": 6, "kv_lora": 16, "index_topk": 96, "index_kpool": 4}
INDEX = {"index_kpool": 4, "other_pool": 8, "index_heads": 2, "index_head_dim": 16}
SPARSE = {"window": 100, "q_heads": 4, "head_dim": 32, "ratio": 4, "index_topk": 200}
NARROW_INPUT = {"b": block(node("cut", "copy", "x", width="100"), node("it", "linear:q", "cut"))}


def reading(op, shapes=("128", "128"), format="{kv_cache_dtype}", recurrent=(), **params):
    """A block whose node `it` reads caches of these shapes, and updates the `recurrent` states."""
    caches = [state(id, shape, format) for id, shape in zip("kv", shapes, strict=False)]
    accesses = {each["id"]: "read" for each in caches} | {each["id"]: "update" for each in recurrent}
    write = node("write", "kv_write", "x", width=None, state={each["id"]: "write" for each in caches})
    return {"b": block(write, node("it", op, "x", params=params, state=accesses), states=[*caches, *recurrent])}


def sizes(*arguments, **keys):
    made = model(*arguments, **keys)
    assert made.no_estimate is None
    return NodeSizes(made.graph, [each for each in made.graph.nodes if each.local == "it"][-1], made.settings)


def test_every_op_has_known_steps_and_a_weight_only_with_its_step():
    assert {step for op in OPS.values() for step in op.steps or ()} == set(STEPS)
    assert all(op.has_weight == ("weight" in (op.steps or ())) for op in OPS.values() if op.cost)
    assert all(op.heavy for op in OPS.values() if op.has_weight)


@pytest.mark.parametrize("op", [name for name, op in OPS.items() if op.cost is None])
def test_an_op_without_a_cost_is_refused_by_name(op):
    with pytest.raises(RefusedError, match=f"`b.it`.*`{op}`"):
        model({"b": block(node("it", op, "x"))})


@pytest.mark.parametrize(
    ("op", "flops"), [("gelu_tanh_mul", 10), ("logit_softcap", 3), ("scalar_mul", 1), ("relu2", 0)]
)
def test_flops_for_each_output_element(op, flops):
    work = sizes({"b": block(node("it", op, "x", width="64"))}).work(BATCH)
    assert work == Work(edges=3 * 2 * (128 + 64), flops=flops * 3 * 64)


@pytest.mark.parametrize(("params", "attended"), [({}, 1000), ({"window": "none"}, 1000), ({"window": "10"}, 10)])
def test_a_window_bounds_what_attention_reads_and_not_its_cache(params, attended):
    attention = sizes(reading("paged_attention", ("48", "16"), **params))
    assert attention.own_work(BATCH) == Work(cache=2 * attended * 128, flops=4 * 3 * attended * 128)
    assert attention.footprint() == Footprint(kv_per_token=128, window=10 if attended == 10 else None)


@pytest.mark.parametrize(
    ("dtype", "size"),
    [
        ("bf16", 768),
        ("fp8", 384),
        ("nvfp4", 216),
        ("turbo4", 216),
        ("turbo3", 168),
        ("turbo2", 120),
        ("turbo8", 432),
        ("turbo3_tcq", 156),
        ("turbo2_tcq", 108),
        ("turbo1_tcq", 60),
        ("turbo4_n128", 198),
        ("fp8k_turbo3v", 256 + 56),
        ("bf16k4v", 512 + 72),
    ],
)
def test_codecs_of_256_keys_and_128_values(dtype, size):
    attention = sizes(reading("paged_attention", ("256", "128")), settings={"kv_cache_dtype": dtype})
    assert attention.footprint().kv_per_token == size


def test_a_cache_of_fixed_format_is_sized_and_written_in_it():
    circuit = "kernels/circuits/hybrid.toml"
    checkout = Project(edited(circuit, "{kv_cache_dtype}", "f32", DiskFiles(HYBRID)))
    made = load_model(checkout, "test/quantized")
    deployment = deploy(checkout, made, "fp8")
    text = plan_text(deployment, deployment.plan(Run("decode", 1)))
    assert "store: bf16 -> [cache f32]" in text
    assert "attend: bf16,bf16 -> [cache fp8 |" in text
    assert report_of(deploy(checkout, made, "fp8")).memory.kv_per_token == 2 * 128 * (4 + 1)


@pytest.mark.parametrize(("selection", "attended"), [("all", 1000), ("index_topk", 100)])
def test_latent_attention(selection, attended):
    attention, weights = sizes(reading("mla_attention", ("20",), selection=selection), LATENT), 4 * 14 * 16
    flops = 2 * 3 * weights + 2 * 3 * attended * 4 * (20 + 16)
    assert attention.own_work(BATCH) == Work(weights=2 * weights, cache=2 * attended * 40, flops=flops)
    assert attention.footprint() == Footprint(2 * weights, 2 * weights, kv_per_token=40)


@pytest.mark.parametrize(("params", "pools"), [({}, 250), ({"pool": "other_pool"}, 125)])
def test_an_indexer_scores_every_pool(params, pools):
    indexer = sizes(reading("index_select", ("5",), **params), INDEX)
    assert indexer.own_work(BATCH) == Work(cache=2 * 1000 * 10, flops=2 * 3 * pools * 32)
    assert indexer.footprint() == Footprint(kv_per_token=10)


def test_an_indexer_can_read_an_earlier_layers_keys_and_then_caches_none():
    blocks = reading("index_select", ("5",)) | {"later": block(node("it", "index_select", "x", params={"keys": "k"}))}
    indexer = sizes(blocks, INDEX)
    assert (indexer.own_work(BATCH).cache, indexer.footprint()) == (2 * 1000 * 10, Footprint())


@pytest.mark.parametrize(("choice", "rows"), [("none", 0), ("all", 333), ("selected", 50)])
def test_compressed_attention(choice, rows):
    attention = sizes(reading("compressed_attention", ("32", "8"), compressed=choice, ratio="3", top="50"), SPARSE)
    assert attention.own_work(BATCH) == Work(cache=2 * (100 + rows) * 32 * 2, flops=4 * 3 * (100 + rows) * 128)
    assert attention.footprint() == Footprint(kv_per_token=80)


@pytest.mark.parametrize(("compressed", "rows"), [("none", 0), ("k", 200)])
def test_latent_sparse_attention(compressed, rows):
    ring = [state("ring", "50", "f32", recurrent=True)]
    blocks = reading("latent_sparse_attention", ("8",), recurrent=ring, compressed=compressed, ratio="ratio")
    attention = sizes(blocks, SPARSE)
    assert attention.own_work(BATCH) == Work(cache=2 * rows * 4 * 16, state=400, flops=4 * 3 * (100 + rows) * 128)
    assert attention.footprint() == Footprint(kv_per_token=16, state_per_sequence=200)


def test_kv_compression_reads_and_writes_its_state():
    compression = sizes(reading("kv_compress", (), recurrent=[state("tail", "50", "bf16", recurrent=True)]))
    assert (compression.own_work(BATCH), compression.footprint()) == (
        Work(state=400),
        Footprint(state_per_sequence=100),
    )


@pytest.mark.parametrize(
    ("op", "params", "k"),
    [
        ("linear:o_group", {}, 32),
        ("linear:o_a", {}, 32),
        ("linear:o_a", {"groups": "{o_groups}"}, 32),
        ("linear:q", {"groups": "8"}, 16),
        ("router", {"groups": "8"}, 128),
    ],
)
def test_a_grouped_projection_reads_one_group(op, params, k):
    grouped = sizes({"b": block(node("it", op, "x", width="64", params=params))}, {"o_groups": 4})
    assert grouped.own_work(BATCH) == Work(weights=2 * 64 * k, flops=2 * 3 * 64 * k)


@pytest.mark.parametrize("op", ["engram_lookup", "engram_gate", "mean_pool"])
def test_an_op_without_a_formula_moves_only_its_edges(op):
    only_edges = sizes({"b": block(node("it", op, "x", width="64"))})
    assert (only_edges.work(BATCH), only_edges.footprint()) == (Work(edges=2 * 3 * (128 + 64)), Footprint())


@pytest.mark.parametrize(
    ("activation", "native", "execution"),
    [
        ("bf16", {}, "W4A16 native bf16"),
        ("fp8/token", {"fp8_fp8": True, "fp8_fp8_mx_block32": True}, "W4A8 native mxf8f6f4"),
        ("fp8/token", {"fp8_fp8": True}, "W4A8 emulated"),
        ("fp8/token", {}, "W4A8 no path"),
    ],
)
def test_how_an_mxfp4_weight_is_multiplied(activation, native, execution):
    peaks = DEVICE["peak_tflops"] | {"fp8": 0.02 if native else 0}
    device = {"native_mma": DEVICE["native_mma"] | native, "peak_tflops": peaks}
    blocks = {"b": block(node("it", "linear:q", "x"))}
    checkout = project(blocks, formats=("mxfp4/g32", activation), devices=[device])
    report = report_of(deploy(checkout, load_model(checkout, *MODEL), "gpu"))
    row = format_rows(report.deployment.executions)[0]
    assert f"{row.pair} {row.execution}".startswith(execution)
    assert report.weight_floor_bytes == 128 * 128 // 2 + 128 * 4


@pytest.mark.parametrize(
    ("blocks", "keys", "file", "message"),
    [
        (reading("paged_attention", ()), {}, "toy", "nothing to `read`"),
        (reading("paged_attention", window="wide"), {}, "toy", "`window` is `wide`"),
        (reading("paged_attention", format="{other}"), {}, "INSTANCES", "`other` is missing"),
        (reading("mla_attention", ("8",)), {"dims": LATENT}, "toy", "`selection` is missing; expected `all` or"),
        (reading("mla_attention", ("8",), selection="all"), {}, "INSTANCES", "takes `q_heads`, `mla_qk`"),
        (reading("index_select", ("8",), keys="lost"), {"dims": INDEX}, "toy", "`keys` is `lost`"),
        (reading("index_select", ("8",)), {"dims": INDEX | {"index_kpool": 0}}, "INSTANCES", "`index_kpool` is 0"),
        (reading("expert_down", ()), {"dims": {"experts": 8, "top_k": 9}}, "INSTANCES", "9 of 8 experts"),
        (reading("linear:o_group", ()), {"dims": {"o_groups": 5}}, "INSTANCES", "does not divide"),
        (reading("linear:q", (), groups="5"), {}, "toy", "5 `groups` do not divide"),
        (reading("linear:q", (), groups="0"), {}, "toy", "0 `groups` do not divide"),
        (NARROW_INPUT, {"formats": ("fp8/tensor", "fp8/g128")}, "INSTANCES", "100 wide cannot be fp8/g128"),
        (reading("linear:q", ()), {"formats": ("mxfp4/g48", "bf16")}, "INSTANCES", "a multiple of 48"),
    ],
)
def test_what_cannot_be_costed_is_named_and_still_fuses(blocks, keys, file, message):
    checkout = project(blocks, **keys)
    deployment = deploy(checkout, load_model(checkout, *MODEL), "gpu")
    assert "digest: " in plan_text(deployment, deployment.plan(Run("decode", 1)))
    with pytest.raises(RefusedError, match=rf"{file}\.toml:\d+:\d+: .*{message}"):
        report_of(deploy(checkout, load_model(checkout, *MODEL), "gpu"))
