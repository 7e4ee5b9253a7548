"""Nothing outside the root is read, and nothing inside it can hang the reader."""

import os

import pytest

from circuit_ls.limits import MAX_COLLECTED_FINDINGS, MAX_FILE_BYTES, MAX_FINDINGS_PER_FILE
from circuit_ls.project.files import DiskFiles, UnreadableFileError, walk
from circuit_ls.project.snapshot import Project
from tests.checking import CHILD_HARDWARE, FAMILIES, FUSIONS, SHOWCASE, check, seen, text_of
from tests.needs import writable_copy


@pytest.fixture
def root(tmp_path):
    return writable_copy(SHOWCASE, tmp_path / "root")


def findings(root):
    return seen(Project(DiskFiles(root)))


def rewrite(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_paths_that_leave_the_root_are_not_read(root, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/HARDWARE.toml").write_text("secret\n")
    (root / "crates/link").symlink_to(tmp_path / "outside")
    files = DiskFiles(root)
    assert files.read("../outside/HARDWARE.toml") is None
    assert files.read(str(tmp_path / "outside/HARDWARE.toml")) is None
    assert files.listing("crates/link") == files.listing("..") == ((), ())
    with pytest.raises(UnreadableFileError, match="outside the project"):
        files.read("crates/link/HARDWARE.toml")
    rewrite(
        root / FUSIONS, "crates/layers/norm.rs:2", "crates/../../outside/HARDWARE.toml:9 crates/link/HARDWARE.toml:9"
    )
    rewrite(root / FAMILIES, "crates/layers/norm*.rs", "crates/../../outside/*")
    rewrite(root / CHILD_HARDWARE, '"base"', '"../../outside"')
    assert [each.code for each in findings(root)] == ["class-not-found"]


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda file: file.write_bytes(b"schema = 1\n# caf\xe9\n"), "not UTF-8"),
        (lambda file: file.write_bytes("schema = 1\n".encode("utf-16")), "not UTF-8"),
        (lambda file: file.write_bytes(b"#" * (MAX_FILE_BYTES + 1)), "limit"),
        (lambda file: file.symlink_to(file), "symbolic links"),
    ],
)
@pytest.mark.parametrize("path", [FUSIONS, FAMILIES, CHILD_HARDWARE])
def test_an_unreadable_registry_gets_one_message(root, path, spoil, word):
    (root / path).unlink()
    spoil(root / path)
    [found] = findings(root)
    assert (found.code, found.path) == ("unreadable-file", path)
    assert word in found.message


def test_a_walk_ends_despite_links_back(root):
    (root / "crates/layers/up").symlink_to(root / "crates")
    (root / "crates/target").mkdir()
    (root / "crates/target/built.rs").touch()
    assert list(walk(DiskFiles(root), "crates")) == ["crates/layers/gemm.rs", "crates/layers/norm.rs"]


def test_a_pipe_is_not_opened(root):
    os.mkfifo(root / "crates/pipe.rs")
    assert DiskFiles(root).read("crates/pipe.rs") is None


def test_findings_past_the_limit_are_cut_with_a_notice():
    found = check({FUSIONS: text_of(FUSIONS) + "[[rule]]\n" * MAX_FINDINGS_PER_FILE})
    assert len(found) == MAX_FINDINGS_PER_FILE + 1
    assert found[0].code == "too-many-findings"


@pytest.mark.parametrize(
    "text", ["[[rule]]\n" * MAX_COLLECTED_FINDINGS, f"rule = [{'{},' * MAX_COLLECTED_FINDINGS}]"], ids=len
)
def test_a_file_of_nothing_but_faults_is_refused(text):
    [found] = check({FUSIONS: text})
    assert found.code == "unreadable-file"
    assert f"limit of {MAX_COLLECTED_FINDINGS}" in found.message
