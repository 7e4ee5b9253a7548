"""The short page that stands in for a report that cannot be made."""

from circuit_ls.report.document import Block, Bullets, Document, Paragraph, prose
from circuit_ls.report.markdown import render_markdown


def refusal_markdown(title: str, reason: str) -> str:
    """The reason's first line is a paragraph, and its other lines are a list."""
    first, *others = reason.split("\n")
    blocks: list[Block] = [Paragraph(prose(first))]
    if others:
        blocks.append(Bullets([prose(line) for line in others]))
    return render_markdown(Document([title], blocks, []))
