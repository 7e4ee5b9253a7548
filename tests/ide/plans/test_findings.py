"""The findings that need plans."""

import json
import re

import pytest

from circuit_ls.ide.plans.anchors import Anchor
from circuit_ls.ide.plans.codes import UNLISTED_PAIR, UNUSED_RULE
from circuit_ls.planner.compare.plan_set import golden_plans
from circuit_ls.planner.runs import PLANNED_MODES
from circuit_ls.report.golden import golden_files
from tests.checking import pristine, replaced, text_of
from tests.cli.running import run
from tests.formats.test_late_entries import applied, cases
from tests.ide.plans.planned import FUSIONS, HARDWARE, INSTANCES, PLAN_CODES, edited, findings, planned
from tests.needs import REPOSITORY, project_copy

PLANS, PAIRS = "kernels/circuits/plans", "kernels/circuits/CRITICAL_PAIRS.toml"
SPARE_OP = 'op = "argmax"'


def with_code(code, texts):
    return [(token, message) for name, token, message in findings(texts) if name == code]


@pytest.fixture(scope="module")
def golden():
    plans = golden_plans(pristine(REPOSITORY))
    return {f"{PLANS}/{plan.file_name}": plan.text for plan in golden_files(plans, plans.jobs)}


@pytest.fixture(scope="module")
def pairs():
    """A list of every pair, made by following the hints."""
    found = [re.search(r"to `(\w+)` and not to `(\w+)`", message) for _, _, message in findings({PAIRS: ""})]
    return {PAIRS: "".join(f'[[pair]]\nrules = ["{each[1]}", "{each[2]}"]\nwhy = "Faster."\n' for each in found)}


@pytest.mark.parametrize("code", PLAN_CODES.values(), ids=PLAN_CODES)
def test_the_bad_example_gives_its_code_once(code, golden, pairs):
    path = next(path for path in (FUSIONS, HARDWARE, INSTANCES, PAIRS) if path.endswith(code.file))
    texts = {INSTANCES: golden, PAIRS: pairs}.get(path, {})
    text = texts.get(path) or text_of(path, REPOSITORY)
    assert code.good in text
    found = [each[0] for each in findings(texts | {path: text.replace(code.good, code.bad, 1)})]
    assert found == [code.name]


def test_golden_files_and_a_full_list_of_pairs_are_clean(golden, pairs):
    assert findings(golden | pairs) == []
    assert findings({path: text.replace("\n", "\r\n") for path, text in golden.items()}) == []


def test_a_violation_names_the_model_device_and_run():
    texts = edited(FUSIONS, "head_gemm", 'module = "gemm", func = "gemm_bf16"', 'module = "gemv", func = "gemv_bf16"')
    ((token, message),) = with_code("plan-tensor-core", texts)
    assert token == '"head_gemm"'
    assert re.search(
        r"example/dense-8b-speculative \(recipe\) on h100-sxm, multi_seq n=\d+, and \d+ more plans", message
    )


def test_an_exemption_for_prefill_is_judged_only_where_prefill_is_planned():
    code = PLAN_CODES["plan-unused-exemption"]
    texts = replaced(HARDWARE, code.good, code.bad.replace("decode", "prefill"), REPOSITORY)
    assert len(with_code(code.name, texts)) == 1
    texts[FUSIONS] = text_of(FUSIONS, REPOSITORY).replace('"prefill", "prefill_chunk"', '"verify"')
    assert not any("prefill" in message for _, message in with_code(code.name, texts))


def test_stale_golden_plans_are_named(golden):
    texts = golden | {f"{PLANS}/dense-decode-n1.txt": "other", f"{PLANS}/dense-decode-n2.txt": "", f"{PLANS}/a.md": ""}
    del texts[f"{PLANS}/dense-verify-n2.txt"]
    ((token, message),) = with_code("golden-stale", texts)
    assert token == "true"
    assert re.findall(r"1 plan is ([a-z ]+) \(`(.*?)`\)", message) == [
        ("different", "dense-decode-n1.txt"),
        ("missing", "dense-verify-n2.txt"),
        ("made by no recipe", "dense-decode-n2.txt"),
    ]


def test_a_rule_edit_makes_stale_only_the_plans_that_have_the_rule(golden):
    ((_, message),) = with_code("golden-stale", golden | edited(FUSIONS, "concat_copy", "concat_copy", "joined"))
    assert "2 plans are different (`dense-draft-n1.txt` and `dense-draft-n4.txt`)" in message


@pytest.mark.parametrize(
    "fault", [{FUSIONS: ('"once"', '"onse"')}, {INSTANCES: ("hidden = 4096, ", "")}, {INSTANCES: ("arch =", "arch")}]
)
def test_what_cannot_be_planned_is_neither_stale_nor_unused(golden, fault):
    ((path, change),) = fault.items()
    assert findings(golden | replaced(path, *change, REPOSITORY)) == []


def spare_rule(*changes):
    text = UNUSED_RULE.bad
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    return replaced(FUSIONS, UNUSED_RULE.good, text, REPOSITORY)


BIT_IDENTICAL = '"reference"', '"bit_identical"\nmicrotest = "spare"'
DIFFERS = '"reference"', '"differs"\nlever = "spare"'
ONLY_FP8_MODEL = SPARE_OP, 'op = "linear", weight = "fp8/block128x128", input = "fp8/g128"'
NO_MODEL = SPARE_OP, 'op = "ssm_update"'


@pytest.mark.parametrize(
    ("changes", "is_reported"),
    [
        ([], True),
        ([NO_MODEL], True),
        ([ONLY_FP8_MODEL], False),
        ([('["decode"]', '["prefill"]')], False),
        ([(SPARE_OP, 'op = "rms_norm"'), ('"sample", func = "argmax_rows"', '"norm", func = "rms_norm"')], True),
        ([BIT_IDENTICAL], True),
        ([BIT_IDENTICAL, NO_MODEL], False),
        ([BIT_IDENTICAL, (SPARE_OP, 'op = "linear", role = "mamba_in"')], True),
        ([BIT_IDENTICAL, ("priority", 'when = { decode_split_silu = "on" }\npriority')], False),
        ([BIT_IDENTICAL, ("priority", 'when = { decode_split_silu = "off" }\npriority')], True),
        ([DIFFERS], False),
    ],
)
def test_a_rule_that_no_golden_plan_chooses_needs_an_excuse(changes, is_reported):
    assert [token for token, _ in with_code("rule-unused", spare_rule(*changes))] == ['"spare_argmax"'] * is_reported


def test_the_fallback_of_a_bit_identical_rule_is_used():
    modes = '["decode"]', json.dumps(PLANNED_MODES)
    texts = spare_rule(
        BIT_IDENTICAL, modes, ("priority = 1", "priority = 99"), ("[1, 1]", "[1, 4096]"), ("_rows", "_all")
    )
    family = "kernels/hopper/common/KERNEL_FAMILIES.toml"
    texts |= replaced(family, '"sample::argmax_rows"', '"sample::argmax_rows", "sample::argmax_all"', REPOSITORY)
    assert planned(texts)[1]["all"].is_chosen[Anchor(FUSIONS, "rule", "argmax")] is False
    assert with_code("rule-unused", texts) == []


def test_a_model_that_does_not_load_may_be_the_excuse():
    broken = {"kernels/circuits/configs/example--dense-70b-fp8/config.json": "{"}
    assert with_code("rule-unused", spare_rule(NO_MODEL) | broken) == []
    assert len(with_code("rule-unused", spare_rule() | broken)) == 1


def test_a_rule_that_differs_must_be_in_no_golden_plan():
    texts = replaced(INSTANCES, "opt_in_levers = []", 'opt_in_levers = ["fast_silu"]', REPOSITORY)
    assert "no golden plan may choose it" in dict(with_code("rule-unused", texts))['"silu_mul_fast"']


def test_rivals_are_named_without_a_list_and_hinted_only_with_one(pairs):
    notes = planned({})[1]["all"].notes
    assert "it wins over `residual_add` and `rms_norm`" in notes[Anchor(FUSIONS, "rule", "add_norm_fused")]
    assert "it loses to `add_norm_fused`" in notes[Anchor(FUSIONS, "rule", "rms_norm")]
    assert "Rivals" not in notes[Anchor(FUSIONS, "rule", "argmax")]
    unlisted = pairs[PAIRS].replace(UNLISTED_PAIR.good, UNLISTED_PAIR.bad)
    assert [token for token, _ in with_code("pair-unlisted", {PAIRS: unlisted})] == ['"residual_add"']
    assert findings({PAIRS: f'{unlisted}[[pair]]\nrules = ["add_norm_fused", "resid'}) == []


@pytest.mark.parametrize(
    "case", [case for case in cases("faults.json") if not case or case.get("flags")], ids=lambda c: c and c["code"]
)
def test_a_late_fault_gives_one_more_finding_from_check(corpus, case, tmp_path):
    def checked():
        found = json.loads(run("check", root, "--format", "json", *case["flags"]).out)
        return {(each["code"], each["file"], each["line"]): each["message"] for each in found}

    root = project_copy(corpus, tmp_path)
    before, text = checked(), applied([case], corpus)[0][case["file"]]
    assert not {code for code, _, _ in before} & {"rule-unused", "golden-stale", "pair-unlisted"}
    (root / case["file"]).write_text(text)
    (((code, _, line), message),) = [each for each in checked().items() if each[0] not in before]
    assert (code, line) == (case["code"], text.count("\n", 0, text.index(case["at"])) + 1)
    assert case["mentions"] in message
