"""A rename leaves every plan and figure as it was, or is refused with the reason."""

import ast
import inspect
import random
import re
import tomllib

import pytest

from circuit_ls.formats import ops
from circuit_ls.formats.schema.symbols import kind_info
from circuit_ls.ide.edits import changed_texts
from circuit_ls.ide.index import all_documents
from circuit_ls.ide.lookup import look_up, rename_everywhere
from circuit_ls.ide.renaming import RenameError
from circuit_ls.planner.assessment import Load, assess
from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.runs import Run
from tests import checking
from tests.cli.running import run
from tests.needs import REPOSITORY
from tests.project.sources.checkout import kernel

CIRCUIT = "kernels/circuits/dense.toml"
LIBRARY = "kernels/circuits/blocks/decoder.toml"
MAP = "kernels/circuits/dense.config.toml"
RULES = "kernels/hopper/common/FUSIONS.toml"
FAMILIES = "kernels/hopper/common/KERNEL_FAMILIES.toml"
MODEL = "kernels/hopper/dense-8b/MODEL.toml"
SOURCE = "kernels/hopper/common/gemv.cu"


def text_of(path):
    return checking.text_of(path, REPOSITORY)


def replaced(path, old, new):
    return checking.replaced(path, old, new, REPOSITORY)


def example(texts):
    return checking.with_texts(texts, REPOSITORY)


def renamed(texts, old, new):
    project = example(texts)
    return texts | changed_texts(project, rename_everywhere(project, look_up(project, old), new))


def times(project):
    """Returns the expected time of each of the project's plans, and of each model at TP 1 and 2."""
    plans = project_plans(project)
    found = [(each := plans.deployment(job)).cost(each.plan(job.run)).expected.time_us for job in plans.jobs]
    for model in plans.models.values():
        for split in (deploy(project, model, project.devices[0].id).split_over(tp) for tp in (1, 2)):
            rows = (assess(split, Load(Run.of_sequences(count))) for count in (1, 16))
            found += [figure for row in rows for figure in (row.expected_us, row.most_sequences)]
    return found


def without_parallel_tables(path):
    return {path: re.sub(r"(?m)^\[parallel\..*\n(?:\w.*\n)*", "", text_of(path))}


NARROW = 'numerics = "reference"\npriority = 20\ncite = "illustrative"\n\n# ---- Experts'
TIED = replaced(RULES, NARROW, NARROW.replace("20", "10"))
EVEN = without_parallel_tables(CIRCUIT)
# Here the order of ids decides between many rules, and names decide which dims are split.
FRAGILE = {RULES: re.sub(r"priority = [12]0", "priority = 10", text_of(RULES)), **EVEN}
SWITCHES = replaced(CIRCUIT, '{ tile = "narrow" } }', '{ tile = "narrow" }, "!qk_norm" = { tile = "wide" } }')


def with_element(keys):
    return replaced(RULES, '{ op = "embed"', f'{{ op = "embed", {keys}')


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("texts", [{}, FRAGILE], ids=["as it is", "with ties and no parallel tables"])
def test_any_accepted_rename_leaves_the_expected_times(texts, seed):
    chance, project, names = random.Random(seed), example(texts), {}
    for symbol in (each for file in all_documents(project) for part in file.parts for each in part.checked.symbols):
        if kind_info(symbol.kind).can_rename:
            names.setdefault(symbol.kind, set()).add(symbol.name)
    before, accepted = times(project), 0
    for kind in sorted(names):
        for old in chance.sample(sorted(names[kind]), min(len(names[kind]), {"rule": 25, "dim": 12}.get(kind, 2))):
            word = old.rpartition("::")[2]
            new = chance.choice([f"a_{word}", f"z_{word}", f"{word}_2", f"{word}_heads", f"{word[:-1]}x"])
            try:
                texts, accepted = renamed(texts, f"{kind}:{old}", new), accepted + 1
            except RenameError:
                continue
    assert accepted > 25 and times(example(texts)) == before


def test_a_rule_may_not_pass_a_rival_of_its_priority():
    with pytest.raises(RenameError, match=r"`head_gemv_per_row` \(.*FUSIONS.toml:\d+\) .* also sorts before"):
        renamed(TIED, "head_gemm_narrow", "head_narrow_gemm")
    accepted = renamed(TIED, "head_gemm_narrow", "a_narrow")
    by_hand = {path: text.replace("a_narrow", "head_narrow_gemm") for path, text in accepted.items()}
    assert times(example(accepted)) == times(example(TIED)) != times(example(by_hand))


def test_a_rule_may_pass_those_that_it_cannot_compete_with():
    assert times(example(renamed({}, "head_gemv_per_row", "a"))) == times(example({}))


def test_a_rival_in_an_overlay_counts():
    overlay = "kernels/b200/common/FUSIONS.toml"
    rule = text_of(RULES).split("[[rule]]")[1].replace("embed_copy", "fast_embed")
    with pytest.raises(RenameError, match=f"`fast_embed` .{overlay}"):
        renamed({overlay: f"{text_of(overlay)}\n[[rule]]{rule}"}, "embed_copy", "lookup")


@pytest.mark.parametrize(
    ("texts", "old", "new", "why"),
    [
        (EVEN, "dim:kv_heads", "kv_groups", "would split `kv_heads` and not `kv_groups`"),
        (EVEN, "dim:qk_norm", "normed_heads", "would split `normed_heads` and not `qk_norm`"),
        ({}, "dim:top_k", "chosen", "the costs of ops read this dim by its name"),
        (SWITCHES, "dim:draft_head", "speculative", "the later in order of names wins"),
        (
            replaced(MAP, '["hidden", "q_heads"]', '["hidden", "kv_heads"]'),
            "dim:kv_heads",
            "cache_heads",
            "dims fall back in the order of their names",
        ),
        ({}, "state:keys", "x_keys", "takes its states in the order of their ids"),
        (with_element('local = "normed_quant"'), "edge:normed", "scaled", "a node that the engine adds"),
        (with_element('local = "out@all_reduce"'), "edge:normed", "out", "taken|a node that the engine adds"),
        (with_element('local = "normed_quant"'), "node:normed_quant", "other", "no circuit of this project defines"),
        (with_element('local = "lookup"'), "node:mix", "lookup", "would then also mean the node at"),
        (with_element('block = "mlp"'), "block:ffn", "mlp", "would then also mean the block at"),
        ({}, "recipe:example/moe-mixed", "example/dense-70b-fp8", "`--checkpoint` reads it as a checkpoint"),
        (replaced(LIBRARY, "2*inter", "2*\\u0069nter"), "dim:inter", "width", "would give an error at"),
    ],
)
def test_a_name_that_plans_depend_on_is_refused(texts, old, new, why):
    with pytest.raises(RenameError, match=why):
        renamed(texts, old, new)


@pytest.mark.parametrize(("texts", "new"), [({}, "kv_groups"), (EVEN, "cache_heads")])
def test_a_split_dim_is_renamed_where_it_stays_split(texts, new):
    assert times(example(renamed(texts, "dim:kv_heads", new))) == times(example(texts))


def test_the_command_writes_nothing_when_it_refuses(corpus_copy):
    before = {path: path.read_bytes() for path in corpus_copy.rglob("*.toml")}
    ran = run("rename", "--root", corpus_copy, "dim:kv_heads", "kv_groups")
    assert (ran.status, "would split `kv_heads` and not `kv_groups`" in ran.err) == (2, True)
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(("old", "param"), [("dim:hca_ratio", "pool|ratio"), ("state:ckv", "compressed")])
def test_a_name_in_a_param_is_refused(newest, old, param):
    project = checking.pristine(newest)
    with pytest.raises(RenameError, match=f"the param `({param})` at .* as plain text"):
        rename_everywhere(project, look_up(project, old), f"{old.partition(':')[2]}2")


def test_a_name_of_a_built_in_circuit_that_a_model_uses_is_refused():
    config = "kernels/circuits/configs/example--dense-8b/config.json"
    texts = {**with_element('local = "mix"'), MAP: None, config: text_of(config)}
    with pytest.raises(RenameError, match="is planned with a built-in circuit, whose node `mix`"):
        renamed(texts, "node:mix", "joined")


def test_a_dim_is_renamed_in_the_size_of_a_workspace():
    workspace = '\nworkspace = [{ name = "w", bytes = ["n*k+inter/2"], arena = true, why = "sums" }]'
    texts = replaced(FAMILIES, 'id = "sample"', f'id = "sample"{workspace}')
    assert '["n*k+width/2"]' in renamed(texts, "dim:inter", "width")[FAMILIES]


def test_every_dim_that_a_cost_reads_is_listed():
    calls = (each for each in ast.walk(ast.parse(inspect.getsource(ops))) if isinstance(each, ast.Call))
    reading = (each for each in calls if ast.unparse(each.func) in ("node.dims", "node.divisor"))
    read = {name for call in reading for name in re.findall(r"'(\w+)'", ast.unparse(call))}
    states = {name for op in ops.OPS.values() for name in getattr(op.cost, "state_dims", ())}
    assert (read | states) - {op.dim_param for op in ops.OPS.values()} == ops.COSTED_DIMS


ABSENT = '[expected_absent.gemv]\n# Why\ngemv_bf16 = "no"\nother = "too"\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "new", "absent"),
    [
        (ABSENT, "mv", {"gemv": {"mv": "no", "other": "too"}}),
        (ABSENT, "m::v", {"gemv": {"other": "too"}, "m": {"v": "no"}}),
        (f'{ABSENT}[expected_absent.m]\nw = "x"', "m::v", {"gemv": {"other": "too"}, "m": {"w": "x", "v": "no"}}),
        ('expected_absent.gemv.gemv_bf16 = "no"', "m.n::v", {"m.n": {"v": "no"}}),
        ('[expected_absent.gemm]\ngemv_bf16 = "no"', "mv", {"gemm": {"gemv_bf16": "no"}}),
    ],
)
def test_a_kernel_stays_expected_absent(text, new, absent, newline):
    after = renamed({MODEL: text.replace("\n", newline)}, "gemv::gemv_bf16", new)[MODEL]
    assert tomllib.loads(after) == {"expected_absent": absent}
    assert after.count("# Why") == text.count("# Why") and "\n" not in after.replace(newline, "")


@pytest.mark.parametrize(("text", "why"), [(ABSENT, "declares it absent"), (f"{ABSENT}[", "fix the error at")])
def test_a_kernel_does_not_become_expected_absent(text, why):
    with pytest.raises(RenameError, match=why):
        renamed({MODEL: text}, "gemv::gemv_bf16", "other")


def test_a_kernel_is_renamed_only_once_its_source_has_the_new_name():
    target = {MODEL: "", MODEL.replace("MODEL", "bf16/KERNEL"): ""}
    with pytest.raises(RenameError, match=f"{SOURCE} does not define .* rename it in the CUDA sources first"):
        renamed({**target, SOURCE: kernel("gemv_bf16")}, "gemv::gemv_bf16", "mv")
    for source in (kernel("mv"), kernel("gemv_bf16") + kernel("mv")):
        assert '"gemv::mv"' in renamed({**target, SOURCE: source}, "gemv::gemv_bf16", "mv")[FAMILIES]
