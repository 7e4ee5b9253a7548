"""Changes reach every file or none, and touch nothing else."""

import errno
import os
import signal
from pathlib import Path

import pytest

from circuit_ls.cli.writing import write_texts
from circuit_ls.errors import UserError
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project

OLD = {"a.toml": "\ufeffa = 1\r\n", "b.toml": "b = 1"}
NEW = {"a.toml": "\ufeffa = 22\r\n", "b.toml": "b = 2"}


@pytest.fixture
def project(tmp_path):
    for name, text in OLD.items():
        (tmp_path / name).write_bytes(text.encode())
    read = Project(DiskFiles(tmp_path))
    assert {name: read.files.read(name) for name in OLD} == OLD
    return read


def on_disk(root):
    return {path.name: path.read_bytes().decode() for path in root.iterdir()}


def before_replacing(monkeypatch, name, happen):
    replace = Path.replace

    def replacing(copy, target):
        if target.name == name:
            happen()
        return replace(copy, target)

    monkeypatch.setattr(Path, "replace", replacing)


def test_modes_and_links_stay(project, tmp_path):
    (tmp_path / "a.toml").chmod(0o751)
    (tmp_path / "soft").symlink_to("a.toml")
    (tmp_path / "hard").hardlink_to(tmp_path / "b.toml")
    write_texts(project, tmp_path, {"soft": NEW["a.toml"], **NEW, "new": "c"})
    assert on_disk(tmp_path) == {**NEW, "soft": NEW["a.toml"], "hard": NEW["b.toml"], "new": "c"}
    assert (tmp_path / "soft").is_symlink() and (tmp_path / "a.toml").stat().st_mode & 0o777 == 0o751


def test_two_names_of_one_file_cannot_differ(project, tmp_path):
    (tmp_path / "hard").hardlink_to(tmp_path / "b.toml")
    with pytest.raises(UserError, match=r"hard is the same file as b\.toml"):
        write_texts(project, tmp_path, {**NEW, "hard": "b = 3"})
    assert on_disk(tmp_path) == {**OLD, "hard": OLD["b.toml"]}


def test_a_change_that_adds_a_syntax_error_stops_all(project, tmp_path):
    with pytest.raises(UserError, match=r"b\.toml would get a syntax error"):
        write_texts(project, tmp_path, {**NEW, "b.toml": "b = 1\nb = 2"})
    assert on_disk(tmp_path) == OLD


def test_a_file_that_changed_after_it_was_read_stops_all(project, tmp_path):
    (tmp_path / "b.toml").write_text("b = 3")
    with pytest.raises(UserError, match=r"b\.toml has changed since it was read; no file was changed"):
        write_texts(project, tmp_path, NEW)
    assert on_disk(tmp_path) == {**OLD, "b.toml": "b = 3"}


def test_a_refusal_of_the_last_file_undoes_the_others(project, tmp_path, monkeypatch):
    def refuse():
        raise OSError(errno.ENOSPC, "No space left on device")

    before_replacing(monkeypatch, "b.toml", refuse)
    with pytest.raises(UserError, match=r"b\.toml cannot be written: No space left"):
        write_texts(project, tmp_path, {"new": "c", **NEW})
    assert on_disk(tmp_path) == OLD


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_for_the_last_file(project, tmp_path, monkeypatch, number):
    seen = []
    before_replacing(monkeypatch, "b.toml", lambda: os.kill(os.getpid(), number))
    earlier = signal.signal(number, lambda *_: seen.append(on_disk(tmp_path)))
    try:
        write_texts(project, tmp_path, NEW)
    finally:
        signal.signal(number, earlier)
    assert seen == [NEW]


def test_a_diff_is_only_printed(project, tmp_path, capsys):
    write_texts(project, tmp_path, {"b.toml": "b = 2"}, diff=True)
    mark = "\n\\ No newline at end of file\n"
    assert capsys.readouterr().out == f"--- a/b.toml\n+++ b/b.toml\n@@ -1 +1 @@\n-b = 1{mark}+b = 2{mark}"
    assert on_disk(tmp_path) == OLD


def test_a_file_with_a_hard_link_can_get_shorter(project, tmp_path):
    (tmp_path / "hard").hardlink_to(tmp_path / "b.toml")
    write_texts(project, tmp_path, {"b.toml": "b=1"})
    assert on_disk(tmp_path) == {**OLD, "b.toml": "b=1", "hard": "b=1"}
