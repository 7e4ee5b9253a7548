"""The soak's planning half: saves that no plan reads must start nothing, and rule edits must leak nothing."""

import time
from itertools import cycle, islice
from typing import NamedTuple

import psutil

from circuit_ls.project.files import DiskFiles
from circuit_ls.project.snapshot import Project
from tests.history import committed, edit_entry
from tests.planner.deployments import chosen_report
from tests.server.planning.client import (
    CHANGED,
    IN_BACKGROUND,
    REFRESH,
    edit,
    fresh_titles,
    megabytes,
    settled,
)
from tests.server.session import Session

_MOST_MB_AT_REST, _MOST_MB = 250, 350
_MOST_GROWTH_MB = 15  # over the second half of a run
_SECONDS_BETWEEN_SAVES = 1 / 3


class Outcome(NamedTuple):
    """Memory is that of the whole process tree."""

    at_rest_mb: int  # after the lenses, a report and an impact
    messages: int  # lens refreshes and notices of change during the saves
    saves_mb: list
    edits_mb: list
    log: str

    @property
    def faults(self):
        growth = max(sizes[-1] - max(sizes[: len(sizes) // 2 + 1]) for sizes in (self.saves_mb, self.edits_mb))
        checks = {
            f"over {_MOST_MB_AT_REST} MB after a report and an impact": self.at_rest_mb > _MOST_MB_AT_REST,
            "saves that no plan reads started planning": self.messages,
            f"over {_MOST_MB} MB": max(*self.saves_mb, *self.edits_mb) > _MOST_MB,
            "memory is still growing": growth > _MOST_GROWTH_MB,
            "the server logged something": self.log,
        }
        return [fault for fault, holds in checks.items() if holds]

    def __str__(self):
        def sampled(sizes):
            return sizes[:: -max(len(sizes) // 10, 1)][::-1]

        return (
            f"MB after a report and an impact: {self.at_rest_mb}\n"
            f"{len(self.saves_mb)} saves that no plan reads: {self.messages} messages, MB {sampled(self.saves_mb)}\n"
            f"{len(self.edits_mb)} rule edits: MB {sampled(self.edits_mb)}\n"
            f"faults: {'; '.join(self.faults) or 'none'}\n{self.log}"
        )


def planning_soak(root, saves):
    """Edits the project at `root`, and makes it a git repository."""
    fusions, rules, source = _what_the_report_reads(root)
    cited = root / "crates/soak/cited.rs"
    cited.parent.mkdir(parents=True)
    cited.write_text("fn main() {}\n")
    edit_entry(fusions, rules[0].id, 'cite = "', 'cite = "crates/soak/cited.rs:1 ')
    priorities = {rule.id: rule.priority for rule in rules}
    with Session(committed(root), settings=IN_BACKGROUND, options={"projectChanged": True}) as session:
        server = psutil.Process(session.process.pid)

        def tree_mb():
            return megabytes([server, *server.children(recursive=True)])

        def edit_priority(rule, priority):
            edit(session, fusions, rule, f"priority = {priorities[rule]}", f"priority = {priority}")
            priorities[rule] = priority
            assert session.command("circuit.report", {"show": False, "html": True})["ok"]
            fresh_titles(session, fusions)
            session.received.clear()

        fresh_titles(session.open(fusions), fusions)
        edit_priority(rules[0].id, 1)
        assert session.command("circuit.impact", {"show": False})["ok"]
        settled(session, fusions).received.clear()
        at_rest_mb, saves_mb, edits_mb = tree_mb(), [], []
        idle = [(cited, "// more\n"), (fusions.with_name("notes.md"), "note\n"), (root / "kernels/build.log", "line\n")]
        idle += [(root / "kernels/DEVICES.toml", ""), *([(source, "// a remark\n")] if source else [])]
        for file, addition in islice(cycle(idle), saves):
            _save(file, addition)
            time.sleep(_SECONDS_BETWEEN_SAVES)
            saves_mb.append(tree_mb())
        settled(session, fusions)
        messages = len(session.sent(REFRESH)) + len(session.sent(CHANGED))
        # Each priority is new, so that no edit is answered from the memo.
        for step, rule in enumerate(islice(cycle(rules), saves)):
            edit_priority(rule.id, 200 + step if step % 2 else -step)
            edits_mb.append(tree_mb())
    return Outcome(at_rest_mb, messages, saves_mb, edits_mb, session.log)


def _what_the_report_reads(root):
    """The base FUSIONS.toml, those of its rules that the default report chooses, and a CUDA source if there is any."""
    project = Project(DiskFiles(root))
    report = chosen_report(project)
    base = project.rule_documents(report.deployment.class_name)[0]
    chosen = [rule for rule in base.models("rule") if rule.id in report.runs[0].plan.rules]
    source = next((root / path for path, text in project.seen.texts.items() if text and path.endswith(".cu")), None)
    return root / base.path, sorted(chosen, key=lambda rule: -len(rule.pattern)), source


def _save(file, addition):
    """As editors do: a new file is renamed over the old one."""
    draft = file.with_name(f"{file.name}.tmp")
    draft.write_bytes((file.read_bytes() if file.exists() else b"") + addition.encode())
    draft.replace(file)
