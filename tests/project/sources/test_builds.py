import pytest

from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import BuildTarget, build_of, has_sources
from circuit_ls.project.sources.manifests import LayoutError
from tests.project.sources.checkout import TARGET, build, checkout


def shadow(*stems):
    return "[shadow]\n" + "".join(f'{stem} = "tuned"\n' for stem in stems)


def modules(texts, class_name="base", model="tiny", **hardware):
    built = build(texts, class_name, model, **hardware)
    return {name: module.path.removeprefix("kernels/") for name, module in built.modules.items()}


def test_manifests_and_headers_alone_are_not_sources():
    assert not has_sources(checkout({**TARGET, "base/common/util.cuh": ""}))
    assert has_sources(checkout({**TARGET, "base/tiny/nvfp4/gemv.cu": ""}))


@pytest.mark.parametrize("path", ["build/x.cu", "x.cu", "base/x.cu", "base/common/old/x.cu", "base/other/fp8/x.cu"])
def test_a_file_that_no_target_compiles_is_no_source(path):
    assert not has_sources(checkout({**TARGET, path: ""}))


@pytest.mark.parametrize(
    "lists",
    [
        {"/.gitignore": "scratch_*\n"},
        {"/.gitignore": "\ufeff/kernels/*/common/scratch_1.cu\r\n!\r\n"},
        {"/.git/info/exclude": "*.cu", "base/.gitignore": "!common/a.cu"},
        {"/.gitignore": "*.cu\n!a.cu"},
    ],
)
def test_a_file_that_git_ignores_is_no_source(lists):
    texts = {**TARGET, **lists, "base/common/scratch_1.cu": ""}
    assert not has_sources(checkout(texts))
    assert list(modules({**texts, "base/common/a.cu": ""})) == ["a"]


def test_an_ignored_folder_is_no_target():
    texts = {**TARGET, "/.gitignore": "build/", "base/common/a.cu": "", "base/tiny/build/a.cu": ""}
    assert list(modules(texts, model="(none)")) == ["a"]


def test_the_corpus_has_no_sources(corpus):
    assert not has_sources(Project(DiskFiles(corpus)))


def test_a_layer_is_the_sources_directly_in_its_folder():
    names = ("a.cu", "b.cuh", "c.h", "d.metal", "notes.md", "deep/e.cu")
    texts = {**TARGET, **{f"base/common/{name}": "" for name in names}}
    built = build(texts, "base", "tiny")
    assert built.compiled == {"kernels/base/common/a.cu", "kernels/base/common/b.cuh", "kernels/base/common/c.h"}
    assert built.describe() == "`base/tiny/nvfp4` (1 module)"
    assert modules(texts, vendor="apple") == {"d": "base/common/d.metal"}


def test_own_hides_parent_and_leaf_hides_common():
    texts = {
        **TARGET,
        **{f"base/common/{stem}.cu": "" for stem in "abcd"},
        "child/common/b.cu": "",
        "child/common/KERNEL.toml": shadow("b"),
        "base/tiny/nvfp4/c.cu": "",
        "base/tiny/nvfp4/d.cu": "",
        "base/tiny/nvfp4/KERNEL.toml": shadow("c", "d"),
        "child/tiny/MODEL.toml": "",
        "child/tiny/nvfp4/d.cu": "",
        "child/tiny/nvfp4/KERNEL.toml": shadow("d"),
    }
    winners = modules(texts, "child")
    assert winners == {
        "a": "base/common/a.cu",
        "b": "child/common/b.cu",
        "c": "base/tiny/nvfp4/c.cu",
        "d": "child/tiny/nvfp4/d.cu",
    }
    compiled = {path.removeprefix("kernels/") for path in build(texts, "child", "tiny").compiled}
    assert compiled == {*winners.values(), "base/common/c.cu", "base/common/d.cu"}


def test_used_files_are_relative_to_the_class_of_their_layer():
    texts = {
        **TARGET,
        "base/tiny/nvfp4/KERNEL.toml": '[sources]\nuse = ["big/nvfp4/a.cu", "../other/common/b.cu"]',
        "base/big/nvfp4/a.cu": "",
        "other/common/b.cu": "",
        "child/tiny/MODEL.toml": "",
    }
    assert modules(texts, "child") == {"a": "base/big/nvfp4/a.cu", "b": "other/common/b.cu"}


def test_later_layers_rename_last():
    texts = {**TARGET, "child/tiny/MODEL.toml": "", **{f"base/common/{stem}.cu": "" for stem in "abcd"}}
    for depth, folder in enumerate(("base/common", "child/common", "base/tiny/nvfp4", "child/tiny/nvfp4")):
        texts[f"{folder}/KERNEL.toml"] = "[modules]\n" + "".join(f'{s} = "{s}{depth}"\n' for s in "abcd"[depth:])
    assert list(modules(texts, "child")) == ["a0", "b1", "c2", "d3"]


def test_the_later_stem_takes_a_contested_name():
    texts = {**TARGET, "base/common/a.cu": "", "base/common/z.cu": "", "base/common/KERNEL.toml": 'modules.a = "z"'}
    assert modules(texts) == {"z": "base/common/z.cu"}


def test_each_class_redirects_a_model_once():
    texts = {
        "child/tiny/MODEL.toml": 'model.kernel_source = "mid"',
        "child/mid/MODEL.toml": 'model.kernel_source = "ignored"',
        "child/mid/nvfp4/a.cu": "",
        "base/mid/MODEL.toml": 'model.kernel_source = "far"',
        "base/far/MODEL.toml": 'model.kernel_source = "ignored"',
        "base/far/nvfp4/b.cu": "",
    }
    assert modules(texts, "child") == {"a": "child/mid/nvfp4/a.cu", "b": "base/far/nvfp4/b.cu"}


def test_an_unknown_model_gets_the_common_layer_less_what_the_first_target_hides():
    texts = {
        **TARGET,
        **{f"base/common/{stem}.cu": "" for stem in "abc"},
        "base/common/KERNEL.toml": 'modules.a = "common_name"',
        "base/first/MODEL.toml": "",
        "base/first/fp8/b.cu": "",
        "base/first/fp8/KERNEL.toml": 'modules.a = "leaf_name"\n' + shadow("b"),
    }
    built = build(texts, "base", "(none)")
    assert list(built.modules) == ["common_name", "c"]
    assert built.describe() == "common layer only (2 modules): kernels/base has no `(none)/nvfp4` target"


@pytest.mark.parametrize(
    ("broken", "why"),
    [
        ({"KERNEL.toml": '[sources]\nuse = ["gone.cu"]'}, "KERNEL.toml:2: `gone.cu` in `[sources] use` is not a file"),
        ({"KERNEL.toml": '[sources]\nuse = ["../../../out.cu"]'}, "is outside the project"),
        ({"KERNEL.toml": '[sources]\nuse = ["common/a.cu"]', "a.cu": ""}, "has the same file name as"),
        ({"a.cu": ""}, "wide/nvfp4/a.cu hides kernels/base/common/a.cu, so the KERNEL.toml of its layer"),
        ({"a.cu": "", "KERNEL.toml": 'shadow.a = " "'}, "needs `a = "),
        ({"KERNEL.toml": "\n[shadow]\nb = 'x'"}, "KERNEL.toml:3: `b` in `[shadow]` hides no file"),
    ],
)
def test_a_faulty_target_falls_back_and_says_why(broken, why):
    texts = {**TARGET, "base/common/a.cu": "", "base/wide/MODEL.toml": "", "base/wide/nvfp4/b.cu": ""}
    texts |= {f"base/wide/nvfp4/{name}": text for name, text in broken.items()}
    built = build(texts, "base", "wide")
    assert modules(texts, model="wide") == {"a": "base/common/a.cu"}
    assert built.fallback.startswith("kernels/base/wide/nvfp4/KERNEL.toml")
    assert why in built.fallback


@pytest.mark.parametrize(
    ("texts", "class_name", "message"),
    [
        ({"base/common/a.cu": ""}, "base", "kernels/base has no target"),
        ({**TARGET, "base/common/KERNEL.toml": 'sources.use = ["gone.cu"]'}, "base", "common/KERNEL.toml.*gone.cu"),
        (TARGET, "other", "kernels/other/HARDWARE.toml is missing"),
    ],
)
def test_a_class_with_no_common_layer_to_fall_back_on_is_refused(texts, class_name, message):
    with pytest.raises(LayoutError, match=message):
        build(texts, class_name, "tiny")


@pytest.mark.parametrize("key", ["a", '"a.cuh"'])
def test_a_header_that_hides_the_parents_needs_a_shadow(key):
    texts = {**TARGET, "base/common/a.cuh": "", "child/common/a.cuh": "", "child/tiny/MODEL.toml": ""}
    with pytest.raises(LayoutError, match=r"child/common/a\.cuh hides kernels/base/common/a\.cuh"):
        build(texts, "child")
    assert build({**texts, "child/common/KERNEL.toml": shadow(key)}, "child").fallback is None


@pytest.mark.parametrize("manifest", ["", shadow("a")])
def test_a_leaf_header_like_a_common_one_may_have_a_shadow_or_not(manifest):
    texts = {**TARGET, "base/common/a.cuh": "", "base/tiny/nvfp4/a.cuh": "", "base/tiny/nvfp4/KERNEL.toml": manifest}
    assert build(texts).fallback is None


@pytest.mark.parametrize(
    "repository",
    [
        {"/kernels/.git": "gitdir: ../.git/modules/kernels\n", "/.git/modules/kernels/info/exclude": "b.cu"},
        {"/kernels/.git/info/exclude": "b.cu"},
    ],
)
def test_the_ignore_lists_of_a_superproject_end_at_a_submodule(repository):
    texts = {**TARGET, "/.gitignore": "/kernels\n", "base/common/a.cu": "", "base/common/b.cu": ""}
    assert not has_sources(checkout(texts))
    assert list(modules({**texts, **repository})) == ["a"]


def test_resolving_a_target_reads_no_source():
    project = checkout({**TARGET, "base/common/a.cu": "a"})
    assert list(build_of(project, BuildTarget("base", "tiny", "nvfp4")).modules) == ["a"]
    assert not [path for path in project.seen.texts if path.endswith(".cu")]
