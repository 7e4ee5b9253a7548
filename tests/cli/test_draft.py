import json
import re
import tomllib

import pytest

from circuit_ls.model.loading import load_model
from circuit_ls.planner.compare.uncovered import usual_plans
from circuit_ls.planner.deployment import deploy
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from tests.cli.running import edit, run

FUSIONS = "kernels/hopper/common/FUSIONS.toml"
FAMILIES = "kernels/hopper/common/KERNEL_FAMILIES.toml"
AUDIT = "kernels/circuits/ROUTING-AUDIT.md"
MODEL = ("--checkpoint", "example/dense-70b-fp8")
DENSE = ("--checkpoint", "example/dense-8b-speculative", "--hardware", "h100-sxm")


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def codes(root):
    found = json.loads(run("check", "--root", root, "--format", "json").out)
    return {(each["code"], each["severity"]) for each in (found["findings"] if isinstance(found, dict) else found)}


def drafted(root, *flags):
    status, out, err = run("draft", *flags, "--root", root, "--write", "--format", "json")
    assert (status, err) == (0, "")
    return json.loads(out)


def uncovered(root, *flags):
    gaps = json.loads(run("gaps", "--root", root, "--format", "json", *flags).out)
    return [site for gap in gaps if gap["kind"] == "uncovered" for site in gap["sites"]]


def test_without_write_it_only_prints(example_copy):
    before = contents(example_copy)
    status, out, err = run("draft", "rule", "--root", example_copy, "--site", "attn.attend", "--kernel", "new::attend")
    assert (status, contents(example_copy), "--write" in err) == (0, before, True)
    draft = tomllib.loads(out)
    assert (draft["rule"][0]["modes"], draft["rule"][0]["rows"]) == (
        ["decode", "multi_seq", "verify", "verify_batch"],
        [1, 128],
    )
    assert draft["family"][0]["pipeline"]["paged_attention"]["cache"] == "fp8"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("kernel", ["new::attend", "attention::attend_decode", "norm::rms_norm"])
def test_the_drafted_rule_checks_and_closes_the_gap(example_copy, kernel, newline):
    for path in (example_copy / FUSIONS, example_copy / FAMILIES):
        path.write_bytes(path.read_bytes().rstrip().replace(b"\n", newline))
    assert uncovered(example_copy, *MODEL) == ["attn.attend"]
    drafted(example_copy, "rule", "--site", "attn.attend", "--kernel", kernel, *MODEL)
    assert {severity for _, severity in codes(example_copy)} == {"warning"}
    assert ("todo-left", "warning") in codes(example_copy)
    assert uncovered(example_copy) == []
    assert b"\n" not in (example_copy / FAMILIES).read_bytes().replace(newline, b"")


def todos(root):
    """Returns each line on which `check` warns of a `TODO`."""
    found = json.loads(run("check", "--root", root, "--format", "json").out)
    places = ((root / each["file"], each["line"]) for each in found if each["code"] == "todo-left")
    return [path.read_text().splitlines()[line - 1] for path, line in places]


def drafted_rule(draft):
    return tomllib.loads(next(each["text"] for each in draft["insertions"] if "[[rule]]" in each["text"]))["rule"][0]


def test_a_one_row_kernel_is_launched_as_its_own_rules_launch_it(corpus_copy):
    where = ("--checkpoint", "NousResearch/Meta-Llama-3.1-8B-Instruct", "--hardware", "h100-sxm")
    rule = drafted_rule(drafted(corpus_copy, "rule", "--site", "attn.q", "--kernel", "gemv::dense_gemv_bf16", *where))
    assert (rule["emitter"], rule["repeat"], rule["rows"]) == ("dense_gemv", "per_row", [1, 128])
    assert [line.split()[0] for line in todos(corpus_copy)] == ["repeat", "rows", "cite"]


def test_nothing_is_known_of_a_new_kernel(example_copy):
    drafted(example_copy, "rule", "--site", "attn.attend", "--kernel", "new::attend")
    keys = {line.split()[0] for line in todos(example_copy)}
    assert keys >= {"repeat", "emitter", "rows", "cite", "compute", "pipeline.paged_attention", "files"}


@pytest.mark.parametrize(
    "ops",
    [
        'op = [{ op = "rms_norm" }]',
        'op = [{ op = "rms_norm" }] # all',
        'op = [\n  { op = "rms_norm" },\n]',
        'op = [\n  { op = "rms_norm" } # all\n]',
        'op = [{ op = "rms_norm", params = { a = """#\n""" } }]',
        '[[family.op]]\nop = "rms_norm"',
    ],
)
def test_a_family_claims_a_new_op_only_with_a_todo(example_copy, ops):
    family = f"""
[[family]]
id = "lone"
description = "one norm"
compute = "cuda_core"
kernels = ["lone::norm"]
rows = [1, 128]
pipeline.rms_norm = {{ in = ["bf16"], compute = "f32", out = ["bf16"] }}
point = [{{ values = {{}}, how = "instantiation", files = ["kernels/hopper/common/lone.cu"] }}]
{ops}
"""
    (example_copy / FAMILIES).write_text((example_copy / FAMILIES).read_text() + family)
    rule = drafted_rule(drafted(example_copy, "rule", "--site", "attn.attend", "--kernel", "lone::norm"))
    assert (rule["emitter"], uncovered(example_copy)) == ("TODO", [])
    assert sum("confirm that `lone::norm` implements `paged_attention`" in line for line in todos(example_copy)) == 1


def test_only_the_comments_of_a_draft_are_warned_of(example_copy):
    own = '# TODO: tune\ncite = "# TODO(draft): text" # TODO(draft): look'
    (example_copy / FUSIONS).write_text((example_copy / FUSIONS).read_text().replace('cite = "illustrative"', own, 1))
    [found] = json.loads(run("check", "--root", example_copy, "--format", "json").out)
    assert (found["code"], found["column"], found["end_column"]) == ("todo-left", 32, 49)


def test_the_notes_say_which_devices_an_inherited_file_reaches(corpus_copy):
    where = ("--checkpoint", "nemotron_h", "--hardware", "b200")
    notes = drafted(corpus_copy, "rule", "--site", "mamba.ssm", "--kernel", "new::scan", *where)["notes"]
    [note] = (each for each in notes if "kernels/gb10/common/FUSIONS.toml reaches" in each)
    assert all(f"`{device.id}`" in note for device in Project(DiskFiles(corpus_copy)).devices)


@pytest.mark.parametrize("folder", ["kernels/circuits/precision", "kernels/circuits"])
def test_a_recipe_is_not_written_through_a_link_out_of_the_project(example_copy, tmp_path_factory, folder):
    outside = (example_copy / folder).rename(tmp_path_factory.mktemp("outside") / "moved")
    (example_copy / folder).symlink_to(outside)
    before = contents(outside), contents(example_copy)
    ran = run("draft", "recipe", *MODEL, "--root", example_copy, "--write")
    assert (ran.status > 0, "outside" in ran.err, (contents(outside), contents(example_copy))) == (True, True, before)


def test_the_audit_table_gets_its_row(example_copy):
    (example_copy / AUDIT).write_text("| Rule | Numerics | Citation |\n|---|---|---|\n\nMore text.\n")
    name = drafted(example_copy, "rule", "--site", "attn.attend", "--kernel", "new::attend")["name"]
    assert (example_copy / AUDIT).read_text().splitlines()[2].startswith(f"| `{name}` | reference | TODO")


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--site", "attn.atend", "--kernel", "a::b"], 2, "did you mean `attn.attend`?"),
        (["--site", "attn.attend", "--kernel", "a.b"], 2, "write it as `module::func`"),
        (["--site", "attn.attend", "--kernel", "a::b", "--hardware", "h200"], 2, "`h200-sxm`"),
        (["--site", "attn.q,attn.kk", "--kernel", "a::b"], 2, "did you mean `attn.k`?"),
        (["--site", "attn.q,attn.q", "--kernel", "a::b"], 2, "must name each site once"),
        (["--site", "attn.q,", "--kernel", "a::b"], 2, "must name each site once"),
        (["--site", "ffn.act,moe.blend", "--kernel", "a::b"], 2, "no one model has"),
        (["--site", "attn.q,ffn.act", "--kernel", "a::b"], 1, "`ffn.act` shares no edge with `attn.q`"),
        (["--site", "attn.q_norm,attn.rope,attn.attend", "--kernel", "a::b"], 1, "no rule can fuse"),
        (["--site", "attn.q", "--kernel", "a::b"], 1, "a rule already covers `attn.q`"),
    ],
)
def test_what_cannot_be_drafted(example_copy, flags, status, words):
    before = contents(example_copy)
    ran = run("draft", "rule", "--root", example_copy, "--write", *flags)
    assert (ran.status, words in ran.err, contents(example_copy)) == (status, True, before)


@pytest.mark.parametrize("has_recipes", [True, False])
def test_the_drafted_recipe_has_the_declared_graph(example_copy, has_recipes):
    if not has_recipes:
        (example_copy / "kernels/circuits/INSTANCES.toml").unlink()
    names = [drafted(example_copy, "recipe", *MODEL)["name"] for _ in range(2)]
    assert (len(set(names)), codes(example_copy)) == (2, {("todo-left", "warning")})
    project = Project(DiskFiles(example_copy))
    assert load_model(project, names[1]).graph.nodes == load_model(project, MODEL[1], "declared").graph.nodes
    assert run("plan", "--root", example_copy, "--checkpoint", names[0]).status == 0


def test_a_recipe_for_layers_that_differ_in_format(corpus_copy):
    checkpoint = "unsloth/Qwen3.8-27B-NVFP4"
    name = drafted(corpus_copy, "recipe", "--checkpoint", checkpoint)["name"]
    project = Project(DiskFiles(corpus_copy))
    assert load_model(project, name).graph.nodes == load_model(project, checkpoint, "declared").graph.nodes


@pytest.mark.parametrize(
    ("site", "checkpoint", "kernel"),
    [
        ("mamba.in_proj", "nemotron_h", "w8a8_gemv::w8a8_gemv_rowscale_mb16"),
        ("mamba.ssm", "nemotron_h", "new::scan"),
        ("attn.q", "NousResearch/Meta-Llama-3.1-8B-Instruct", "gemv::dense_gemv_bf16"),
    ],
)
def test_on_the_corpus_in_an_overlay(corpus_copy, site, checkpoint, kernel):
    where = ("--checkpoint", checkpoint, "--hardware", "h100-sxm")
    assert site in uncovered(corpus_copy, *where)
    name = drafted(corpus_copy, "rule", "--site", site, "--kernel", kernel, *where)["name"]
    assert "error" not in {severity for _, severity in codes(corpus_copy)}
    assert site not in uncovered(corpus_copy, *where)
    assert "Chosen in" in run("why", name, "--root", corpus_copy, *where).out


def assert_fuses(root, sites, kernel, *where):
    """The draft is one rule with no error, and a plan has a group of just these sites under it."""
    draft = drafted(root, "rule", "--site", ",".join(sites), "--kernel", kernel, *where)
    label, device = re.search(r" of (\S+) \(.*\) on (\S+)\.$", draft["notes"][0]).groups()
    rule, project = drafted_rule(draft), Project(DiskFiles(root))
    deployment = deploy(project, load_model(project, label), device)
    plans = [plan for plan in usual_plans(deployment, None) if rule["id"] in plan.rules]
    groups = {frozenset(row.sites) for plan in plans for row in plan.sites if row.rule.id == rule["id"]}
    assert groups == {frozenset(sites)}
    assert not any(each.rule == rule["id"] for plan in usual_plans(deployment, None) for each in plan.refusals)
    assert "error" not in {severity for _, severity in codes(root)}
    return draft


@pytest.mark.parametrize(
    ("sites", "kernel", "where"),
    [
        ("ffn.gate_up,ffn.act", "new::fused", ()),
        ("ffn.act,ffn.gate_up", "gemm::gemm_bf16", ()),
        ("attn.rope,attn.kv_write,attn.attend", "new::attend", ()),
        ("attn.q,attn.k,attn.v", "new::qkv", ()),
        ("ffn.add,attn.input_norm", "norm::add_rms_norm", ()),
        ("attn.attend,attn.attended_quant", "new::attend", MODEL),
    ],
)
def test_neighbouring_sites_are_fused(example_copy, sites, kernel, where):
    assert_fuses(example_copy, sites.split(","), kernel, *where)


def test_a_fusion_says_which_site_it_leaves_with_no_rule(example_copy):
    notes = assert_fuses(example_copy, ["attn.k_norm", "attn.rope"], "new::fused", "--checkpoint", "example/moe-mixed")[
        "notes"
    ]
    assert any("`attn.kv_write` would have no rule" in note for note in notes)


def test_a_fusion_leaves_out_the_runs_that_need_another_pipeline(corpus_copy):
    where = ("--checkpoint", "qwen3.8/qwen3.8-27b-nvfp4-unsloth")
    notes = assert_fuses(corpus_copy, ["gdn.recur", "gdn.out_norm"], "new::fused", *where)["notes"]
    assert any(note.startswith("It leaves out") for note in notes)


def test_the_best_pair_that_gaps_proposes_can_be_drafted(example_copy):
    gaps = json.loads(run("gaps", "--root", example_copy, "--format", "json", *MODEL).out)
    gap = next(gap for gap in gaps if gap["kind"] == "fusion" and len(gap["sites"]) == 2)
    assert_fuses(example_copy, gap["to_fuse"], "new::fused", *MODEL, "--hardware", gap["largest"]["device"])


def dense_data(root, command, *flags):
    return json.loads(run(command, "--root", root, "--format", "json", *DENSE, *flags).out)


def test_a_proposed_fusion_saves_what_gaps_says(example_copy):
    gap = next(gap for gap in dense_data(example_copy, "gaps", "--mode", "decode") if "attn.add" in gap["sites"])
    assert gap["to_fuse"] == ["attn.o", "attn.add", "ffn.post_norm"]
    before = dense_data(example_copy, "estimate")["rows"][0]["expected_ms"]
    drafted(example_copy, "rule", "--site", ",".join(gap["to_fuse"]), "--kernel", "new::fused", *DENSE)
    after = dense_data(example_copy, "estimate")["rows"][0]["expected_ms"]
    assert before - after == pytest.approx(gap["saves_ms"], rel=0.01)


def test_a_fusion_with_a_collective_is_drafted_on_a_rank_and_saves_no_launch(example_copy):
    parallel = '[instance.parallel]\nranks = 2\ndegree = { inter = 2, kv_heads = 2, vocab = 1 }\nwhy = "a test"\n'
    edit(example_copy / "kernels/circuits/INSTANCES.toml", "[instance.policy]", f"{parallel}[instance.policy]")
    assert not [gap for gap in dense_data(example_copy, "gaps", "--mode", "decode") if "all_reduce" in gap["op"]]
    before = dense_data(example_copy, "estimate")["rows"][0]["expected_ms"]
    drafted(example_copy, "rule", "--site", "attn.o,attn.update@all_reduce", "--kernel", "new::fused", *DENSE)
    assert 0.99 * before < dense_data(example_copy, "estimate")["rows"][0]["expected_ms"] < before
