"""From the .vsix alone to a diagnostic, and what can go wrong on the way."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.editors.vscode.code_server import CodeServer, wait_until
from tests.editors.vscode.window import open_window

pytestmark = pytest.mark.timeout(900)

DEVICES = "kernels/DEVICES.toml"
PYTHON = Path(sys.executable).resolve()


def script(path, body):
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def editor(tmp_path_factory):
    """It has the extension, and no server, uv or Python."""
    return CodeServer(tmp_path_factory.mktemp("home"), hidden=("circuit-ls", "uv", "py", "python*")).install()


def test_one_click_installs_the_server_in_an_untrusted_workspace(browser, editor, example_copy):
    (editor.programs / "python3").symlink_to(PYTHON)
    (example_copy / "venv.py").write_text("raise SystemExit('the workspace was imported')")
    (editor.servers / "venv-unfinished/bin").mkdir(parents=True)
    for name in ("python", "circuit-ls"):
        script(editor.servers / "venv-unfinished/bin" / name, "exit 1")
    with editor.running(), open_window(browser, editor, folder=example_copy) as window:
        expect(window.notifications).to_contain_text("Install circuit-ls")
        window.click_in_notification("Install")
        expect(window.target).to_contain_text("on h100-sxm")
        window.go_to(example_copy / DEVICES, "3350")
        window.type_over("3350", "true")
        window.expect_underlined("true")


def test_one_invitation_ends_in_ready_and_the_status_bar_says_when_the_server_is_off(
    browser, editor, example_copy, server_program
):
    program = Path(shutil.copy(server_program, editor.home))
    link = f'mkdir "$5/bin"; ln -s "{PYTHON}" "$5/bin/python"; ln -s "{program}" "$5/bin/circuit-ls"'
    script(editor.programs / "uv", f'[ "$1" = venv ] || {{ {link}; }}')
    with editor.running(), open_window(browser, editor, folder=example_copy) as window:
        invitations = window.page.locator(".notification-list-item:visible").filter(has_text="Install circuit-ls")
        expect(invitations.locator(".codicon-info")).to_have_count(1)
        expect(window.server_off).to_contain_text("server off")
        window.trust_workspace()
        window.go_to(example_copy / DEVICES, "3350")
        window.run("Notifications: Show Notifications")
        expect(invitations).to_have_count(1)
        invitations.click()
        invitations.get_by_role("button", name="Install", exact=True).click()
        window.keyboard.press("Escape")
        expect(window.target).to_contain_text("on h100-sxm")
        expect(window.server_off).to_have_count(0)

        window.run("Notifications: Show Notifications")
        ready = window.page.locator(".notification-list-item:visible").filter(has_text="circuit-ls is ready")
        ready.click()
        expect(invitations).to_have_count(0)
        ready.get_by_role("button", name="Open Report").click()
        expect(window.preview.locator("h1")).to_contain_text("h100-sxm")

        away = program.rename(editor.home / "away")
        window.run("Circuit: Restart Server")
        expect(window.notifications).to_contain_text("did not start")
        expect(window.target).to_have_count(0)
        away.rename(program)
        window.server_off.click()
        expect(window.target).to_contain_text("on h100-sxm")
        expect(window.server_off).to_have_count(0)


def test_a_failure_says_what_is_missing_and_an_upgrade_needs_no_click(browser, editor, example_copy, server_program):
    def try_again(reason):
        window.page.wait_for_timeout(1000)  # VS Code hides a notification that is the fourth within 0.8 s.
        window.click_in_notification("Try Again")
        expect(window.notifications).to_contain_text(reason)

    def receipts():
        return [path.read_text() for path in editor.servers.glob("*/installed-wheel")]

    python, uv = editor.programs / "python3", editor.programs / "uv"
    with editor.running("--disable-workspace-trust"), open_window(browser, editor, folder=example_copy) as window:
        script(python, "exit 1")  # too old
        window.click_in_notification("Install")
        expect(window.notifications).to_contain_text("It needs uv, or Python 3.11 or later")
        script(python, '[ "$2" = -c ] || { echo "ensurepip is not available"; exit 1; }')
        try_again("install python3-venv): ensurepip is not available")
        python.unlink()
        script(uv, '[ "$1" = venv ] || { echo "the index did not answer" >&2; exit 1; }')
        try_again("uv could not fetch the dependencies: the index did not answer")
        assert list(editor.servers.iterdir()) == []

        link = f'mkdir "$5/bin"; ln -s "{PYTHON}" "$5/bin/python"; ln -s "{server_program}" "$5/bin/circuit-ls"'
        script(uv, f'[ "$1" = venv ] || {{ {link}; }}')
        window.click_in_notification("Try Again")
        expect(window.target).to_contain_text("on h100-sxm")

        [first], [digest] = editor.servers.iterdir(), receipts()
        (first / "installed-wheel").write_text("of an earlier extension")
        window.run("Circuit: Restart Server")
        wait_until(lambda: digest in receipts(), "the new server")
        for folder in editor.servers.iterdir():
            os.utime(folder, (0, 0))
        window.run("Circuit: Restart Server")
        wait_until(lambda: not first.exists(), "the earlier server to be removed")
        assert receipts() == [digest]


def test_the_server_path_of_the_user_s_settings_holds_after_reloads(browser, editor, example_copy, server_program):
    editor.configure({"circuit.serverPath": shutil.copy(server_program, editor.home)})
    with editor.running("--disable-workspace-trust"), open_window(browser, editor, folder=example_copy) as window:
        for _ in range(10):
            expect(window.target).to_contain_text("on h100-sxm")
            expect(window.notifications.filter(has_text="circuit")).to_have_count(0, timeout=1)
            window.reload()
        expect(window.target).to_contain_text("on h100-sxm")
