"""This module renames through links: a file with several paths may belong to several classes, which must all follow."""

from collections.abc import Callable, Iterator

from circuit_ls.formats.schema.symbols import Symbol
from circuit_ls.ide.cursor_context import CursorContext, Mention
from circuit_ls.ide.edits import Changes, merged
from circuit_ls.ide.index import all_documents, mentions_in
from circuit_ls.ide.lookup import context_of
from circuit_ls.ide.rename import rename, whole_name
from circuit_ls.project.snapshot import Project


def rename_through_links(context: CursorContext, new_name: str, file_of: Callable[[str], str]) -> Changes:
    """Renames a name, and whatever it means under the other paths of its file. `file_of` follows a path's links."""
    project, changes, name = context.project, rename(context, new_name), whole_name(context, new_name)
    assert context.mention
    while other := next(_changed_unseen(project, context.mention.symbol, changes, file_of), None):
        both = merged(changes, rename(context_of(project, other), name))
        changes = {path: sorted(set(edits)) for path, edits in both.items()}
    return changes


def _changed_unseen(
    project: Project, symbol: Symbol, changes: Changes, file_of: Callable[[str], str]
) -> Iterator[Mention]:
    """Yields the mentions that the changes reach only through another path of their file."""
    edited = {(file_of(path), edit.start) for path, edits in changes.items() for edit in edits}
    others = (each for each in all_documents(project) if each.path not in changes)
    for part, each in mentions_in(others, symbol.kind, symbol.name):
        if any((file_of(part.path), part.place(span).start) in edited for span in each.spelling):
            yield Mention(part, each)
