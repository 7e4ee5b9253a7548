"""Completion on a snippet's placeholder, where an editor filters by the whole placeholder."""

import re

import pytest

from circuit_ls.ide.completion.completion import suggestions_at
from circuit_ls.ide.cursor_context import context_at
from circuit_ls.ide.index import described_paths
from tests.checking import FUSIONS, SHOWCASE, pristine, text_of, with_texts
from tests.ide.marks import at, expanded


def hidden_by_an_editor(context):
    """Returns the labels that do not start with the text before the cursor, leaving out whole sections."""
    text, found = context.document.text, [each for each in suggestions_at(context) if not each.label.startswith("[")]
    return [
        each.label
        for each in found
        if not (each.filter or each.label).startswith(text[each.span.start : context.offset])
    ]


def placeholders():
    """Yields a context at the end of each placeholder of each section's snippet, in each kind of file."""
    project = pristine(SHOWCASE)
    for path in {project.document(path).format: path for path in reversed(described_paths(project))}.values():
        before = text_of(path) + "\n"
        for each in suggestions_at(context_at(with_texts({path: before}), path, len(before))):
            if each.kind == "snippet" and each.snippet:
                edited = with_texts({path: before + expanded(each.snippet) + "\n"})
                for stop in re.finditer(r"\$\{\d+:(?:\\.|[^}])*\}", each.snippet):
                    yield context_at(edited, path, len(before + expanded(each.snippet[: stop.end()])))


def test_no_placeholder_of_a_snippet_hides_a_candidate():
    contexts = list(placeholders())
    hiding = [each.document.text[: each.offset].rpartition("\n")[2] for each in contexts if hidden_by_an_editor(each)]
    assert len(contexts) > 100
    assert hiding == []


@pytest.mark.parametrize("marked", ['repeat = "on‸"', 'repeat = "on‸ce"', 'repeat = "TOD‸"'])
def test_a_word_that_is_being_typed_still_filters(marked):
    found = suggestions_at(at(FUSIONS, marked, 'repeat = "once"'))
    assert found and not any(each.filter or each.replaces_word for each in found)


def test_the_word_that_is_there_comes_first_so_that_enter_keeps_it():
    found = suggestions_at(at(FUSIONS, 'modes = ["verify‸"]', 'modes = ["decode"]'))
    assert found[0].label == "verify" and len(found) > 1
