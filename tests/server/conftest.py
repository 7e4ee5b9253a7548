import pytest

from tests.checking import SHOWCASE
from tests.needs import writable_copy


@pytest.fixture
def root(tmp_path):
    """A writable copy of the showcase."""
    return writable_copy(SHOWCASE, tmp_path / "root")
