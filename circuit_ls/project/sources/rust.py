"""This module scans Rust source for the keys that its structs deserialize, and the strings in each of its items."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""//[^\n]*+
    | (?P<comment>/\*)
    | [bc]?r(?P<hashes>\#*+)"(?P<raw>.*?)(?:"(?P=hashes)|\Z)
    | [bc]?"(?P<string>(?:[^"\\]|\\.)*+)"?
    | '(?:[^'\\]|\\.[^'\n]{0,8})'
    | (?:r\#)?(?P<word>[0-9]++|\w++|->|\S)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_TEST_MARKS = (["#", "[", "test", "]"], ["#", "[", "cfg", "(", "test", ")", "]"])
_LISTING_ITEMS = ("fn", "const", "static", "enum")
_WITHIN_TYPE = ("'", "*", "<", ",")  # After one of these, `static` or `const` starts no item.
_MOST_NESTED_ITEMS = 8


class Struct(NamedTuple):
    name: str
    keys: frozenset[str]
    flattened: frozenset[str]  # These are the words in the types of its `flatten` fields, whose keys it takes too.
    denies_unknown_fields: bool


class RustFile(NamedTuple):
    structs: tuple[Struct, ...]  # Only structs that derive `Deserialize` are kept.
    # Each set holds the strings of one function, constant, enum or macro call.
    string_lists: tuple[frozenset[str], ...]


# A token is a word, a punctuation mark, or the text of a string with one double quote in front.
_Tokens = list[str]


def read_rust(text: str) -> RustFile:
    """Scans a Rust file. Comments and test code are skipped, because they also contain what the engine refuses."""
    tokens = list(_without_tests(list(_tokens(text))))
    return RustFile(tuple(_structs(tokens)), tuple(_string_lists(tokens)))


def _without_tests(tokens: _Tokens) -> Iterator[str]:
    at = 0
    while at < len(tokens):
        if tokens[at] == "#" and any(tokens[at : at + len(mark)] == mark for mark in _TEST_MARKS):
            at = _after_item(tokens, at)
        else:
            yield tokens[at]
            at += 1


def _structs(tokens: _Tokens) -> Iterator[Struct]:
    attributes, at = _Tokens(), 0
    while at < len(tokens):
        token, end = tokens[at], at + 1
        if token == "#" and tokens[end : end + 1] == ["["]:
            end = _after_group(tokens, end)
            attributes += tokens[at:end]
        elif token == "struct" and "Deserialize" in attributes:
            end = _after_item(tokens, at)
            yield from _struct(tokens[at:end], attributes)
            attributes = []
        elif token in ("{", "}", ";"):
            attributes = []
        at = end


def _string_lists(tokens: _Tokens) -> Iterator[frozenset[str]]:
    """Yields the strings of each item, including those of the single-string constants that it names."""
    items = [(name, own, {each[1:] for each in own if each.startswith('"')}) for name, own in _items(tokens)]
    constants = {name: strings for name, _, strings in items if name.isupper() and len(strings) == 1}
    for _, own, strings in items:
        if listed := strings.union(*(constants[token] for token in own if token in constants)):
            yield frozenset(listed)


def _items(tokens: _Tokens) -> list[tuple[str, _Tokens]]:
    """Returns the name of each item that can list strings, and its tokens without those of the items within it."""
    items: list[tuple[str, _Tokens]] = []
    enclosing: list[tuple[int, _Tokens]] = []  # Each has its end and its tokens so far.
    for at, (before, token, after) in enumerate(zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False)):
        while enclosing and enclosing[-1][0] <= at:
            enclosing.pop()
        is_item = token in _LISTING_ITEMS and before not in _WITHIN_TYPE
        is_macro_call = after == "!" and token.isidentifier() and not enclosing
        if (is_item or is_macro_call) and len(enclosing) < _MOST_NESTED_ITEMS:
            items.append((after, []))
            enclosing.append((_after_item(tokens, at), items[-1][1]))
        elif enclosing:
            enclosing[-1][1].append(token)
    return items


def _tokens(text: str) -> Iterator[str]:
    at = 0
    while token := _TOKEN.search(text, at):
        at = token.end()
        if token.lastgroup == "comment":
            at = _after_comment(text, at)
        elif token.lastgroup:
            yield ("" if token.lastgroup == "word" else '"') + token[token.lastgroup]


def _after_comment(text: str, at: int) -> int:
    """Returns the offset after a block comment, allowing for nested ones."""
    depth = 1
    for mark in _COMMENT_MARK.finditer(text, at):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)


def _after_group(tokens: _Tokens, start: int) -> int:
    """Returns the index after the bracket that closes the one at `start`, or after that token if it opens none."""
    depth = 0
    for at in range(start, len(tokens)):
        depth += (tokens[at] in _OPENING) - (tokens[at] in _CLOSING)
        if depth <= 0:
            return at + 1
    return len(tokens)


def _after_item(tokens: _Tokens, at: int) -> int:
    """Returns the index after an item, which ends with its braces, a semicolon or the end of what encloses it."""
    while at < len(tokens) and tokens[at] not in _CLOSING:
        token, at = tokens[at], _after_group(tokens, at)
        if token in ("{", ";"):
            break
    return at


def _struct(tokens: _Tokens, attributes: _Tokens) -> Iterator[Struct]:
    if "{" not in tokens:
        return
    keys, flattened, style = set[str](), set[str](), next(iter(_values(attributes, "rename_all")), "")
    for options, name, type_ in _fields(tokens[tokens.index("{") + 1 : -1]):
        if "flatten" in options:
            flattened.update(type_)
        elif "skip" not in options and "skip_deserializing" not in options:
            keys.update(_values(options, "rename") or [_restyled(name, style)], _values(options, "alias"))
    yield Struct(tokens[1], frozenset(keys), frozenset(flattened), "deny_unknown_fields" in attributes)


def _fields(body: _Tokens) -> Iterator[tuple[_Tokens, str, _Tokens]]:
    """Returns the attributes, name and type of each field. A name is the word before a single colon."""
    fields: list[tuple[_Tokens, str, _Tokens]] = []
    options, at = _Tokens(), 0
    while at < len(body):
        end = _after_group(body, at)
        if body[at] == "[" and body[at - 1] == "#":
            options += body[at:end] if "serde" in body[at:end] else []
        elif body[at] != ":" and body[at + 1 : at + 2] == [":"] and body[at + 2 : at + 3] != [":"]:
            fields.append((options, body[at], []))
            options = []
        elif fields:
            fields[-1][2].append(body[at])
        at = end
    return iter(fields)


def _values(attributes: _Tokens, option: str) -> list[str]:
    """Returns the `x` of each `option = "x"` and `option(deserialize = "x")`."""
    found = []
    for at in (at for at, token in enumerate(attributes) if token == option):
        rest = attributes[at + 1 : at + 10]
        if rest[:1] == ["("] and "deserialize" in rest:
            rest = rest[rest.index("deserialize") + 1 :]
        found += [each[1:] for each in rest[1:2] if rest[0] == "=" and each.startswith('"')]
    return found


def _restyled(name: str, style: str) -> str:
    """Returns a field's name in the style that serde's `rename_all` gives it."""
    if style in ("camelCase", "PascalCase"):
        joined = "".join(word[:1].upper() + word[1:] for word in name.split("_"))
        return joined if style == "PascalCase" else joined[:1].lower() + joined[1:]
    name = name.upper() if style.isupper() else name
    return name.replace("_", "-") if "-" in style else name
