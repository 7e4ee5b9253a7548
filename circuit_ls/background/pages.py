"""This module makes a document into a client's page: Markdown, the same as data, and the entries that it names."""

from collections.abc import Iterator

from circuit_ls.background.tasks import Page
from circuit_ls.errors import UserError
from circuit_ls.project.places import FindingsError
from circuit_ls.report.document import (
    Block,
    Bullets,
    CodeSpan,
    Inline,
    Paragraph,
    Ref,
    ReportDocument,
    Span,
    prose,
    text_of,
)
from circuit_ls.report.markdown import render_markdown


def page_of(document: ReportDocument, with_blocks: bool) -> Page:
    names = dict.fromkeys((span.kind, span.name) for span in _spans(document) if isinstance(span, Ref))
    return Page(render_markdown(document), blocks=list(_blocks(document)) if with_blocks else None, names=tuple(names))


def failure_page(title: str, error: UserError, with_blocks: bool) -> Page:
    """Makes a page of an error, whose first line becomes a paragraph, and whose other lines become a list."""
    first, *others = map(prose, str(error).split("\n"))
    document = ReportDocument([title], [Paragraph(first), Bullets(others)] if others else [Paragraph(first)], [])
    problems = error.findings if isinstance(error, FindingsError) else ()
    return page_of(document, with_blocks)._replace(failure=str(error), problems=problems, positions=error.positions)


def _spans(document: ReportDocument) -> Iterator[Span]:
    yield from document.title
    for block in (*document.lead, *(block for section in document.sections for block in section.blocks)):
        if isinstance(block, Paragraph):
            yield from block.spans
        else:
            rows = [block.items] if isinstance(block, Bullets) else block.rows
            yield from (span for row in rows for cell in row for span in cell)


def _blocks(document: ReportDocument) -> Iterator[object]:
    yield {"type": "heading", "level": 1, "spans": _inline(document.title)}
    yield from map(_block, document.lead)
    for section in document.sections:
        yield {"type": "heading", "level": 2, "spans": _inline([section.title])}
        yield from map(_block, section.blocks)


def _block(block: Block) -> object:
    if isinstance(block, Paragraph):
        return {"type": "paragraph", "spans": _inline(block.spans)}
    if isinstance(block, Bullets):
        return {"type": "bullets", "items": list(map(_inline, block.items))}
    columns = [{"title": column.title, "right": column.right} for column in block.columns]
    return {"type": "table", "columns": columns, "rows": [list(map(_inline, row)) for row in block.rows]}


def _inline(spans: Inline) -> list[object]:
    return [_span(span) for span in spans if text_of(span)]


def _span(span: Span) -> object:
    fields: dict[str, object] = {"text": text_of(span)}
    if isinstance(span, Ref):
        fields["kind"] = span.kind
    if isinstance(span, CodeSpan) or (isinstance(span, Ref) and span.code):
        fields["code"] = True
    return fields
