import errno
from pathlib import Path

from circuit_ls.background.previews import saved
from circuit_ls.background.tasks import Page, Subject


def test_previews_do_not_pile_up():
    paths = [saved(Page(f"text {n}"), Subject(Path("/one project")), "report").path for n in range(5)]
    assert [path.read_text() for path in paths[0].parent.iterdir()] == ["text 4"]
    last = [saved(Page("text", html="<p>"), Subject(Path(f"/project{n}")), "report") for n in range(40)][-1]
    assert len(list(last.path.parent.iterdir())) == 24


def test_a_full_disk_keeps_the_last_preview_and_leaves_no_draft(monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    first = saved(Page("first"), Subject(Path("/project")), "report")
    monkeypatch.setattr(Path, "replace", fill)
    second = saved(Page("second"), Subject(Path("/project")), "report")
    assert (second.markdown, second.path) == ("second", None)
    assert "No space left" in second.unsaved_because
    assert [path.read_text() for path in first.path.parent.iterdir()] == ["first"]


def test_two_servers_on_one_root_keep_their_own_files():
    paths = [saved(Page(f"of {owner}"), Subject(Path("/project"), owner=owner), "report").path for owner in (1, 2)]
    assert [path.read_text() for path in paths] == ["of 1", "of 2"]
