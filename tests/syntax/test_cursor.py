import pytest

from circuit_ls.syntax.cursor import cursor_at
from tests.ide.marks import CURSOR
from tests.syntax.cursors import check_against_the_parser, check_any_text


def cursor(marked):
    return cursor_at(marked.replace(CURSOR, ""), marked.index(CURSOR))


@pytest.mark.parametrize(
    ("marked", "role", "path"),
    [
        ("‸", "key", ("",)),
        ("\ufeffsch‸", "key", ("sch",)),
        ("[[rule]]\r\nid = 'a'\r\n‸\r\n", "key", ("rule", 0, "")),
        ("[[rule]]\npri‸\nid = 'a'", "key", ("rule", 0, "pri")),
        ("[[ru‸", "header", ("ru",)),
        ("[[rule.‸]]", "header", ("rule", "")),
        ("[a . 'b.c']\nd.e‸ = 1", "key", ("a", "b.c", "d", "e")),
        ("a = ‸", "value", ("a",)),
        ("a = 1.‸5", "value", ("a",)),
        ('a = ["x", "‸', "value", ("a", 1)),
        ('a = ["x‸, "y"]', "value", ("a", 0)),
        ("a = [{ b = 1 }, { b = 2, ‸", "key", ("a", 1, "")),
        ('a = [{ m = "no‸, f = "x" }]', "value", ("a", 0, "m")),
        ('a = [{ m = "no, f = "x‸" }]', "value", ("a", 0, "f")),
        ("a = [\n  # ] {\n  1,\n  ‸\n]", "value", ("a", 1)),
        ("a = [\n  1\n  2‸\n]", "value", ("a", 1)),
        ("a = [1,\nb = ‸", "value", ("b",)),
        ("a = [{ b = 1\nc‸ = 2", "key", ("c",)),
        ("a = {\nb = 1,\nc‸ = 2,\n}", "key", ("a", "c")),
        ("a =\nb‸", "key", ("b",)),
        ('a = """\n[x]\n"""\nb‸', "key", ("b",)),
        ('a = { w = "{ti‸', "value", ("a", "w")),
    ],
)
def test_the_path_of_the_token_under_the_cursor(marked, role, path):
    assert cursor(marked).token[:2] == (role, path)


@pytest.mark.parametrize("marked", ["# no‸te", "a = 1 # ‸", 'a = "x"‸', "a ‸ = 1", "[a]‸", "a = [1] ‸"])
def test_nothing_can_be_typed_here(marked):
    assert cursor(marked).token is None


def test_the_other_keys_of_a_table_are_known_on_both_sides():
    found = cursor('k = [{ module = "a", ‸, times = "once" }, { func = "b" }]')
    assert found.keys_of(("k", 0)) == {"module", "times"}
    assert found.value_of(("k", 0, "module")) == "a"


@pytest.mark.parametrize("text", ["a = " + "[" * 100_000, "a." * 100_000, 'a = " ' + '\\" ' * 100_000])
def test_the_time_does_not_grow_with_the_square_of_the_text(text):
    assert cursor_at(text, len(text)).token is None


@pytest.mark.parametrize(
    "text",
    [
        "a.b = [[1, 2], [], [{ c = 'x', d.'e f' = [true] }]]\n[[g.h]]\ni = '''\n'''\n",
        "a = { b = [\n  1,\n],\n  c = 2 }\n",
    ],
)
def test_it_agrees_with_the_parser(text):
    assert check_against_the_parser(text) > 0
    for end in range(len(text)):
        check_any_text(text[:end], end)
