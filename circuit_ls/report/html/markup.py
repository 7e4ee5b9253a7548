"""This module builds HTML and SVG. A plain string is always escaped as text, and only `tag` makes markup."""

from html import escape

from circuit_ls.control_characters import on_one_line


class Markup(str):
    """This string is finished markup, which is not escaped again."""


def tag(element: str, /, *children: str, **attributes: str | float | None) -> Markup:
    """Builds an element. `class_` gives `class`, `data_kind` gives `data-kind`, and a None attribute is left out."""
    written = ""
    for name, value in attributes.items():
        if value is not None:
            written += f' {name.rstrip("_").replace("_", "-")}="{_value(value)}"'
    closing = "" if element in ("input", "meta", "wbr") else f"</{element}>"
    return Markup(f"<{element}{written}>{together(*children)}{closing}")


def together(*children: str) -> Markup:
    return Markup("".join([child if isinstance(child, Markup) else _text(child) for child in children]))


def tracked(key: str, *children: str) -> Markup:
    """Marks a figure so that a live preview can compare it with the one of the same key in an earlier report."""
    return tag("span", *children, data_figure=key)


def _text(text: str) -> str:
    """Escapes text. A line break becomes a space, which is how a browser would show it."""
    return escape(on_one_line(text.replace("\r\n", " ").replace("\n", " ")), quote=False)


def _value(value: str | float) -> str:
    return escape(on_one_line(value)) if isinstance(value, str) else f"{value:.1f}".removesuffix(".0")
