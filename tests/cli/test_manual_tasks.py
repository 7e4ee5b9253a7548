"""Follows the manual's tasks on the engine's files."""

import re
import shlex

import pytest

from tests.cli.running import run
from tests.history import committed
from tests.needs import REPOSITORY

OLD_NAME = "mamba_in_proj_in_proj_fp8"


def steps(heading):
    """Each command, with the pieces of output that the manual shows after it."""
    section = (REPOSITORY / "docs/tasks.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    for block in re.findall(r"```console\n(.*?)```", section, re.S):
        for step in block.split("$ circuit-ls ")[1:]:
            command, *shown = step.splitlines()
            yield shlex.split(command), [line.strip(" …") for line in shown]


def test_from_the_top_gap_to_a_renamed_rule(corpus_copy, monkeypatch):
    monkeypatch.chdir(committed(corpus_copy))
    outputs = {}
    for command, shown in steps("Add a rule"):
        status, outputs[command[0]], _ = run(*command)
        assert status == 0, command
        assert all(line in outputs[command[0]] for line in shown), command
    assert list(outputs) == ["gaps", "draft", "check", "why", "diff", "rename", "show"]
    assert "mamba.in_proj" in next(line for line in outputs["gaps"].splitlines() if line.startswith("takes"))
    assert run("refs", OLD_NAME).status == 2
    assert not [
        path for path in (corpus_copy / "kernels").rglob("*.*") if path.is_file() and OLD_NAME in path.read_text()
    ]


@pytest.mark.parametrize("heading", ["See whether a model runs", "Fuse sites"])
def test_a_task_prints_what_the_manual_shows(heading, corpus_copy, monkeypatch):
    monkeypatch.chdir(committed(corpus_copy))
    commands = list(steps(heading))
    assert commands
    for command, shown in commands:
        status, output, _ = run(*command)
        assert status == 0, command
        assert all(line in output for line in shown), output
