"""Keeps the fuzz targets running, on their seeds."""

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_pass(name):
    check, seeds = TARGETS[name]
    assert [check(seed) for seed in seeds] == [None] * len(seeds) != []
