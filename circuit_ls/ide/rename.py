"""This module renames a symbol in every file that names it, or in none if that could change a plan."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.layout import AUDIT_PATH, class_of
from circuit_ls.formats.records import Kernel
from circuit_ls.formats.schema.document import Document, Format, Part
from circuit_ls.formats.schema.symbols import Symbol, SymbolKind, kind_info
from circuit_ls.formats.schema.wording import quote
from circuit_ls.ide import markup
from circuit_ls.ide.classes import class_for, classes_sharing
from circuit_ls.ide.cursor_context import CursorContext, Mention
from circuit_ls.ide.described import kinds_in
from circuit_ls.ide.diagnostics import all_findings
from circuit_ls.ide.edits import Changes, changed_texts, merged, with_changes
from circuit_ls.ide.file_links import FileLinks
from circuit_ls.ide.index import audit_mentions, described_paths, mentions_in, mentions_of, scope_of
from circuit_ls.ide.overrides import layers
from circuit_ls.ide.renaming import RenameError
from circuit_ls.ide.renaming.circuits import CIRCUIT_KINDS, refuse_another_model
from circuit_ls.ide.renaming.kernels import expected_absent_changes, refuse_another_build
from circuit_ls.ide.renaming.rule_order import refuse_another_order
from circuit_ls.project.files import UnreadableFileError
from circuit_ls.project.findings import checked_paths
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit, apply
from circuit_ls.syntax.nodes import Span
from circuit_ls.syntax.recovery import STRING_OR_COMMENT

_NAME = re.compile(r"\w[\w./+-]*")
_KERNEL = re.compile(r"\w[\w.-]*::\w+")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_AFTER_A_KEY = re.compile(r"[ \t]*[=.\]]")
_STRING_OR_COMMENT = re.compile(STRING_OR_COMMENT)
# Errors with these codes can keep a value from being read as a name.
_HIDING_CODES = ("toml-syntax", "unknown-key", "missing-key", "missing-header", "wrong-type", "bad-kernel-id")


def renamed_at(context: CursorContext) -> tuple[Span, str]:
    """Returns the span under the cursor that a rename would change, and the whole name."""
    part, symbol = _subject(context)
    return Span(*part.place(_half_at(context, symbol) or symbol.spelling[-1])[1:]), symbol.name


def rename(context: CursorContext, new_name: str) -> Changes:
    project, mention = context.project, _subject(context)
    kind, old = mention.symbol[:2]
    name = whole_name(context, new_name)
    if name == old:
        return {}
    if kind != "kernel" and not _NAME.fullmatch(name):
        raise RenameError(
            f"{quote(name)} cannot be a name: use letters, digits and `_`, then also `.`, `-`, `+` or `/`"
        )
    scope, mentions = scope_of(project, context.document, kind, old), mentions_of(project, context.document, mention)
    is_near = _nearness(project, scope, mention, mentions)
    _refuse_unreadable_files(project, mention.symbol)
    _refuse_hidden_mentions(context, scope, mention.symbol, mentions)
    if taken := next(filter(is_near, _namesakes(project, scope, kind, name)), None):
        place, noun = markup.where(project, taken.place).text, kind_info(taken.symbol.kind).noun
        raise RenameError(f"{quote(name)} is taken: it names {_with_article(noun)} at {place}")
    changes: Changes = {}
    for part, each in mentions:
        for span, text in _replacements(part, each, name):
            changes.setdefault(part.path, []).append(Edit(*part.entry.in_file(*span), text))
    _refuse_a_changed_meaning(project, changes, mention.symbol, name)
    if kind == "rule":
        refuse_another_order(project, mentions, old, name)
    elif kind in CIRCUIT_KINDS and mentions:
        refuse_another_model(project, mentions, name)
    elif kind == "kernel" and (class_name := class_for(project, context.document.path, kind, old)):
        classes = sorted(classes_sharing(project, class_name, kind, old))
        before, after = Kernel.parse(old), Kernel.parse(name)
        refuse_another_build(project, classes, before, after)
        changes = merged(changes, expected_absent_changes(project, classes, before, after))
    _refuse_new_errors(project, changes)
    for path, start, end in audit_mentions(project, context.document, kind, old):
        changes.setdefault(path, []).append(Edit(start, end, name))
    return changes


def whole_name(context: CursorContext, new_name: str) -> str:
    """Returns the name that a rename gives. For a kernel, the user may type just one half of it."""
    symbol = _subject(context).symbol
    return _whole_kernel(context, symbol, new_name) if symbol.kind == "kernel" else new_name


def _subject(context: CursorContext) -> Mention:
    if context.mention is None:
        raise RenameError("this cannot be renamed: it is not a name that a file defines")
    info = kind_info(context.mention.symbol.kind)
    if not info.can_rename:
        raise RenameError(f"{_with_article(info.noun)} cannot be renamed: its name is also outside these files")
    return context.mention


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _half_at(context: CursorContext, symbol: Symbol) -> Span | None:
    return next((span for span in symbol.spelling if span.start - 1 <= context.inside <= span.end), None)


def _whole_kernel(context: CursorContext, symbol: Symbol, new_name: str) -> str:
    """Returns the new `module::func`. A bare name replaces the function, or the module if the cursor is on that."""
    old, new = Kernel.parse(symbol.name), Kernel.parse(new_name)
    if ":" not in new_name:
        is_module = len(symbol.spelling) > 1 and _half_at(context, symbol) == symbol.spelling[0]
        new = Kernel(new_name, old.func) if is_module else Kernel(old.module, new_name)
    if not _KERNEL.fullmatch(str(new)):
        raise RenameError(f"{quote(new_name)} is not a kernel; write it as `module::func`")
    return str(new)


def _replacements(part: Part, symbol: Symbol, name: str) -> Iterator[tuple[Span, str]]:
    if len(symbol.spelling) > 1:
        halves = zip(symbol.spelling, Kernel.parse(symbol.name), Kernel.parse(name), strict=True)
        yield from ((span, new) for span, old, new in halves if old != new)
        return
    span = symbol.spelling[0]
    is_bare_key = span == symbol.token and _AFTER_A_KEY.match(part.entry.text, span.end)
    if is_bare_key and not _BARE_KEY.fullmatch(name):
        raise RenameError(f"this name is a key, so {quote(name)} may have only letters, digits, `_` and `-`")
    yield span, name


def _nearness(
    project: Project, scope: Sequence[Document], own: Mention, mentions: Sequence[Mention]
) -> Callable[[Mention], bool]:
    """Returns a test of whether another name in the same files would collide with the renamed one."""
    reach = kind_info(own.symbol.kind).scope
    if reach == "linked":
        links = FileLinks(project, scope)
        near = links.near(map(links.unit_of, mentions))
        return lambda other: links.unit_of(other) in near and not links.is_of_every_model(other)
    items = [each.symbol.item for each in mentions]
    return lambda other: reach != "item" or other.symbol.item in items


def _namesakes(project: Project, scope: Sequence[Document], kind: SymbolKind, name: str) -> list[Mention]:
    if kind_info(kind).scope == "overlay":
        scope = [*scope, *(base for each in scope for base in layers(project, each.path, kind))]
    kinds = ("rule", "route") if kind in ("rule", "route") else (kind,)
    found = (each for other in kinds for each in mentions_in(scope, other, name))
    return sorted(found, key=lambda each: not each.symbol.defines)


def _refuse_a_changed_meaning(project: Project, changes: Changes, symbol: Symbol, name: str) -> None:
    """Refuses a name that would not be read as one inside a longer text: a dim cannot be called `2` or `a-b`."""
    for path, text in changed_texts(project, changes).items():
        before = project.document(path)
        assert before
        after = Document(path, text, before.format, before)
        counts = [
            sum(each.name in (symbol.name, name) for each in _of_kind(file, symbol.kind)) for file in (before, after)
        ]
        if counts[0] != counts[1]:
            noun = kind_info(symbol.kind).noun
            raise RenameError(f"{quote(name)} cannot be a name: {path} would not read it as {_with_article(noun)}")


def _refuse_new_errors(project: Project, changes: Changes) -> None:
    """Refuses a rename that adds an error, as it would by missing a mention that is written with escapes."""
    renamed = with_changes(project, changes)
    for path in checked_paths(project):
        before, after = (
            [each for each in all_findings(version, path, errors_only=True) if each.severity == "error"]
            for version in (project, renamed)
        )
        added = Counter(each.code for each in after) - Counter(each.code for each in before)
        if error := next((each for each in after if each.code in added), None):
            place = markup.where(renamed, error.place).text
            raise RenameError(f"the rename would give an error at {place}: {error.message}")


def _of_kind(document: Document, kind: SymbolKind) -> Iterator[Symbol]:
    return (each.symbol for each in mentions_in([document], kind))


def _refuse_unreadable_files(project: Project, symbol: Symbol) -> None:
    if kind_info(symbol.kind).scope in ("item", "file"):
        return
    if symbol.kind == "rule" and isinstance(audit := project.answer(AUDIT_PATH), UnreadableFileError):
        raise RenameError(f"{quote(symbol.name)} may be named in a file that cannot be read: {audit}")
    for path in described_paths(project):
        error, format_ = project.unreadable(path), format_of(path)
        if error and format_ and _may_name(path, format_, symbol.kind):
            raise RenameError(f"{quote(symbol.name)} may be named in a file that cannot be read: {error}")


def _may_name(path: str, format_: Format, kind: SymbolKind) -> bool:
    """Returns true if the file could name this kind. A class's files name some kinds that no key's type declares."""
    return kind in kinds_in(format_) or (class_of(path) is not None and kind_info(kind).scope in ("class", "overlay"))


def _refuse_hidden_mentions(
    context: CursorContext, scope: Sequence[Document], symbol: Symbol, mentions: Sequence[Mention]
) -> None:
    word = Kernel.parse(symbol.name).func if symbol.kind == "kernel" else symbol.name
    pattern = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])")
    documents = (each for each in scope if each is context.document or _may_name(each.path, each.format, symbol.kind))
    reach = kind_info(symbol.kind).scope
    # A family's checks read these names only while the family has no error.
    is_read_by_a_check = symbol.kind in ("param", "reduction", "bundle")
    for part in [context.part] if reach == "item" else (part for each in documents for part in each.parts):
        findings = [
            found
            for found in part.checked.findings
            if found.code in _HIDING_CODES or (is_read_by_a_check and found.severity == "error")
        ]
        is_unread = part is context.part and all(each.symbol != symbol for each in mentions)
        if findings and (is_unread or pattern.search(_besides(part, symbol))):
            place = markup.where(context.project, part.place(findings[0].place)).text
            raise RenameError(f"fix the error at {place} first: it may hide a mention of {quote(symbol.name)}")


def _besides(part: Part, symbol: Symbol) -> str:
    """Returns the entry's text without its comments, and without the names of this kind that were recognised."""
    read = {span for each in part.checked.symbols if each.kind == symbol.kind for span in each.spelling}
    text = apply(part.entry.text, (Edit(*span) for span in read))
    return _STRING_OR_COMMENT.sub(lambda token: "" if token[0].startswith("#") else token[0], text)
