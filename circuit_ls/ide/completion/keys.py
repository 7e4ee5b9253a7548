"""This module suggests the keys that a table still lacks, starting with the required ones."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from circuit_ls.formats.families.pipelines import PIPELINES
from circuit_ls.formats.schema.shapes import TableShape
from circuit_ls.formats.schema.types import ANYTHING, MapOf, Type
from circuit_ls.ide import markup
from circuit_ls.ide.completion import names
from circuit_ls.ide.completion.request import Completion, CompletionRequest, CompletionWord
from circuit_ls.ide.completion.snippets import Quoted
from circuit_ls.ide.described import Described, table_type
from circuit_ls.ide.drafts import steps_of
from circuit_ls.ide.hovers.keys import described_key_card
from circuit_ls.syntax.editing import is_headed
from circuit_ls.syntax.writing import TOML, Name, Writer


def key_suggestions(request: CompletionRequest) -> Iterator[Completion]:
    token, present = request.token, _present(request)
    is_continued = request.rest_of_line.startswith(".")
    is_name_only = token.quote or is_continued or request.rest_of_line.startswith("=") or token.role == "header"
    for candidate in key_candidates(request):
        if not is_name_only:
            yield from _pairs(request, candidate, candidate.name in present)
            continue
        name = Completion(*candidate, request.whole, TOML.name(candidate.name))
        name = request.in_quotes(candidate) if token.quote else name
        if is_continued or token.role == "header":
            takes_keys = "table" in table_type(Described(request.context.described.holder).step(name.label).type).kinds
            yield from [name] if takes_keys and request.keeps_the_syntax(name) else ()
        elif candidate.name not in present:
            yield name


def _pairs(request: CompletionRequest, candidate: CompletionWord, is_present: bool) -> Iterator[Completion]:
    """Yields the key with a placeholder value, if the line has room for a whole pair."""
    holder, name, drafter = request.context.described.holder, candidate.name, request.drafter
    type_, _, key = Described(holder).step(name)
    if request.separator is None or (len(request.token.path) == 1 and _is_section(type_)):
        return
    if type_ is PIPELINES or (is_present and isinstance(type_, MapOf)):
        # A map that is written with dotted keys can take another, although its own key is already present.
        yield from _next_dotted_pair(request, candidate, type_)
    elif not is_present:
        if holder is PIPELINES:
            draft: Any = drafter.pipeline(name)
        elif type_ is ANYTHING:
            draft = Quoted("")
        else:
            draft = drafter.of_key(key) if key and isinstance(holder, TableShape) else drafter.value(name, type_)
        yield request.written(candidate, partial(_pair, name, draft))


def _is_section(type_: Type) -> bool:
    return type_ is not ANYTHING and "table" in table_type(type_).kinds


def _next_dotted_pair(request: CompletionRequest, candidate: CompletionWord, type_: MapOf) -> Iterator[Completion]:
    context, path = request.context, (*request.token.path[:-1], candidate.name)
    text, own = context.document.text, [other for other in context.cursor.others if other.path == path]
    if type_ is PIPELINES:
        free = _ops_of(request, with_roles=False) or ["rms_norm"]
    else:
        free = [each.name for each in names.candidates_for(request, type_.keys)] if type_.keys else []
    inner = next((each for each in free if each not in context.cursor.keys_of(path)), None)
    if inner and all(text.startswith(".", other.end) for other in own):
        value_type = type_.value_type(inner)
        draft = request.drafter.pipeline(inner) if type_ is PIPELINES else request.drafter.value(inner, value_type)
        suggestion = request.written(candidate, partial(_pair, (candidate.name, inner), draft))
        yield from filter(request.keeps_the_syntax, [suggestion])


def _pair(name: Name, value: Any, writer: Writer) -> str:
    return writer.pair(name, value)


def key_candidates(request: CompletionRequest) -> Iterable[CompletionWord]:
    holder, path = request.context.described.holder, request.token.path
    if isinstance(holder, TableShape):
        keys = sorted(holder.keys.values(), key=lambda key: (not key.required, not key.by_majority))
        return [
            CompletionWord(key.name, "key", "required" if key.required else "optional", described_key_card(key))
            for key in keys
        ]
    if not isinstance(holder, MapOf):
        return []
    words = list(names.candidates_for(request, holder.keys)) if holder.keys else []
    if request.token.role == "header" and holder.keys and holder.keys.symbol:
        words += names.defined(request, holder.keys.symbol)
    family = request.entry("family")
    if family and (holder is PIPELINES or path[-2] == "from"):
        own = _ops_of(request, with_roles=holder is PIPELINES)
        return [CompletionWord(op, "word", "op", markup.doc("An op of this family.")) for op in own] or words
    if path[-2] == "steps" and (steps := steps_of(request.context.cursor.value_of((*path[:-2], "op")) or "")):
        return [word for word in words if word.name in steps]
    return words


def _ops_of(request: CompletionRequest, with_roles: bool) -> list[str]:
    family = request.entry("family")
    tables = [table for table in family.tables("op") if table.has("op")] if family else []
    # An op fails its check until it has a pipeline, so its unchecked value is read.
    ops = [op for table in tables if isinstance(op := table.table.value["op"].value, str)]
    return ops + [f"linear:{role.value}" for table in tables for role in table.items("roles") if with_roles]


def _present(request: CompletionRequest) -> set[str]:
    context, table = request.context, request.token.path[:-1]
    present = context.cursor.keys_of(table)
    if not table:
        keys = context.document.format.shape.keys
        return present | {key for key in keys if context.document.part_with(key) not in (None, context.part)}
    # Sub-tables have their own headers, outside the block that was scanned, so their keys come from the tree.
    holder = context.tables[-1]
    is_read = holder.names == tuple(step for step in table if isinstance(step, str))
    return present | {key for key, value in holder.node.value.items() if is_read and is_headed(value)}
