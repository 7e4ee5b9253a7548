"""This module chooses between suggesting keys, values and headers at a position."""

from circuit_ls.ide.completion.keys import key_suggestions
from circuit_ls.ide.completion.request import Request, Suggestion
from circuit_ls.ide.completion.sections import section_suggestions
from circuit_ls.ide.completion.values import value_suggestions
from circuit_ls.ide.cursor_context import CursorContext


def suggestions_at(context: CursorContext) -> list[Suggestion]:
    """Returns the suggestions at the cursor, with the likeliest first."""
    token = context.cursor.token
    if token is None or not token.inside.start <= context.offset <= token.inside.end:
        return []
    request = Request(context, token)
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
    return list({each.label: each for each in usable if each.label.strip()}.values())
