"""A fault under kernels/circuits/ is a diagnostic on its token, and a refusal that names the same line."""

import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.circuits.files import CIRCUIT_FORMATS
from circuit_ls.ide.diagnostics import all_codes
from circuit_ls.limits import MAX_LAYERS, MAX_NODES
from circuit_ls.planner.runs import Run
from circuit_ls.project.files import DiskFiles, MemoryFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.lines import LineIndex
from circuit_ls.syntax.writing import TOML
from tests.model.example import (
    CIRCUIT,
    CONFIG,
    DECLARED,
    EXAMPLE,
    EXTENDED,
    INSTANCES,
    LIBRARY,
    MAP,
    RECIPE,
    TABLE,
    circuit_findings,
    declared,
    edited,
    findings,
    first_recipe,
    load_model,
    place_of,
)
from tests.planner.deployments import deployed

LAYERS = '"AAAAAAAA AAAAAAAA AAAAAAAA AAAAAAAA"'
ONE_SHOT = "all_reduce_oneshot_max_kb"
PLAN = "kernels/circuits/checkpoints/served.toml"


def refusal(files, path):
    """What planning says, for the model that reads this file."""
    try:
        return (declared(files) if path == MAP else load_model(files, RECIPE)).no_estimate
    except RefusedError as error:
        return str(error)


def without_config(files):
    """So that a recipe's fault is not also a disagreement with its config."""
    return MemoryFiles({CONFIG: "{}"}, files) if files.read(INSTANCES) != EXAMPLE.read(INSTANCES) else files


def assert_refused_where_underlined(files, path):
    found = circuit_findings(files)[0]
    line, column = LineIndex(files.read(found.place.path)).position(found.place.start)
    assert f"{found.place.path}:{line + 1}:{column + 1}: {found.message} [{found.code}]" in refusal(files, path)


def test_the_example_and_the_corpus_are_clean(corpus):
    assert circuit_findings(EXAMPLE) == circuit_findings(DiskFiles(corpus)) == ()


CODES = [code for code in all_codes().values() if format_of(f"kernels/{code.file}") in CIRCUIT_FORMATS]


@pytest.mark.parametrize("code", CODES, ids=lambda code: code.name)
def test_the_bad_example_of_a_code_gives_that_code_alone(code):
    path = f"kernels/{code.file}"
    base = EXAMPLE if code.good in (EXAMPLE.read(path) or "") and code.name != "collective-missing" else EXTENDED
    files = edited(path, code.good, code.bad, base)
    files = files if code.name == "recipe-config-mismatch" else without_config(files)
    assert findings(base) == []
    assert {name for name, _, _ in findings(files)} == {code.name}
    if code.severity == "error":
        assert_refused_where_underlined(files, path)


@pytest.mark.parametrize(
    ("path", "old", "new", "code", "token"),
    [
        (CIRCUIT, "schema = 1", "schema = 2", "schema-version", "2"),
        (CIRCUIT, 'include = ["decoder"]', 'include = ["decoder", "decoder"]', "circuit-duplicate", '"decoder"'),
        (CIRCUIT, 'include = ["decoder"]', 'include = ["../dense"]', "circuit-file-not-found", '"../dense"'),
        (CIRCUIT, "[block.embed]", "[block.ffn]\nnode = []\n[block.embed]", "circuit-duplicate", "ffn"),
        (CIRCUIT, 'kind = "list"', 'kind = "list"\nperiod = 2', "circuit-layout", "period"),
        (CIRCUIT, 'kind = "list"', 'kind = "interval"\nperiod = 0', "circuit-layout", "0"),
        (CIRCUIT, 'draft_module = "draft.layer"', "", "circuit-layout", '["draft_input", "attn", "ffn", "head"]'),
        (CIRCUIT, 'prologue = ["embed"]', 'prologue = ["head", "embed"]', "circuit-layout", '"stream"'),
        (CIRCUIT, 'draft_when = "draft_head"', 'draft_when = "!mtp"', "circuit-unknown-dim", '"!mtp"'),
        (CIRCUIT, 'buffer = "tokens"', 'buffer = "words"', "circuit-wiring", '"words"'),
        (CIRCUIT, 'stream_out = "embedded"', 'stream_out = "nothing"', "circuit-wiring", '"nothing"'),
        (CIRCUIT, '["model.norm"]', '["{L}.norm"]', "circuit-binding", '"{L}.norm"'),
        (CIRCUIT, '"ffn", "head"]', '"ffn"]', "circuit-wiring", '"sum"'),
        (LIBRARY, 'op = "rope"', 'op = "rotate"', "unknown-op", '"rotate"'),
        (LIBRARY, 'role = "q"', 'role = "query"', "unknown-role", '"query"'),
        (LIBRARY, 'role = "q"\n', "", "circuit-qualifier", '"linear"'),
        (LIBRARY, 'op = "rope"', 'op = "rope"\nunquantized = true', "circuit-binding", "unquantized"),
        (LIBRARY, 'op = "rope"', 'op = "rope"\nwhen = "qk_norm"', "circuit-wiring", '"qk_norm"'),
        (LIBRARY, 'op = "rope"', 'op = "rope"\nparams = { a = "{b}" }', "circuit-unknown-dim", '"rope"'),
        (LIBRARY, 'op = "silu_mul"', 'op = "silu_mul"\nwhen = "qk_norm"', "circuit-wiring", '"qk_norm"'),
        (LIBRARY, '"n x inter"', '"1 x inter"', "circuit-bad-shape", '"1 x inter"'),
        (LIBRARY, '"n x inter"', '"n x (inter)"', "circuit-bad-shape", '"n x (inter)"'),
        (LIBRARY, '"gated", format = "bf16"', '"gated", format = "fp16"', "bad-format", '"fp16"'),
        (LIBRARY, '"gated", format = "bf16"', '"gated", format = "fp8/token"', "circuit-edge-format", '"gated"'),
        (LIBRARY, '"query", format = "bf16"', '"query", format = "f32"', "circuit-wiring", '"qk_norm"'),
        (LIBRARY, 'lifetime = "model"', 'lifetime = "verify"', "circuit-state", '"verify"'),
        (LIBRARY, 'keys = "read"', 'keys = "peek"', "circuit-state", '"peek"'),
        (LIBRARY, 'keys = "read"', 'kees = "read"', "circuit-state", "kees"),
        (MAP, 'arch = "dense"', 'arch = "sparse"', "circuit-file-not-found", '"sparse"'),
        (MAP, 'arch = "dense"', 'arch = "dense"\nnest = "text"', "config-map-rule", "nest"),
        (MAP, 'vocab = "vocab_size"\n', "", "config-map-dim", "dims"),
        (MAP, "[variant.qwen2.keys]", "[variant.qwen9.keys]", "config-map-rule", "qwen9"),
        (MAP, 'uniform = "full_attention"', 'uniform = "full"', "unknown-layer-kind", '"full"'),
        (TABLE, 'weight = "bf16"', 'weight = "int4"', "bad-format", '"int4"'),
        (TABLE, 'activation = "fp8/token"', 'activation = "fp8/channel"', "precision-misfit", '"draft.*"'),
        (TABLE, '"example/dense-8b"', '"other"', "recipe-misfit", '"dense-8b-speculative"'),
        (TABLE, 'weight = "bf16"', 'weight = "nvfp4/g48"', "model-no-estimate", "4096"),
        (INSTANCES, 'precision = "dense-8b-speculative"', 'precision = "x"', "circuit-file-not-found", '"x"'),
        (INSTANCES, '"hopper/dense-8b/bf16"', '"hopper"', "recipe-bad-value", '"hopper"'),
        (INSTANCES, LAYERS, '"AX"', "recipe-bad-value", '"AX"'),
        (INSTANCES, LAYERS, '""', "recipe-bad-value", '""'),
        (INSTANCES, LAYERS, '"AM"', "recipe-misfit", "layer_kinds"),
        (INSTANCES, "inter = 14336, ", "", "recipe-misfit", "dims"),
        (INSTANCES, "inter = 14336", "inter = -1", "wrong-type", "-1"),
        (INSTANCES, "q_heads = 32", f"q_heads = {2**62}", "recipe-misfit", str(2**62)),
        (INSTANCES, "decode = [1]", "decode = [0]", "recipe-bad-value", "0"),
        (INSTANCES, "decode = [1]", "decoding = [1]", "unknown-mode", "decoding"),
        (INSTANCES, '"adaptive"', '"2-=fp8"', "recipe-bad-value", '"2-=fp8"'),
        (INSTANCES, 'kv_cache_dtype = "bf16"', 'kv_cache_dtype = "mxfp8"', "setting-bad-value", '"mxfp8"'),
        (INSTANCES, "settings = {", f'settings = {{ {ONE_SHOT} = "{2**54}",', "setting-bad-value", f'"{2**54}"'),
        (CIRCUIT, 'kind = "list"', 'kind = "list"\nat.07 = ["attn"]', "circuit-layout", "07"),
        (CIRCUIT, 'kind = "list"', 'kind = "list"\nat.7 = []', "circuit-layout", "[]"),
        (CIRCUIT, 'kind = "list"', 'kind = "list"\nat.7 = ["mlp"]', "circuit-unknown-block", '"mlp"'),
        (CIRCUIT, "[layout]", '[layout]\nprefix = { count = "a", blocks = {} }', "circuit-unknown-dim", '"a"'),
        (INSTANCES, ', kv_cache_dtype = "bf16"', "", "model-no-estimate", "settings"),
    ],
)
def test_a_fault_is_on_its_token(path, old, new, code, token):
    files = without_config(edited(path, old, new))
    assert [(name, text) for name, _, text in findings(files)] == [(code, token)]
    assert_refused_where_underlined(files, path)


@pytest.mark.parametrize("path", [CIRCUIT, LIBRARY, MAP, TABLE, INSTANCES])
def test_a_syntax_error_names_its_line(path):
    files = edited(path, "schema = 1", "schema = = 1")
    assert [(code, file) for code, file, _ in findings(files)] == [("toml-syntax", path)]
    assert place_of(files, path, "= =") in refusal(files, path)


@pytest.mark.parametrize("path", [CIRCUIT, LIBRARY, MAP, TABLE, INSTANCES])
def test_a_file_saved_on_windows_gives_the_same_models(path):
    files = MemoryFiles({path: "\ufeff" + EXAMPLE.read(path).rstrip().replace("\n", "\r\n")}, EXAMPLE)
    assert findings(files) == []
    assert load_model(files, RECIPE).blueprint == load_model(EXAMPLE, RECIPE).blueprint
    assert declared(files).blueprint == declared(EXAMPLE).blueprint


@pytest.mark.parametrize("path", [CIRCUIT, LIBRARY, MAP, TABLE, INSTANCES])
def test_tables_may_be_written_inline(path):
    text = "\n".join(TOML.pair(*pair) for pair in tomllib.loads(EXAMPLE.read(path)).items())
    files = MemoryFiles({path: text}, EXAMPLE)
    assert load_model(files, RECIPE).graph.nodes == load_model(EXAMPLE, RECIPE).graph.nodes
    assert findings(edited(INSTANCES, "hidden = 4096", "hidden = 0", files))[0] == ("recipe-misfit", INSTANCES, "0")


def test_all_faults_are_listed_at_once():
    files = edited(LIBRARY, 'op = "rope"', 'op = "rotate"', edited(CIRCUIT, 'op = "argmax"', 'op = "pick"'))
    assert len(refusal(files, LIBRARY).splitlines()) == len(findings(files)) == 2


def test_a_fault_in_a_block_stops_only_the_models_that_have_it():
    files = edited(CIRCUIT, 'op = "concat"', 'op = "join"')
    assert len(declared(files).graph.nodes) == len(declared(EXAMPLE).graph.nodes)
    assert "[unknown-op]" in refusal(files, CIRCUIT)


def test_a_broken_recipe_leaves_the_others_usable():
    text = EXAMPLE.read(INSTANCES)
    second = first_recipe().replace(RECIPE, "second").replace("golden = true", "golden = 1")
    files = MemoryFiles({INSTANCES: text + second}, EXAMPLE)
    assert load_model(files, RECIPE).label == RECIPE
    with pytest.raises(RefusedError, match=place_of(files, INSTANCES, "golden = 1")):
        load_model(files, "second")


@pytest.mark.parametrize(("rename", "token"), [(RECIPE, f'"{RECIPE}"'), ("second", "true")])
def test_recipes_and_golden_variants_are_unique(rename, token):
    text = EXAMPLE.read(INSTANCES)
    files = MemoryFiles({INSTANCES: text + first_recipe().replace(RECIPE, rename)}, EXAMPLE)
    assert findings(files) == [("recipe-bad-value", INSTANCES, token)]


@pytest.mark.parametrize(("block", "token"), [('{"a": 1,\n"b" 2}', "2"), ('{\n"quant_method": 7}', '"')])
def test_a_fault_in_a_checkpoint_plans_json_is_on_its_line(block, token):
    serving = 'precision = { checkpoint_plan = "served", tier = "declared", caps = [], engine = [] }'
    plan = f"schema = 1\ncheckpoint = '{DECLARED}'\nquantization_config = '''\n{block}'''\n"
    files = MemoryFiles({PLAN: plan}, edited(INSTANCES, 'precision = "dense-8b-speculative"', serving))
    assert findings(files) == [("precision-misfit", PLAN, token)]
    assert refusal(files, PLAN).startswith(f"{PLAN}:5:")


@pytest.mark.parametrize("weight", ["bf16", "f32"])
def test_a_pair_that_nothing_multiplies_stops_the_plans_that_have_it(weight):
    files = edited(TABLE, 'weight = "fp8/channel"', f'weight = "{weight}"')
    assert findings(files) == [("precision-misfit", TABLE, '"draft.*"')]
    deployment = deployed(Project(files), RECIPE, "b200")
    assert deployment.plan(Run("decode", 1))
    with pytest.raises(RefusedError, match="no instruction multiplies.*" + place_of(files, TABLE, '"draft.*"')):
        deployment.plan(Run("draft", 1))


def test_too_many_layers_or_nodes_are_refused():
    assert str(MAX_LAYERS) in refusal(edited(INSTANCES, LAYERS, f'"{"A" * (MAX_LAYERS + 1)}"'), INSTANCES)
    deep = edited(INSTANCES, LAYERS, f'"{"A" * MAX_LAYERS}"')
    wide = edited(CIRCUIT, '["attn", "ffn"] }', str(["attn", "ffn"] * 100) + " }", deep)
    assert f"limit of {MAX_NODES} nodes" in refusal(wide, INSTANCES)


@settings(max_examples=60)
@given(st.sampled_from([CIRCUIT, LIBRARY, MAP, TABLE, INSTANCES]), st.data())
def test_any_slip_gives_a_model_or_a_message(path, data):
    text = EXAMPLE.read(path)
    values = [match.span(1) for match in re.finditer(r'= ("[^"\n]*"|\w+|\[.*\]|\{.*\})', text)]
    start, end = data.draw(st.sampled_from(values))
    value = data.draw(
        st.sampled_from(['""', '"x"', "0", "1.5", "true", "[]", "[1]", '["x"]', "[{}]", "{}", "{x=1}", ""])
    )
    files = MemoryFiles({path: text[:start] + value + text[end:]}, EXAMPLE)
    circuit_findings(files)
    try:
        load_model(files, RECIPE)
        declared(files)
    except UserError as error:
        assert re.match(r"kernels/\S+:\d+:\d+: ", str(error)) or (RECIPE not in files.read(INSTANCES))
