"""Runs code-server on loopback with the packaged extension, in a home folder of its own."""

import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests import needs

EXTENSION = needs.REPOSITORY / "editors" / "vscode"
PACKAGE = EXTENSION / "circuit-ls.vsix"
PATIENCE_SECONDS = int(os.environ.get("PATIENCE_MS", "120000")) // 1000

# The editor must not save, suggest or add anything that a test did not type.
SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.autoClosingBrackets": "never",
    "editor.autoClosingQuotes": "never",
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off", "comments": "off", "strings": "off"},
    "editor.suggestOnTriggerCharacters": False,
    "files.autoSave": "off",
    "files.hotExit": "off",
    "files.refactoring.autoSave": False,
    "git.enabled": False,
    "security.workspace.trust.startupPrompt": "never",
    "workbench.editor.enablePreview": False,
    "workbench.editor.revealIfOpen": True,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
}


def require_package():
    """The wheel in it may be older than the checkout: only the tests of the one-click install run that."""
    sources = [
        file for pattern in ("package*.json", "src/*", "webview/*", "language/*") for file in EXTENSION.glob(pattern)
    ]
    if not PACKAGE.exists() or PACKAGE.stat().st_mtime < max(source.stat().st_mtime for source in sources):
        needs.missing("an up-to-date circuit-ls.vsix (run `make vsix`)")


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)
    return result


class CodeServer:
    def __init__(self, home, hidden=("circuit-ls",)):
        """No folder on its PATH has one of the `hidden` programs, unless a test puts it in `programs`."""
        self.home = home
        self.servers = home / "data/User/globalStorage/circuit-ls.circuit-ls/servers"
        program = Path(needs.program("code-server"))
        self._command = [program, "--user-data-dir", home / "data", "--extensions-dir", home / "extensions"]
        self.programs = home / "programs"
        self.programs.mkdir()
        folders = [Path(folder) for folder in (program.parent, *os.get_exec_path()) if Path(folder).is_dir()]
        visible = [self._without(hidden, folder) for folder in dict.fromkeys(folders)]
        path = os.pathsep.join(map(str, [self.programs, *visible]))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "VSCODE_"))}
        inherited.pop("PORT", None)
        self._environment = {**inherited, "HOME": str(home), "PATH": path, "EXTENSIONS_GALLERY": "{}"}
        # The editor asks a login shell for its PATH, which /etc/profile may reset.
        self._environment["SHELL"] = "/bin/sh"
        (home / ".profile").write_text(f"PATH={shlex.quote(path)}\n")
        self.configure({})

    def _without(self, hidden, folder):
        """The folder, or one of links to its other programs."""
        if not any(any(folder.glob(pattern)) for pattern in hidden):
            return folder
        links = Path(tempfile.mkdtemp(dir=self.home))
        for program in folder.iterdir():
            if not any(map(program.match, hidden)):
                (links / program.name).symlink_to(program)
        return links

    def configure(self, settings):
        file = self.home / "data" / "User" / "settings.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(SETTINGS | settings))

    def install(self):
        require_package()
        command = [*self._command, "--install-extension", PACKAGE]
        subprocess.run(command, env=self._environment, check=True, timeout=PATIENCE_SECONDS)
        return self

    @contextmanager
    def running(self, *flags):
        log = self.home / "code-server.log"
        command = [*self._command, "--auth", "none", "--bind-addr", "127.0.0.1:0"]
        command += ["--disable-telemetry", "--disable-update-check", *flags]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command, env=self._environment, stdout=output, stderr=output, start_new_session=True
            )
        try:
            self.url = wait_until(lambda: self._address(log.read_text()), "code-server to listen")
            yield self
        finally:
            # Its launcher forks, so the whole group must go.
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def _address(self, log):
        assert self.process.poll() is None, log
        found = re.search(r"listening on (http://127\.0\.0\.1:\d+)/", log)
        return found and found[1]
