"""textDocument/completion."""

from lsprotocol import types

from circuit_ls.ide.completion.completion import suggestions_at
from circuit_ls.ide.completion.request import Suggestion
from circuit_ls.ide.completion.snippets import without_stops
from circuit_ls.server.core import Server
from circuit_ls.server.features.common import client_can, locate, markdown

_KINDS = {
    "key": types.CompletionItemKind.Property,
    "word": types.CompletionItemKind.EnumMember,
    "name": types.CompletionItemKind.Reference,
    "file": types.CompletionItemKind.File,
    "folder": types.CompletionItemKind.Folder,
    "snippet": types.CompletionItemKind.Snippet,
}


def completion(server: Server, params: types.CompletionParams) -> types.CompletionList | None:
    located = locate(server, params)
    if located is None:
        return None
    file, spot = located
    suggestions, newline = suggestions_at(spot), file.lines().newline
    ranges = {span: file.range(*span) for span in {each.span for each in suggestions}}
    takes_snippets = client_can(server, "completion.completion_item.snippet_support")
    items = []
    for index, each in enumerate(suggestions):
        snippet = _snippet(each) if takes_snippets else None
        items.append(
            types.CompletionItem(
                label=each.label,
                kind=_KINDS[each.kind],
                detail=each.detail or None,
                documentation=markdown(each.doc),
                sort_text=f"{index:05}",
                filter_text=each.filter,
                insert_text_format=types.InsertTextFormat.Snippet if snippet else None,
                text_edit=types.TextEdit(ranges[each.span], (snippet or each.text).replace("\n", newline)),
            )
        )
    return types.CompletionList(items=items, is_incomplete=any(each.kind == "folder" for each in suggestions))


def _snippet(suggestion: Suggestion) -> str | None:
    """Neovim cuts plain text short at its first space."""
    return suggestion.snippet or (without_stops(suggestion.text) if " " in suggestion.text else None)
