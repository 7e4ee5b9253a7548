from dataclasses import dataclass
from typing import NamedTuple

import pytest

from circuit_ls.equality import is_same
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.parser import parse
from circuit_ls.syntax.writing import TOML
from tests.cli.running import edit, run
from tests.history import committed

LOOK_ALIKES = [("true", "1"), ("1", "1.0"), ("false", "0"), ("0.0", "-0.0"), ("{ a = 1, b = 2 }", "{ b = 2, a = 1 }")]


class Row(NamedTuple):
    cells: list


@dataclass(frozen=True)
class Record:
    rows: dict


@memoized
def record_of(project):
    return Record({"row": Row([parse(project.files.read("file")).root.plain()["key"]])})


@pytest.mark.parametrize(("old", "new"), LOOK_ALIKES)
def test_the_memo_keeps_a_result_only_if_it_is_the_same(old, new):
    projects = [None]
    records = []
    for value in (old, f"{old} # a comment", new):
        projects.append(Project(MemoryFiles({"file": f"key = {value}"}), projects[-1]))
        records.append(record_of(projects[-1]))
    assert records[0] is records[1]
    assert (records[1] == records[2], is_same(records[1], records[2])) == (True, False)
    assert TOML.value(records[2].rows["row"].cells[0]) == new


def test_the_writer_tells_look_alikes_apart():
    assert TOML.value([0.0, -0.0, 0, False, 1, True, 1.0]) == "[0.0, -0.0, 0, false, 1, true, 1.0]"


def test_diff_does_not_take_one_for_true(corpus_copy):
    hardware, pages = committed(corpus_copy) / "kernels/hopper/HARDWARE.toml", []
    for old, new in (("true", "1"), ("1", '"1"')):
        edit(hardware, f"decode_split_silu = {old}", f"decode_split_silu = {new}")
        pages.append(run("diff", "--root", corpus_copy).out)
    assert pages[0] == pages[1] and pages[0].startswith("**Harmful")
