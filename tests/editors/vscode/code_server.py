"""Runs code-server on loopback with the packaged extension, in a home folder of its own."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests import needs

EXTENSION = needs.REPOSITORY / "editors" / "vscode"
PATIENCE_SECONDS = 120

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
    "git.enabled": False,
    "security.workspace.trust.startupPrompt": "never",
    "workbench.editor.enablePreview": False,
    "workbench.editor.revealIfOpen": True,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
}


def require_package():
    package = EXTENSION / "circuit-ls.vsix"
    sources = [*EXTENSION.glob("package*.json"), *EXTENSION.glob("src/*"), *EXTENSION.glob("webview/*")]
    if not package.exists() or package.stat().st_mtime < max(source.stat().st_mtime for source in sources):
        needs.missing("an up-to-date circuit-ls.vsix (run `make vsix`)")


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)
    return result


class CodeServer:
    def __init__(self, home):
        self.home = home
        program = Path(needs.program("code-server"))
        self._command = [program, "--user-data-dir", home / "data", "--extensions-dir", home / "extensions"]
        others = [folder for folder in os.get_exec_path() if not shutil.which("circuit-ls", path=folder)]
        # The only folder on its PATH that may have circuit-ls.
        self.programs = home / "programs"
        self.programs.mkdir()
        path = os.pathsep.join(map(str, [self.programs, program.parent, *others]))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "VSCODE_"))}
        inherited.pop("PORT", None)
        self._environment = {**inherited, "HOME": str(home), "PATH": path, "EXTENSIONS_GALLERY": "{}"}
        # The editor asks a login shell for its PATH, which /etc/profile may reset.
        self._environment["SHELL"] = "/bin/sh"
        (home / ".profile").write_text(f"PATH={shlex.quote(path)}\n")
        self.configure({})

    def configure(self, settings):
        file = self.home / "data" / "User" / "settings.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(SETTINGS | settings))

    def install(self, server_program):
        """Runs the documented script. It finds a server on its own PATH, and so installs only the extension."""
        require_package()
        code = self.home / "code"
        code.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, self._command))} "$@"\n')
        code.chmod(0o755)
        path = f"{server_program.parent}{os.pathsep}{self._environment['PATH']}"
        environment = {**self._environment, "CODE": str(code), "PATH": path}
        subprocess.run([EXTENSION / "install"], env=environment, check=True, timeout=PATIENCE_SECONDS)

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
