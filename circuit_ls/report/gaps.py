"""This module words gaps and their causes, and writes the ranked gaps for a terminal and as JSON."""

import shlex
from collections.abc import Callable, Sequence

from circuit_ls.control_characters import on_one_line
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.wording import counted, listed, quote
from circuit_ls.planner.compare.gaps import RankedGap
from circuit_ls.planner.gaps import CauseKind, Gap, GapKind
from circuit_ls.report.figures import milliseconds
from circuit_ls.report.json_output import job_fields
from circuit_ls.report.json_text import json_text

Locate = Callable[[Place], tuple[str, int]]  # It returns the file and the line as the user should see them.

_MOST_SHOWN = 10
_MOST_NAMES = 3
_HAS_RULE = (CauseKind.SETTING, CauseKind.REFUSED_RULE)
_WORK = {
    GapKind.UNCOVERED: "Cover {}",
    GapKind.PER_ROW: "Batch the loop over rows at {}",
    GapKind.CUDA_CORES: "Move {} to tensor cores",
}


def work_text(gap: Gap) -> str:
    """Backticks in this text and in `cause_text` mark code. Neither ends in a full stop."""
    if gap.kind is GapKind.FUSION:
        others = "" if set(gap.sites).issubset(gap.to_fuse) else ", and others like them"
        return f"Fuse {listed(gap.to_fuse, 'and', len(gap.to_fuse))}{others}"
    return _WORK[gap.kind].format(listed(gap.sites, "and", _MOST_NAMES))


def cause_text(gap: Gap) -> str:
    kind, name, detail, needs_rule, _ = gap.cause
    if kind is CauseKind.SETTING:
        return f"The cause is a setting: {quote(f'{name}={detail}')} chooses rules that exist"
    if kind is CauseKind.REFUSED_RULE:
        return f"The cause is the refused rule {quote(name)}: {detail}"
    if kind is CauseKind.LEGACY_PATH:
        rest = "a batched rule is needed too, but saves nothing alone" if needs_rule else "a new rule saves nothing"
        return f"The cause of the time is the legacy path at {name}, which loops over sequences: {rest}"
    if kind is CauseKind.RULE:
        return f"The cause is the chosen rule, {quote(name)}"
    if detail:
        return f"No rule is used for this: {detail}"
    return "No rule fuses them" if gap.kind is GapKind.FUSION else "The class has no rule for this"


def _cause_with_origin(gap: Gap) -> str:
    """A derived setting has no place to show, so the text says where its value comes from."""
    return cause_text(gap) + (f", but its value is derived ({gap.cause.origin})" if gap.cause.origin else "")


def gaps_text(gaps: Sequence[RankedGap], locate: Locate) -> str:
    if not gaps:
        return "No gaps: every site has a rule, nothing loops or runs on CUDA cores, and nothing is left to fuse.\n"
    lines = ["Expected time in one step: the sum over the checkpoints, each in the plan where it counts most.", ""]
    for gap, models, time_us, largest, place in gaps[:_MOST_SHOWN]:
        size = f"{'saves' if gap.is_saving else 'takes'} {milliseconds(time_us):>9} ms"
        where = " ({}:{})".format(*locate(place)) if place else ""
        lines += [
            f"{size}  {work_text(gap)} ({gap.op})",
            f"{'':20}{_cause_with_origin(gap)}{where}.",
            f"{'':20}{counted(len(models), 'checkpoint')}; most in {largest}",
        ]
    lines.append("")
    if len(gaps) > _MOST_SHOWN:
        lines.append(f"These are the first {_MOST_SHOWN} of {len(gaps)}; --format json lists all.")
    if first := next((each for each in gaps if not each.gap.is_saving and each.gap.cause.kind not in _HAS_RULE), None):
        job = first.largest
        flags = ["--site", first.gap.sites[0], "--checkpoint", job.model.id, "--hardware", str(job.device)]
        flags += ["--precision", "declared"] if job.model.precision == "declared" else []
        lines += [
            "A site with no rule ranks by its whole time, which a rule would not save. To cover the first:",
            f"  circuit-ls draft rule {shlex.join(flags)} --kernel MODULE::FUNC",
        ]
    return "\n".join(map(on_one_line, lines)).rstrip() + "\n"


def gaps_json(gaps: Sequence[RankedGap], locate: Locate) -> str:
    data = []
    for gap, models, time_us, largest, place in gaps:
        file, line = locate(place) if place else (None, None)
        cause = {
            "kind": gap.cause.kind,
            "name": gap.cause.name,
            "file": file,
            "line": line,
            "message": _cause_with_origin(gap),
        }
        data.append(
            {
                "op": gap.op,
                "sites": gap.sites,
                "to_fuse": gap.to_fuse,
                "models": models,
                "kind": gap.kind,
                "saves_ms": time_us / 1e3,
                "is_saving": gap.is_saving,
                "cause": cause,
                "rules": gap.rules,
                "largest": job_fields(largest),
            }
        )
    return json_text(data)
