"""What must hold of a cursor. The tests and the fuzzer share it."""

from circuit_ls.syntax.cursor import cursor_at
from circuit_ls.syntax.nodes import Array, Table
from circuit_ls.syntax.parser import parse


def check_any_text(text, offset):
    token, others = cursor_at(text, offset)
    assert token is None or token.lead <= token.start <= offset <= token.end
    for each in filter(None, (token, *others)):
        assert 0 <= each.start <= each.inside.start <= each.inside.end <= each.end <= len(text)
        assert each.path


def check_against_the_parser(text):
    """In valid TOML, each key and each plain value has the parser's path. Gives how many there are."""
    root, faults = parse(text)
    if faults:
        return 0
    found = {token.start: token for token in cursor_at(text, -1).others}
    expected = list(_tokens(root, ()))
    for start, path, name in expected:
        assert _names(found[start].path) == path
        assert name is None or found[start].text == name
    return len(expected)


def _names(path):
    return tuple(step for step in path if isinstance(step, str))


def _tokens(node, path):
    if isinstance(node, Table):
        for name, value in node.value.items():
            yield node.keys[name].start, (*path, name), name
            yield from _tokens(value, (*path, name))
    elif isinstance(node, Array):
        for item in node.value:
            yield from _tokens(item, path)
    else:
        yield node.start, path, node.value if node.kind == "string" else None
