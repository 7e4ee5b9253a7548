"""This module formats a trace beside its plans, for a terminal and as JSON."""

from collections.abc import Iterator

from circuit_ls.formats.schema.wording import counted, listed
from circuit_ls.planner.compare.trace import TraceComparison, TraceRow
from circuit_ls.report.document import Bullets, Inline, paragraph, prose, table
from circuit_ls.report.figures import milliseconds, percent
from circuit_ls.report.json_text import json_text

_MOST_KERNELS = 2


def row_name(row: TraceRow) -> str:
    """Names a row's sites as a plan names a group, as in `attn [add,post_norm]`."""
    blocks: dict[str, list[str]] = {}
    for site in row.sites:
        block, _, node = site.rpartition(".")
        blocks.setdefault(block, []).append(node)
    return " ".join(f"{block} [{','.join(nodes)}]" for block, nodes in blocks.items())


def step_name(comparison: TraceComparison) -> str:
    step = comparison.step
    runs = " + ".join(f"{times} x {plan.run}" if times > 1 else str(plan.run) for plan, times in step.plans)
    return f"{runs} at a context of {step.context}" + ("" if step.rank is None else f", rank {step.rank}")


def step_times(comparison: TraceComparison) -> str:
    measured, expected = milliseconds(comparison.trace.step_us), milliseconds(comparison.expected_us)
    return f"A step takes {measured} ms; expected {expected} ms."


def trace_text(comparison: TraceComparison) -> str:
    from circuit_ls.report.terminal import render_text  # It is slow to import, and JSON does not need it.

    deployment = comparison.step.deployment
    heading = [
        paragraph(f"{deployment.model.title} on {deployment.device.id}: {step_name(comparison)}"),
        paragraph(step_times(comparison)),
        *(paragraph(*prose(note)) for note in trace_notes(comparison)),
    ]
    rest = [(comparison.idle_us, "idle: no kernel is running")]
    rest += [(time_us, f"unmatched: {kernel}") for kernel, time_us in comparison.unmatched.items()]
    rows = [*map(_cells, comparison.rows), *([f"{time_us:.1f} ", "", "", "", "", name] for time_us, name in rest)]
    grid = table("measured : | expected: | floor: | to gain: | launches: | sites", rows)
    return render_text([*heading], [grid], [Bullets(list(_legend(comparison)))])


def trace_notes(comparison: TraceComparison) -> list[str]:
    """Returns sentences on how much of the trace does not match the plans, and on what was assumed."""
    step_us, changed = comparison.trace.step_us, sum(row.has_changed for row in comparison.rows)
    notes = []
    if comparison.unmatched:
        kernels = counted(len(comparison.unmatched), "kernel")
        notes.append(f"{percent(comparison.unmatched_us / step_us)} of the step matches no group ({kernels}).")
    if changed:
        share = percent(comparison.changed_us / step_us)
        notes.append(f"{share} of the step ran other kernels than the rules launch ({counted(changed, 'row')}).")
    return [*notes, *comparison.step.notes]


def _cells(row: TraceRow) -> list[str]:
    measured = f"{row.exclusive_us:.1f}{'+' if row.is_partial else ' '}" if row.kernels else "- "
    planned = [f"{row.expected_us:.1f}", f"{row.floor_us:.1f}"] if row.expected_us else ["-", "-"]
    gain = f"{max(row.gain_us, 0):.1f}" if row.kernels else "-"
    name = f"{listed(_kernel_names(row), 'and', _MOST_KERNELS).replace('`', '')}, shared by " if row.is_shared else ""
    launches = str(row.launches) if row.expected_us else "-"
    return [measured, *planned, gain, launches, ("changed: " if row.has_changed else "") + name + row_name(row)]


def _kernel_names(row: TraceRow) -> list[str]:
    return list(dict.fromkeys(each.kernel for each in sorted(row.kernels, key=lambda each: -each.exclusive_us)))


def _legend(comparison: TraceComparison) -> Iterator[Inline]:
    yield ["Times are microseconds in one step. A measured time leaves out what earlier launches overlap."]
    if any(row.is_shared for row in comparison.rows):
        yield [
            "A shared row has the kernels that several groups launch, where the trace names no site. A + marks a "
            "group that may have more of its time there."
        ]


def trace_json(comparison: TraceComparison) -> str:
    step = comparison.step
    data = {
        "schema": 1,
        "model": step.deployment.model.label,
        "precision": step.deployment.model.precision,
        "device": step.deployment.device.id,
        "rank": step.rank,
        "context": step.context,
        "step_us": comparison.trace.step_us,
        "idle_us": comparison.idle_us,
        "expected_us": comparison.expected_us,
        "groups": list(map(_row_fields, comparison.rows)),
        "unmatched": [{"kernel": kernel, "exclusive_us": time_us} for kernel, time_us in comparison.unmatched.items()],
        "notes": trace_notes(comparison),
    }
    return json_text(data)


def _row_fields(row: TraceRow) -> dict[str, object]:
    return {
        "sites": row.sites,
        "rules": row.rules,
        "launches": row.launches,
        "total_us": row.total_us,
        "exclusive_us": row.exclusive_us,
        "expected_us": row.expected_us,
        "floor_us": row.floor_us,
        "kernels": _kernel_names(row),
        "shared": row.is_shared,
        "partial": row.is_partial,
        "changed": row.has_changed,
    }
