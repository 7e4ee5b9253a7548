"""This module reads TOML's strings, numbers, booleans and dates."""

import math
import re

from circuit_ls.syntax.nodes import Span, SyntaxFinding, TomlNode


class TomlSyntaxError(Exception):
    def __init__(self, start: int, end: int, message: str, first: Span | None = None) -> None:
        self.finding = SyntaxFinding(start, end, message, first)


_CONTROL = r"\x00-\x08\x0a-\x1f\x7f\ud800-\udfff"
SIMPLE_STRING = rf'"(?!"")([^"\\{_CONTROL}]*+)"'  # This matches a string without escapes, which is the usual case.
_SIMPLE_STRING = re.compile(SIMPLE_STRING)
BASIC = r'"(?:[^"\\\n]++|\\[^\n])*+"'
LITERAL = r"'[^'\n]*+'"
MULTI_BASIC = r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3,5}'
MULTI_LITERAL = r"'''(?:[^']++|'(?!''))*+'{3,5}"
_STRINGS = {
    '"': re.compile(BASIC),
    "'": re.compile(LITERAL),
    '"""': re.compile(MULTI_BASIC),
    "'''": re.compile(MULTI_LITERAL),
}
_FORBIDDEN = re.compile(rf"(?!\r?\n)[{_CONTROL}]")
_ESCAPE = re.compile(r"\\(?:([ \t]*\r?\n[ \t\r\n]*)|(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|([\s\S]))|\r\n")
_ESCAPED = {"b": "\b", "t": "\t", "n": "\n", "f": "\f", "r": "\r", "e": "\x1b", '"': '"', "\\": "\\"}
_REST_OF_LINE = re.compile(r"[^\r\n]*")

_WORD = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[^\s,\]}#]*|[^\s,\]}#]+")
_DIGITS = r"[0-9](?:_?[0-9])*+"
_DECIMAL = r"[+-]?(?:0|[1-9](?:_?[0-9])*+)"
_INTEGER = re.compile(rf"0x[0-9a-fA-F](?:_?[0-9a-fA-F])*+|0o[0-7](?:_?[0-7])*+|0b[01](?:_?[01])*+|{_DECIMAL}")
_FLOAT = re.compile(rf"{_DECIMAL}(?:\.{_DIGITS})?(?:[eE][+-]?{_DIGITS})?|[+-]?(?:inf|nan)")
_TIME = r"(?:[01][0-9]|2[0-3]):[0-5][0-9](?::(?:[0-5][0-9]|60)(?:\.[0-9]+)?)?"
_OFFSET = r"[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9]"
_DATETIME = re.compile(rf"([0-9]{{4}})-(0[1-9]|1[0-2])-([0-9]{{2}})(?:[Tt ]{_TIME}(?:{_OFFSET})?)?|{_TIME}")
_LONGEST_DECIMAL = 64


def read_string(text: str, at: int) -> TomlNode:
    if simple := _SIMPLE_STRING.match(text, at):
        return TomlNode("string", simple[1], at, simple.end())
    quote = text[at] * 3 if text.startswith(text[at] * 3, at) else text[at]
    match = _STRINGS[quote].match(text, at)
    if not match:
        raise TomlSyntaxError(at, line_end(text, at), f"this string is never closed; end it with {quote}")
    start, end = at + len(quote), match.end() - len(quote)
    if bad := _FORBIDDEN.search(text, start, end):
        raise TomlSyntaxError(bad.start(), bad.end(), f"a string cannot hold the control character {describe(bad[0])}")
    if len(quote) == 3:
        start += 2 if text.startswith("\r\n", start) else text.startswith("\n", start)
    body = text[start:end]
    if quote[0] == '"':
        return TomlNode("string", _ESCAPE.sub(lambda escape: _unescape(escape, start), body), at, match.end())
    return TomlNode("string", body.replace("\r\n", "\n"), at, match.end())


def _unescape(escape: re.Match[str], offset: int) -> str:
    line_break, code, letter = escape.groups()
    if line_break:
        return ""
    if code:
        point = int(code[1:], 16)
        if point <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF:
            return chr(point)
        reason = f"`{escape[0]}` is not a Unicode character"
    elif letter is None:
        return "\n"
    elif letter in _ESCAPED:
        return _ESCAPED[letter]
    else:
        reason = f"`{escape[0]}` is not an escape; write `\\\\` for a backslash, or use single quotes"
    raise TomlSyntaxError(offset + escape.start(), offset + escape.end(), reason)


def read_word(text: str, at: int) -> TomlNode:
    """Reads an unquoted value, which is a boolean, a number or a date."""
    match = _WORD.match(text, at)
    if not match:
        raise unexpected(text, at, "a value")
    word, end = match[0], match.end()
    if word in ("true", "false"):
        return TomlNode("boolean", word == "true", at, end)
    if _INTEGER.fullmatch(word):
        if (len(word) > _LONGEST_DECIMAL and word[0] != "0") or not -(2**63) <= (number := int(word, 0)) < 2**63:
            raise TomlSyntaxError(at, end, "this integer does not fit in 64 bits")
        return TomlNode("integer", number, at, end)
    if _FLOAT.fullmatch(word):
        if math.isinf(float(word)) and not word.endswith("inf"):
            raise TomlSyntaxError(at, end, "this number is too large for a float")
        return TomlNode("float", float(word), at, end)
    moment = _DATETIME.fullmatch(word)
    if moment and (not moment[1] or 1 <= int(moment[3]) <= _days_in(int(moment[1]), int(moment[2]))):
        return TomlNode("datetime", word, at, end)
    advice = "it is no number or date" if word[0] in "+-.0123456789" else "text needs quotes"
    raise TomlSyntaxError(at, end, f"`{word[:60]}` is not a value: {advice}")


def _days_in(year: int, month: int) -> int:
    if month == 2:
        return 29 if year % 4 == 0 and (year % 100 != 0 or year % 400 == 0) else 28
    return 30 if month in (4, 6, 9, 11) else 31


def line_end(text: str, at: int) -> int:
    rest = _REST_OF_LINE.match(text, at)
    return rest.end() if rest else at


def describe(character: str) -> str:
    return f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"


def unexpected(text: str, at: int, wanted: str) -> TomlSyntaxError:
    if at < len(text) and not text.startswith(("\n", "\r\n"), at):
        return TomlSyntaxError(at, at + 1, f"expected {wanted}, found {describe(text[at])}")
    # There is nothing to underline at the end of a line, so the error goes on the line's last character.
    while at and text[at - 1] in " \t":
        at -= 1
    return TomlSyntaxError(max(at - 1, 0), at, f"expected {wanted} after this")
