"""This module suggests a header with the keys that its table needs, such as a whole rule, family, device or node."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from circuit_ls.formats.devices import DEVICE
from circuit_ls.formats.families.family import FAMILY
from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.types import ListOf, MapOf, Type
from circuit_ls.ide import markup
from circuit_ls.ide.completion import names
from circuit_ls.ide.completion.request import Completion, CompletionRequest, CompletionWord
from circuit_ls.ide.completion.snippets import Mirrored, Quoted
from circuit_ls.ide.cursor_context import CursorContext
from circuit_ls.ide.described import is_defining, table_type
from circuit_ls.ide.drafts import Drafter
from circuit_ls.ide.owners import written
from circuit_ls.syntax.cursor import cursor_at
from circuit_ls.syntax.nodes import Span
from circuit_ls.syntax.writing import TOML, HeadedTable, Writer

Path = tuple[str, ...]
# Below the top level, these lists of tables are written on the line of their key.
_INLINE_LISTS = ("pattern", "kernels", "op", "levels", "copy", "out", "outputs", "engine", "sources")


def section_suggestions(request: CompletionRequest) -> Iterator[Completion]:
    """Yields suggestions on a header's line, or on a line of its own that no pair follows."""
    context, token = request.context, request.token
    is_header = token.role == "header"
    text, others = context.document.text, context.cursor.others
    has_body = any(other.start > token.start and other.role != "header" for other in others)
    if not is_header and (has_body or request.rest_of_line or token.lead != token.start or token.quote):
        return
    if token.is_nested:
        return
    span = Span(token.lead, text.index(request.rest_of_line, token.end) + len(request.rest_of_line))
    opener = "[[" if text.startswith("[[", token.lead) else "["
    above = _header_above(request)
    # The tables of the entry above the line are the likeliest, so they come first.
    for path, key in sorted(_sections(request, above), key=lambda each: each[0][:1] != above[:1]):
        is_list, table = isinstance(key.type, ListOf), table_type(key.type)
        header = f"[[{TOML.key(path)}]]" if is_list else f"[{TOML.key(path)}]"
        draft = _draft(request, path, key)
        whole: Any = [draft] if is_list else draft
        detail = table.noun.replace("`", "") if isinstance(table, TableShape) else "a table"
        doc = markup.card(markup.doc(key.doc), markup.fenced(TOML.section(path, whole), "toml"))
        candidate = CompletionWord(header, "snippet", detail, doc)
        if has_body:
            suggestion = Completion(*candidate, span, header)
        else:
            suggestion = request.written(candidate, partial(_section, path, whole), is_open_ended=False)
        suggestion = suggestion._replace(span=span, filter=opener + TOML.key(path) if is_header else path[-1])
        if request.keeps_the_syntax(suggestion):
            yield suggestion


def _section(path: Path, value: Any, writer: Writer) -> str:
    return writer.section(path, value)


def _sections(request: CompletionRequest, above: Path) -> Iterator[tuple[Path, Key]]:
    """Yields the tables of the top level, and the sub-tables of the entry above the line."""
    for key in request.context.document.format.shape.keys.values():
        path, table = (key.name,), table_type(key.type)
        if isinstance(table, MapOf) and isinstance(table.values, TableShape):
            if above[:1] == path and len(above) > 1:
                yield from _sections_below(above[:2], table.values)
            yield (*path, _fresh_key(request, key, table)), key._replace(type=table.values)
        elif isinstance(table, TableShape | MapOf):
            is_list = isinstance(key.type, ListOf)
            yield path, key
            if isinstance(table, TableShape) and (not is_list or above[:1] == path):
                yield from _sections_below(path, table)


def _sections_below(path: Path, shape: TableShape) -> Iterator[tuple[Path, Key]]:
    for key in shape.keys.values():
        table = table_type(key.type)
        is_usual = isinstance(table, TableShape) or (isinstance(table, MapOf) and key.required)
        if is_usual and key.name not in _INLINE_LISTS:
            yield (*path, key.name), key


def _fresh_key(request: CompletionRequest, key: Key, table: MapOf) -> Mirrored:
    """Returns a key that the map could take and does not have yet."""
    tables = (written(part.checked.root, key.name, "table") for part in request.context.document.parts)
    taken = {name for each in tables for name in each or ()}
    known = (each.name for each in (names.candidates_for(request, table.keys) if table.keys else ()))
    return Mirrored(next((name for name in known if name not in taken), f"new_{key.name}"))


def _header_above(request: CompletionRequest) -> Path:
    """Returns the keys of the nearest header above the line."""
    context = request.context
    above = CursorContext(context.project, context.document, max(context.block.start - 1, 0))
    block = above.block if request.token.role == "header" else context.block
    tokens = cursor_at(context.document.text, -1, *block).others
    return tuple(token.text for token in tokens if token.role == "header")


def _draft(request: CompletionRequest, path: Path, key: Key) -> dict[Any, Any]:
    context, table = request.context, table_type(key.type)
    is_new_entry = len(path) == 1 or isinstance(path[-1], Mirrored)
    drafter = Drafter(context.project, context.document) if is_new_entry else request.drafter
    if not isinstance(table, TableShape) or drafter.known.get(key.name):
        return dict(drafter.value(key.name, table))
    if table is FAMILY:
        op = Mirrored("rms_norm")
        return drafter.family({"id": "new_family", "op": [{"op": op}]}, {op: Quoted("uninstantiated")})
    return _laid_out(drafter.device() if table is DEVICE else drafter.table(table), table, path[-1])


def _laid_out(draft: dict[Any, Any], shape: TableShape, section: str) -> dict[Any, Any]:
    """Gives a draft a new name, and marks its sub-tables to be written under headers."""
    for name, value in draft.items():
        type_: Type = shape.keys[name].type
        if isinstance(value, str) and (name == "id" or (is_defining(type_) and shape.keys[name].example is None)):
            draft[name] = f"new_{section if name == 'id' else type_.symbol}"
        elif isinstance(inner := table_type(type_), TableShape):
            table = dict if name in _INLINE_LISTS else HeadedTable
            if isinstance(value, list):
                draft[name] = [table(_laid_out(dict(item), inner, name)) for item in value]
            elif isinstance(value, dict):
                draft[name] = table(value)
    return draft
