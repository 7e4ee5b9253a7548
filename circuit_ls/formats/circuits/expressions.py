"""This module parses sizes such as `n*top_k` or `hidden+inter/128`: sums of products, where division rounds up."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.spellings import count, is_size_expression

ROWS = "n"
MAX_INTEGER = 2**64 - 1

Factor = tuple[str | int, ...]  # A factor is a name or a number, followed by its divisors.


class ExpressionError(ValueError):
    """This error says what is wrong with an expression. It has no place, so the caller adds one."""


class Expression(NamedTuple):
    text: str  # The text has no white space, which is how plans print it.
    terms: tuple[tuple[Factor, ...], ...]
    names: tuple[str, ...]

    def evaluate(self, dims: Mapping[str, int]) -> int:
        for name in self.names:
            if name not in dims:
                raise ExpressionError(f"`{self.text}` uses `{name}`, which is not a dim of this model")
        total = 0
        for term in self.terms:
            product = 1
            for factor in term:
                product = self._bounded(product * self._quotient(factor, dims))
            total = self._bounded(total + product)
        return total

    def _quotient(self, factor: Factor, dims: Mapping[str, int]) -> int:
        value, *divisors = (dims[part] if isinstance(part, str) else part for part in factor)
        for divisor in divisors:
            if not divisor:
                raise ExpressionError(f"`{self.text}` divides by 0")
            value = -(-value // divisor)
        return value

    def _bounded(self, value: int) -> int:
        if value > MAX_INTEGER:
            raise ExpressionError(f"`{self.text}` does not fit in 64 bits")
        return value


@lru_cache(maxsize=4096)
def parse_expression(written: str) -> Expression:
    text = "".join(written.split())
    if not is_size_expression(text):
        forms = "dim names, numbers from 1 and `name/number`, joined by `*` and `+`"
        raise ExpressionError(f"{quote(text)} is not a size; write {forms}")
    terms = tuple(tuple(map(_factor, term.split("*"))) for term in text.split("+"))
    names = (part for term in terms for factor in term for part in factor if isinstance(part, str))
    return Expression(text, terms, tuple(dict.fromkeys(names)))


def _factor(text: str) -> Factor:
    return tuple(count(part, 64) or part for part in text.split("/"))
