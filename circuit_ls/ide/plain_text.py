"""This module converts the Markdown of hovers and completion items to plain text, for editors that need that."""

from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_PARSER = MarkdownIt().enable("table")


@lru_cache(maxsize=1024)
def plain_text(markdown: str) -> str:
    return "\n\n".join(filter(None, map(_text, SyntaxTreeNode(_PARSER.parse(markdown)).children)))


def _text(node: SyntaxTreeNode) -> str:
    if node.type == "table":
        return _table([[_text(cell) for cell in row.children] for part in node.children for row in part.children])
    if node.type in ("bullet_list", "ordered_list"):
        return "\n".join(f"- {_text(item)}" for item in node.children)
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    return "".join(map(_text, node.children)) if node.is_nested or node.children else node.content.rstrip("\n")


def _table(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, figures, widths)]) for name, *figures in rows)
