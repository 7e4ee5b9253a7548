"""What nvcc makes of a module, and where the engine's planner reads it otherwise."""

import json
from types import SimpleNamespace

import pytest

from circuit_ls.formats.records import Guard, Kernel
from circuit_ls.project.files import DiskFiles, MemoryFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.availability import DeviceKernels
from circuit_ls.project.sources.builds import BuildTarget, build_of
from circuit_ls.project.sources.kernels import (
    class_compiles,
    compiled_kernels,
    compiled_presence,
    entry_points,
    planned_presence,
)
from tests import needs
from tests.project.sources.checkout import GUARDS, OPT_IN, OPT_OUT, TARGET, checkout, kernel

K = kernel("k")
MAKE = "#define MAKE(N) __global__ void k##N(int* x) { x[0] = N; }\n"
TINY = BuildTarget("base", "tiny", "nvfp4")


def with_module(text, previous=None, **others):
    others = {f"base/common/{name}.cuh": text for name, text in others.items()}
    return checkout({**TARGET, "base/common/a.cu": text, **others}, previous=previous)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("\ufeff" + K, "k"),
        (f'// {K}/* {K} */ auto s = "__global__ void k("; char c = \'"\';\n' + kernel("j"), "j"),
        ("// a long line \\\n" + K, ""),
        ("__global__ void k(int* x);", ""),
        ("__global__ void\n#if BIG\n__launch_bounds__(256)\n#endif\nk(int (*f)(int)) {}", "k"),
        ("__global__ void TOOLKIT_BOUNDS(4) k() {}", "TOOLKIT_BOUNDS k"),
        ("template <int N> __global__ static void __attribute__((used)) k() {}", "k"),
        (f"#if 0\n{K}#elif 1\n{kernel('j')}#else\n{kernel('i')}#endif", "j"),
        (f"#define ON 0\n#if ON\n{K}#endif", ""),
        (f"#if __CUDA_ARCH__ >= 900\n{K}#else\n{kernel('j')}#endif", "j k"),
        (f"#ifdef A\n#define B\n#endif\n#ifndef B\n{K}#endif", "k"),
        (MAKE + "MAKE(1) MAKE(2);\n  MAKE(\n3)\n// MAKE(4)\n#undef MAKE\n", "k1 k2 k3"),
        ("#define ALL(X) X(1) X(2)\n" + MAKE + "ALL(MAKE)", "k1 k2"),
        ("#define BOTH(N) MAKE(N##a) MAKE(N##b)\n" + MAKE + "BOTH(1)", "k1a k1b"),
        ('#define KERNEL extern "C" __global__ void\nKERNEL k() {}\nKERNEL\nj() {}', "j k"),
        ("#define HEAD(N) __global__ void N(int* x)\nHEAD(k);\nHEAD(j) {}", "j"),
        (
            "#define V(N, ...) __global__ void N##_v(int a, ##__VA_ARGS__) { f(#N); }\nV(k) V(j, int b, int c)",
            "j_v k_v",
        ),
        ("#define E(A, B) __global__ void A##B##z() {}\nE(, k) E(j, )", "jz kz"),
        ("#define k k\n" + K, "k"),
        ("#define BODY(x) { x; }\n__global__ void k() BODY(1);", "k"),
        ("#define\n#undef\n#include\n#else\n#endif\n#define F(\n#if (\n#endif\n__global__", ""),
    ],
)
def test_the_kernels_that_nvcc_emits(text, names, line_end):
    found = compiled_kernels(with_module(text.replace("\n", line_end)), "base", "a")
    assert [each.func for each in found] == names.split()


@pytest.mark.parametrize(
    ("opening", "guard"),
    [
        ("#if WIDE && defined(HAS_FP8)", OPT_IN),
        ("#if defined(HAS_FP8) || WIDE", None),
        ("#if !(defined NO_FP4 || OLD)", OPT_OUT),
        ("#if WIDE\n#elif defined(HAS_FP8)", OPT_IN),
        ("#ifdef NO_FP4\n#elif WIDE\n#else", OPT_OUT),
    ],
)
def test_a_guard_is_what_must_hold(opening, guard):
    project = with_module(f"{opening}\n{K}#endif")
    assert compiled_presence(project, build_of(project, TINY).modules["a"], "k").guard(GUARDS) == guard


def test_includes_are_followed_once_and_through_the_layers():
    header = '#pragma once\n#include "body.cuh"\n' + kernel("NAME")
    texts = {
        **TARGET,
        "base/common/body.cuh": header,
        "base/tiny/nvfp4/a.cu": '#define NAME k\n#include "body.cuh"\n' * 2,
    }
    assert entry_points(checkout(texts), "base", Kernel("a", "k")) == [("kernels/base/tiny/nvfp4/a.cu", 13, 14)]


@pytest.mark.parametrize(
    ("class_name", "folder"), [("base", "base/tiny/nvfp4"), ("child", "child/common"), ("child", "child/tiny/nvfp4")]
)
@pytest.mark.parametrize("included", ["body.cuh", "./body.cuh", "outer.cuh"])
def test_an_include_finds_the_latest_layers_header_and_not_the_one_beside_it(class_name, folder, included):
    texts = {
        **TARGET,
        "child/tiny/MODEL.toml": "",
        "base/common/a.cu": f'#include "{included}"\n',
        "base/common/outer.cuh": '#include "body.cuh"\n',
        "base/common/body.cuh": kernel("hidden"),
        f"{folder}/body.cuh": kernel("latest"),
    }
    project = checkout(texts)
    assert compiled_kernels(project, class_name, "a") == (Kernel("a", "latest"),)
    assert class_compiles(project, "base", Kernel("a", "hidden")) is (class_name == "child")


def test_a_pasted_name_leads_to_the_call():
    assert entry_points(with_module(MAKE + "MAKE(8)"), "base", Kernel("a", "k8")) == [
        ("kernels/base/common/a.cu", len(MAKE), len(MAKE) + 4)
    ]


def test_entry_points_cover_every_target_and_pass_over_faulty_ones():
    texts = {
        **TARGET,
        "base/common/KERNEL.toml": 'modules.rms = "norm"',
        "base/common/rms.cu": "// 🚀 k\n" + K,
        "base/tiny/nvfp4/rms.cu": K,
        "base/tiny/fp8/rms.cu": "// k was dropped",
        "base/tiny/nvfp4/other.cu": K,
        "base/faulty/MODEL.toml": "",
        "base/faulty/nvfp4/KERNEL.toml": 'sources.use = ["gone.cu"]',
    }
    assert entry_points(checkout(texts), "base", Kernel("norm", "k")) == [
        ("kernels/base/common/rms.cu", 34, 35),
        ("kernels/base/tiny/nvfp4/rms.cu", 27, 28),
    ]
    assert class_compiles(checkout(texts), "base", Kernel("norm", "j")) is None


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (K, True),
        ("// k", False),
        ('#include "cuda_fp16.h"\n#include <cub/cub.cuh>', False),
        ('#include "../../../../outside.cuh"', None),
        ("#ifdef BIG\n#define NAME k\n#else\n#define NAME j\n#endif\n" + kernel("NAME"), None),
        (MAKE + "FOREIGN_LOOP(\n  MAKE\n)", None),
        ("#define A0 __global__\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "A40", None),
        ("#define F(x) __global__ x\n" + "F(" * 3000 + ")" * 3000, None),
    ],
    ids=range(8),
)
def test_a_kernel_is_absent_only_if_the_module_was_followed_to_its_end(text, verdict):
    assert class_compiles(with_module(text), "base", Kernel("a", "k")) is verdict


def test_a_comment_leaves_what_plans_read_as_it_was():
    before = with_module(f"#ifdef HAS_FP8\n{K}#endif")
    presence = planned_presence(before, "kernels/base/common/a.cu", "k")
    after = with_module(f"// faster\n#ifdef HAS_FP8\n{K}#endif", before)
    assert planned_presence(after, "kernels/base/common/a.cu", "k") is presence


def test_a_difference_from_nvcc_is_put_in_words():
    project = with_module('// k\n#include "body.cuh"\n' + kernel("i"), body=kernel("j"))
    kernels = DeviceKernels(project, build_of(project, TINY), SimpleNamespace(runs=bool), GUARDS)
    notes = [kernels.difference(Kernel("a", name)) for name in "kjih"]
    assert "takes `a::k` as present" in notes[0]
    assert "nvcc compiles `a::j`" in notes[1]
    assert notes[2:] == [None, None]


def test_the_reference_forms(shared):
    guards = (Guard("HAS_WARP_FP4_MMA", "ifdef", "mma_sync.fp4_block_scale"),)
    target = {"kernels/hopper/dense-8b/MODEL.toml": "", "kernels/hopper/dense-8b/bf16/README": ""}

    def word(presence):
        return "absent" if presence is None else "guarded" if presence.guard(guards) else "present"

    forms = json.loads((shared / "corpus/late/cuda-forms.json").read_text())
    for form in forms:
        project = Project(MemoryFiles(form["files"] | target, DiskFiles(needs.REPOSITORY)))
        build = build_of(project, BuildTarget("hopper", "dense-8b", "bf16"))
        module, func, note = build.modules.get(form["module"]), form["function"], form["note"]
        planned = "absent" if "planner misses" in note else "present" if "takes it as present" in note else None
        assert build.fallback is None, form["name"]
        assert word(module and compiled_presence(project, module, func)) == form["expect"], form["name"]
        assert word(module and planned_presence(project, module.path, func)) == (planned or form["expect"]), form[
            "name"
        ]
        assert bool(entry_points(project, "hopper", Kernel(form["module"], func))) == (form["expect"] != "absent")
    assert len(forms) == 26
