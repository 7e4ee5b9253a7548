"""This module writes a document as Markdown. It escapes only what could become markup, and leaves the rest as it is."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from circuit_ls.report.document import (
    Block,
    Bullets,
    CodeSpan,
    DataTable,
    Inline,
    Paragraph,
    Ref,
    ReportDocument,
    Span,
    text_of,
)

_CONTROL = re.compile(r"\r\n|[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_ALWAYS_MARKUP = re.compile(r"`|\\(?![\w ])|\\(?=_)|<(?=\S)(?![\d.]+%(?: |$))|&(?=#?\w+;)|(?<=\])[(\[]")
# These characters are markup only in pairs.
_DELIMITERS = [re.compile(pattern) for pattern in (r"(?<! )\*+|\*+(?! )", r"(?<!\w)_+|_+(?!\w)", r"~+", r"\$+")]
_BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[#>+*=~\[-]))")


def render_markdown(document: ReportDocument) -> str:
    blocks = [f"# {inline(document.title)}", *map(_block, document.lead)]
    for section in document.sections:
        blocks += [f"## {inline([section.title])}", *map(_block, section.blocks)]
    return "\n\n".join(blocks) + "\n"


def render_blocks(blocks: list[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def inline(spans: Sequence[Span]) -> str:
    # Neighbours are joined first: markup could start in one span and end in the next.
    pieces = [(code, "".join(map(text_of, run))) for code, run in groupby(spans, _is_code)]
    pieces = [(code, _CONTROL.sub(" ", text)) for code, text in pieces]
    outside_code = "`".join(text for code, text in pieces if not code)
    paired = [delimiter for delimiter in _DELIMITERS if len(delimiter.findall(outside_code)) > 1]
    return "".join(_code(text) if code else _escaped(text, paired) for code, text in pieces)


def _block(block: Block) -> str:
    if isinstance(block, Paragraph):
        return _line(block.spans)
    if isinstance(block, Bullets):
        return "\n".join(f"- {_line(item)}" for item in block.items)
    return _table(block)


def _line(spans: Inline) -> str:
    return _BLOCK_START.sub(r"\g<0>\\", inline(spans).lstrip())


def _table(table: DataTable) -> str:
    header = _row([[column.title] for column in table.columns])
    rule = "|" + "".join("---:|" if column.right else "---|" for column in table.columns)
    return "\n".join([header, rule, *map(_row, table.rows)])


def _row(cells: list[Inline]) -> str:
    return "|" + "".join(map(_cell, map(tuple, cells)))


# Cells repeat within a table, and from one edit to the next.
@lru_cache(maxsize=1024)
def _cell(spans: tuple[Span, ...]) -> str:
    text = inline(spans).replace("|", "\\|")
    return f" {text} |" if text else " |"


def _is_code(span: Span) -> bool:
    return isinstance(span, CodeSpan) or (isinstance(span, Ref) and span.code)


def _escaped(text: str, paired: list[re.Pattern[str]]) -> str:
    text = _ALWAYS_MARKUP.sub(r"\\\g<0>", text)
    for delimiter in paired:
        text = delimiter.sub(lambda run: "".join(f"\\{character}" for character in run[0]), text)
    return text


def _code(text: str) -> str:
    if not text:
        return ""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{fence}{padding}{text}{padding}{fence}"
