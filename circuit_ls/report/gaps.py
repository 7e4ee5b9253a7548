"""The ranked gaps, for a terminal and as JSON."""

import shlex
from collections.abc import Sequence

from circuit_ls.control_characters import on_one_line
from circuit_ls.formats.schema.wording import counted, listed
from circuit_ls.planner.compare.gaps import Gap, GapKind
from circuit_ls.report.figures import milliseconds
from circuit_ls.report.json_output import job_fields
from circuit_ls.report.json_text import json_text

_MOST_SHOWN = 10
_MOST_NAMES = 3
_WORK = {
    GapKind.UNCOVERED: "no rule covers",
    GapKind.PER_ROW: "a loop over rows runs",
    GapKind.CUDA_CORES: "CUDA cores run",
    GapKind.FUSION: "one kernel could run",
}


def gaps_text(gaps: Sequence[Gap]) -> str:
    if not gaps:
        return "No gaps: every site has a rule, nothing loops or runs on CUDA cores, and nothing is left to fuse.\n"
    lines = ["Expected time saved in one step: the sum over the models, each in the plan where it saves most.", ""]
    for gap in gaps[:_MOST_SHOWN]:
        sites = listed(gap.sites, "and", _MOST_NAMES)
        today = f", today {listed(gap.rules, 'and', _MOST_NAMES)}" if gap.rules else ""
        lines += [
            f"{milliseconds(gap.saves_us):>10} ms  {_WORK[gap.kind]} {gap.op} at {sites}",
            f"{'':15}{counted(len(gap.models), 'model')}{today}; most in {gap.largest}",
        ]
    lines.append("")
    if len(gaps) > _MOST_SHOWN:
        lines.append(f"These are the first {_MOST_SHOWN} of {len(gaps)}; --format json lists all.")
    if first := next((gap for gap in gaps if gap.kind is GapKind.UNCOVERED), None):
        job = first.largest
        flags = ["--site", first.sites[0], "--checkpoint", job.model.id, "--hardware", str(job.device)]
        lines += [
            "A site with no rule counts with its whole time. To cover the first:",
            f"  circuit-ls draft rule {shlex.join(flags)} --kernel MODULE::FUNC",
        ]
    return "\n".join(map(on_one_line, lines)).rstrip() + "\n"


def gaps_json(gaps: Sequence[Gap]) -> str:
    data = [
        {
            "op": gap.op,
            "sites": gap.sites,
            "models": gap.models,
            "kind": gap.kind,
            "saves_ms": gap.saves_us / 1e3,
            "rules": gap.rules,
            "largest": job_fields(gap.largest),
        }
        for gap in gaps
    ]
    return json_text(data)
