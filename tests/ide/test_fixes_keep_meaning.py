"""Whatever the typos, the automatic fixes only ever take a line back to what it was."""

import random
import re
import string

import pytest
import toml_rs

from circuit_ls.ide.fixes.automatic import fix_all
from circuit_ls.project.findings import checked_paths
from tests.checking import check, pristine, text_of, with_texts
from tests.needs import REPOSITORY

_WORD = re.compile(r"\w+")
_PROSE = re.compile(r"\s*(#|(description|cite|why|reason|note) =|$)")


def mistyped(word, chance):
    at = chance.randrange(len(word))
    other = chance.choice(string.digits if word.isdigit() else string.ascii_lowercase + string.digits + "_")
    before, letter, after = word[:at], word[at], word[at + 1 :]
    middles = ["" if len(word) > 1 else other, other, letter * 2, letter + other, letter.upper()]
    return chance.choice([*(before + each + after for each in middles), before + after[:1] + letter + after[1:]])


def is_toml(text):
    try:
        toml_rs.loads(text, toml_version="1.1.0")
    except toml_rs.TOMLDecodeError:
        return False
    return True


def restored_lines(root, path, chance):
    """Puts typos in some lines of a file, fixes them, and returns how many lines are as they were again."""
    original = text_of(path, root).split("\n")
    typed = list(original)
    numbers = [number for number, line in enumerate(original) if _WORD.search(line) and not _PROSE.match(line)]
    for number in chance.sample(numbers, min(len(numbers), 8)):
        word = chance.choice(list(_WORD.finditer(line := original[number])))
        typed[number] = line[: word.start()] + mistyped(word[0], chance) + line[word.end() :]
    project = with_texts({path: "\n".join(typed)}, root)
    texts = fix_all(project, checked_paths(project)).texts
    assert texts.keys() <= {path}
    fixed = texts.get(path, "\n".join(typed))
    assert is_toml(fixed) or not is_toml("\n".join(typed))
    lines = list(zip(fixed.split("\n"), typed, original, strict=True))
    assert [each for each in lines if each[0] not in each[1:]] == []
    return sum(now != before for now, before, _ in lines)


def test_a_project_with_no_findings_is_left_alone():
    project = pristine(REPOSITORY)
    assert (check(root=REPOSITORY), fix_all(project, checked_paths(project)).texts) == ([], {})


@pytest.mark.parametrize("seed", range(4))
def test_a_typo_is_undone_or_left(seed):
    chance, paths = random.Random(seed), checked_paths(pristine(REPOSITORY))
    assert sum(restored_lines(REPOSITORY, path, chance) for path in paths for _ in range(3)) > 40
