"""This module assembles the page: the verdict, then any harm, and then the changes, starting with the largest."""

from collections.abc import Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.planner.capacity import Capacity
from circuit_ls.planner.compare.impact import FitChange, Impact
from circuit_ls.planner.cost.memory import FIT_CONTEXTS
from circuit_ls.report.document import Block, Bullets, Paragraph, ReportDocument, Section, paragraph, prose, table
from circuit_ls.report.figures import gigabytes
from circuit_ls.report.impact.changes import change_section
from circuit_ls.report.impact.harm import harm_sections, one_sided_items
from circuit_ls.report.impact.verdict import unplanned_clause, verdict
from circuit_ls.report.impact.wording import SEE_JSON, arrow, capped
from circuit_ls.report.markdown import inline, render_blocks

_MOST_CHANGES, _MOST_FITS = 12, 20


def impact_document(impact: Impact, base: str) -> ReportDocument:
    """Returns the page as a document whose title is the verdict."""
    groups = impact.grouped()
    sections = list(harm_sections(impact))
    if impact.left_out:
        sections.append(Section("left-out", "Left out of the plans", [Bullets(capped([*map(prose, impact.left_out)]))]))
    sections += map(change_section, range(1, _MOST_CHANGES + 1), groups)
    if others := one_sided_items([each for each in impact.one_sided if not each.now_fails]):
        sections.append(Section("turnover", "Plans gained and lost", [Bullets(capped(others))]))
    if impact.fits:
        sections.append(_fits(impact.fits))
    summary = f"{len({change.job for change in impact.changes})} of {counted(impact.compared, 'plan')} changed"
    if impact.one_sided:
        summary += f", and {len(impact.one_sided)} more can be planned on one side only"
    summary += unplanned_clause(impact)
    fit = f"changed for {counted(len(impact.fits), 'pair')} of model and device" if impact.fits else "is unchanged"
    lead: list[Block] = [paragraph(f"{summary}. Memory fit {fit}. Expected times are estimates.")]
    lead += [Paragraph(prose(note)) for note in impact.notes]
    if len(groups) > _MOST_CHANGES:
        lead.append(paragraph(f"These are the largest {_MOST_CHANGES} of {len(groups)} changes", *SEE_JSON))
    return ReportDocument(verdict(impact, base), lead if sections else [], sections)


def impact_markdown(impact: Impact, base: str) -> str:
    """Returns the page as Markdown, with lower headings than a report's because it goes inside another text."""
    title, lead, sections = impact_document(impact, base)
    if not sections:
        return inline(title) + "\n"
    parts = [f"**{inline(title)}**", render_blocks(lead)]
    for section in sections:
        parts += [f"### {inline([section.title])}", render_blocks(section.blocks)]
    return "\n\n".join(parts) + "\n"


def _fits(fits: Sequence[FitChange]) -> Section:
    def cells(capacity: Capacity) -> list[str]:
        fit = capacity.fullest
        most = ["any" if count is None else str(count or "none") for count in capacity.most_sequences.values()]
        return [*most, gigabytes(fit.need(1, FIT_CONTEXTS[0])), gigabytes(fit.usable)]

    devices: dict[tuple[str, ...], list[str]] = {}
    for fit in sorted(fits, key=lambda fit: cells(fit.before)[:2] == cells(fit.after)[:2]):
        devices.setdefault((fit.model.title, *map(arrow, cells(fit.before), cells(fit.after))), []).append(fit.device)
    rows = [[model, ", ".join(names), *rest] for (model, *rest), names in devices.items()]
    header = "model | devices | sequences @4k: | sequences @32k: | GB for C1 @4k: | usable GB:"
    blocks: list[Block] = [table(header, rows[:_MOST_FITS], key_columns=2)]
    if len(rows) > _MOST_FITS:
        blocks.append(Paragraph([f"And {counted(len(rows) - _MOST_FITS, 'more row')}", *SEE_JSON]))
    return Section("memory", "Memory fit", blocks)
