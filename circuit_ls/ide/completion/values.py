"""This module suggests values."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from circuit_ls.formats.families.params import PARAM_NAME
from circuit_ls.formats.families.pipelines import PIPELINES
from circuit_ls.formats.fusions.launches import KERNEL, LAUNCH
from circuit_ls.formats.records import Kernel
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.types import BOOL, ListOf, MapOf, RangeType
from circuit_ls.formats.terms import SETTING, VERSION
from circuit_ls.ide import markup
from circuit_ls.ide.completion import names
from circuit_ls.ide.completion.request import Completion, CompletionRequest, CompletionWord
from circuit_ls.ide.described import describe, table_type, typed_root, word_type
from circuit_ls.ide.owners import written
from circuit_ls.model.checkpoint.locate import checkpoint_folders
from circuit_ls.project.checks.settings import stated_settings
from circuit_ls.report.document import CodeSpan
from circuit_ls.syntax.writing import TOML, Writer

# These keys, like those that have an example, are completed from the values that they have elsewhere.
_REUSED_KEYS = ("binding", "checkpoint")


def value_suggestions(request: CompletionRequest) -> Iterator[Completion]:
    token, type_ = request.token, request.context.described.type
    # Items that a list already has are left out, except in `in` and `out`, where they may repeat.
    is_set = isinstance(token.path[-1], int) and token.path[-2] not in ("in", "out")
    present = request.context.cursor.items_of(token.path[:-1]) if is_set else []
    strings = [each for each in string_candidates(request) if each.name not in present]
    if token.quote:
        yield from map(request.in_quotes, strings)
        return
    if request.separator is None:
        return
    is_list = isinstance(type_.narrowed("array"), ListOf)
    yield from (request.plain(each, [each.name] if is_list else each.name) for each in strings)
    yield from _unquoted(request, is_list)


def string_candidates(request: CompletionRequest) -> Iterator[CompletionWord]:
    context, path = request.context, request.token.path
    type_, holder, key = context.described
    word = word_type(type_)
    keys = holder.keys if isinstance(holder, MapOf) else None
    yield from names.candidates_for(request, word)
    if holder in (KERNEL, LAUNCH) and path[-1] in KERNEL.keys:
        yield from _halves(request)
    elif keys and keys.symbol == "setting":
        for value in stated_settings(context.project).get(str(path[-1]), ()):
            yield CompletionWord(
                value, "word", "setting", markup.text("A policy sets ", CodeSpan(str(path[-1])), " to this.")
            )
    elif keys is PARAM_NAME and "string" in type_.kinds:
        yield from _param_values(request, str(path[-1]))
    elif "setting:" in word.words:
        settings = names.candidates_for(request, SETTING)
        yield from (each._replace(name=f"setting:{each.name}") for each in settings)
    elif word.words and any(describe(context.document, path[:end]).type is PIPELINES for end in range(len(path))):
        yield from (each._replace(name=f"{{{each.name}}}") for each in names.candidates_for(request, PARAM_NAME))
    elif key and key.name == "scratch":
        yield from names.workspaces(request)
    elif key and (key.name in _REUSED_KEYS or isinstance(key.example, str)) and not word.words:
        yield from _used_values(request, key) if not (word.embeds and request.token.text) else ()


def _used_values(request: CompletionRequest, key: Key) -> Iterator[CompletionWord]:
    """Returns the values that the key has elsewhere in the file, for text that has no fixed vocabulary."""
    document, doc = request.context.document, markup.doc(key.doc)
    values = [value for other, value in document.gather(_string_values, document.format) if other is key]
    if request.token.text in values:
        values.remove(request.token.text)
    values += checkpoint_folders(request.context.project) if key.name == "checkpoint" else []
    values += [key.example] if isinstance(key.example, str) else []
    return (CompletionWord(value, "word", key.name, doc) for value in dict.fromkeys(values))


def _string_values(entry: CheckedEntry, format_: Format) -> Iterator[tuple[Key | None, str]]:
    strings = (each for each in typed_root(entry, format_).walk() if each.node.kind == "string")
    return ((each.described.key, each.node.value) for each in strings)


def _halves(request: CompletionRequest) -> Iterable[CompletionWord]:
    """Returns the modules for a `module` key, or the functions of the table's module for a `func` key."""
    kernels = [(Kernel.parse(each.name), each) for each in names.kernels(request)]
    if request.token.path[-1] == "func":
        module = request.context.beside("module")
        fitting = [pair for pair in kernels if pair[0].module == module] or kernels
        return [each._replace(name=kernel.func) for kernel, each in fitting if kernel.func]
    funcs: dict[str, list[CodeSpan]] = {}
    for kernel, _ in kernels:
        funcs.setdefault(kernel.module, []).append(CodeSpan(kernel.func))
    return [
        CompletionWord(
            module,
            "name",
            "module",
            markup.card(markup.labelled("Module", CodeSpan(module)), markup.bullets([each] for each in own)),
        )
        for module, own in funcs.items()
        if module
    ]


def _param_values(request: CompletionRequest, name: str) -> Iterator[CompletionWord]:
    family = request.entry("family")
    if family is None:
        return
    for param in (each for each in family.tables("param") if written(each, "name") == name):
        if param.has("of") or written(param, "kind") == "numerics":
            yield from names.defined(request, "bundle" if param.has("of") else "reduction")
    for values in filter(None, (point.child("values") for point in family.tables("point"))):
        node = values.node(name)
        if node and node.value and not node.start <= request.context.inside <= node.end:
            yield CompletionWord(
                node.value, "word", "at a point", markup.text("A point has this value of ", CodeSpan(name), ".")
            )


def _unquoted(request: CompletionRequest, is_list: bool) -> Iterator[Completion]:
    """Yields the values that are not strings: booleans, the schema version, ranges and whole tables."""
    path, (type_, holder, key) = request.token.path, request.context.described
    table, doc = table_type(type_), markup.doc(key.doc if key else "")
    if type_.narrowed("boolean") is BOOL or type_ is VERSION:
        for value in [1] if type_ is VERSION else [True, False]:
            yield request.plain(CompletionWord(TOML.value(value), "word", key.name if key else "", doc), value)
    elif isinstance(type_, RangeType) and isinstance(path[-1], str):
        yield request.written(CompletionWord("[lo, hi]", "snippet", "range", doc), partial(_write, [1, 1], False))
    elif isinstance(table, TableShape):
        for each in names.kernels(request) if table in (KERNEL, LAUNCH) else ():
            launch = Kernel.parse(each.name)._asdict() | ({"times": "once"} if table is LAUNCH else {})
            yield request.plain(each, [launch] if is_list else launch)
        draft = (
            request.drafter.pipeline(str(path[-1]).partition(" ")[0])
            if holder is PIPELINES
            else request.drafter.table(table)
        )
        candidate = CompletionWord(f"{{ {', '.join(draft)} }}", "snippet", table.noun.replace("`", ""), doc)
        yield from [request.written(candidate, partial(_write, draft, is_list))] if draft else ()


def _write(value: Any, is_list: bool, writer: Writer) -> str:
    return writer.value([value] if is_list else value)
