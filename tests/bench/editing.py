"""From a keystroke to its diagnostics and to a hover, beside tombi, with every check on and background planning."""

import re
import statistics
import sys
from pathlib import Path

from tests.bench.measuring import largest, markdown, milliseconds, multiplied, peak_mb
from tests.server.session import COMMAND, Session

TOMBI = [str(Path(sys.executable).with_name("tombi")), "lsp", "--offline"]
EDITS = 25


def table(root):
    (root / "tombi.toml").write_text("[schema]\nenabled = false\n")
    rows = []
    for name in ("FUSIONS.toml", "KERNEL_FAMILIES.toml"):
        file = largest(root, name)
        text = file.read_text("utf-8")
        for times in (1, 10):
            file.write_text(multiplied(text, times), "utf-8")
            ours, theirs = _measure(root, file, COMMAND), _measure(root, file, TOMBI)
            pairs = (("syntax", "syntax"), ("registry", "syntax"), ("hover", "hover"))
            cells = [f"{ours[key]:.1f} / {theirs[rival]:.1f} = {ours[key] / theirs[rival]:.2f}" for key, rival in pairs]
            rows.append([f"{name}, {file.stat().st_size / 1e3:.0f} KB", *cells, f"{ours['peak']:.0f}"])
        file.write_text(text, "utf-8")
    return markdown(["ms, ours / tombi's", "syntax fault", "registry fault", "hover after an edit", "peak MB"], rows)


def _measure(root, file, command):
    times = {"syntax": [], "hover": [], "registry": []}
    with Session(root, command=command, settings={"backgroundPlanning": True}) as session:
        session.open(file).until(lambda: file.as_uri() in session.diagnostics)
        session.settle(1)
        ends = [line.end() for line in re.finditer(r'(?m)^id = ".*"\n', session.texts[file.as_uri()])]
        faults = {"syntax": 'id = "twice"\n'} | ({"registry": "novel_key = 1\n"} if command is COMMAND else {})
        for at in ends[:: max(len(ends) // EDITS, 1)]:
            for kind, typed in faults.items():
                times[kind].append(_until_underlined(session, file, at, typed))
                times["hover"].append(_until_hovered(session, file, at, typed))
                session.settle(0.1)
                session.received.clear()
        peak = peak_mb(Path(f"/proc/{session.process.pid}/status").read_text())
    return {kind: statistics.median(each) for kind, each in times.items() if each} | {"peak": peak}


def _until_underlined(session, file, at, typed):
    line = session.position(file, at)["line"]

    def is_there(found):
        return any(each["range"]["start"]["line"] == line for each in found)

    return milliseconds(lambda: session.edit(file, at, at, typed).wait_for(file, is_there))


def _until_hovered(session, file, at, typed):
    params = {"textDocument": {"uri": file.as_uri()}, "position": session.position(file, at - 3)}
    return milliseconds(lambda: session.edit(file, at, at + len(typed), "").request("textDocument/hover", params))
