"""This module keeps a renamed kernel in the same builds, as CUDA sources and `[expected_absent]` decide by name."""

from collections.abc import Iterable, Iterator

from circuit_ls.formats.records import Guard, Kernel
from circuit_ls.formats.schema.checking import span_of
from circuit_ls.formats.schema.wording import quote
from circuit_ls.ide.edits import Changes
from circuit_ls.ide.renaming import RenameError
from circuit_ls.project.files import UnreadableFileError
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import Module, class_modules, has_sources
from circuit_ls.project.sources.kernels import planned_presence
from circuit_ls.syntax.editing import Edit, add_pairs, drop_key, replaced_token
from circuit_ls.syntax.lines import LineIndex
from circuit_ls.syntax.nodes import Table
from circuit_ls.syntax.parser import parse
from circuit_ls.syntax.writing import TOML

_ABSENT = "expected_absent"


def refuse_another_build(project: Project, classes: Iterable[str], old: Kernel, new: Kernel) -> None:
    """Refuses a rename unless the sources that define the old name define the new one in the same way.

    If no source has the old name, the rename follows one that was made in the sources, and nothing is refused.
    """
    targets = (
        [each for name in classes for each in class_modules(project, name) if each] if has_sources(project) else []
    )
    pairs = dict.fromkeys((modules.get(old.module), modules.get(new.module)) for modules in targets)
    try:
        found = [
            (_built(project, first, old), _built(project, second, new), first or second) for first, second in pairs
        ]
    except UnreadableFileError as error:
        raise RenameError(f"{quote(old)} may be defined in a file that cannot be read: {error}") from None
    if any(before for before, _, _ in found):
        for before, after, module in found:
            if module and before != after:
                raise RenameError(
                    f"{module.path} does not define {quote(old)} and {quote(new)} alike, so plans would have other "
                    "kernels; rename it in the CUDA sources first, and then here"
                )


def _built(project: Project, module: Module | None, kernel: Kernel) -> tuple[Guard | None] | None:
    """Returns None if the module lacks the kernel, and else the guard that it is built under, in a tuple."""
    presence = planned_presence(project, module.path, kernel.func) if module else None
    return None if presence is None else (presence.guard(project.guards),)


def expected_absent_changes(project: Project, classes: Iterable[str], old: Kernel, new: Kernel) -> Changes:
    """Returns the edits that keep the kernel absent from the models that declare it so."""
    changes: Changes = {}
    for path in _model_manifests(project, classes):
        text = project.answer(path)
        if isinstance(text, UnreadableFileError):
            raise RenameError(f"{quote(old)} may be named in a file that cannot be read: {text}")
        if not (text and _ABSENT in text and (old.func in text or new.func in text)):
            continue
        (root, errors), lines = parse(text), LineIndex(text)
        if errors:
            place = f"{path}:{lines.line_of(errors[0].start) + 1}"
            raise RenameError(f"fix the error at {place} first: it may hide a mention of {quote(old)}")
        absent = _table(root, _ABSENT)
        source, target = (_table(absent, each.module) for each in (old, new))
        if target and new.func in target.value:
            raise RenameError(f"{quote(new)} is taken: `[{_ABSENT}]` of {path} declares it absent")
        if absent and source and old.func in source.value:
            edits = _moved(text, absent, old, new, path)
            changes[path] = [edit._replace(text=edit.text.replace("\n", lines.newline)) for edit in edits]
    return changes


def _model_manifests(project: Project, classes: Iterable[str]) -> Iterator[str]:
    for name in classes:
        yield from (f"kernels/{name}/{model}/MODEL.toml" for model in project.listing(f"kernels/{name}").folders)


def _table(holder: Table | None, key: str) -> Table | None:
    node = holder.value.get(key) if holder else None
    return node if isinstance(node, Table) else None


def _moved(text: str, absent: Table, old: Kernel, new: Kernel, path: str) -> list[Edit]:
    source, target = absent.value[old.module], _table(absent, new.module)
    assert isinstance(source, Table)
    if source is target or (target is None and len(source.value) == 1):
        halves = zip((absent, source), old, new, strict=True)
        tokens = ((token, name) for table, was, name in halves if was != name for token in table.mentions(was))
        return [replaced_token(text, span_of(token), name, is_key=True) for token, name in tokens]
    if any(each and each.style != "header" for each in (source, target)):
        raise RenameError(f"to move {quote(old)} to another module, {path} needs an `[{_ABSENT}.<module>]` for each")
    entry = {new.func: source.value[old.func].plain()}
    cuts = (
        drop_key(text, source, old.func, False) if len(source.value) > 1 else drop_key(text, absent, old.module, False)
    )
    if target:
        return [*cuts, *add_pairs(text, target, entry, (), False)]
    return [*cuts, Edit(len(text), len(text), f"\n{TOML.section((_ABSENT, new.module), entry)}\n")]
