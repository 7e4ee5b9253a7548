"""Closed files are followed without the client's help."""

import re
import shutil
from pathlib import Path

import pytest

from tests.checking import CHILD_FUSIONS, CHILD_HARDWARE, DEVICES, FUSIONS, SHOWCASE
from tests.needs import writable_copy
from tests.server.session import Session, codes


@pytest.fixture
def session(root):
    with Session(root) as started:
        started.open(root / DEVICES).current(root / DEVICES)
        started.settle(0.3)
        yield started


def expect(session, file, *wanted):
    session.wait_for(file, lambda found: codes(found) == [*wanted])


def test_rewrite_rename_over_delete_and_create(root, session):
    file, clean = root / FUSIONS, (root / FUSIONS).read_text()
    file.write_text(clean.replace("per_row", "x"))
    expect(session, file, "rule-bad-repeat")
    (root / "draft").write_text(clean.replace("schema = 1", "schema = 2"))
    (root / "draft").replace(file)
    expect(session, file, "schema-version")
    file.unlink()
    expect(session, file)
    expect(session, root / CHILD_FUSIONS, "inherits-no-rules")
    file.write_text(clean)
    expect(session, root / CHILD_FUSIONS)


def test_a_new_class_folder(root, session):
    file = root / "kernels/new/common/FUSIONS.toml"
    file.parent.mkdir(parents=True)
    file.write_text("schema = 2")
    expect(session, file, "schema-version")
    file.write_text("")
    expect(session, file, "missing-key")


def test_a_manifest_that_appears_in_an_empty_folder(root):
    file = root / "kernels/base/tiny/bf16/KERNEL.toml"
    file.parent.mkdir(parents=True)
    with Session(root) as session:
        session.open(root / DEVICES).current(root / DEVICES)
        session.settle(1.5)
        file.write_text("[sources")
        expect(session, file, "toml-syntax")


def test_the_whole_tree_is_replaced(root, session):
    shutil.rmtree(root / "kernels")
    session.wait_for(root / DEVICES, bool)
    writable_copy(SHOWCASE / "kernels", root / "kernels")
    expect(session, root / DEVICES)
    (root / CHILD_HARDWARE).write_text("[hardware")
    expect(session, root / CHILD_HARDWARE, "toml-syntax")


def test_cited_sources_and_the_config_are_followed(root, session):
    (root / "crates/layers/norm.rs").write_text("\n")
    expect(session, root / FUSIONS, "cite-unresolved", "cite-unresolved")
    (root / "circuit-ls.toml").write_text('[severity]\ncite-unresolved = "off"\n')
    expect(session, root / FUSIONS)


def test_an_open_buffer_wins_over_the_disk(root, session):
    (root / DEVICES).write_text("broken")
    (root / FUSIONS).write_text("broken")
    session.wait_for(root / FUSIONS, bool)
    assert session.shown(root / DEVICES) == []


@pytest.mark.skipif(not Path("/proc/self/fdinfo").exists(), reason="reads the watches from Linux's /proc")
def test_trees_that_are_not_needed_are_not_watched(root):
    # The two levels under a class may get a MODEL.toml and a KERNEL.toml, so only what is deeper goes unwatched.
    paths = ("target/debug", ".git/objects", "kernels/base/target/debug/deps", "crates/other/src")
    unneeded = [root / path for path in paths]
    for folder in unneeded:
        folder.mkdir(parents=True)
    with Session(root) as session:
        (root / FUSIONS).write_text((root / FUSIONS).read_text().replace("per_row", "x"))
        expect(session, root / FUSIONS, "rule-bad-repeat")
        session.settle(1.5)
        notes = "".join(info.read_text() for info in Path(f"/proc/{session.process.pid}/fdinfo").iterdir())
        watched = {int(inode, 16) for inode in re.findall(r"inotify wd:\w+ ino:(\w+)", notes)}
    assert (root / "crates/layers").stat().st_ino in watched
    assert watched.isdisjoint(folder.stat().st_ino for folder in [*unneeded, root / "target", root / ".git"])
