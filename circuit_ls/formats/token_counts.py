"""This module parses and prints counts of tokens, such as `4096` or `4k`."""

import re

from circuit_ls.errors import UserError
from circuit_ls.formats.schema.wording import quote
from circuit_ls.limits import MAX_ROWS

MOST_TOKENS = 16 * MAX_ROWS
_K = 1024
_COUNT = re.compile(r"([0-9]{1,12})([kK]?)")


def parse_tokens(text: str) -> int:
    match = _COUNT.fullmatch(text.strip())
    tokens = int(match[1]) * (_K if match[2] else 1) if match else 0
    if not 1 <= tokens <= MOST_TOKENS:
        raise UserError(f"{quote(text)} is no number of tokens from 1 to {MOST_TOKENS}, such as `4096` or `16k`")
    return tokens


def tokens_text(tokens: int) -> str:
    return str(tokens) if tokens % _K else f"{tokens // _K}k"
