"""Seeded properties of the reader. toml-rs, the parser that the engine uses, is the oracle."""

import math

import toml_rs
from hypothesis import given, settings
from hypothesis import strategies as st

from circuit_ls.syntax.blocks import split
from circuit_ls.syntax.lines import LineIndex
from circuit_ls.syntax.nodes import Array, Table
from circuit_ls.syntax.parser import parse
from tests.syntax.reading import entries_of, line_starts, read_by_entries

KEYS = st.sampled_from(["a", "b", "rule", '"a"', "'b c'", '"🚀"', '"\\u0061"', "a.b", "rule . run", 'x."y.z"'])
SCALARS = st.sampled_from(
    [
        *("1", "-0", "0x1F", "1_000", "2.5e3", "inf", "true"),
        *('"é🚀"', "'lit\\'", '"\\e\\x41"', '""', '"""\n[[rule]]\r\n"""', "'''\n[a]\n'''", '"# not a comment"'),
    ]
)
GAPS = st.sampled_from(["", " ", "\n", "\r\n  ", " # c 🚀\n"])


def _joined(opener, closer, items, gap):
    return opener + gap + f",{gap}".join(items) + gap + closer


VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.builds(_joined, st.just("["), st.just("]"), st.lists(inner, max_size=3), GAPS)
        | st.builds(
            _joined, st.just("{"), st.just("}"), st.lists(st.builds("{} = {}".format, KEYS, inner), max_size=2), GAPS
        )
    ),
    max_leaves=6,
)
LINES = st.one_of(
    st.builds("{} = {}".format, KEYS, VALUES),
    st.builds("[{}]".format, KEYS),
    st.builds("  [[ {} ]] # é".format, KEYS),
    st.just("# [[rule]]"),
)
DOCUMENTS = st.builds(lambda lines, end: end.join(lines), st.lists(LINES, max_size=7), st.sampled_from(["\n", "\r\n"]))
PIECES = st.sampled_from(
    ['"', "'", '"""', "'''", "[", "]", "[[", "]]", "{", "}", "\n", "\r", "\r\n", ",", "#", "=", "\u2028"]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), PIECES | LINES | st.just("")), min_size=1, max_size=6)


def edited(text, edit):
    where, removed, inserted = edit
    at = math.floor(where * len(text))
    return text[:at] + inserted + text[at + removed :]


def oracle(text):
    try:
        return toml_rs.loads(text, toml_version="1.1.0")
    except ValueError:
        return None


def nodes(node):
    yield node
    for child in node.value.values() if isinstance(node, Table) else node.value if isinstance(node, Array) else ():
        yield from nodes(child)


@settings(max_examples=400)
@given(DOCUMENTS)
def test_every_span_slices_out_its_own_token(text):
    if oracle(text) is None:
        return
    for entry in entries_of(text):

        def cut(token, entry=entry):
            return text[slice(*entry.in_file(token.start, token.end))]

        for node in list(nodes(entry.parse().root))[1:]:
            if getattr(node, "of_headers", False) or getattr(node, "style", "") == "header":
                assert cut(node).startswith("[")
                assert oracle(cut(node))
            elif getattr(node, "style", "inline") == "inline":
                assert cut(node) == cut(node).strip()
                assert oracle(f"v = {cut(node)}") == {"v": node.plain()}
        for table in (node for node in nodes(entry.parse().root) if isinstance(node, Table)):
            for name in table.keys:
                assert all(oracle(f"{cut(token)} = 1") == {name: 1} for token in table.mentions(name))


@settings(max_examples=600)
@given(DOCUMENTS, EDITS | st.just([]))
def test_reading_by_entries_agrees_with_the_engines_parser(text, edits):
    for edit in edits[:1]:
        text = edited(text, edit)
    data, faults = read_by_entries(text)
    assert (None if faults else data) == oracle(text)
    assert bool(parse(text).findings) == bool(faults)


@settings(max_examples=400)
@given(DOCUMENTS, EDITS)
def test_cutting_again_after_edits_equals_cutting_afresh(text, edits):
    blocks, lines = split(text), LineIndex(text)
    for edit in edits:
        text = edited(text, edit)
        blocks, lines = split(text, blocks), LineIndex(text, lines)
        assert blocks == split(text)
        assert line_starts(lines) == line_starts(LineIndex(text))
        start, end = len(text) // 2, min(len(text) // 2 + 2, len(text))
        assert lines.range(start, end, "utf-16") == (*lines.position(start, "utf-16"), *lines.position(end, "utf-16"))


@given(st.text("aé🚀\n\u2028\f", max_size=20), st.sampled_from(["utf-8", "utf-16", "utf-32"]))
def test_positions_lead_back_to_their_offsets(text, encoding):
    lines = LineIndex(text)
    offsets = range(len(text) + 1)
    assert [lines.offset(*lines.position(offset, encoding), encoding) for offset in offsets] == list(offsets)
    assert lines.count == text.count("\n") + 1
