"""This module puts answers into a form that the client has said it can show."""

from collections.abc import Sequence

from lsprotocol import types

# The protocol's first version had 18 symbol kinds and 18 completion kinds. A client that lists none knows only those.
_ORIGINAL_KINDS = range(1, 19)
_SYMBOL_KINDS = {
    "rule": types.SymbolKind.Method,
    "runtime": types.SymbolKind.Event,
    "route": types.SymbolKind.Event,
    "family": types.SymbolKind.Class,
    "device": types.SymbolKind.Struct,
    "kernel": types.SymbolKind.Function,
    "emitter": types.SymbolKind.Function,
    "param": types.SymbolKind.TypeParameter,
    "source": types.SymbolKind.Constant,
    "block": types.SymbolKind.Module,
    "node": types.SymbolKind.Function,
    "edge": types.SymbolKind.Variable,
    "state": types.SymbolKind.Field,
    "dim": types.SymbolKind.Constant,
    "instance": types.SymbolKind.Class,
    "recipe": types.SymbolKind.Class,
}
_COMPLETION_KINDS = {
    "key": types.CompletionItemKind.Property,
    "word": types.CompletionItemKind.EnumMember,
    "name": types.CompletionItemKind.Reference,
    "file": types.CompletionItemKind.File,
    "folder": types.CompletionItemKind.Folder,
    "snippet": types.CompletionItemKind.Snippet,
}


def markup(markdown: str, formats: Sequence[object] | None) -> types.MarkupContent:
    """Returns the text as Markdown if that is the first of the client's `formats`, and as plain text otherwise."""
    preferred = next((each for each in formats or () if isinstance(each, types.MarkupKind)), None)
    if preferred is types.MarkupKind.Markdown:
        return types.MarkupContent(preferred, markdown)
    from circuit_ls.ide.plain_text import plain_text

    return types.MarkupContent(types.MarkupKind.PlainText, plain_text(markdown))


def symbol_kind(name: str, listed: Sequence[object] | None) -> types.SymbolKind:
    """Returns a symbol kind that the client can show. A client that has `listed` its kinds must tolerate any other."""
    kind = _SYMBOL_KINDS.get(name, types.SymbolKind.Object)
    return kind if listed or kind in _ORIGINAL_KINDS else types.SymbolKind.Class


def completion_kind(name: str, listed: Sequence[object] | None) -> types.CompletionItemKind:
    kind = _COMPLETION_KINDS[name]
    return kind if listed or kind in _ORIGINAL_KINDS else types.CompletionItemKind.Value
