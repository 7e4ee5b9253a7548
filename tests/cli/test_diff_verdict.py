"""Harm never reads as harmless, and `--fail-on` gates it."""

import json
import re

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from circuit_ls.formats.fusions.rules import RULE
from circuit_ls.planner.compare.impact import compare_with_base
from circuit_ls.project.files import DiskFiles, MemoryFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.report.impact.page import impact_markdown
from tests.cli.running import edit, run
from tests.history import committed, edit_entry, git
from tests.needs import REPOSITORY
from tests.planner import toy
from tests.project.test_newer import SOURCE, struct

FUSIONS = "kernels/hopper/common/FUSIONS.toml"
REAL_FUSIONS = "kernels/gb10/common/FUSIONS.toml"
RULES = (REPOSITORY / FUSIONS).read_text()
EXAMPLE = Project(DiskFiles(REPOSITORY))  # its memo is shared by the examples of the property
RULE_IDS = re.findall(r'\[\[rule\]\]\nid = "(\w+)"', RULES)
# No other rule takes the op at these rules' sites.
SOLE_RULES = {"argmax": "head.argmax", "final_norm": "head.final_norm", "embed_copy": "embed.embed"}


@pytest.fixture
def root(example_copy):
    return committed(example_copy)


def without(text, *rule_ids):
    entries = re.split(r"(?m)^(?=\[\[(?:rule|runtime)\]\])", text)
    return "".join(entry for entry in entries if not any(f'\nid = "{name}"' in entry for name in rule_ids))


def delete_rule(file, rule_id):
    file.write_text(without(file.read_text(), rule_id))


def gate(root, harms, *flags):
    return run("diff", "--root", root, "--fail-on", harms, *flags).status


def test_a_lost_rule_leads_and_putting_it_back_is_more_coverage(root):
    edit_entry(root / FUSIONS, "silu_down_fused", "priority = 50", "priority = 1")
    delete_rule(root / FUSIONS, "argmax")
    verdict, _, first, *rest = run("diff", "--root", root).out.split("\n\n")
    assert verdict.startswith("**Harmful against `HEAD`: lost coverage, as 1 site lost its rule")
    assert (first, "lost `argmax`" in rest[0]) == ("### Sites that lost their rule", True)
    assert [gate(root, harm) for harm in ("uncovered", "violation", "violation,uncovered")] == [1, 0, 1]
    committed(root)
    git(root, "checkout", "HEAD~1", "--", ".")
    data = json.loads(run("diff", "--root", root, "--format", "json").out)
    assert (data["verdict"], "more coverage" in data["summary"]) == ("better", True)
    plan = data["changes"][0]["plans"][0]
    assert plan["before"]["uncovered_share"] > plan["after"]["uncovered_share"] == 0 < plan["after"]["expected_us"]
    assert gate(root, "uncovered,violation,slower") == 0


def test_a_lost_fusion_is_slower_and_undoing_it_is_faster(root):
    edit_entry(root / FUSIONS, "silu_down_fused", "priority = 50", "priority = 1")
    assert run("diff", "--root", root).out.startswith("**Slower than `HEAD`")
    assert [gate(root, harm) for harm in ("uncovered,violation", "slower")] == [0, 1]
    committed(root)
    git(root, "checkout", "HEAD~1", "--", ".")
    assert re.match(r"\*\*Better than `HEAD`: \d+ plans faster", run("diff", "--root", root).out)
    assert gate(root, "slower") == 0


def test_a_violation_fails_once_and_not_again_when_its_rule_is_renamed(root):
    edit_entry(root / FUSIONS, "head_gemm", '"gemm", func = "gemm_bf16"', '"gemv", func = "gemv_bf16"')
    assert [gate(root, harm) for harm in ("uncovered", "violation")] == [0, 1]
    committed(root)
    edit_entry(root / FUSIONS, "head_gemm", "head_gemm", "head_gemm_2")
    assert gate(root, "uncovered,violation,slower") == 0


def test_a_plan_that_now_fails_trips_every_gate(root):
    (root / "kernels/circuits/configs/example--dense-8b/config.json").write_text("{")
    assert (run("diff", "--root", root).status, gate(root, "slower")) == (0, 1)


def test_an_unknown_harm_is_bad_usage(root):
    with pytest.raises(SystemExit, match="2"):
        gate(root, "uncovered,slow")


def test_three_dots_compare_with_the_merge_base(root):
    git(root, "branch", "topic")
    delete_rule(root / FUSIONS, "argmax")
    git(committed(root), "tag", "trunk")
    git(root, "checkout", "topic")
    assert run("diff", "--root", root, "--base", "trunk...").out.startswith("No plan changes against `trunk...`")
    assert run("diff", "--root", root, "--base", "trunk").out.startswith("**Better")


def test_a_tree_that_git_calls_clean_reports_nothing(root):
    (root / "crates/circuit/tests/fixtures").mkdir(parents=True)
    git(root, "mv", "kernels/circuits/configs", "crates/circuit/tests/fixtures/checkpoints")
    (root / ".gitignore").write_text("*--scratch/\n")
    git(committed(root), "sparse-checkout", "set", "kernels")
    scratch = root / "kernels/circuits/configs/me--scratch"
    scratch.mkdir(parents=True)
    (scratch / "config.json").write_text("{}")
    assert (git(root, "status", "--porcelain"), (root / "crates").exists()) == ("", False)
    assert run("diff", "--root", root).out.startswith("No plan changes")
    delete_rule(root / FUSIONS, "argmax")
    assert "example/dense-8b" in run("diff", "--root", root).out


def test_a_shallow_clone_is_told_what_to_fetch(root, tmp_path):
    git(root, "branch", "trunk")
    delete_rule(root / FUSIONS, "argmax")
    git(tmp_path, "clone", "--quiet", "--depth=1", committed(root).as_uri(), "clone")
    clone = tmp_path / "clone"
    assert "`git fetch --unshallow`" in run("diff", "--root", clone, "--base", "HEAD~1").err
    status, _, err = run("check", "--root", clone, "--base", "origin/trunk...")
    assert status == 2
    git(clone, *re.search(r"run `git (.*?)`", err)[1].split())
    assert gate(clone, "uncovered", "--base", "origin/trunk...") == 1


@settings(max_examples=12)
@given(st.sampled_from(list(SOLE_RULES)), st.lists(st.sampled_from(RULE_IDS), max_size=2))
def test_deleting_a_rule_that_leaves_a_placeholder_never_reads_as_a_gain(sole, others):
    base = DiskFiles(REPOSITORY)
    project = Project(MemoryFiles({FUSIONS: without(RULES, sole, *others)}, base), EXAMPLE)
    impact = compare_with_base(project, base, "HEAD", lambda *_: None)
    verdict, *sections = impact_markdown(impact, "HEAD").split("\n### ")
    assert verdict.startswith("**Harmful") and "lost coverage" in verdict
    assert any(change.lost_sites.get(SOLE_RULES[sole]) == (sole,) for change in impact.changes)
    assert {change.slower_us for change in impact.changes if SOLE_RULES[sole] in change.lost_sites} == {0}
    # The uncovered share is the only figure of such a plan. It can fall, if the other sites have become slower.
    lost = [each for each in sections if "→ no rule" in each]
    assert lost and not re.search(r"(time|launches|bytes) [-+|]", "".join(lost))


def test_fewer_sequences_that_fit_are_harm(root):
    edit_entry(root / "kernels/DEVICES.toml", "b200", "usable_fraction = 0.9", "usable_fraction = 0.8")
    assert re.match(r"\*\*Harmful against `HEAD`: fewer sequences fit in \d+ cases", run("diff", "--root", root).out)


def mixed_layers(*weights, layers):
    """The projection has other weights in each of the first two layers, and a rule for each of `weights`."""
    formats = {"layers.0.*": "bf16", "layers.1.*": "fp8/channel", "*": "nvfp4/g16"}
    linear = [{"match": match, "weight": weight, "activation": "bf16"} for match, weight in formats.items()]
    table = tomlkit.dumps({"schema": 1, "checkpoint": toy.CHECKPOINT, "tier": "toy", "linear": linear})
    rules = [toy.rule(f"up_{n}", toy.element("linear:gate_up", weight=weight)) for n, weight in enumerate(weights)]
    return MemoryFiles(toy.texts(rules, layers=layers, files={"kernels/circuits/precision/toy.toml": table}))


@pytest.mark.parametrize(
    ("weights", "layers", "lost"), [(["bf16"], 3, {"b.up"}), (["bf16", "fp8/channel"], 4, set())], ids=["rule", "layer"]
)
def test_a_site_is_lost_if_fewer_layers_have_a_rule_but_not_if_there_are_more_layers(weights, layers, lost):
    base = mixed_layers("bf16", "fp8/channel", layers=3)
    impact = compare_with_base(Project(mixed_layers(*weights, layers=layers)), base, "HEAD", lambda *_: None)
    assert {frozenset(change.lost_sites) for change in impact.changes} == {frozenset(lost)}


@pytest.mark.parametrize("edit", ["misspelt kernel", "deleted rule"])
def test_on_the_real_rules_harm_leads_with_the_lost_coverage(corpus_copy, edit):
    file = committed(corpus_copy) / REAL_FUSIONS
    if edit == "deleted rule":
        delete_rule(file, "residual_add_post_norm")
    else:
        edit_entry(file, "w4a16_gemv_sw_1row", '"w4a16_gemv_sw"', '"w4a16_gemv_ws"')
    status, out, _ = run("diff", "--root", corpus_copy, "--fail-on", "uncovered")
    assert (status, out.startswith("**Harmful against `HEAD`: lost coverage")) == (1, True)
    assert "launches -" not in out


def test_an_edit_that_only_a_newer_engine_can_see_is_named(root):
    (root / SOURCE).parent.mkdir(parents=True)
    (root / SOURCE).write_text(struct(*RULE.required, "warp_budget"))
    edit_entry(root / FUSIONS, "argmax", "repeat", "warp_budget = 4\nrepeat")

    def left_out():
        return json.loads(run("diff", "--root", root, "--format", "json").out)["left_out"]

    status, page, _ = run("diff", "--root", root)
    assert (status, "newer than circuit-ls" in page.partition("\n")[0], "`warp_budget`" in page) == (0, True, True)
    git(root, "add", ".")
    git(root, "commit", "-m", "Add the key")
    edit_entry(root / FUSIONS, "add_norm_fused", "repeat", "# a remark\nrepeat")
    assert left_out() == []
    edit_entry(root / FUSIONS, "argmax", "warp_budget = 4", "warp_budget = 8")
    assert [line.startswith(FUSIONS) for line in left_out()] == [True]
    edit_entry(root / FUSIONS, "argmax", "warp_budget = 8\n", "")
    assert [line.startswith(f"At `HEAD`, {FUSIONS}") for line in left_out()] == [True]


def test_an_unknown_key_of_a_circuit_fails_the_comparison(root):
    circuit = root / "kernels/circuits/dense.toml"
    circuit.write_text(circuit.read_text().replace('op = "argmax"', 'op = "argmax"\ncolour = 1', 1))
    status, page, _ = run("diff", "--root", root)
    assert (status, page.count("`colour`")) == (1, 1)


def test_a_new_run_that_the_engine_refuses_is_no_plain_gain(root):
    edit(root / "kernels/circuits/INSTANCES.toml", "[4, 16, 64]", "[4, 16, 64, 5000]")
    assert re.search(r" (\d+) plans gained, of which the engine refuses \1\.", run("diff", "--root", root).out)
