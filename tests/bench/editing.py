"""This module times diagnostics beside tombi's, with every check and background planning on."""

import re
import statistics
import sys
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

from tests.bench.measuring import largest, markdown, medians, multiplied, rewritten, say, seconds
from tests.server.planning.client import IN_BACKGROUND
from tests.server.session import COMMAND, Session

TOMBI = [str(Path(sys.executable).with_name("tombi")), "lsp", "--offline"]
# Each pair is how many times the file has each rule, and how many keystrokes are timed in it.
_SIZES = ((1, 25), (10, 5))
_REPEATED_KEY = 'id = "twice"\n'  # a fault that any TOML server reports


def table(root):
    def row(case, measure):
        say(case)
        ours, theirs = medians(*(partial(measure, root, fusions, command) for command in (COMMAND, TOMBI)))
        return [case, f"{ours:,.1f} ms", f"{theirs:,.1f} ms", f"{ours / theirs:.2f}"]

    fusions, rows = largest(root, "FUSIONS.toml"), []
    for times, edits in _SIZES:
        with rewritten(fusions, partial(multiplied, times=times)):
            size = f"{fusions.stat().st_size / 1e3:,.0f} KB"
            rows.append(row(f"a keystroke to its diagnostics, FUSIONS.toml of {size}", partial(_median_ms, edits)))
    rows.append(row("starting the server to its first diagnostics", _start_ms))
    return markdown(["case", "circuit-ls", f"tombi {version('tombi')}", "ratio"], rows)


def _start_ms(root, file, command):
    began = time.perf_counter()
    with Session(root, command=command, settings=IN_BACKGROUND) as session:
        session.open(file).until(lambda: file.as_uri() in session.diagnostics)
        return (time.perf_counter() - began) * 1e3


def _median_ms(edits, root, file, command):
    times = []
    with Session(root, command=command, settings=IN_BACKGROUND) as session:
        session.open(file).until(lambda: file.as_uri() in session.diagnostics)
        session.settle(1)
        ends = [line.end() for line in re.finditer(r'(?m)^id = ".*"\n', session.texts[file.as_uri()])]
        for at in ends[:: max(len(ends) // edits, 1)][:edits]:
            times.append(_until_underlined(session, file, at))
            session.edit(file, at, at + len(_REPEATED_KEY), "")
            # The answer to a hover shows that the server has taken the line out again.
            session.at("hover", file, 'id = "')
            session.settle(0.1)
            session.received.clear()
    return statistics.median(times) * 1e3


def _until_underlined(session, file, at):
    line = session.position(file, at)["line"]

    def is_there(found):
        return any(each["range"]["start"]["line"] == line for each in found)

    return seconds(lambda: session.edit(file, at, at, _REPEATED_KEY).wait_for(file, is_there))
