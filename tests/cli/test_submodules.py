"""`check --base` and `diff` give what they give with plain files, or say what git cannot see."""

import json
import re
import shlex
import shutil

import pytest

from circuit_ls.project.files import DiskFiles, walk
from circuit_ls.project.git import GitFiles, WorkingTree
from tests import needs
from tests.cli.running import run
from tests.history import as_submodule, committed, edit_entry, git

FUSIONS = "kernels/hopper/common/FUSIONS.toml"
OVERLAY = "kernels/gb10/common/FUSIONS.toml"
NOT_INITIALISED = "is a submodule that is not initialised; run `git submodule update --init --recursive`"


def small_example(root):
    """Copies the example with only one of its models, so that it is quick to compare."""
    needs.writable_copy(needs.REPOSITORY / "kernels", root / "kernels")
    shutil.rmtree(root / "kernels/circuits/configs/example--dense-70b-fp8")
    (root / "kernels/circuits/INSTANCES.toml").unlink()
    return root


@pytest.fixture
def root(tmp_path):
    return small_example(tmp_path / "top" / "example")


def edit(root):
    """Adds a warning and a lower priority to a tracked file, and an untracked file that takes a rule from a class."""
    edit_entry(root / FUSIONS, "silu_down_fused", "priority = 50", "priority = 1")
    edit_entry(root / FUSIONS, "qk_norm", "kernels = [", 'kernels = [{ module = "lost", func = "one" }, ')
    (root / OVERLAY).parent.mkdir()
    (root / OVERLAY).write_text('schema = 1\ninherits = "hopper"\nremove = ["argmax"]\n')


def answers(root, base="HEAD"):
    checked = run("check", "--root", root, "--base", base, "--fail-on", "warning", "--format", "json")
    compared = run("diff", "--root", root, "--base", base, "--fail-on", "uncovered", "--format", "json")
    assert (checked.status, compared.status) == (1, 1), checked.err + compared.err
    findings = [(each["file"].partition("kernels/")[2], each["line"], each["code"]) for each in json.loads(checked.out)]
    impact = json.loads(compared.out)
    return findings, impact["verdict"], impact["harm"], impact["compared"], impact["changes"]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """What the commands answer for the edit without any submodule."""
    root = committed(small_example(tmp_path_factory.mktemp("plain")))
    edit(root)
    return answers(root)


def refusal(root, base="HEAD"):
    """Returns what both commands say as they exit 2 without an answer."""
    checked, compared = (run(command, "--root", root, "--base", base) for command in ("check", "diff"))
    assert [(each.status, each.out) for each in (checked, compared)] == [(2, ""), (2, "")]
    return checked.err, compared.err


def test_edits_in_a_submodule_count_whether_or_not_they_are_committed(plain, root):
    assert [code for _, _, code in plain[0]] == ["kernel-in-no-family"]
    assert plain[1] == "harmful"
    as_submodule(root, "kernels")
    assert run("diff", "--root", root).out.startswith("No plan changes")
    edit(root)
    assert answers(root / "kernels/hopper") == plain
    committed(root / "kernels")
    assert answers(root) == plain
    committed(root)
    assert answers(root, "HEAD~1...") == plain
    assert run("check", "--root", root, "--base", "HEAD", "--fail-on", "warning").status == 0


def test_an_error_in_a_submodule_is_new(root):
    edit_entry(as_submodule(root, "kernels") / FUSIONS, "argmax", '"once"', '"onse"')
    status, out, _ = run("check", root, "--base", "HEAD")
    assert (status, "error[rule-bad-repeat]" in out) == (1, True)


def test_a_plain_folder_that_became_a_submodule(plain, root):
    edit(as_submodule(committed(root), "kernels"))
    assert answers(root, "HEAD~1") == plain


def test_a_submodule_that_became_a_plain_folder_of_a_project_below_the_top(plain, root):
    top = as_submodule(root.parent, "example/kernels", name="another name")
    git(top, "rm", "--quiet", "--cached", "example/kernels")
    (root / "kernels/.git").unlink()
    (top / ".gitmodules").unlink()
    edit(root)
    assert answers(root) == plain


def test_a_submodule_within_a_submodule(plain, root):
    as_submodule(root / "kernels", "hopper")
    (root / "kernels/notes.md").write_text("notes")
    edit(as_submodule(root, "kernels"))
    assert answers(root) == plain


def test_a_project_inside_a_submodule_has_the_history_of_that_submodule(plain, root):
    as_submodule(root.parent, root.name)
    edit(root)
    assert answers(root) == plain


def test_a_link_into_a_submodule(plain, root):
    (root / "vendor").mkdir()
    (root / "kernels/hopper").rename(root / "vendor/hopper")
    (root / "kernels/hopper").symlink_to("../vendor/hopper")
    edit(as_submodule(root, "vendor"))
    assert answers(root) == plain


def test_both_sides_list_and_read_what_the_disk_has(root):
    as_submodule(root, "kernels")
    disk = DiskFiles(root)
    with GitFiles(root, "HEAD") as base, WorkingTree(root) as tree:
        assert list(walk(base, "")) == list(walk(tree, "")) == list(walk(disk, ""))
        assert base.read(FUSIONS) == tree.read(FUSIONS) == disk.read(FUSIONS)


def test_a_base_whose_commit_is_not_fetched_says_how_to_fetch_it(plain, root, tmp_path):
    edit(as_submodule(root, "kernels"))
    committed(root / "kernels")
    git(tmp_path, "clone", "--quiet", committed(root), "clone")
    clone = tmp_path / "clone"
    git(clone, "clone", "--quiet", "--depth=1", (root / "kernels").as_uri(), "kernels")
    for told in refusal(clone, "HEAD~1"):
        assert re.search(r"at `HEAD~1`, `kernels` is a submodule whose commit \w{12} is not fetched", told)
    git(clone, *shlex.split(re.search(r"run `git (.*?)`", told)[1]))
    assert answers(clone, "HEAD~1") == plain


@pytest.mark.parametrize("path", ["kernels", "kernels/b200", "kernels/circuits/configs"])
def test_a_submodule_that_is_not_initialised_is_named(root, path):
    git(as_submodule(root, path), "submodule", "--quiet", "deinit", "--all")
    assert all(NOT_INITIALISED in told and path in told for told in refusal(root))


def test_the_example_is_not_planned_in_place_of_an_empty_submodule(root, monkeypatch):
    git(as_submodule(root, "kernels"), "submodule", "--quiet", "deinit", "--all")
    monkeypatch.chdir(root)
    for command in ("plan", "check"):
        status, _, told = run(command)
        assert (status, NOT_INITIALISED in told) == (2, True)


def test_files_in_a_submodule_that_has_lost_its_repository_are_not_taken_as_clean(root):
    edit(as_submodule(root, "kernels"))
    shutil.rmtree(root / ".git/modules")
    assert all("git cannot read the history" in told and "ignores" not in told for told in refusal(root))
    (root / "kernels/.git").unlink()
    assert all(told.count("\n") == 1 and NOT_INITIALISED in told for told in refusal(root))


def test_a_submodule_that_the_project_does_not_read_need_not_be_fetched(plain, root):
    (root / "vendor").mkdir()
    (root / "vendor/library.h").write_text("")
    git(as_submodule(root, "vendor"), "submodule", "--quiet", "deinit", "--all")
    shutil.rmtree(root / ".git/modules")
    edit(root)
    assert answers(root) == plain


def test_a_deleted_submodule_is_a_deleted_folder(root):
    shutil.rmtree(as_submodule(root, "kernels/b300") / "kernels/b300")
    status, out, _ = run("check", root, "--base", "HEAD")
    assert (status, "class-not-found" in out) == (1, True)


@pytest.mark.parametrize("path", ["kernels", "kernels/b200"])
def test_a_clone_that_is_no_submodule_is_named(root, path):
    committed(root / path)
    (root / "README.md").write_text("")
    git(root, "init", "--quiet")
    git(root, "add", ".", f":!{path}")
    git(root, "commit", "--quiet", "--message", "Without the clone")
    assert all(f"git cannot see into `{path}/`, a repository that is not a submodule" in told for told in refusal(root))


@pytest.mark.parametrize("pattern", ["example/", "kernels/", "b200/", "**/b300/common/FUSIONS.toml"])
def test_an_ignored_registry_is_named(root, pattern):
    (root.parent / ".gitignore").write_text(pattern)
    committed(root.parent)
    assert all(re.search(r"git ignores `kernels/\S+\.toml`", told) for told in refusal(root))


def test_the_ignore_list_of_a_submodule_counts_and_that_of_its_superproject_does_not(plain, root):
    (as_submodule(root, "kernels") / ".gitignore").write_text("FUSIONS.toml\n")
    edit(root)
    assert answers(root) == plain
    (root / "kernels/.gitignore").write_text("FUSIONS.toml\n")
    assert all(f"git ignores `{OVERLAY}`" in told for told in refusal(root))


def test_an_ignored_config_stops_only_a_check_of_it(root):
    (root / ".gitignore").write_text("circuit-ls.toml\n")
    (committed(root) / "circuit-ls.toml").write_text("colour = 1\n")
    assert run("diff", "--root", root).status == run("check", root / "kernels", "--base", "HEAD").status == 0
    status, _, told = run("check", root / "circuit-ls.toml", "--base", "HEAD")
    assert (status, "git ignores `circuit-ls.toml`" in told) == (2, True)


def test_no_program_that_a_submodule_names_is_started(root, tmp_path):
    """The submodule poses as a partial clone, which would fetch a missing commit through the configured program."""
    started, program, kernels = tmp_path / "started", tmp_path / "program", root / "kernels"
    program.write_text(f"#!/bin/sh\necho > '{started}'\nexit 1\n")
    program.chmod(0o755)
    (kernels / ".gitattributes").write_text("* filter=own diff=own\n")
    git(as_submodule(root, "kernels"), "update-index", "--cacheinfo", f"160000,{'1' * 40},kernels")
    git(root, "commit", "--quiet", "--message", "A commit that nobody has")
    edit(root)
    for key in ("core.fsmonitor", "core.pager", "filter.own.clean", "filter.own.smudge", "remote.origin.uploadpack"):
        git(kernels, "config", key, f"'{program}'")
    for key, value in {"remote.origin.url": str(tmp_path), "remote.origin.promisor": "true"}.items():
        git(kernels, "config", key, value)
    git(root, "config", "submodule.kernels.update", f"!'{program}'")
    assert run("check", root, "--base", "HEAD~1", "--fail-on", "warning").status == 1
    assert all("is not fetched" in told for told in refusal(root))
    assert not started.exists()
