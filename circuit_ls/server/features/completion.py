"""This module answers `textDocument/completion`."""

from typing import TYPE_CHECKING

from lsprotocol import types

from circuit_ls.server.capabilities import completion_kind, markup
from circuit_ls.server.core import Server

if TYPE_CHECKING:
    from circuit_ls.ide.completion.request import Completion

_OPTIONS = types.CompletionOptions(trigger_characters=['"', "[", "{", ".", ":", "/"])


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_COMPLETION, _OPTIONS)
    def completion(params: types.CompletionParams) -> types.CompletionList | None:
        from circuit_ls.ide.completion.completion import suggestions_at

        file = server.checkouts.file(params.text_document.uri)
        cursor = file and file.cursor(params.position)
        if not (file and cursor):
            return None
        suggestions, newline = suggestions_at(cursor), file.lines().newline
        ranges = {span: file.range(*span) for span in {each.span for each in suggestions}}
        takes_snippets = server.capability("text_document.completion.completion_item.snippet_support")
        formats = server.capability("text_document.completion.completion_item.documentation_format")
        kinds = server.capability("text_document.completion.completion_item_kind.value_set")
        items = []
        for index, each in enumerate(suggestions):
            snippet = _snippet(each) if takes_snippets else None
            items.append(
                types.CompletionItem(
                    label=each.label,
                    kind=completion_kind(each.kind, kinds),
                    detail=each.detail or None,
                    documentation=markup(each.doc, formats),
                    sort_text=f"{index:05}",
                    filter_text=each.filter,
                    insert_text_format=types.InsertTextFormat.Snippet if snippet else None,
                    text_edit=types.TextEdit(ranges[each.span], (snippet or each.text).replace("\n", newline)),
                )
            )
        is_incomplete = any(each.kind == "folder" or each.replaces_word for each in suggestions)
        return types.CompletionList(items=items, is_incomplete=is_incomplete)


def _snippet(suggestion: "Completion") -> str | None:
    """Returns the snippet to insert, if any. Text with a space becomes one, as Neovim cuts plain text at a space."""
    from circuit_ls.ide.completion.snippets import without_stops

    return suggestion.snippet or (without_stops(suggestion.text) if " " in suggestion.text else None)
