"""Hours of editing in a few minutes: `make soak`, or `python -m tests.server.soak [ROOT] [EDITS] [SAVES]`."""

import json
import random
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests import needs
from tests.checking import pristine, random_edit, scrambled
from tests.ide.plans.planned import PLAN_CODES
from tests.server.planning.client import megabytes
from tests.server.planning.soak import planning_soak
from tests.server.session import RequestError, Session

_CANCELLED = -32800
_SAMPLES = 10


class Outcome(NamedTuple):
    shown: list
    fresh: list
    server_mb: list
    workers_mb: list
    reports: int
    left_behind: list
    log: str


def soak(root, edits, seed=0):
    """Edits the project at `root`, on disk too. The larger registries are open, and the others are rewritten."""
    chance = random.Random(seed)
    clean = {root / path: (root / path).read_bytes().decode() for path in pristine(root).registry_paths}
    by_size = sorted(clean, key=lambda file: -len(clean[file]))
    opened, closed = by_size[:3], by_size[3:]
    server_mb, workers_mb, workers, reports = [], [], set(), 0
    with Session(root, encoding="utf-32", settings={"backgroundPlanning": True}) as session:
        server = psutil.Process(session.process.pid)
        for file in opened:
            session.open(file)
        for step in range(1, edits + 1):
            file = chance.choice(opened)
            _edit(session, file, clean[file], chance)
            if step % 7 == 0:
                place = session.position(file, chance.randrange(len(session.texts[file.as_uri()]) + 1))
                session.request("textDocument/hover", {"textDocument": {"uri": file.as_uri()}, "position": place})
            if step % 23 == 0:
                other = chance.choice(closed)
                other.write_bytes(scrambled(clean[other], chance).encode())
            if step % 100 == 50:
                reports += _report_on_valid_files(session, clean, opened, step)
            if step % (edits // _SAMPLES) == 0:
                workers.update(children := server.children(recursive=True))
                server_mb.append(megabytes([server]))
                workers_mb.append(megabytes(children))
                session.received.clear()
        for file in opened:
            file.write_bytes(session.texts[file.as_uri()].encode())
        fresh = _fresh_findings(root)
        with suppress(TimeoutError):
            session.until(lambda: _shown_findings(session) == fresh)
        workers.update(server.children(recursive=True))
        session.request("shutdown", None)
        session.notify("exit", None)
        _, alive = psutil.wait_procs([server, *workers], timeout=10)
    left = [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    return Outcome(_shown_findings(session), fresh, server_mb, workers_mb, reports, left, session.log)


def _edit(session, file, clean, chance):
    text = session.texts[file.as_uri()]
    start, end, new = random_edit(text, chance)
    # A lone CR ends a line for the server, but not for this client.
    if "\r" in new or chance.random() < 0.1:
        start, end, new = 0, len(text), clean
    session.edit(file, start, end, new).current(file)


def _report_on_valid_files(session, clean, opened, step):
    for file, text in clean.items():
        if file in opened:
            session.edit(
                file, 0, len(session.texts[file.as_uri()]), text.replace("priority = ", f"priority = {step}", 1)
            )
        else:
            file.write_bytes(text.encode())
    session.wait_for(
        opened[0], lambda _: not any(each["severity"] == 1 for file in clean for each in session.shown(file))
    )
    try:
        return session.command("circuit.report", {"show": False})["ok"]
    except RequestError as error:
        assert error.code == _CANCELLED, error
        return 0


def _fresh_findings(root):
    command = [sys.executable, "-m", "circuit_ls", "check", "--format", "json", str(root)]
    found = json.loads(subprocess.run(command, cwd=needs.REPOSITORY, capture_output=True).stdout)
    return sorted(
        (Path(each["file"]).as_uri(), each["line"], each["column"], each["code"], each["message"]) for each in found
    )


def _shown_findings(session):
    return sorted(
        (uri, start["line"] + 1, start["character"] + 1, each["code"], each["message"])
        for uri, published in session.diagnostics.items()
        for each in published["diagnostics"]
        for start in [each["range"]["start"]]
        if each["code"] not in PLAN_CODES
    )


def _soaked(run, source, count):
    with tempfile.TemporaryDirectory() as folder:
        return run(needs.project_copy(source, Path(folder).resolve()), int(count))


def main(source=needs.REPOSITORY, edits=10_000, saves=200):
    plans = _soaked(planning_soak, Path(source), saves)
    print(plans, flush=True)
    outcome = _soaked(soak, Path(source), edits)
    agrees = outcome.shown == outcome.fresh
    print(f"findings: {len(outcome.shown)}, {'the same as' if agrees else 'NOT those of'} a fresh check")
    print(f"reports: {outcome.reports}\nserver MB: {outcome.server_mb}\nworkers MB: {outcome.workers_mb}")
    print(f"processes left: {len(outcome.left_behind)}\n{outcome.log}", end="")
    return bool(plans.faults) or not agrees or bool(outcome.left_behind) or "Traceback" in outcome.log


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
