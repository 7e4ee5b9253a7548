"""This module parses and prints counts of tokens, such as `4096`, `16,384` or `1.5k`."""

import re

from circuit_ls.errors import UserError
from circuit_ls.formats.schema.wording import quote
from circuit_ls.limits import MAX_ROWS

MOST_TOKENS = 16 * MAX_ROWS
_K = 1024
_COUNT = re.compile(
    r"(?P<whole>[0-9]{1,12}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,3})|(?P<in_k>[0-9]{1,12}(?:\.[0-9]{1,6})?)[kK]"
)


def parse_tokens(text: str) -> int:
    """Parses a count of tokens. A `k` is 1,024 tokens, and a fraction of one is rounded to whole tokens."""
    tokens = 0
    if match := _COUNT.fullmatch(text.strip()):
        tokens = int(match["whole"].replace(",", "")) if match["whole"] else round(float(match["in_k"]) * _K)
    if not 1 <= tokens <= MOST_TOKENS:
        raise UserError(f"{quote(text)} is no number of tokens from 1 to {MOST_TOKENS}, such as `4096` or `16k`")
    return tokens


def tokens_text(tokens: int) -> str:
    return str(tokens) if tokens % _K else f"{tokens // _K}k"
