"""Size expressions such as `n*top_k` or `hidden+inter/128`: sums of products, with division rounding up."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

ROWS = "n"
MAX_INTEGER = 2**64 - 1

_FACTOR = re.compile(r"(?P<literal>[0-9]+)|(?P<name>[a-z_][a-z0-9_]*)(?:/(?P<divisor>[0-9]+))?")


class ExpressionError(ValueError):
    """The message names the fault, without a place."""


class Factor(NamedTuple):
    value: str | int  # a name or a literal
    divisor: int = 1


class Expression(NamedTuple):
    text: str  # without white space, as plans print it
    terms: tuple[tuple[Factor, ...], ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(value for term in self.terms for value, _ in term if isinstance(value, str)))

    def evaluate(self, dims: Mapping[str, int]) -> int:
        return self._bounded(sum(self._product(term, dims) for term in self.terms))

    def _product(self, term: tuple[Factor, ...], dims: Mapping[str, int]) -> int:
        product = 1
        for value, divisor in term:
            if isinstance(value, str) and value not in dims:
                raise ExpressionError(f"`{self.text}` uses `{value}`, which is not a dim of this model")
            size = dims[value] if isinstance(value, str) else value
            product = self._bounded(product * -(-size // divisor))
        return product

    def _bounded(self, value: int) -> int:
        if value > MAX_INTEGER:
            raise ExpressionError(f"`{self.text}` does not fit in 64 bits")
        return value


@lru_cache(maxsize=4096)
def parse_expression(written: str) -> Expression:
    text = "".join(written.split())
    terms = tuple(tuple(_factor(part, text) for part in term.split("*")) for term in text.split("+"))
    return Expression(text, terms)


def _factor(part: str, text: str) -> Factor:
    match = _FACTOR.fullmatch(part)
    if match is None:
        found = f"`{part}` is not a factor" if part else "a factor is missing"
        raise ExpressionError(f"in `{text}`, {found}: write numbers, dim names or `name/number`, joined by `*` and `+`")
    if match["literal"]:
        return Factor(_literal(match["literal"], text))
    return Factor(match["name"], _literal(match["divisor"] or "1", text))


def _literal(digits: str, text: str) -> int:
    significant = digits.lstrip("0")
    if not significant:
        raise ExpressionError(f"in `{text}`, a number is 0: numbers start at 1")
    if len(significant) > math.log10(MAX_INTEGER) + 1 or int(significant) > MAX_INTEGER:
        raise ExpressionError(f"in `{text}`, a number does not fit in 64 bits")
    return int(significant)
