"""What happens to the server and its workers during a plan that takes long."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from tests.needs import REPOSITORY
from tests.server.planning.client import (
    CANCELLED,
    FUSIONS,
    IN_BACKGROUND,
    eventually,
    fresh_titles,
    is_gone,
    is_idle,
    progress,
    slow_model,
    start,
    workers,
)
from tests.server.session import RequestError, Session


@pytest.fixture
def busy(example_copy):
    """A session whose request `busy.long` is being planned."""
    model = slow_model(example_copy)
    with Session(example_copy) as session:
        session.open(example_copy / FUSIONS).command("circuit.targets")
        session.long = start(session, "circuit.report", checkpoint=model, hardware="b200")
        session.until(lambda: progress(session, "begin"))
        eventually(lambda: not is_idle(workers(session)))
        yield session


def assert_cancelled(session):
    with pytest.raises(RequestError) as raised:
        session.reply_to(session.long)
    assert raised.value.code == CANCELLED


def test_a_hover_is_answered_first_and_cancelling_stops_the_work(busy, example_copy):
    assert busy.at("hover", example_copy / FUSIONS, '"argmax"')
    busy.notify("$/cancelRequest", {"id": busy.long})
    assert_cancelled(busy)
    assert len(progress(busy, "end")) == 1
    eventually(lambda: is_idle(workers(busy)))
    assert list(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.md")) == []
    assert busy.command("circuit.report")["ok"]


def test_the_progress_bar_cancels_too(busy):
    busy.notify("window/workDoneProgress/cancel", {"token": progress(busy, "begin")[0]["token"]})
    assert_cancelled(busy)


def test_a_newer_report_ends_an_older_one(busy):
    assert busy.command("circuit.report", {"hardware": "gb10"})["hardware"] == "gb10"
    assert_cancelled(busy)


def test_a_killed_worker_is_replaced_and_the_request_answered(busy):
    (worker,) = workers(busy)
    assert worker.nice() > psutil.Process(busy.process.pid).nice()
    worker.kill()
    assert busy.reply_to(busy.long)["checkpoint"] == "example/deep"
    (idle,) = workers(busy)
    idle.kill()
    assert busy.command("circuit.report")["ok"]


def test_a_request_that_kills_every_worker_ends_with_an_error(busy):
    killed = []
    while len(killed) < 3:
        killed.extend(eventually(lambda: [worker for worker in workers(busy) if worker not in killed]))
        killed[-1].kill()
    with pytest.raises(RequestError, match="died 3 times"):
        busy.reply_to(busy.long)
    assert busy.command("circuit.report")["ok"]


@pytest.mark.parametrize("ending", ["editor dies", "kill", "terminate", "exit"])
def test_workers_end_with_the_server(busy, ending):
    started = workers(busy)
    if ending == "editor dies":
        busy.process.stdin.close()
    elif ending == "exit":
        busy.request("shutdown", None)
        busy.notify("exit", None)
    else:
        getattr(busy.process, ending)()
    busy.process.wait(30)
    eventually(lambda: all(map(is_gone, started)))


def served_after(code):
    return [sys.executable, "-c", f"import os, sys\n{code}\nfrom circuit_ls.cli.main import main\nmain(['server'])"]


def test_what_a_worker_prints_goes_to_the_log(example_copy, tmp_path):
    """A start-up hook prints before the worker has a say, and a library prints in the middle of a task."""
    (tmp_path / "platformdirs.py").write_text(
        "import os, pathlib\n"
        "def user_cache_path(*_, **__):\n"
        "    print('from print', flush=True)\n"
        "    os.write(1, b'from write\\n')\n"
        "    return pathlib.Path(os.environ['XDG_CACHE_HOME'])\n"
    )
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\necho 'from a hook'\nexec '{sys.executable}' \"$@\"\n")
    python.chmod(0o755)
    command = served_after(f"sys.path.insert(0, {str(tmp_path)!r}); sys.executable = {str(python)!r}")
    with Session(example_copy, command=command) as session:
        assert session.command("circuit.report")["ok"]
        eventually(lambda: "from print\nfrom write\n" in session.log)


def test_a_worker_imports_nothing_from_the_checkout(example_copy):
    for name in ("platformdirs", "sitecustomize", "queue"):
        (example_copy / f"{name}.py").write_text("raise SystemExit('imported from the checkout')")
    setup = f"import queue; os.chdir({str(example_copy)!r}); os.environ['PYTHONPATH'] = '.:{REPOSITORY}'"
    with Session(example_copy, command=served_after(setup)) as session:
        assert session.command("circuit.report")["ok"]
        assert session.log == ""


def test_the_server_itself_never_imports_the_planner(example_copy):
    command = served_after("sys.modules['circuit_ls.planner'] = sys.modules['circuit_ls.report'] = None")
    with Session(example_copy, settings=IN_BACKGROUND, command=command) as session:
        assert fresh_titles(session.open(example_copy / FUSIONS), example_copy / FUSIONS)
        assert session.command("circuit.report")["ok"]
        assert not session.command("circuit.impact")["ok"]
        with pytest.raises(RequestError, match="no device"):
            session.command("circuit.select", {"hardware": "nope"})
        assert session.log == ""
