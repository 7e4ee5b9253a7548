import logging
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from circuit_ls.planner.fusion.fuser import Fuser, fuser_of
from circuit_ls.planner.fusion.planner import planner_of
from tests import needs

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    return needs.SHARED if needs.SHARED.is_dir() else needs.missing("../shared")


@pytest.fixture(scope="session")
def corpus(shared):
    """The engine's real checkout, read-only."""
    return needs.CORPUS


@pytest.fixture
def corpus_copy(corpus, tmp_path):
    return needs.writable_copy(corpus, tmp_path / "metrale")


@pytest.fixture(scope="session")
def newest(shared, tmp_path_factory):
    """The engine's newest checkout, which tests must not change."""
    return needs.newest_copy(tmp_path_factory.mktemp("newest") / "metrale")


@pytest.fixture
def newest_copy(shared, tmp_path):
    return needs.newest_copy(tmp_path / "metrale")


@pytest.fixture
def example_copy(tmp_path):
    """The root of a writable copy of the example project."""
    return needs.writable_copy(needs.REPOSITORY / "kernels", tmp_path / "example" / "kernels").parent


@pytest.fixture
def fusing(monkeypatch):
    """Its `count` is how often the fuser has run so far, whether or not that gave a plan."""
    counter, fuse = SimpleNamespace(count=0), Fuser._fuse

    def counted(fuser, inputs):
        counter.count += 1
        return fuse(fuser, inputs)

    monkeypatch.setattr(Fuser, "_fuse", counted)
    fuser_of.cache_clear()
    planner_of.cache_clear()
    return counter


@pytest.fixture(autouse=True)
def _private_cache(tmp_path_factory, monkeypatch):
    """Keeps previews out of the user's own cache folder."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def _no_logged_errors(request, caplog):
    """A crash that is caught and logged would otherwise pass for a clean result."""
    yield
    errors = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    if errors and not request.node.get_closest_marker("logs_errors"):
        pytest.fail("\n".join(map(logging.Formatter().format, errors)), pytrace=False)
