"""This module finds where parsing resumes after an unreadable statement, so that one mistake gives one error."""

import re

from circuit_ls.syntax.scalars import BASIC, LITERAL, MULTI_BASIC, MULTI_LITERAL

KEY_PART = rf"(?:[A-Za-z0-9_-]++|{BASIC}|{LITERAL})"
KEY = rf"{KEY_PART}(?:[ \t]*+\.[ \t]*+{KEY_PART})*+"
# An array item such as `["a"]` can look like a header, but it is followed by a comma or a bracket.
WHOLE_HEADER = rf"(?:\[\[[ \t]*+{KEY}[ \t]*+\]\]|\[[ \t]*+{KEY}[ \t]*+\])(?!(?:\s|#[^\n]*+)*+[,\]}}])"
# No value starts with a bare word, so a bracket before one begins a header, even if the rest is half typed.
_BEGUN_HEADER = r"\[\[?[ \t]*+(?!true|false|inf|nan)[A-Za-z_]"
# A list cannot continue with `key =`, so empty brackets before a pair are a header whose name is not typed yet.
_EMPTY_HEADER = rf"(?:\[\[[ \t]*+\]{{0,2}}|\[[ \t]*+\]?)(?:\s|#[^\n]*+)++{KEY}[ \t]*+="
HEADER = rf"(?:{WHOLE_HEADER}|{_BEGUN_HEADER}|{_EMPTY_HEADER})"
STRING_OR_COMMENT = rf"{MULTI_BASIC}|{MULTI_LITERAL}|(?!\"\"\"|''')(?:{BASIC}|{LITERAL})|#[^\n]*+"

PAIR = re.compile(rf"{KEY}[ \t]*+=")
_TOKEN = re.compile(rf"{STRING_OR_COMMENT}|[\"'][^\n]*+|[\[\]{{}}\n]")
_HEADER_LINE = re.compile(rf"[ \t]*+{HEADER}")
_PAIR_LINE = re.compile(rf"([ \t]*+){KEY}[ \t]*+=")
_CONTINUATION_LINE = re.compile(rf"[ \t]*+(?:[{{\]}}#\r\n]|(?:{BASIC}|{LITERAL})[ \t]*+[,\]#\r\n])")


def statement_end(text: str, start: int, error_offset: int) -> int:
    """Returns the start of the first line after the error that no longer belongs to the statement at `start`."""
    indent = start - (text.rfind("\n", 0, start) + 1)
    brackets: list[str] = []
    for token in _TOKEN.finditer(text, start):
        if token[0] in ("[", "{"):
            brackets.append(token[0])
        elif token[0] in ("]", "}"):
            del brackets[-1:]
        elif token[0] == "\n" and token.end() > error_offset and _starts_afresh(text, token.end(), brackets, indent):
            return token.end()
    return len(text)


def _starts_afresh(text: str, line: int, brackets: list[str], indent: int) -> bool:
    if not brackets:
        # The opening bracket itself may be missing, so lines that look like list items are skipped too.
        return not _CONTINUATION_LINE.match(text, line)
    if _HEADER_LINE.match(text, line):
        return True
    pair = _PAIR_LINE.match(text, line)
    return pair is not None and len(pair[1]) <= indent
