"""This module makes the fixes that change or remove the underlined text."""

import re
from collections.abc import Collection, Iterator

from circuit_ls.formats.citations import LineCitation
from circuit_ls.formats.schema.checking import span_of
from circuit_ls.formats.schema.findings import DropItem, DropKey, Replace, SetValue, SwapRange
from circuit_ls.formats.schema.wording import nearest, quote
from circuit_ls.ide.described import item_type, word_type
from circuit_ls.ide.fixes.target import Fix, FixTarget
from circuit_ls.syntax.editing import Edit, drop_item, drop_key, is_headed, replaced_token
from circuit_ls.syntax.nodes import Kind, Table
from circuit_ls.syntax.scalars import TomlSyntaxError, read_word
from circuit_ls.syntax.writing import TOML

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_VALUE_END = re.compile(r"[ \t]*(?:[,\]}#\r\n]|$)")


def replace_token(target: FixTarget, remedy: Replace) -> Iterator[Fix]:
    at = target.inside + remedy.at
    keyed = target.keyed_at(at)
    if keyed and keyed.holder:
        tokens = list(map(span_of, keyed.holder.mentions(keyed.name)))
    else:
        tokens = [span_of(typed.node) for typed in target.values_at(at) if typed.node.kind == "string"]
    edits = [replaced_token(target.text, token, remedy.text, is_key=keyed is not None) for token in tokens]
    is_citation = isinstance(target.described.type, LineCitation) and not keyed
    line = remedy.text.rpartition(":")[2]
    title = f"Move the citation to line {line}" if is_citation else f"Change to {quote(remedy.text)}"
    yield target.fix(title, edits, is_preferred=is_citation, is_certain=remedy.is_certain)


def set_value(target: FixTarget, remedy: SetValue) -> Iterator[Fix]:
    for node in (typed.node for typed in target.values_at(target.inside)[:1] if not is_headed(typed.node)):
        edit = Edit(node.start, node.end, TOML.value(remedy.value))
        if node.kind == "string" and isinstance(remedy.value, str):
            edit = replaced_token(target.text, span_of(node), remedy.value, is_key=False)
        title = remedy.title or f"Change to {quote(remedy.value if isinstance(remedy.value, str) else edit.text)}"
        yield target.fix(title, [edit])


def bare_word(target: FixTarget) -> Iterator[Fix]:
    """Yields the fix for a value that is not TOML: a misspelt `true` or `false`, or a string without its quotes."""
    token, type_ = target.token, item_type(target.described.type)
    if not (token and token.role == "value" and not token.quote and token.start == target.offset):
        return
    end = target.inside + token.end - token.start
    flag = nearest(token.text, ("true", "false"), 2 if len(token.text) > 4 else 1)
    if flag and flag != token.text and "boolean" in type_.kinds:
        # Where a string is allowed too, the word may only lack its quotes, so the fix is not certain.
        is_certain = "string" not in type_.kinds and nearest(token.text, [flag], 1) is not None
        yield target.fix(f"Change to `{flag}`", [Edit(target.inside, end, str(flag))], is_certain=is_certain)
    elif "string" in type_.kinds and _VALUE_END.match(target.text, end):
        is_known = token.text in word_type(type_).words
        edit = Edit(target.inside, end, TOML.scalar(token.text))
        yield target.fix(f"Put {quote(token.text)} in quotes", [edit], is_preferred=True, is_certain=is_known)


def retype(target: FixTarget) -> Iterator[Fix]:
    """Yields the fix for a right value of the wrong TOML type: `"10"` or `10.0` for `10`, and `9.0` for `"9.0"`."""
    for typed in target.values_at(target.inside)[:1]:
        node, kinds = typed.node, typed.described.type.kinds
        if node.kind in ("integer", "float", "datetime") and "string" in kinds:
            new: str | None = TOML.scalar(target.text[node.start : node.end])
        elif node.kind == "float" and node.value.is_integer():
            new = _as_bare(str(int(node.value)), kinds)
        else:
            new = _as_bare(node.value, kinds) if node.kind == "string" else None
        if new:
            # As strings, `"1_024"` and `"0x400"` are not `"1024"`, though the numbers are equal.
            is_certain = node.kind == "string" or _PLAIN_NUMBER.fullmatch(target.text, node.start, node.end) is not None
            edit = Edit(node.start, node.end, new)
            yield target.fix(f"Change to {quote(new)}", [edit], is_preferred=True, is_certain=is_certain)


def _as_bare(text: str, kinds: Collection[Kind]) -> str | None:
    """Returns the text if, without quotes, it is a single value of one of these kinds."""
    try:
        bare = read_word(text, 0)
    except TomlSyntaxError:
        return None
    return text if bare.end == len(text) and bare.kind in kinds else None


def swap_range(target: FixTarget, remedy: SwapRange) -> Iterator[Fix]:
    # One lost or wrong digit inverts a range too: `[16, 12]` may be meant as `[16, 128]`, but `[128, 1]` cannot.
    is_certain = len(str(remedy.lo)) - len(str(remedy.hi)) > 1
    for typed in target.values_at(target.inside)[:1]:
        first, second = (span_of(end) for end in typed.node.value[:2])
        hi, lo = (target.text[start:end] for start, end in (first, second))
        yield target.fix(f"Swap to `[{lo}, {hi}]`", [Edit(*first, lo), Edit(*second, hi)], True, is_certain)


def drop(target: FixTarget, remedy: DropKey) -> Iterator[Fix]:
    typed = target.keyed_at(target.inside) or next(iter(target.values_at(target.inside)), None)
    # The tables after a bad header were not parsed, so a removal would leave them behind.
    if typed and typed.parent and typed.holder and target.part.entry.readable_pieces is None:
        edits = drop_key(target.text, typed.holder, remedy.name, typed.parent.is_in_braces)
        yield target.fix(f"Remove {quote(remedy.name)}", edits)


def remove_item(target: FixTarget, remedy: DropItem) -> Iterator[Fix]:
    typed = next(iter(target.values_at(target.inside)), None) or target.keyed_at(target.inside)
    while typed and (typed.holder or (remedy.whole_table and not isinstance(typed.node, Table))):
        typed = typed.parent
    if typed and typed.parent and target.part.entry.readable_pieces is None:
        what = quote(typed.node.value) if typed.node.kind == "string" else f"this {quote(typed.name)}"
        yield target.fix(f"Remove {what}", drop_item(target.text, typed.node))
