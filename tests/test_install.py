"""The package as users get it: in a clean environment, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from tests import needs

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}


def run(*command, cwd):
    done = subprocess.run([str(each) for each in command], cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository with what the package is built from."""
    clone, git = tmp_path_factory.mktemp("clone"), needs.program("git")
    for name in ("circuit_ls", "kernels", "docs/kernel-perf"):
        shutil.copytree(needs.REPOSITORY / name, clone / name)
    for name in ("pyproject.toml", "README.md", ".gitignore", ".pre-commit-hooks.yaml"):
        shutil.copy(needs.REPOSITORY / name, clone)
    run(git, "init", "-q", cwd=clone)
    run(git, "add", ".", cwd=clone)
    run(git, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "Start", cwd=clone)
    return clone


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_checks_plans_and_estimates(clone, tmp_path, source):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip, program = tmp_path / "env/bin/pip", tmp_path / "env/bin/circuit-ls"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", clone, cwd=tmp_path)
    run(pip, "install", *(tmp_path.glob("*.whl") if source == "wheel" else [f"git+{clone.as_uri()}"]), cwd=tmp_path)
    planned = run(program, "plan", cwd=tmp_path)
    assert "built-in example" in planned.stderr
    assert "## Roofline estimates" in planned.stdout
    assert "<svg" in run(program, "plan", "--format", "html", cwd=tmp_path).stdout
    run(program, "example", "mine", cwd=tmp_path)
    assert run(program, "check", "--format", "json", "mine", cwd=tmp_path).stdout == "[]\n"
    estimated = json.loads(run(program, "estimate", "--root", "mine", "--format", "json", cwd=tmp_path).stdout)
    assert estimated["rows"]
    assert all(row["expected_ms"] > 0 for row in estimated["rows"])


def test_the_dependencies_are_those_that_the_package_imports():
    def normal(name):
        return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")

    project = tomllib.loads((needs.REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    declared = set(map(normal, project["dependencies"] + project["optional-dependencies"]["hub"]))
    source = "\n".join(path.read_text("utf-8") for path in (needs.REPOSITORY / "circuit_ls").rglob("*.py"))
    modules = set(re.findall(r"^ *(?:from|import) (\w+)", source, re.MULTILINE))
    modules -= {"circuit_ls", "typing_extensions"}  # Only the type checker imports the second.
    distributions = packages_distributions()
    assert declared == {normal(name) for module in modules for name in distributions.get(module, ())}


def test_check_does_not_pay_for_the_protocol_library():
    code = "import sys; from circuit_ls.cli.main import main; main(['check']); print(sorted(sys.modules))"
    modules = run(sys.executable, "-c", code, cwd=needs.REPOSITORY).stdout
    assert "circuit_ls.cli.check" in modules
    assert "pygls" not in modules
