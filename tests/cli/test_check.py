import json

import pytest

from circuit_ls.ide.diagnostics import all_codes
from circuit_ls.project.findings import checked_paths
from tests.checking import DEVICES, FUSIONS, SHOWCASE, pristine
from tests.cli.running import run
from tests.needs import REPOSITORY, writable_copy

FILE_COUNT = len(checked_paths(pristine()))


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = writable_copy(SHOWCASE, tmp_path / "up" / "root")
    (root / FUSIONS).write_text((root / FUSIONS).read_text().replace('repeat = "per_row"', '\trepeat = "per_r🚀w" # é'))
    monkeypatch.chdir(root)
    return root


def test_text_shows_the_line_with_a_caret_under_the_token(root):
    status, out, _ = run("check")
    head, source, caret, _, summary = out.splitlines()
    assert status == 1
    assert head.startswith(f"{FUSIONS}:49:11: error[rule-bad-repeat]: ")
    assert source == '  49 |     repeat = "per_r🚀w" # é'
    assert caret == "     |              ^^^^^^^^^^"
    assert summary == f"1 error in {FILE_COUNT} files."


def test_json_counts_characters_from_one(root):
    [found] = json.loads(run("check", "--format", "json")[1])
    assert "per_row" in found.pop("message")
    assert isinstance(found.pop("fixes"), list)
    place = {"file": FUSIONS, "line": 49, "column": 11, "end_line": 49, "end_column": 20}
    assert found == place | {"severity": "error", "code": "rule-bad-repeat"}


def test_github_annotations_are_escaped(root):
    (root / FUSIONS).write_text((root / FUSIONS).read_text().replace("per_r🚀w", "5%\\n::error"))
    [line] = run("check", "--format", "github")[1].splitlines()
    assert line.startswith(f"::error file={FUSIONS},line=49,endLine=49,col=11,endColumn=24,title=rule-bad-repeat::")
    assert "5%25" in line


@pytest.mark.parametrize(
    ("path", "count"),
    [(".", 1), ("../..", 1), ("kernels", 1), ("kernels/base", 1), (FUSIONS, 1), ("kernels/child", 0), (DEVICES, 0)],
)
def test_a_path_selects_the_files_to_report_on(root, path, count):
    status, out, _ = run("check", "--format", "json", path, path)
    assert (status, len(json.loads(out))) == (count, count)


def test_from_a_subfolder_the_whole_project_is_checked(root, monkeypatch):
    monkeypatch.chdir(root / "crates")
    assert json.loads(run("check", "--format", "json")[1])[0]["file"] == str(root / FUSIONS)


def test_a_registry_outside_any_project(root, tmp_path):
    (tmp_path / "loose").mkdir()
    (root / FUSIONS).rename(tmp_path / "loose/FUSIONS.toml")
    for path in ("loose", "loose/FUSIONS.toml"):
        assert [each["code"] for each in json.loads(run("check", "--format", "json", tmp_path / path)[1])] == [
            "rule-bad-repeat"
        ]


def test_warnings_do_not_fail(root):
    (root / "circuit-ls.toml").write_text('[severity]\nrule-bad-repeat = "warning"\n')
    status, out, _ = run("check")
    assert (status, out.splitlines()[-1]) == (0, f"1 warning in {FILE_COUNT} files.")


@pytest.mark.parametrize(("path", "word"), [("nowhere", "no such file"), ("crates", "holds no registry")])
def test_a_wrong_path_is_bad_usage(root, path, word):
    status, out, error = run("check", path)
    assert (status, out) == (2, "")
    assert word in error


def test_another_file_is_passed_over(root):
    status, _, error = run("check", "crates/layers/norm.rs")
    assert status == 0
    assert "passed over" in error


def test_a_file_that_is_not_utf8(root):
    (root / FUSIONS).write_bytes(b"# caf\xe9")
    status, out, _ = run("check")
    assert (status, out.count("not UTF-8"), out.splitlines()[-1]) == (2, 1, f"1 error in {FILE_COUNT} files.")


def test_control_characters_do_not_reach_the_terminal(root):
    (root / FUSIONS).write_text("schema = 1 # \x1b[2J")
    assert "\x1b" not in run("check")[1]


def test_explain():
    status, out, _ = run("explain", "rule-bad-repeat")
    code = all_codes()["rule-bad-repeat"]
    assert status == 0
    assert all(part in out for part in (code.explanation, code.bad, code.good))
    assert len(run("explain")[1].splitlines()) == len(all_codes())
    status, _, error = run("explain", "rule-bad-repaet")
    assert status == 2
    assert "did you mean `rule-bad-repeat`" in error


def test_the_example_is_written_once_and_checks_clean(tmp_path):
    folder = tmp_path / "new" / "example"
    assert run("example", folder)[0] == 0
    assert (folder / DEVICES).read_bytes() == (REPOSITORY / DEVICES).read_bytes()
    assert run("check", "--format", "json", folder)[:2] == (0, "[]\n")
    (folder / DEVICES).write_text("mine")
    assert run("example", folder)[0] == 2
    assert (folder / DEVICES).read_text() == "mine"
