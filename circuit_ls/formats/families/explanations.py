"""This module checks a family's public description, whose prose and equations are published without the sources."""

import re
from functools import partial

from circuit_ls.formats.schema.checking import Checker
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.types import ListOf, Text
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="KERNEL_FAMILIES.toml")

EMPTY = _code(
    "explain-empty",
    "A description has prose on the op and on its numerics, and an equation.",
    "math = []",
    "math = ['y = x']",
)
BAD_MATH = _code(
    "explain-bad-math",
    "Prose puts formulas between pairs of `$`; the items of `math` are formulas and have none. "
    "A formula is ASCII LaTeX whose braces and environments balance.",
    "about = 'Copies row $t.'",
    "about = 'Copies row $t$.'",
)
PRIVATE_TEXT = _code(
    "explain-private-text",
    "The description is published, so it names no source file, path or code.",
    "about = 'See embed.cu.'",
    "about = 'Copies row $t$.'",
)

_PRIVATE = (".cu", ".rs", ".ptx", "kernels/", "crates/", "/workspace", "#include", "__global__")
_ESCAPE_OR_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)


class _Published(Text):
    def __init__(self, is_prose: bool) -> None:
        super().__init__(EMPTY if is_prose else BAD_MATH)
        self.is_prose = is_prose

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        if not node.value.strip():
            super().inspect(node, key, checker)
        elif reason := self._math_error(node.value):
            checker.report(BAD_MATH, node, f"{quote(key)} {reason}")
        if private := [text for text in _PRIVATE if text in node.value]:
            checker.report(PRIVATE_TEXT, node, f"{quote(key)} is published, and must not hold {listed(private)}")

    def _math_error(self, text: str) -> str | None:
        if not self.is_prose:
            return "holds a `$`, but each item is a formula already" if "$" in text else _formula_error(text)
        if text.count("$") % 2:
            return "has an odd number of `$`; close the formula"
        return next(filter(None, map(_formula_error, text.split("$")[1::2])), None)


def _formula_error(formula: str) -> str | None:
    if not formula.strip():
        return "has an empty formula"
    if not formula.isascii():
        return f"has a formula that is not ASCII, {quote(formula)}; use LaTeX commands"
    depth = 0
    for token in _ESCAPE_OR_BRACE.findall(formula):
        depth += (token == "{") - (token == "}")
        if depth < 0:
            break
    if depth:
        return f"has a formula whose braces do not balance, {quote(formula)}"
    if formula.count("\\begin{") != formula.count("\\end{"):
        return f"has a formula without one `\\end` for each `\\begin`, {quote(formula)}"
    return None


EXPLANATION = TableShape(
    "`explain`",
    [
        Key("about", _Published(is_prose=True), "What the family computes, in prose with `$` formulas."),
        Key("numerics", _Published(is_prose=True), "How it rounds and accumulates, in prose with `$` formulas."),
        Key("math", ListOf(_Published(is_prose=False), EMPTY), "Its equations, in LaTeX without `$`."),
    ],
)
