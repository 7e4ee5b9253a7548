"""One slip gives one error, and what follows is still read."""

import pytest

from circuit_ls.limits import MAX_NESTING
from circuit_ls.syntax.parser import parse
from tests.syntax.reading import read_by_entries


@pytest.mark.parametrize(
    ("broken", "token", "word"),
    [
        ('a = "open', '"open', "never closed"),
        ("a = [1, 2", "[", "never closed"),
        ('a = [\n  "x",\n  "y",', "[", "never closed"),
        ("a = [{ b = 1 ]", "]", "`,` or `}`"),
        ("a = word", "word", "quotes"),
        ("a", "a", "`=`"),
        ("a\xa0= 1", "\xa0", "U+00A0"),
        ('a\n  "x",\n  # why\n\n  "y"\n]', "a", "`=`"),
        ("a = [\n  1\n  2,\n]", "1", "`,`"),
        ("a = 1\na = 2", "a", "already defined"),
        ("a = 9223372036854775808", "9223372036854775808", "64"),
    ],
)
@pytest.mark.parametrize("after", ["z = 1", "[[t.u]]\nz = 1", "[next]\nz = 1"])
def test_a_slip_is_one_error(broken, token, word, after):
    data, [(text, message)] = read_by_entries(f"[t]\n{broken}\n{after}\n")
    assert text == token
    assert word in message
    assert "'z': 1" in str(data)


@pytest.mark.parametrize("text", ["a = " + "[" * 100_000, "a = " + "{b=" * 100_000, "a." * 100_000 + "b = 1"], ids=len)
def test_deep_nesting_is_refused_by_name(text):
    [fault] = parse(text).findings
    assert f"limit of {MAX_NESTING}" in fault.message
