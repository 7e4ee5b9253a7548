"""This module chooses between suggesting keys, values and headers at a position."""

from circuit_ls.ide.completion.keys import key_suggestions
from circuit_ls.ide.completion.request import Completion, CompletionRequest
from circuit_ls.ide.completion.sections import section_suggestions
from circuit_ls.ide.completion.values import value_suggestions
from circuit_ls.ide.cursor_context import CursorContext
from circuit_ls.ide.drafts import PLACEHOLDERS


def suggestions_at(context: CursorContext) -> list[Completion]:
    """Returns the suggestions at the cursor, with the likeliest first."""
    token = context.cursor.token
    if token is None or not token.inside.start <= context.offset <= token.inside.end:
        return []
    request = CompletionRequest(context, token)
    if "\n" in context.document.text[token.start : token.end]:
        return []
    if token.role == "value":
        found = [*value_suggestions(request)]
    elif token.role == "header" and not token.quote and request.rest_of_line in ("", "]", "]]"):
        found = [*section_suggestions(request)]
    else:
        found = [*key_suggestions(request), *(section_suggestions(request) if token.role == "key" else ())]
    # A string in single quotes has no escapes, so it cannot take a name that contains one.
    usable = (each for each in found if each.label.isprintable() and not ("'" in token.quote and "'" in each.label))
    distinct = list({each.label: each for each in usable if each.label.strip()}.values())
    return _in_place_of_a_whole_word(request, distinct)


def _in_place_of_a_whole_word(request: CompletionRequest, suggestions: list[Completion]) -> list[Completion]:
    """Makes every suggestion match a placeholder or a finished word that ends at the cursor.

    An editor filters by the text before the cursor, and on a snippet's placeholder that is the whole placeholder.
    """
    start, end = request.word if request.token.quote else request.whole
    word = request.context.document.text[start:end]
    is_whole = word in PLACEHOLDERS or any(each.label == word for each in suggestions)
    if request.token.role == "key" or request.context.offset != end or not is_whole:
        return suggestions
    ordered = sorted(suggestions, key=lambda each: (each.label != word, not each.label.startswith(word)))
    return [each._replace(filter=word, replaces_word=True) if each.span == (start, end) else each for each in ordered]
