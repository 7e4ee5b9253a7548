"""This module defines the colours that charts and tables share. A colour is the name of a class in `report.css`."""

from collections.abc import Iterable

from circuit_ls.planner.kernels.classification import GapClass
from circuit_ls.report.html.markup import Markup, tag

GAP_COLOURS: dict[str, str] = {
    GapClass.SHARED: "green",
    GapClass.UNMEASURED: "blue",
    GapClass.POLICY_VARIANT: "purple",
    GapClass.PARAMETERIZATION: "amber",
    GapClass.NOVEL: "red",
}


def swatch(colour: str) -> Markup:
    return tag("i", class_=f"swatch {colour}")


def legend(entries: Iterable[tuple[str, str]]) -> Markup:
    """Returns a legend, in which each entry is a colour and its meaning."""
    return tag("ul", *(tag("li", swatch(colour), meaning) for colour, meaning in entries), class_="legend")
