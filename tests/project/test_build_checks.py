"""What the engine's kernel build refuses: an error where there are CUDA sources, and a warning elsewhere."""

import pytest

from circuit_ls.project.blocking import class_findings
from tests.checking import CHILD_HARDWARE, HARDWARE, addition, check, replaced, text_of, with_texts
from tests.server.session import Session, codes

SOURCES = addition("sources")
LEAF = "kernels/base/tiny/bf16/KERNEL.toml"
MODEL = "kernels/base/tiny/MODEL.toml"
CHILD_COMMON = "kernels/child/common/KERNEL.toml"
PLAIN_HARDWARE = "kernels/plain/HARDWARE.toml"
CHAIN = replaced(PLAIN_HARDWARE, '"base"', '"child"')
REASON = 'norm = "Sums in another order."'


def found(*edits):
    return [(each.code, each.severity, each.path, each.token) for each in check(*edits)]


def leaf(old, new):
    assert old in SOURCES[LEAF]
    return {LEAF: SOURCES[LEAF].replace(old, new)}


def vendor(path, name):
    return replaced(path, "[hardware]", f'[hardware]\nvendor = "{name}"')


@pytest.mark.parametrize(
    ("edit", "code", "token"),
    [
        (CHAIN, "class-chain", '"child"'),
        (vendor(PLAIN_HARDWARE, "metal"), "class-other-suffix", '"base"'),
        ({HARDWARE: text_of(HARDWARE) + "[kernels]\noverrides = []\n"}, "class-kernel-overrides", "overrides"),
        ({HARDWARE: "kernels.overrides = []\n" + text_of(HARDWARE)}, "class-kernel-overrides", "overrides"),
        (leaf("use =", "uses ="), "sources-unknown-key", "uses"),
        (leaf("use =", "skip = []\nuse ="), "sources-unknown-key", "skip"),
        ({MODEL: '[model]\nsupported_quants = ["bf16"]\n'}, "model-supported-quants", "supported_quants"),
    ],
)
def test_a_refusal_is_an_error_only_with_sources(edit, code, token):
    (path,) = edit
    assert found(edit) == [(code, "warning", path, token)]
    assert found(SOURCES, edit) == [(code, "error", path, token)]


def test_a_chain_stops_only_its_own_class_and_only_with_sources():
    def stopped(*edits):
        project = with_texts({path: text for edit in edits for path, text in edit.items()})
        return [name for name in project.classes if class_findings(project, name).stopping]

    assert (stopped(CHAIN), stopped(SOURCES, CHAIN)) == ([], ["plain"])
    assert stopped(SOURCES, CHAIN, {"circuit-ls.toml": 'severity.class-chain = "warning"\n'}) == []


def test_a_vendor_that_is_unknown_is_only_a_warning_and_one_of_the_same_suffix_is_fine():
    assert found(SOURCES, vendor(CHILD_HARDWARE, "intel")) == [
        ("class-unknown-vendor", "warning", CHILD_HARDWARE, '"intel"')
    ]
    assert found(SOURCES, vendor(CHILD_HARDWARE, "hip"), vendor(HARDWARE, "nvidia")) == []


@pytest.mark.parametrize(
    ("edit", "code", "path", "token"),
    [
        (leaf("[shadow]", "[shadow"), "toml-syntax", LEAF, None),
        (leaf('"Sums in another order."', "true"), "wrong-type", LEAF, "true"),
        (leaf("shared/norm.cu", "shared/gone.cu"), "source-not-found", LEAF, '"shared/gone.cu"'),
        (leaf('.cu"', '.cu", "common/norm.cu"'), "source-name-taken", LEAF, '"common/norm.cu"'),
        (leaf(REASON, ""), "shadow-missing", LEAF, '"shared/norm.cu"'),
        (leaf(REASON, 'norm = " "'), "shadow-missing", LEAF, "norm"),
        (leaf("norm =", "nrom ="), "shadow-unused", LEAF, "nrom"),
        (leaf(REASON, f'{REASON}\nscan = "Unrolled."'), "shadow-unused", LEAF, "scan"),
        ({"kernels/base/common/scan.cu": ""}, "shadow-missing", LEAF, "[shadow]"),
        ({"kernels/base/tiny/fp8/norm.cu": SOURCES["kernels/base/common/norm.cu"]}, "shadow-missing", MODEL, "[model]"),
        ({"kernels/child/common/norm.cuh": ""}, "shadow-missing", CHILD_HARDWARE, "[hardware]"),
        ({"kernels/child/common/norm.cuh": "", CHILD_COMMON: "[build]\n"}, "shadow-missing", CHILD_COMMON, "[build]"),
        ({"kernels/child/tiny/MODEL.toml": 'model.kernel_source = ".."'}, "model-bad-kernel-source", None, '".."'),
    ],
)
def test_an_error_of_a_manifest_is_found_once_on_its_token(edit, code, path, token):
    (each,) = check(SOURCES, edit)
    assert (each.code, each.severity, each.path, each.token) == (code, "error", path or each.path, token or each.token)


def test_a_misspelt_shadow_or_path_suggests_the_file():
    assert check(SOURCES, leaf("norm =", "nrom ="))[0].message.endswith("did you mean `norm`?")
    assert check(SOURCES, leaf("/norm.cu", "/nrom.cu"))[0].message.endswith("did you mean `shared/norm.cu`?")


def test_without_sources_no_file_is_missed():
    assert found({path: SOURCES[path] for path in (LEAF, MODEL)}) == []


def test_a_wrong_parent_does_not_make_the_shadows_wrong():
    texts = {"common/norm.cuh": "", "common/KERNEL.toml": f"[shadow]\n{REASON}\n", "tiny/MODEL.toml": ""}
    hiding = {f"kernels/plain/{path}": text for path, text in texts.items()}
    assert found(SOURCES, hiding) == []
    for edit, code in ((CHAIN, "class-chain"), (replaced(PLAIN_HARDWARE, '"base"', '"bass"'), "class-not-found")):
        assert [each.code for each in check(SOURCES, hiding, edit)] == [code]


def test_a_manifest_that_no_build_reads_is_left_alone():
    strays = dict.fromkeys(("kernels/build/tiny/MODEL.toml", "kernels/base/out/bf16/KERNEL.toml"), "[broken")
    assert found(SOURCES, strays, {".gitignore": "out/\n"}) == []


def test_the_editor_follows_a_manifest_and_the_files_beside_it(example_copy):
    common, leaf_folder = example_copy / "kernels/hopper/common", example_copy / "kernels/hopper/model/bf16"
    leaf_folder.mkdir(parents=True)
    (leaf_folder.parent / "MODEL.toml").write_text("")
    (common / "norm.cu").write_text("")
    (manifest := leaf_folder / "KERNEL.toml").write_text(f"[shadow]\n{REASON}\n")
    with Session(example_copy) as session:
        session.open(manifest).wait_for(manifest, lambda shown: codes(shown) == ["shadow-unused"])
        (leaf_folder / "norm.cu").write_text("")
        session.wait_for(manifest, lambda shown: not shown)
        assert session.log == ""
