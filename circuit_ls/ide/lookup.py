"""This module finds entries by name, for commands, which have no cursor to point with."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.formats.layout import class_of
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, quote
from circuit_ls.ide.classes import defining_class
from circuit_ls.ide.cursor_context import CursorContext, Mention
from circuit_ls.ide.described import kinds_in, typed_root
from circuit_ls.ide.edits import Changes
from circuit_ls.ide.index import all_documents, described_paths, mentions_in, mentions_of
from circuit_ls.ide.navigation import references_at
from circuit_ls.ide.rename import rename
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import last_end
from circuit_ls.syntax.nodes import Table
from circuit_ls.syntax.scalars import line_end

# A name without a kind prefers these kinds, because many nodes and edges share a name with a rule.
_MAIN_KINDS = ("rule", "route", "family", "device", "recipe", "kernel")


class Named(NamedTuple):
    kind: SymbolKind
    name: str
    mentions: list[Mention]  # Definitions come first, starting with those of the class that introduces the name.


def look_up(project: Project, asked: str) -> Named:
    """Returns the thing that is called `NAME` or `KIND:NAME`, or raises an error if there is not exactly one."""
    documents = all_documents(project)
    names: dict[SymbolKind, dict[str, None]] = {kind: {} for kind in _MAIN_KINDS}
    for symbol in (symbol for document in documents for part in document.parts for symbol in part.checked.symbols):
        names.setdefault(symbol.kind, {})[symbol.name] = None
    prefix, colon, rest = asked.partition(":")
    has_kind = bool(colon) and not rest.startswith(":") and not any(asked in each for each in names.values())
    if has_kind and prefix not in names:
        raise UserError(f"there is no kind {quote(prefix)}{did_you_mean(closest(prefix, names), _kinds(names))}")
    name, kinds = (rest, [prefix]) if has_kind else (asked, list(names))
    kinds_with_it = [kind for kind in kinds if name in names[kind]]
    kinds_with_it = [kind for kind in kinds_with_it if kind in _MAIN_KINDS] or kinds_with_it
    if not kinds_with_it:
        raise _not_found(project, name, kinds if has_kind else _MAIN_KINDS, names)
    if len(kinds_with_it) > 1:
        choices = listed(f"{kind}:{name}" for kind in kinds_with_it)
        raise UserError(f"{quote(name)} is ambiguous; write {choices}")
    kind = kinds_with_it[0]
    home = defining_class(project, kind, name)
    found = mentions_in(documents, kind, name)
    return Named(
        kind, name, sorted(found, key=lambda each: (not each.symbol.defines, class_of(each.part.path) != home))
    )


def _kinds(names: dict[SymbolKind, dict[str, None]]) -> str:
    return f"expected {listed(names, most=7)}"


def _not_found(
    project: Project, name: str, kinds: Sequence[SymbolKind], names: dict[SymbolKind, dict[str, None]]
) -> UserError:
    known = [each for kind in kinds for each in names[kind]]
    by_function = [each for each in known if each.endswith("::" + name.rpartition("::")[2])]
    reason = f"no {' or '.join(filter(None, (', '.join(kinds[:-1]), kinds[-1])))} is called {quote(name)}"
    for path in described_paths(project):
        document = project.document(path)
        if document is None or (document.has_errors and not kinds_in(document.format).isdisjoint(kinds)):
            return UserError(f"{reason}, unless an error in {path} hides it; run `circuit-ls check`")
    meant = next(iter(by_function), None) or closest(name, known)
    return UserError(reason + did_you_mean(meant, "`circuit-ls list` shows the names"))


def context_of(project: Project, mention: Mention) -> CursorContext:
    """Returns the context that a cursor on the mention would have."""
    document = project.document(mention.part.path)
    assert document
    context = CursorContext(project, document, mention.part.place(mention.symbol.spelling[-1]).start)
    context.mention = mention
    return context


def _distinct(project: Project, named: Named) -> Iterator[CursorContext]:
    """Returns a context for each thing with the name, since two overlays may each have a rule with that id."""
    covered: set[Place] = set()
    for mention in named.mentions:
        if mention.place not in covered:
            context = context_of(project, mention)
            covered.update(each.place for each in mentions_of(project, context.document, mention))
            yield context


def references_to(project: Project, named: Named) -> list[Place]:
    """Returns every mention of the name, with the definitions first."""
    definitions = [each.place for each in named.mentions if each.is_definition]
    found = (place for context in _distinct(project, named) for place in references_at(context))
    return list(dict.fromkeys([*definitions, *found]))


def rename_everywhere(project: Project, named: Named, new_name: str) -> Changes:
    changes: Changes = {}
    for context in _distinct(project, named):
        for path, edits in rename(context, new_name.removeprefix(f"{named.kind}:")).items():
            changes[path] = sorted({*changes.get(path, ()), *edits})
    return changes


def entry_text(project: Project, mention: Mention) -> str:
    """Returns the text of the table that has this id, with its sub-tables. For any other name it is the line."""
    (part, symbol), document = mention, context_of(project, mention).document
    text, start, end = part.entry.text, symbol.token.start, symbol.token.end
    way = typed_root(part.checked, document.format).down_to(start)
    if own := next((each.node for each in way if isinstance(each.node, Table) and each.definition is symbol), None):
        start, end = min(own.start, start), last_end(own)
    return text[text.rfind("\n", 0, start) + 1 : line_end(text, end)].removeprefix("\ufeff").replace("\r\n", "\n")
