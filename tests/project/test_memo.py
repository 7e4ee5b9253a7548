import gc
import weakref

import pytest

from circuit_ls.errors import RefusedError
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.memo import memoized, memoized_last
from circuit_ls.project.snapshot import Project

runs = []


@pytest.fixture(autouse=True)
def _no_runs_yet():
    runs.clear()


@memoized
def words(project, path):
    runs.append(path)
    text = project.files.read(path) or ""
    if text == "refuse":
        raise RefusedError("refused")
    if text == "crash":
        raise ZeroDivisionError
    return tuple(text.split())


@memoized
def listed_words(project):
    runs.append("list")
    return [word for path in words(project, "index") for word in words(project, path)]


def version(previous=None, **texts):
    return Project(MemoryFiles({"index": "a", "a": "x y", "b": "z", **texts}), previous)


@pytest.mark.parametrize(
    ("edit", "rerun", "result"),
    [
        ({}, [], ["x", "y"]),
        ({"b": "other"}, [], ["x", "y"]),
        ({"a": "x   y"}, ["a"], ["x", "y"]),
        ({"a": "x"}, ["a", "list"], ["x"]),
        ({"index": "b", "a": "crash"}, ["index", "list", "b"], ["z"]),
    ],
)
def test_only_what_read_a_change_runs_again(edit, rerun, result):
    first = version()
    listed_words(first)
    runs.clear()
    assert listed_words(version(first, **edit)) == result
    assert runs == rerun


def test_a_refusal_is_kept_until_its_cause_is_gone():
    first = version(a="refuse")
    for project in (first, version(first, a="refuse")):
        with pytest.raises(RefusedError, match="refused"):
            listed_words(project)
    assert runs == ["list", "index", "a"]
    assert listed_words(version(first)) == ["x", "y"]


def test_a_result_that_swallowed_a_crash_does_not_stand():
    @memoized
    def careful(project):
        try:
            return words(project, "a")
        except ZeroDivisionError:
            return "crashed"

    project = None
    for text, result in (("x", ("x",)), ("crash", "crashed"), ("x", ("x",))):
        project = version(project, a=text)
        assert careful(project) == result


def test_a_branch_leaves_the_trunk_its_results():
    trunk = version()
    kept = listed_words(trunk)
    assert listed_words(version(trunk.branch())) is kept
    assert listed_words(version(trunk.branch(), a="w")) == ["w"]
    assert listed_words(version(trunk)) is kept


def test_an_older_version_still_gives_its_own_results():
    old = version()
    new = version(old, a="w")
    assert [listed_words(each) for each in (old, new, old)] == [["x", "y"], ["w"], ["x", "y"]]


def test_only_the_last_large_results_are_kept():
    @memoized_last(2)
    def large(_, number):
        runs.append(number)

    project = version()
    for number in (1, 2, 1, 3, 1, 2):
        large(project, number)
    assert runs == [1, 2, 3, 2]


def test_results_keep_no_version_alive():
    first = version(a="refuse")
    with pytest.raises(RefusedError):
        listed_words(first)
    second, gone = version(first), weakref.ref(first)
    del first
    gc.collect()
    assert gone() is None
    assert listed_words(second) == ["x", "y"]
