"""Which project a document belongs to, and how its URI is spelt."""

import pytest

from tests.checking import DEVICES, FAMILIES, FUSIONS, SHOWCASE
from tests.needs import writable_copy
from tests.server.session import Session, codes


def without_sum(root):
    return (root / FAMILIES).read_text().replace("sum::pair", "sum::ring")


def test_replies_use_the_clients_spelling(tmp_path):
    root = writable_copy(SHOWCASE, tmp_path / "a b" / "c#d+é:")
    spelt = f"{tmp_path.as_uri()}/a%20b/c%23d+%c3%a9:"
    assert spelt != root.as_uri()
    with Session(spelt) as session:
        session.open(root / FAMILIES, without_sum(root)).current(root / FAMILIES)
        assert codes(session.wait_for(f"{spelt}/{FUSIONS}", bool)) == ["kernel-in-no-family"]
        session.open(root / FUSIONS).current(root / FUSIONS)
        assert (len(session.shown(root / FUSIONS)), session.shown(f"{spelt}/{FUSIONS}")) == (1, [])


def test_a_linked_root_and_a_real_path_are_one_document(root, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(root)
    clean = (root / FUSIONS).read_text()
    (root / FUSIONS).write_text(clean.replace("per_row", "x"))
    with Session(link) as session:
        session.wait_for(link / FUSIONS, bool)
        assert session.open(root / FUSIONS, clean).current(root / FUSIONS) == []
        assert session.shown(link / FUSIONS) == []


@pytest.mark.parametrize(
    "uri", ["untitled:Untitled-1", "untitled:{}", "git:{}?%7B%22ref%22%3A%22HEAD%22%7D", "file://%00"]
)
def test_documents_that_are_no_files_never_shadow_one(root, uri):
    uri = uri.format(root / FAMILIES)
    with Session(root) as session:
        session.open(uri, without_sum(root)).replace(uri, '"copy"', '"x"')
        session.at("hover", uri, "rows")
        assert session.open(root / FUSIONS).current(root / FUSIONS) == []
        assert codes(session.shown(uri)) == ["point-bad-how"] * ("FAMILIES" in uri)
        assert "Traceback" not in session.log


def test_without_a_folder_the_root_is_found_by_walking_up(root):
    with Session() as session:
        session.open(root / FAMILIES, without_sum(root))
        assert codes(session.wait_for(root / FUSIONS, bool)) == ["kernel-in-no-family"]


def test_a_registry_outside_any_project_is_checked_by_itself(root, tmp_path):
    file = tmp_path / "DEVICES.toml"
    with Session() as session:
        session.open(file, (root / DEVICES).read_text().replace("wgmma", "wmma"))
        assert codes(session.current(file)) == ["device-bad-mma-family"]
        session.close(file)
        session.wait_for(file, lambda found: not found)


@pytest.mark.parametrize("as_one_folder", [False, True])
def test_two_checkouts_stay_apart(root, tmp_path, as_one_folder):
    other = writable_copy(SHOWCASE, tmp_path / "other")
    (other / DEVICES).write_text((other / DEVICES).read_text().replace("wgmma", "wmma"))
    with Session(*([tmp_path] if as_one_folder else [root, other])) as session:
        session.open(root / FAMILIES, without_sum(root))
        session.wait_for(root / FUSIONS, bool)
        session.wait_for(other / DEVICES, bool)
        session.settle()
        assert session.shown(other / FUSIONS) == session.shown(root / DEVICES) == []


def test_folders_come_and_go(root):
    (root / FUSIONS).write_text("schema = 2")
    folder = [{"uri": root.as_uri(), "name": "root"}]
    with Session() as session:
        session.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": folder, "removed": []}})
        session.wait_for(root / FUSIONS, bool)
        session.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": [], "removed": folder}})
        session.wait_for(root / FUSIONS, lambda found: not found)


@pytest.mark.parametrize("opened", [FAMILIES, FUSIONS, "kernels/plain/common/FUSIONS.toml"])
def test_a_file_with_two_paths_gets_the_edits_of_a_rename_once(root, opened):
    link = root / "kernels/plain/common/FUSIONS.toml"
    link.parent.mkdir()
    link.symlink_to(root / FUSIONS)
    with Session(root) as session:
        session.open(root / opened)
        changes = session.at("rename", root / opened, 'vector"', newName="narrow")["changes"]
    [uri] = (each for each in changes if each.endswith("FUSIONS.toml"))
    assert (len(changes), len(changes[uri]), (root / opened).as_uri() in changes) == (3, 1, True)


def test_a_rename_reaches_the_other_class_of_a_linked_file(root):
    other = writable_copy(root / "kernels/base", root / "kernels/other")
    (other / "common/FUSIONS.toml").unlink()
    (other / "common/FUSIONS.toml").symlink_to(root / FUSIONS)
    with Session(root) as session:
        session.open(root / FUSIONS)
        changes = session.at("rename", root / FUSIONS, 'vector"', newName="narrow")["changes"]
    assert {uri.partition("/kernels/")[2] for uri in changes} == {
        "base/common/FUSIONS.toml",
        *(f"{name}/{file}" for name in ("base", "other") for file in ("HARDWARE.toml", "common/KERNEL_FAMILIES.toml")),
    }
