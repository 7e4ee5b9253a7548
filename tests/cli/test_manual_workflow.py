"""Runs the shell steps of the manual's pull request workflow, with a `gh` that only records its arguments."""

import os
import re
import subprocess
import sys
import textwrap

from tests import needs
from tests.history import as_submodule, committed, edit_entry, git

FUSIONS = "kernels/hopper/common/FUSIONS.toml"


def script_of(step):
    manual = (needs.REPOSITORY / "docs/tasks.md").read_text("utf-8")
    line, block = re.search(rf"- name: {step}\n(?:.*\n)*? +run: (.*)\n((?: {{10}}.*\n)*)", manual).groups()
    return textwrap.dedent(block) if line == "|" else line


def test_the_steps_judge_a_submodule_and_keep_one_comment(example_copy, tmp_path):
    programs = {
        "circuit-ls": f'exec "{sys.executable}" -m circuit_ls "$@"',
        "gh": 'case "$*" in *--paginate*) echo "$OURS" ;; *) echo "$@" ;; esac',
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    given = {"BASE": "trunk...", "GITHUB_REPOSITORY": "a/b", "NUMBER": "7", "MARK": "<!-- mark -->"}
    places = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    environment = os.environ | given | places | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}

    def step(name, **more):
        command = [needs.program("bash"), "-e", "-c", script_of(name)]
        return subprocess.run(command, cwd=example_copy, env=environment | more, capture_output=True, text=True)

    git(as_submodule(example_copy, "kernels"), "branch", "trunk")
    edit_entry(example_copy / FUSIONS, "final_norm", 'op = "final_norm"', 'op = "final_norm", input = "f32"')
    edit_entry(example_copy / FUSIONS, "qk_norm", "kernels = [", 'kernels = [{ module = "lost", func = "one" }, ')
    committed(committed(example_copy / "kernels").parent)
    assert step("Check").stdout.startswith(f"::warning file={FUSIONS},")
    assert step("Compare").returncode == 1
    assert "PATCH" not in step("Comment", OURS="").stdout
    assert (tmp_path / "comment.md").read_text("utf-8").startswith("<!-- mark -->\n**Harmful")

    assert step("Compare", BASE="lost...").returncode == 2
    assert "PATCH repos/a/b/issues/comments/12 " in step("Comment", OURS="11\n12").stdout
    assert "could not be compared" in (tmp_path / "comment.md").read_text("utf-8")
