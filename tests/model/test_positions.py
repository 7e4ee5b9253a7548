"""An error holds as data every position that its message names, so that an editor can link to each."""

import pickle
import random
import re

import pytest

from circuit_ls.errors import Lines, Message, Position, UserError
from circuit_ls.model.catalog import list_models
from circuit_ls.model.loading import load_model
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.runs import REPORT_RUNS
from circuit_ls.project.findings import checked_paths
from circuit_ls.project.roots import example_root
from tests.checking import pristine, text_of, with_texts

NAMED = re.compile(r"kernels/[^\s`:]+:\d+(?::\d+)?")
VALUE = re.compile(r'"\w+"|\b\d+\b')


def test_a_message_takes_over_the_positions_of_its_parts():
    first, second = Position("a.toml", 1, 2), Position("b\n.toml", 3)
    error = UserError(Lines.of("two places:", Message(first, " and ", UserError(Message(second, ": why\n")))))
    for each in (error, pickle.loads(pickle.dumps(error))):
        assert str(each) == "two places:\na.toml:1:2 and b\\n.toml:3: why\\n"
        assert each.positions == (first, second)


def errors_in(project):
    for ref in list_models(project):
        try:
            deploy(project, load_model(project, ref.id, ref.precision), "h100-sxm").plan(REPORT_RUNS[0])
        except UserError as error:
            yield error


@pytest.mark.parametrize("seed", range(3))
def test_the_errors_of_an_edited_project_hold_the_positions_that_they_name(seed):
    chance, root, named = random.Random(seed), example_root(), []
    paths = [path for path in checked_paths(pristine(root)) if path.endswith(".toml")]
    for path in chance.choices(paths, k=25):
        text = text_of(path, root)
        values = list(VALUE.finditer(text))
        old, new = chance.choice(values), chance.choice(values)
        for error in errors_in(with_texts({path: text[: old.start()] + new[0] + text[old.end() :]}, root)):
            in_text = NAMED.findall(str(error))
            assert set(in_text) == set(map(str, error.positions)), str(error)
            named += in_text
    assert len(named) > 10
