"""A first start: circuit-ls is not on PATH, the workspace is not trusted, has two folders, and TOML is a language."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from tests import needs
from tests.editors.vscode.window import open_window

pytestmark = pytest.mark.timeout(600)

DEVICES = "kernels/DEVICES.toml"


def add_toml_language(editor):
    folder = editor.home / "extensions" / "test.toml-1.0.0"
    folder.mkdir()
    manifest = {"name": "toml", "publisher": "test", "version": "1.0.0", "engines": {"vscode": "*"}}
    language = {"id": "toml", "aliases": ["TOML"], "extensions": [".toml"]}
    (folder / "package.json").write_text(json.dumps({**manifest, "contributes": {"languages": [language]}}))
    # Without its index, the editor takes every folder that is there.
    (folder.parent / "extensions.json").unlink()


@pytest.fixture
def folders(tmp_path, server_program):
    """Two projects. The second has a renamed device, and a virtual environment with the server."""
    first, second = tmp_path / "first", tmp_path / "second é+1"
    for root in (first, second):
        needs.writable_copy(needs.REPOSITORY / "kernels", root / "kernels")
    (second / DEVICES).write_text((first / DEVICES).read_text().replace('"h100-sxm"', '"lab-card"'))
    (second / ".venv" / "bin").mkdir(parents=True)
    shutil.copy(server_program, second / ".venv" / "bin")
    return first, second


def test_the_workspace_s_server_runs_once_trusted_and_keeps_folders_apart(browser, installed, folders, tmp_path):
    first, second = folders
    workspace = tmp_path / "both.code-workspace"
    workspace.write_text(json.dumps({"folders": [{"path": str(folder)} for folder in folders]}))
    add_toml_language(installed)
    with installed.running(), open_window(browser, installed, workspace=workspace) as window:
        expect(window.notifications).to_contain_text("Install circuit-ls")
        expect(window.notifications).to_contain_text("once you trust the workspace")

        window.trust_workspace()
        expect(window.target).to_contain_text("on h100-sxm")

        window.go_to(second / DEVICES, "3350")
        expect(window.language).to_have_text("TOML")
        expect(window.target).to_contain_text("on lab-card")
        window.open_report()
        expect(window.preview.locator("h1")).to_contain_text("lab-card")

        window.go_to(first / DEVICES, "3350")
        expect(window.target).to_contain_text("on h100-sxm")
        window.type_over("3350", "true")
        window.expect_underlined("true")
        expect(window.preview.locator("#banner")).to_be_hidden()
