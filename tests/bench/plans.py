"""From a rule edit to the fresh preview, the fresh lenses and `diff`, against a cold `plan`."""

import statistics

from circuit_ls.planner.planner import Planner
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from tests.bench.measuring import CIRCUIT_LS, cold_ms, largest, markdown, milliseconds
from tests.history import committed, edit_entry
from tests.server.planning.client import IN_BACKGROUND, edit, fresh_titles
from tests.server.session import Session

EDITS = 5


def busiest_fusion(root):
    """The rule of several ops with the highest priority in the default report, whose edit reaches the most plans."""
    planner = Planner(Project(DiskFiles(root)))
    model, device = planner.choose()
    chosen = planner.report(model, device).runs[0].plan.rules
    rules = [rule for rule in planner.planning(model, device).setup.rules if rule.id in chosen and rule.pattern[1:]]
    return max(rules, key=lambda rule: rule.priority)


def editing_ms(root, fusions, rule):
    """Each edit sets a new priority, so that nothing is answered from the cache."""
    previews, lenses = [], []
    with Session(root, settings=IN_BACKGROUND, options={"projectChanged": True}) as session:

        def preview():
            assert session.command("circuit.report", {"show": False, "html": True})["ok"]

        first = milliseconds(lambda: fresh_titles(session.open(fusions), fusions))
        preview()
        for old, new in zip([rule.priority, *range(1, EDITS)], range(1, EDITS + 1), strict=True):
            edit(session, fusions, rule.id, f"priority = {old}", f"priority = {new}")
            previews.append(milliseconds(preview))
            lenses.append(previews[-1] + milliseconds(lambda: fresh_titles(session, fusions)))
    return first, statistics.median(previews), statistics.median(lenses)


def table(root):
    fusions, rule = largest(committed(root), "FUSIONS.toml"), busiest_fusion(root)
    plan = cold_ms([*CIRCUIT_LS, "plan", "--root", root])
    first, preview, lenses = editing_ms(root, fusions, rule)
    edit_entry(fusions, rule.id, f"priority = {rule.priority}", "priority = 1")
    times = {
        "cold `plan`": plan,
        f"an edit of `{rule.id}` to the fresh preview": preview,
        "that edit to the last fresh lens": lenses,
        "opening the file to the last fresh lens": first,
        "cold `diff` after that edit": cold_ms([*CIRCUIT_LS, "diff", "--root", root], runs=3),
    }
    rows = [[name, f"{time:.0f}", f"{time / plan:.2f}"] for name, time in times.items()]
    return markdown(["planning", "ms", "against cold `plan`"], rows)
