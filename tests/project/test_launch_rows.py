import pytest

from circuit_ls.formats.records import Kernel
from circuit_ls.project.launch_rows import OversizedLaunch, oversized_launches
from tests.checking import pristine, replaced, with_texts
from tests.ide.plans.planned import findings
from tests.needs import REPOSITORY

CODE = "rule-rows-exceed-launch"
RULES = "kernels/hopper/common/FUSIONS.toml"
NARROW_FAMILY = """
[[family]]
id = "narrow"
description = "a kernel for few rows"
compute = "cuda_core"
kernels = ["narrow::norm"]
rows = [1, 32]
pipeline.rms_norm = { in = ["bf16"], compute = "f32", out = ["bf16"] }
op = [{ op = "rms_norm" }]
point = [{ values = {}, how = "instantiation", files = ["kernels/hopper/common/narrow.cu"] }]
"""


def with_rule(repeat, rows, mode):
    rule = f"""[[rule]]
id = "narrow_norm"
pattern = [{{ op = "rms_norm" }}]
kernels = [{{ module = "norm", func = "rms_norm" }}, {{ module = "narrow", func = "norm" }}]
repeat = "{repeat}"
emitter = "norm"
rows = [9, {rows}]
modes = ["{mode}"]
numerics = "reference"
priority = 1
cite = "illustrative"

[[rule]]"""
    families = replaced(
        RULES.replace("FUSIONS", "KERNEL_FAMILIES"), "\n[[family]]", f"{NARROW_FAMILY}\n[[family]]", REPOSITORY
    )
    return replaced(RULES, "\n[[rule]]", f"\n{rule}", REPOSITORY) | families


@pytest.mark.parametrize(
    ("repeat", "rows", "mode", "is_oversized"),
    [
        ("once", 33, "multi_seq", True),
        ("once", 32, "multi_seq", False),
        ("chunk32", 128, "multi_seq", False),
        ("per_row", 128, "multi_seq", False),
        ("once", 2**20, "verify", True),
        ("once", 128, "prefill", True),
        ("once", 2**20, "prefill", False),
    ],
)
def test_a_rule_that_repeats_once_is_held_to_its_narrowest_family(repeat, rows, mode, is_oversized):
    texts = with_rule(repeat, rows, mode)
    expected = (OversizedLaunch("narrow_norm", rows, Kernel("narrow", "norm"), "narrow", 32),) * is_oversized
    assert oversized_launches(with_texts(texts, REPOSITORY), "b200") == expected
    assert [token for code, token, _ in findings(texts) if code == CODE] == ['"narrow_norm"'] * is_oversized


def test_the_engine_has_seven(newest):
    assert len(oversized_launches(pristine(newest), "gb10")) == 7
