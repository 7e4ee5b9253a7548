import pytest

from circuit_ls.formats.records import Kernel
from circuit_ls.project.files import DiskFiles, MemoryFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.manifests import LayoutError, kernel_manifest, model_manifest

FOLDER = "kernels/base/common"
READERS = {"KERNEL.toml": kernel_manifest, "MODEL.toml": model_manifest}


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("KERNEL.toml", "[modules", "]"),
        ("KERNEL.toml", "modules = 1", "`modules` takes a table"),
        ("KERNEL.toml", "modules.a = 1", "`a` takes a string"),
        ("KERNEL.toml", "shadow.a = true", "`a` takes a string"),
        ("KERNEL.toml", 'sources.use = "a.cu"', "`use` takes a list"),
        ("KERNEL.toml", "sources.use = [1]", "`use` takes a string"),
        ("MODEL.toml", "[[model]]", "`model` takes a table"),
        ("MODEL.toml", "model.kernel_source = 1", "`kernel_source` takes a string"),
        ("MODEL.toml", 'model.kernel_source = "../other"', "must name a folder of the class, not `../other`"),
        ("MODEL.toml", 'model.kernel_source = ".."', "must name a folder of the class"),
        ("MODEL.toml", 'expected_absent.gemv = ["a"]', "`gemv` takes a table"),
        ("MODEL.toml", "expected_absent.gemv.a = 1", "`a` takes a string"),
    ],
)
def test_a_fault_names_its_file_and_line(name, line, message):
    with pytest.raises(LayoutError) as caught:
        READERS[name](Project(MemoryFiles({f"{FOLDER}/{name}": f"unknown_key = 1\n{line}\n"})), FOLDER)
    assert str(caught.value).startswith(f"{FOLDER}/{name}:2: ")
    assert message in str(caught.value)


def test_an_unreadable_manifest_is_a_layout_fault(tmp_path):
    (tmp_path / FOLDER).mkdir(parents=True)
    (tmp_path / FOLDER / "KERNEL.toml").write_bytes(b"\xff")
    with pytest.raises(LayoutError, match=r"common/KERNEL\.toml: the file is not UTF-8"):
        kernel_manifest(Project(DiskFiles(tmp_path)), FOLDER)


def test_the_corpus_manifests_are_read(corpus):
    project = Project(DiskFiles(corpus))
    leaf = kernel_manifest(project, "kernels/gb10/qwen3.6-27b/nvfp4")
    assert (len(leaf.uses), leaf.renames["rms_norm"], "w4a16_gemm" in leaf.shadows) == (2, "norm", True)
    assert Kernel("w4a4", "w4a4_gemm_mfast") in model_manifest(project, "kernels/hopper/qwen3.6-27b").expected_absent
