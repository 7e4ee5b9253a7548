from types import SimpleNamespace

import pytest

from circuit_ls.formats.records import Kernel
from circuit_ls.project.sources.availability import Absence, DeviceKernels, Reason
from circuit_ls.project.sources.builds import BuildTarget, build_of
from tests.project.sources.checkout import GUARDS, OPT_IN, OPT_OUT, TARGET, checkout, kernel

TEXTS = {
    **TARGET,
    "base/common/gemv.cu": (
        f"{kernel('plain')}// commented\n"
        f"#ifndef NO_FP4\n{kernel('fp4')}{kernel('retired')}#endif\n"
        f"#ifdef HAS_FP8\n{kernel('fp8')}#endif\n"
    ),
    "base/alias/MODEL.toml": """
        [model]
        kernel_source = "tiny"
        [expected_absent.gemv]
        retired = '''
        Too slow
        here. '''
        unknown = "Never written."
    """,
}
BOTH = (OPT_OUT.requires, OPT_IN.requires)


def availability(native=BOTH, defines=(), model="alias"):
    device = SimpleNamespace(runs=native.__contains__)
    project = checkout(TEXTS, defines=defines)
    return DeviceKernels(project, build_of(project, BuildTarget("base", model, "nvfp4")), device, GUARDS)


@pytest.mark.parametrize(
    ("name", "setup", "absence"),
    [
        ("gemv::plain", {"native": (), "defines": ["NO_FP4"]}, None),
        ("gemv::commented", {}, None),
        ("gemv::fp4", {}, None),
        ("gemv::fp8", {}, None),
        ("gemv::fp8", {"defines": ["HAS_FP8"]}, None),
        ("gemv::retired", {"model": "tiny"}, None),
        ("gemv::retired", {"model": "(none)"}, None),
        ("gemm::plain", {}, Absence(Reason.NOT_COMPILED)),
        ("gemv::plai", {}, Absence(Reason.NOT_COMPILED)),
        ("gemv::unknown", {}, Absence(Reason.NOT_COMPILED)),
        ("gemv::retired", {"defines": ["NO_FP4"]}, Absence(Reason.EXPECTED_ABSENT, note="Too slow\n        here.")),
        ("gemv::fp4", {"defines": ["NO_FP4"], "native": ()}, Absence(Reason.COMPILED_OUT, "NO_FP4", OPT_OUT.requires)),
        ("gemv::fp4", {"native": (OPT_IN.requires,)}, Absence(Reason.NOT_NATIVE, requires=OPT_OUT.requires)),
        ("gemv::fp8", {"native": ()}, Absence(Reason.NOT_NATIVE, requires=OPT_IN.requires)),
    ],
)
def test_the_first_reason_that_holds_is_given(name, setup, absence):
    assert availability(**setup).absence(Kernel.parse(name)) == absence


def test_a_kernel_has_the_guard_of_its_module():
    guards = [availability().guard(Kernel.parse(name)) for name in ("gemv::fp4", "gemv::plain", "gemm::fp4")]
    assert guards == [OPT_OUT, None, None]


def test_a_reason_reads_as_one_line():
    assert str(availability().absence(Kernel("gemv", "retired"))) == "expected absent: Too slow here."
