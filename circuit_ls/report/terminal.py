"""This module writes a document's blocks as plain text for a terminal."""

import io
import shutil

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from circuit_ls.report.document import Block, Bullets, DataTable, Inline, Paragraph, text_of

_WIDEST_PROSE = 100
# A table is never squeezed, which would cut its figures short.
_WIDEST_TABLE = 10_000


def render_text(*groups: list[Block]) -> str:
    """Renders groups of blocks as text, with an empty line between the groups."""
    width = min(max(shutil.get_terminal_size((_WIDEST_PROSE, 0)).columns, 40), _WIDEST_PROSE)
    texts = ("".join(_block(block, width) for block in blocks) for blocks in groups if blocks)
    return "".join(f"{line.rstrip()}\n" for line in "\n".join(texts).splitlines())


def _block(block: Block, width: int) -> str:
    if isinstance(block, Paragraph):
        return _printed(_text(block.spans), width)
    if isinstance(block, Bullets):
        grid = Grid.grid(padding=(0, 1))
        grid.add_column()
        grid.add_column(overflow="fold")
        for item in block.items:
            grid.add_row("-", _text(item))
        return _printed(grid, width)
    return _printed(_grid(block), _WIDEST_TABLE)


def _grid(table: DataTable) -> Grid:
    grid = Grid(box=None, pad_edge=False)
    for column in table.columns:
        grid.add_column(Text(column.title), justify="right" if column.right else "left")
    for row in table.rows:
        grid.add_row(*map(_text, row))
    return grid


def _text(spans: Inline) -> Text:
    """Returns the spans as text without control characters, so that a registry cannot steer the terminal."""
    return Text("".join(letter if letter.isprintable() else " " for span in spans for letter in text_of(span)))


def _printed(content: Text | Grid, width: int) -> str:
    text = io.StringIO()
    Console(file=text, width=width, height=1, color_system=None, legacy_windows=False).print(content)
    return text.getvalue()
