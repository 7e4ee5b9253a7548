"""While one file is typed in, what does not read it stands without being looked at."""

import random

import pytest

from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.findings import checked_paths, file_findings
from circuit_ls.project.memo import EditScope
from circuit_ls.project.snapshot import Project
from tests.checking import FAMILIES, FUSIONS, HARDWARE, addition, pristine, scrambled, text_of


def typing_in(typed):
    return EditScope(lambda path="": path == typed)


@pytest.mark.parametrize("seed", range(3))
def test_typing_ends_in_the_findings_of_a_fresh_read(seed):
    chance, texts, project = random.Random(seed), addition("audit") | addition("sources"), None
    for path in chance.choices([FUSIONS, FAMILIES, HARDWARE], k=8):
        scope = typing_in(path)
        for _ in range(5):
            texts[path] = scrambled(text_of(path), chance)
            files = MemoryFiles(texts, pristine().seen.base)
            project, fresh = Project(files, project, edit_scope=scope), Project(files)
            for each in chance.sample(checked_paths(fresh), 4):
                assert file_findings(project, each) == file_findings(fresh, each)


def test_a_keystroke_reads_no_other_file():
    scope, project = typing_in(FUSIONS), None
    for comment in ("#", "# a"):
        files = MemoryFiles({**addition("sources"), FUSIONS: text_of(FUSIONS) + comment}, pristine().seen.base)
        project = Project(files, project, edit_scope=scope)
        assert file_findings(project, FUSIONS) == []
    assert (list(project.seen.texts), project.seen.listings) == ([FUSIONS], {})
