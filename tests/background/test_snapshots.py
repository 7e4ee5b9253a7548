"""What a worker reads from disk, and which of its results it calls outdated."""

import os

from circuit_ls.background.snapshots import RecentProjects
from circuit_ls.background.tasks import Subject


def test_a_new_file_is_read_again_though_its_size_and_times_are_the_same(tmp_path, monkeypatch):
    """The mock is a file system whose clock has not ticked between the two writes."""
    file, history = tmp_path / "a.cu", RecentProjects().at(tmp_path)
    file.write_text("first")
    stat, status = os.stat, file.stat()
    monkeypatch.setattr(os, "stat", lambda path, **keys: status if str(path) == str(file) else stat(path, **keys))
    assert history.next(Subject(tmp_path)).answer("a.cu") == "first"
    file.write_text("other")
    assert history.next(Subject(tmp_path)).answer("a.cu") == "other"
