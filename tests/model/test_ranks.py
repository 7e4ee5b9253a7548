"""Slices and collectives. No output of the engine is at hand, so the figures come from its rules."""

from collections import Counter

import pytest
import tomlkit

from circuit_ls.errors import UserError
from circuit_ls.formats.ops import OPS
from circuit_ls.model.loading import load_model
from circuit_ls.model.node_sizes import NodeSizes
from circuit_ls.model.ranks import recipe_ranks, tensor_ranks
from circuit_ls.model.splits import why_degree_fails
from circuit_ls.project.files import DiskFiles, MemoryFiles
from circuit_ls.project.snapshot import Project
from tests.late import INSTANCES, late_files
from tests.model.blocks import block, node, project, state
from tests.needs import REPOSITORY
from tests.planner.toy import MODEL
from tests.snapshots.test_plans_and_figures import HYBRID

UP, DOWN = node("up", "linear:gate_up", "x", width="inter"), node("down", "linear:down", "up")
ADD = node("add", "residual_add", "x", "down")


def table(unit=1, remainder="front", scope="every", pad=False, **keys):
    bounds = {"min": 1, "max": 8}
    return {"unit": unit, "pad": pad, "remainder": remainder, "scope": scope, "degree": bounds, "why": "test"} | keys


def deployed(blocks, dims, tables, ranks, degree, **keys):
    recipe = {"parallel": {"ranks": ranks, "degree": degree, "why": ""}}
    return project(blocks, dims, circuit={"parallel": tables}, recipe=recipe, **keys)


def graphs(*arguments, **keys):
    made = deployed(*arguments, **keys)
    return recipe_ranks(made, load_model(made, MODEL.id)).graphs


def mlp(*nodes, ranks=2, degree=2, inter=96, states=(), **keys):
    blocks = {"b": block(*nodes or (UP, DOWN, ADD), states=states)}
    return graphs(blocks, {"inter": inter}, {"inter": table(**keys)}, ranks, {"inter": degree})


def layer(graph):
    return [each.local for each in graph.nodes if each.layer is not None]


def collectives(graph):
    return [each for each in graph.nodes if OPS[each.op].collective]


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        ({"inter": 100, "unit": 10}, [40, 30, 30]),
        ({"inter": 100, "unit": 10, "remainder": "back"}, [40, 40, 20]),
        ({"inter": 90, "unit": 10, "remainder": "exact"}, [30, 30, 30]),
        ({"inter": 101, "unit": 10, "pad": True}, [40, 40, 30]),
    ],
)
def test_slices(keys, sizes):
    ranks = mlp(ranks=3, degree=3, **keys)
    assert [graph.dims["inter"] for graph in ranks] == sizes
    assert len(set(ranks)) == len(set(sizes))


def test_a_product_of_slices_is_reduced_before_it_is_read():
    graph = mlp()[0]
    (reduce,) = collectives(graph)
    source, result = graph.edges[reduce.inputs[0]], graph.edges[reduce.outputs[0]]
    assert layer(graph) == ["up", "down", "down@all_reduce", "add"]
    assert (reduce.id, reduce.params) == ("l0.b.down@all_reduce", {"group": "0,1"})
    assert (source.id, result.id, result.dim_value) == ("l0.b.down", "l0.b.down@all_reduce", 128)
    assert [graph.nodes[reader].local for reader in result.consumers] == ["add"]


def test_at_degree_1_every_rank_has_the_whole_model():
    first, second = mlp(degree=1)
    assert (first is second, layer(first), first.dims["inter"]) == (True, ["up", "down", "add"], 96)


def test_an_idle_rank_only_receives_the_result():
    cache = [state("k", "inter")]
    write = node("write", "kv_write", "up", width=None, state={"k": "write"})
    attend = node("attend", "paged_attention", "up", width="inter", state={"k": "read"})
    busy, _, idle = mlp(UP, write, attend, node("down", "linear:o", "attend"), ADD, ranks=3, states=cache)
    assert layer(busy) == ["up", "write", "attend", "down", "down@all_reduce", "down@broadcast", "add"]
    assert (layer(idle), idle.dims["inter"]) == (["down@broadcast", "add"], 0)
    assert ([each.elements for each in busy.states], idle.states) == ([48], ())
    (received,) = collectives(idle)
    assert (received.inputs, received.params) == ((), {"group": "0,1,2", "root": "0"})
    assert [graph.edges[collectives(graph)[-1].outputs[0]].id for graph in (busy, idle)] == ["l0.b.down@broadcast"] * 2


def test_a_slice_is_gathered_once_for_the_nodes_that_need_all_of_it():
    graph = mlp(UP, node("first", "relu2", "up"), node("second", "residual_add", "first", "up"))[0]
    assert layer(graph) == ["up", "up@all_gather", "first", "second"]
    assert graph.edges[collectives(graph)[0].outputs[0]].dim_value == 96


@pytest.mark.parametrize(
    ("last", "reduced"),
    [
        (node("sum", "residual_add", "down", "other"), ["sum"]),
        (node("sum", "blend", "down", "x", "other"), ["sum"]),
        (node("sum", "blend", "down", "other"), ["down", "other"]),
        (node("sum", "blend", "down", "x", "other", "x"), ["down", "other"]),
        (node("sum", "concat", "down", "other"), ["down", "other"]),
    ],
)
def test_sums_of_summands_are_reduced_once(last, reduced):
    graph = mlp(UP, DOWN, node("other", "linear:o", "up"), last)[0]
    assert [each.local for each in collectives(graph)] == [f"{name}@all_reduce" for name in reduced]


@pytest.mark.parametrize(("degree", "expected"), [(3, ["head.x@all_gather"]), (2, ["b.y@all_gather", "b.y@broadcast"])])
def test_a_marked_slice_leaves_its_block_only_if_every_rank_has_one(degree, expected):
    blocks = {"b": block(node("y", "linear:q", "x", split="hidden"))}
    graph = graphs(blocks, {}, {"hidden": table(8, scope="marked")}, 3, {"hidden": degree})[0]
    assert [each.site for each in collectives(graph)] == expected
    assert (graph.dims["hidden"], graph.edges[1].dim_value) == (128, {3: 48, 2: 64}[degree])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (node("y", "copy", "up", width="inter+other"), "`y` is split along both `inter` and `other`"),
        (node("y", "linear:o", "up", width="other"), "`y` multiplies a slice along `inter` into one along `other`"),
    ],
)
def test_parts_that_meet_are_refused_at_their_node(second, message):
    tables, dims = {"inter": table(), "other": table()}, {"inter": 8, "other": 8}
    with pytest.raises(UserError, match=rf"toy\.toml:\d+:\d+: toy/recipe on 2 devices: {message}"):
        graphs({"b": block(UP, second)}, dims, tables, 2, dict.fromkeys(tables, 2))


def test_a_huge_number_of_ranks_is_refused():
    with pytest.raises(UserError, match="limits are 1 and 1024"):
        mlp(ranks=2**40)


def test_glm_on_three_devices(shared):
    files, path = late_files(), "kernels/circuits/glm5_next.toml"
    units = {"q_heads": 1, "lin_k_heads": 2, "inter": 8, "moe_inter": 64, "shared_inter": 256, "vocab": 64}
    tables = {name: table(unit) for name, unit in units.items()} | {"hidden": table(64, scope="marked")}
    parallel = tomlkit.dumps({"parallel": tables | {"lin_v_heads": table(2, tie="lin_k_heads")}})
    circuit = files.read(path).replace('{ edge = "h0",', '{ edge = "h0", split = "hidden",') + parallel
    degrees = ", ".join(f"{name} = 3" for name in tables)
    recipe = 'arch = "glm5_next"\n'
    recipes = files.read(INSTANCES).replace(
        recipe, f'{recipe}parallel = {{ ranks = 3, why = "", degree = {{ {degrees} }} }}\n'
    )
    made = Project(MemoryFiles({path: circuit, INSTANCES: recipes}, files))
    ranks = recipe_ranks(made, load_model(made, "nvidia/GLM-5.3-Flash-NVFP4"))
    assert {name: split.sizes for name, split in ranks.sharding.splits.items()} == {
        "q_heads": (22, 21, 21),
        "lin_k_heads": (22, 22, 20),
        "lin_v_heads": (22, 22, 20),
        "inter": (4096, 4096, 4096),
        "moe_inter": (704, 704, 640),
        "shared_inter": (768, 768, 512),
        "vocab": (51648, 51648, 51584),
        "hidden": (1408, 1344, 1344),
    }
    for graph in ranks.graphs:
        assert Counter(each.op for each in collectives(graph)) == {"all_reduce": 92, "all_gather": 3}
        assert sum(graph.edge_bytes(graph.edges[each.outputs[0]], 1) for each in collectives(graph)) == 1381376


def tensor_parallel(name, degree, root=REPOSITORY):
    made = Project(DiskFiles(root))
    return tensor_ranks(made, load_model(made, name), degree)


@pytest.mark.parametrize(("degree", "q_heads", "kv_heads", "notes"), [(4, 16, 2, 0), (8, 8, 1, 0), (16, 4, 1, 1)])
def test_tensor_parallel_heads(degree, q_heads, kv_heads, notes):
    ranks = tensor_parallel("example/dense-70b-fp8", degree)
    (graph,) = set(ranks.graphs)
    assert (graph.dims["q_heads"], graph.dims["kv_heads"], len(ranks.sharding.notes)) == (q_heads, kv_heads, notes)
    assert Counter(each.op for each in collectives(graph)) == {"all_reduce": 160, "all_gather": 1}
    assert sum(NodeSizes(graph, each, None).footprint().kv_per_token for each in graph.nodes) == 80 * 512 * kv_heads


@pytest.mark.parametrize(
    ("degree", "reason"), [(3, "do not divide by 3"), (12, "8 `kv_heads`"), (128, "allows 1 to 64")]
)
def test_a_degree_that_the_circuit_does_not_allow(degree, reason):
    model = load_model(Project(DiskFiles(REPOSITORY)), "example/dense-70b-fp8")
    assert reason in why_degree_fails(model, degree)
    with pytest.raises(UserError, match=f"cannot be split over {degree} devices"):
        tensor_parallel("example/dense-70b-fp8", degree)


def test_without_tables_heads_are_divided_and_the_result_says_so():
    ranks = tensor_parallel("test/plain", 3, HYBRID)
    dims = ranks.graphs[0].dims
    assert [dims[name] for name in ("q_heads", "kv_heads", "mamba_heads", "hidden")] == [2, 1, 3, 256]
    assert {each.site for each in collectives(ranks.graphs[0])} == {
        f"{name}.change@all_reduce" for name in ("delta", "attn", "scan")
    }
    assert [note.split(",")[0] for note in ranks.sharding.notes] == [
        "The circuit has no `[parallel]` tables",
        "With more devices than KV heads (`kv_heads` is 2)",
    ]
    with pytest.raises(UserError, match="6 query heads do not divide by 4"):
        tensor_parallel("test/plain", 4, HYBRID)
