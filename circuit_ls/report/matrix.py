"""This module makes every model's report on every device, their file names and the summary page."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.formats.schema.wording import counted
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import ModelRef
from circuit_ls.planner.capacity import degree_for_one
from circuit_ls.planner.cost.gap_report import share_of
from circuit_ls.planner.cost.memory import FIT_CONTEXTS
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.errors import cause_of
from circuit_ls.planner.kernels.classification import GapClass
from circuit_ls.planner.preflight import device_ids
from circuit_ls.planner.report import CostedPlan, Report, report_of
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import Block, Bullets, CodeSpan, Inline, paragraph, prose, table
from circuit_ls.report.figures import mark, percent
from circuit_ls.report.hardware import report_document
from circuit_ls.report.markdown import inline, render_blocks, render_markdown
from circuit_ls.report.sections.coverage import share_without_rule
from circuit_ls.report.sections.expected import ACCURACY, capacity_text
from circuit_ls.report.serving import overview_verdict

SUMMARY_NAME = "MATRIX.md"
_SHARED = (GapClass.SHARED, GapClass.UNMEASURED)
_MOST_GAPS = 5
_LONGEST_SLUG = 100
_HEADER = (
    "model | device | no rule (C1 / C16 / C128) | shared, measured here (C1 / C16) | shared incl. unmeasured (C16) | "
    "tok/s C1 / C16 / C128 (roofline) | fits C1 @4k | max C @4k | exact max C @4k | "
    "top gaps at C16 (share of step) | tok/s C1 / C16 / C128 (expected) | formats | ranks: | verdict"
)


class Cell(NamedTuple):
    """A cell holds only text and counts, because it is sent from a worker process."""

    model: ModelRef
    device: str
    text: str  # This is the report's Markdown, or the reason why there is none.
    row: Sequence[str | Inline] = ()  # This is its row of the summary page. A cell without a report has none.
    missing_settings: Sequence[str] = ()
    notes: Sequence[str] = ()
    violations: int = 0
    absent_kernels: Sequence[tuple[str, str]] = ()
    has_placeholders: bool = False
    has_unknown_keys: bool = False


def cells_of(project: Project, model: ModelRef) -> list[Cell]:
    return [_cell(project, model, device) for device in device_ids(project)]


def _cell(project: Project, model: ModelRef, device: str) -> Cell:
    try:
        deployment = deploy(project, load_model(project, *model), device)
        report = report_of(deployment)
        text = render_markdown(report_document(report))
    except UserError as error:
        return Cell(model, device, cause_of(error))
    return Cell(
        model,
        device,
        text,
        _row(report),
        report.missing_settings,
        report.notes,
        violations=len(report.violations),
        absent_kernels=[(str(kernel), reason) for kernel, reason in report.absent_kernels],
        has_placeholders=any(each.uncovered_sites for each in report.overview.assessments),
        has_unknown_keys=bool(deployment.unknown_keys()),
    )


def file_names(cells: Sequence[Cell]) -> list[str]:
    """Returns `<model>--<device>.md` for each cell. If two names would be equal, the later one is made longer."""
    models = _slugs({cell.model: (cell.model.id.rpartition("/")[2], cell.model.id) for cell in cells})
    devices = _slugs({cell.device: (cell.device,) for cell in cells})
    return [f"{models[cell.model]}--{devices[cell.device]}.md" for cell in cells]


def _slugs(spellings: dict[object, tuple[str, ...]]) -> dict[object, str]:
    slugs: dict[object, str] = {}
    for key, names in spellings.items():
        plain = [re.sub(r"[^a-z0-9_.]+", "-", name.lower())[:_LONGEST_SLUG].strip(".-") or "_" for name in names]
        numbered = [f"{plain[-1]}-{number}" for number in range(2, len(slugs) + 2)]
        slugs[key] = next(slug for slug in (*plain, *numbered) if slug not in slugs.values())
    return slugs


def summary_markdown(cells: Sequence[Cell]) -> str:
    reports = [cell for cell in cells if cell.row]
    basis = paragraph(
        "Written by ",
        CodeSpan("circuit-ls plan --matrix"),
        ". Each row has its report beside this page. Times are roofline estimates, not benchmarks, and those that rest "
        "on datasheet peaks are marked. C is the number of sequences in a step. "
        f"Expected figures are {ACCURACY}. They, the coverage, the exact max C and the verdict are for all the ranks "
        "of a recipe; the other columns are the engine's, for one device.",
    )
    rows = table(_HEADER, [cell.row for cell in reports], key_columns=2)
    # The paragraph that names our command comes first: it tells this page from the engine's, which is never replaced.
    parts = ["# Circuit hardware matrix", render_blocks([basis, _coverage(reports), rows])]
    lists = {
        "Missing settings": _missing_settings(reports),
        "Tensor-core violations": _violations(reports),
        "Not planned": _failures(cells),
    }
    for title, items in lists.items():
        parts += [f"## {title}", render_blocks([Bullets(items)])] if items else []
    parts += ["## Port lists", "The kernels that a model's rules name and the device cannot run."]
    for device in dict.fromkeys(cell.device for cell in cells):
        on_device = [report for report in reports if report.device == device]
        parts += [f"### {inline([device])}", render_blocks([_port_list(on_device)])]
    return "\n\n".join(parts) + "\n"


def failures(cells: Sequence[Cell]) -> Iterator[str]:
    """Yields one line for each reason, so that one error in a class is not repeated for every model."""
    devices: dict[tuple[str, str], list[str]] = {}
    for cell in cells:
        if not cell.row:
            devices.setdefault((cell.model.id, cell.text), []).append(cell.device)
    models: dict[tuple[str, str], list[str]] = {}
    for (model, reason), names in devices.items():
        models.setdefault((", ".join(names), reason), []).append(model)
    count = len({cell.model.id for cell in cells})
    for (where, reason), names in models.items():
        yield f"{'every model' if len(names) == count > 1 else ', '.join(names)} on {where}: {reason}"


def _failures(cells: Sequence[Cell]) -> list[Inline]:
    return list(map(prose, failures(cells)))


def _missing_settings(reports: Iterable[Cell]) -> list[Inline]:
    notes = (f"{report.model.title}: {note}" for report in reports for note in report.missing_settings)
    return list(map(prose, dict.fromkeys(notes)))


def _violations(reports: Iterable[Cell]) -> list[Inline]:
    return [
        [f"{report.model.title} on {report.device}: {counted(report.violations, 'violation')}"]
        for report in reports
        if report.violations
    ]


def _row(report: Report) -> list[str | Inline]:
    deployment, overview, steps, memory = report.deployment, report.overview, report.runs, report.memory
    return [
        deployment.model.label,
        deployment.device.id,
        " / ".join(map(share_without_rule, overview.assessments)),
        " / ".join(percent(share_of(step.gaps, GapClass.SHARED)) for step in steps[:2]),
        percent(share_of(steps[1].gaps, *_SHARED)),
        " / ".join(f"{step.roofline.tokens_per_second:.0f}" for step in steps) + mark(deployment.rates.is_measured),
        "yes" if memory.fits(1, FIT_CONTEXTS[0]) else f"no: TP={memory.devices_needed(1)}",
        str(memory.largest_listed() or "none"),
        _capacity(report),
        _top_gaps(steps[1]),
        " / ".join(f"{each.tokens_per_second:.0f}" for each in overview.assessments),
        deployment.model.precision,
        str(overview.capacity.ranks),
        prose(overview_verdict(overview)),
    ]


def _capacity(report: Report) -> str:
    found = report.overview.capacity
    text = capacity_text(found.most_sequences[FIT_CONTEXTS[0]])
    if found.holds_one:
        return text
    degree = degree_for_one(report.deployment, found)
    return text + (f" (workable: TP={degree})" if degree else " (no workable TP)")


def _coverage(reports: Sequence[Cell]) -> Block:
    gapped = sum(report.has_placeholders for report in reports)
    if not gapped:
        return paragraph("Coverage: no report has a site without a rule.")
    return paragraph(
        f"Coverage: {gapped} of {counted(len(reports), 'report')} have sites with no rule, and the engine cannot run "
        'those plans. "No rule" is their share of the step. "Top gaps" are gaps in the kernel families, so they leave '
        "out a site that a family could serve and no rule does."
    )


def _top_gaps(step: CostedPlan) -> str:
    gaps = [
        (row.share, f"{row.site} ({row.gap_class}, {percent(row.share)})")
        for row in step.gaps
        if row.gap_class not in _SHARED
    ]
    gaps += [
        (row.share, f"per-row {row.layer_kind or 'prologue/epilogue'} ({percent(row.share)})")
        for row in step.roofline.loops
    ]
    return "; ".join(text for _, text in sorted(gaps, key=lambda gap: (-gap[0], gap[1]))[:_MOST_GAPS]) or "none"


def _port_list(reports: Iterable[Cell]) -> Block:
    reasons: dict[str, list[str]] = {}
    for report in reports:
        for kernel, reason in report.absent_kernels:
            reasons.setdefault(kernel, []).append(reason)
    rows: list[list[Inline]] = [
        [[CodeSpan(name)], prose(why[0]), [str(len(why))]] for name, why in sorted(reasons.items())
    ]
    return table("kernel | why | models:", rows) if rows else paragraph("None.")
