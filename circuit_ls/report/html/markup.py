"""Builds HTML and SVG. A plain string is always text: only `tag` makes markup."""

from html import escape

from circuit_ls.control_characters import on_one_line


class Markup(str):
    """Finished markup, which is not escaped again."""


def tag(element: str, /, *children: str, **attributes: str | float | None) -> Markup:
    """`class_` gives `class`, and `data_kind` gives `data-kind`. An attribute of None is left out."""
    written = ""
    for name, value in attributes.items():
        if value is not None:
            written += f' {name.rstrip("_").replace("_", "-")}="{_value(value)}"'
    closing = "" if element in ("input", "meta", "wbr") else f"</{element}>"
    return Markup(f"<{element}{written}>{together(*children)}{closing}")


def together(*children: str) -> Markup:
    return Markup("".join([child if isinstance(child, Markup) else _text(child) for child in children]))


def tracked(key: str, *children: str) -> Markup:
    """A figure that a live preview compares with the one of the same key in an earlier report."""
    return tag("span", *children, data_figure=key)


def _text(text: str) -> str:
    """A browser shows a line break as a space, as a citation that runs over several lines should be shown."""
    return escape(on_one_line(text.replace("\r\n", " ").replace("\n", " ")), quote=False)


def _value(value: str | float) -> str:
    return escape(on_one_line(value)) if isinstance(value, str) else f"{value:.1f}".removesuffix(".0")
