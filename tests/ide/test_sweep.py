"""No position of any file, whole or damaged, makes a feature raise or point outside the text."""

import random
import re
from contextlib import suppress

import pytest

from circuit_ls.ide.citations import links_in
from circuit_ls.ide.completion.completion import suggestions_at
from circuit_ls.ide.diagnostics import findings_in
from circuit_ls.ide.fixes.fixes import fixes_for
from circuit_ls.ide.hints import hints_in
from circuit_ls.ide.hovers.hover import hover_at
from circuit_ls.ide.navigation import definitions_at, references_at
from circuit_ls.ide.outline import folds_of, outline_of, symbols_in
from circuit_ls.ide.rename import RenameError, rename
from circuit_ls.ide.spot import spot_at
from circuit_ls.syntax.nodes import Span
from tests.checking import DEVICES, FAMILIES, FUSIONS, HARDWARE, pristine, scrambled, text_of, with_texts
from tests.syntax.cursors import check_against_the_parser

TOKEN = re.compile(r"""#.*|"[^"\n]*"|'[^'\n]*'|[\w.-]+|\S""")


def ask_at(project, path, offset):
    spot = spot_at(project, path, offset)
    text, hover = spot.document.text, hover_at(spot)
    assert hover is None or (hover.markdown and 0 <= hover.span.start <= offset <= hover.span.end <= len(text))
    for place in definitions_at(spot):
        assert 0 <= place.start <= place.end <= len(project.files.read(place.path))
    suggestions = suggestions_at(spot)
    assert all(each.label and each.doc for each in suggestions)
    for start, end in {each.span for each in suggestions}:
        assert start <= offset <= end and "\n" not in text[start:end]
    return spot


def ask_of_the_file(project, path):
    def check(headings, outer):
        for heading in headings:
            (start, end), name = heading.span, heading.name_span
            assert heading.name.strip() and outer.start <= start <= name.start <= name.end <= end <= outer.end
            check(heading.children, heading.span)

    whole = Span(0, len(project.files.read(path)))
    check(outline_of(project, path), whole)
    for span, *_ in (*folds_of(project, path), *links_in(project, path)):
        assert 0 <= span.start <= span.end <= whole.end
    hints_in(project, path, whole)


def test_every_token_of_the_real_files(corpus):
    project, count = pristine(corpus), 0
    for path in project.registry_paths:
        ask_of_the_file(project, path)
        assert check_against_the_parser(text_of(path, corpus))
        for token in TOKEN.finditer(text_of(path, corpus)):
            count += bool(ask_at(project, path, (token.start() + token.end()) // 2))
    assert count > 35_000


def test_truncations_of_the_real_files(corpus):
    chance = random.Random(6)
    for path in pristine(corpus).registry_paths:
        text = text_of(path, corpus)
        for end in sorted(chance.sample(range(len(text)), 40)):
            project = with_texts({path: text[:end]}, corpus)
            for offset in {end, *(max(end - chance.randrange(200), 0) for _ in range(5))}:
                ask_at(project, path, offset)


@pytest.mark.parametrize("path", [DEVICES, HARDWARE, FUSIONS, FAMILIES])
def test_damaged_files(path, rounds=60):
    chance = random.Random(path)
    for _ in range(rounds):
        text = text_of(path)
        for _ in range(chance.choice([1, 3, 20])):
            text = scrambled(text, chance)
        ask_everything(with_texts({path: text}), path, [chance.randrange(len(text) + 1) for _ in range(15)])


def ask_everything(project, path, offsets):
    ask_of_the_file(project, path)
    list(symbols_in(project, ""))
    fixes_for(project, findings_in(project, path))
    for offset in offsets:
        spot = ask_at(project, path, offset)
        references_at(spot)
        with suppress(RenameError):
            rename(spot, "fresh")
