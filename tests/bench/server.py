"""This module follows a server from its start to its plans, through one edit, a report and an impact."""

import statistics

import psutil

from tests.bench.measuring import ROUNDS, largest, markdown, priority_span, say, seconds
from tests.server.planning.client import IN_BACKGROUND, fresh_titles, megabytes
from tests.server.session import Session


def table(root):
    say("editing a priority")
    rounds = [_session(root, largest(root, "FUSIONS.toml")) for _ in range(ROUNDS)]
    first, preview, lens, memory = map(statistics.median, zip(*rounds, strict=True))
    rows = [
        ["opening FUSIONS.toml to its last lens", f"{first:.2f} s"],
        ["the priority edit to the fresh preview", f"{preview:.2f} s"],
        ["the priority edit to the last fresh lens", f"{lens:.2f} s"],
        ["memory of the server and its worker, after a report and an impact", f"{memory:.0f} MB"],
    ]
    return markdown(["case", "circuit-ls"], rows)


def _session(root, fusions):
    """Each round has a new server, so that the edit is one that it has never planned."""
    with Session(root, settings=IN_BACKGROUND, options={"projectChanged": True}) as session:

        def preview():
            assert session.command("circuit.report", {"show": False, "html": True})["ok"]

        to_first_lenses = seconds(lambda: fresh_titles(session.open(fusions), fusions))
        preview()
        session.settle(1)
        session.edit(fusions, *priority_span(session.texts[fusions.as_uri()]), "1")
        to_preview = seconds(preview)
        to_lens = to_preview + seconds(lambda: fresh_titles(session, fusions))
        assert session.command("circuit.impact", {"show": False})["ok"]
        server = psutil.Process(session.process.pid)
        return to_first_lenses, to_preview, to_lens, megabytes([server, *server.children(recursive=True)])
