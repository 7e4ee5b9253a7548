import pytest

from circuit_ls.errors import UserError
from circuit_ls.limits import MAX_FILE_BYTES
from circuit_ls.project.files import DiskFiles, UnreadableFileError, walk
from circuit_ls.project.git import GitFiles
from tests.history import committed, git


@pytest.fixture
def root(tmp_path):
    """A project in a subfolder of its repository."""
    root = tmp_path / "repository" / "a b#é"
    (root / "kernels" / "common").mkdir(parents=True)
    (root / "kernels" / "common" / "tab\té.cu").write_bytes(b"\xef\xbb\xbfone\r\ntwo")
    (root / "kernels" / "empty").write_text("")
    (root.parent / "outside").write_text("outside")
    links = {"file": "common/tab\té.cu", "folder": "common", "up": "..", "loop": "loop", "out": "../../outside"}
    for name, target in links.items():
        (root / "kernels" / name).symlink_to(target)
    committed(root.parent)
    return root


def test_a_revision_reads_as_the_disk_did(root):
    disk = DiskFiles(root)
    with GitFiles(root, "HEAD") as files:
        assert list(walk(files, "")) == list(walk(disk, ""))
        for path in ("kernels/file", "kernels/folder/tab\té.cu", "kernels/empty", "kernels", "absent", "../outside"):
            assert files.read(path) == disk.read(path)
        assert files.read("kernels/file") == "\ufeffone\r\ntwo"


@pytest.mark.parametrize("path", ["kernels/loop", "kernels/out"])
def test_a_link_that_loops_or_leaves_is_not_read(root, path):
    with GitFiles(root, "HEAD") as files, pytest.raises(UnreadableFileError, match="link"):
        files.read(path)


def test_an_earlier_revision_is_read_whatever_the_working_tree_holds(root):
    git(root, "tag", "--annotate", "first", "--message", "First")
    (root / "kernels" / "empty").write_text("later")
    committed(root.parent)
    for revision in ("HEAD~1", "first"):
        with GitFiles(root, revision) as files:
            assert files.read("kernels/empty") == ""


def test_reading_goes_on_after_a_file_that_is_too_large(root):
    (root / "large").write_bytes(b"#" * (MAX_FILE_BYTES + 1))
    with GitFiles(committed(root.parent) / root.name, "HEAD") as files:
        with pytest.raises(UnreadableFileError, match="larger"):
            files.read("large")
        assert files.read("kernels/empty") == ""


@pytest.mark.parametrize("revision", ["nope", "--all", "", "^HEAD", "HEAD^{tree}", "a\0b", "HEAD..HEAD"])
def test_what_is_no_commit_is_named(root, revision):
    with pytest.raises(UserError, match="git knows no commit"):
        GitFiles(root, revision)


def test_no_repository_and_no_git_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(UserError, match="cannot read the history"):
        GitFiles(tmp_path, "HEAD")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="needs git"):
        GitFiles(tmp_path, "HEAD")


def test_no_program_that_the_repository_names_is_started(root, tmp_path, monkeypatch):
    """It poses as a partial clone that lacks a blob, which git would fetch through the configured program."""
    started, program = tmp_path / "started", root / "git"
    program.write_text(f"#!/bin/sh\necho > '{started}'\nexit 1\n")
    program.chmod(0o755)
    blob = git(root, "rev-parse", "HEAD:./kernels/empty").strip()
    (root.parent / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    (root / ".gitattributes").write_text("* filter=own diff=own\n")
    for key in ("core.fsmonitor", "core.pager", "filter.own.smudge", "diff.own.textconv", "remote.origin.uploadpack"):
        git(root, "config", key, f"'{program}'")
    for key, value in {"remote.origin.url": str(tmp_path), "remote.origin.promisor": "true"}.items():
        git(root, "config", key, value)
    monkeypatch.chdir(root)
    monkeypatch.setenv("PATH", ".", prepend=":")
    with pytest.raises(UserError, match=r"kernels/empty.*fetch it first"), GitFiles(root, "HEAD") as files:
        with pytest.raises(UnreadableFileError, match="fetch it first"):
            files.read("kernels/empty")
        assert files.read("kernels/file")
    with pytest.raises(UserError):
        GitFiles(root, ":./kernels/empty")
    assert not started.exists()
