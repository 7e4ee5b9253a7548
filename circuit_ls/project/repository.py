"""This module runs git to read one repository. It changes nothing there, and starts no program that it names."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from circuit_ls.errors import UserError
from circuit_ls.limits import MAX_FILE_BYTES
from circuit_ls.project.files import too_large

# A repository's config can name programs. The commands used here would start only a pager, a file system monitor,
# or a transport to fetch what a partial clone lacks.
_NO_PROGRAMS = ("--no-pager", "-c", "core.fsmonitor=false")
_NO_TRANSPORTS = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
# Hooks set these, and they would win over the repository that is asked for.
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class Repository:
    """This is the repository that git finds at or above a folder, or the one that `git_dir` names from that folder.

    A submodule needs `git_dir`. Without it, git would answer for the superproject if the submodule is not initialised.
    """

    def __init__(self, folder: Path, git_dir: str | None = None) -> None:
        self.folder = folder
        # The work tree is given too, since the configured one may be gone or may lie elsewhere.
        self._location = () if git_dir is None else (f"--git-dir={git_dir}", "--work-tree=.")
        self._reader: subprocess.Popen[bytes] | None = None

    def output(self, *arguments: str, may_fail: bool = False) -> str:
        """Returns what a command prints, or nothing if it fails and `may_fail`."""
        process = self._start(*arguments, errors=subprocess.PIPE)
        output, errors = process.communicate()
        if process.returncode and not may_fail:
            reason = errors.decode(errors="replace").strip().removeprefix("fatal: ")
            raise UserError(f"git cannot read the history of {self.folder}: {reason}")
        return "" if process.returncode else os.fsdecode(output).removesuffix("\n")

    def records(self, *arguments: str) -> Iterator[tuple[list[str], str]]:
        """Yields the fields and the path of each record that a command prints under `-z`."""
        for record in filter(None, self.output(*arguments).split("\0")):
            header, _, path = record.partition("\t")
            yield header.split(), path

    def object_named(self, name: str) -> str:
        """Returns the id of the object, or nothing if the repository does not hold it."""
        return self.output("rev-parse", "--quiet", "--verify", name, may_fail=True)

    def submodule_git_dirs(self, commit: str, path: str) -> list[Path]:
        """Returns the folders in which git may keep the history of the submodule that a commit has at this path."""
        path = self.output("rev-parse", "--show-prefix") + path
        blob, pattern = f"--blob={commit}:.gitmodules", r"^submodule\..*\.path$"
        entries = self.output("config", blob, "--no-includes", "-z", "--get-regexp", pattern, may_fail=True).split("\0")
        keys = [key for key, _, value in (entry.partition("\n") for entry in entries) if value == path]
        names = [key.removeprefix("submodule.").removesuffix(".path") for key in keys] or [path]
        # A linked worktree has submodules of its own, beside those of the main one.
        homes = dict.fromkeys(self.output("rev-parse", option) for option in ("--git-dir", "--git-common-dir"))
        return [self.folder / f"{home}/modules/{name}" for home in homes for name in names if ".." not in name]

    def content(self, blob: str, path: str) -> bytes | None:
        """Returns a blob, or None if the repository lacks it. One git process serves all reads until `close`."""
        self._reader = self._reader or self._start("cat-file", "--batch", errors=subprocess.DEVNULL)
        requests, answers = self._reader.stdin, self._reader.stdout
        assert requests and answers
        os.write(requests.fileno(), f"{blob}\n".encode())
        header = answers.readline().split()
        if len(header) != 3:
            self.close()
            return None
        size = int(header[2])
        if size > MAX_FILE_BYTES:
            self.close()
            raise too_large(path)
        return answers.read(size + 1)[:size]

    def close(self) -> None:
        if self._reader:
            self._reader.kill()
            self._reader.communicate()
            self._reader = None

    def _start(self, *arguments: str, errors: int) -> subprocess.Popen[bytes]:
        environment = {key: value for key, value in os.environ.items() if key not in _OTHER_REPOSITORY}
        return subprocess.Popen(
            [_program(), *_NO_PROGRAMS, "-C", self.folder, *self._location, *arguments],
            env=environment | _NO_TRANSPORTS | {"PATH": _search_path()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
        )


def _search_path() -> str:
    """Returns the PATH without its relative folders, which would find a `git` in the checkout."""
    return os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).is_absolute())


def _program() -> str:
    program = shutil.which("git", path=_search_path())
    if program is None or not Path(program).is_absolute():
        raise UserError("comparing with a revision needs git, which is not on the PATH")
    return program
