"""This module collects the quick fixes for a file's findings."""

from collections.abc import Iterator, Sequence

from circuit_ls.formats.schema.codes import MISSING_HEADER, MISSING_KEY, TODO_LEFT, TOML_SYNTAX, WRONG_TYPE
from circuit_ls.formats.schema.findings import (
    CODES,
    AddExemption,
    AddHeader,
    AddKeys,
    DropItem,
    DropKey,
    Finding,
    ListKernel,
    Place,
    Remedy,
    Replace,
    Rewrite,
    SetKey,
    SetValue,
    SwapRange,
)
from circuit_ls.formats.schema.shapes import TableShape
from circuit_ls.ide.edits import keeps_the_syntax
from circuit_ls.ide.fixes import missing, other_files, tokens
from circuit_ls.ide.fixes.target import Fix, FixTarget
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit, is_headed

# These codes may underline a key that is not itself wrong, so removing the key is not offered.
_NOT_OF_THE_KEY = (TOML_SYNTAX.name, MISSING_KEY.name, MISSING_HEADER.name)


def fixes_for(project: Project, findings: Sequence[Finding]) -> list[tuple[Fix, list[Finding]]]:
    """Returns each fix with the findings that it resolves. One fix adds all the keys that a table lacks."""
    offered: dict[tuple[str, str], tuple[Fix, list[Finding]]] = {}
    by_place: dict[Place, list[Finding]] = {}
    for finding in findings:
        by_place.setdefault(finding.place, []).append(finding)
    for finding in findings:
        for fix in _fixes_of(project, finding, by_place[finding.place]):
            key = (fix.title, repr(fix.changes))
            if key in offered or _keeps_the_syntax(project, finding, fix):
                offered.setdefault(key, (fix, []))[1].append(finding)
    return list(offered.values())


def _fixes_of(project: Project, finding: Finding, beside: Sequence[Finding]) -> Iterator[Fix]:
    for title, (path, start, end), text, is_certain in (each for each in finding.remedies if isinstance(each, Rewrite)):
        yield Fix(title, {path: [Edit(start, end, text)]}, is_certain, is_certain)
    if document := project.document(finding.place.path):
        target = FixTarget(project, document, finding.place.start)
        yield from tokens.bare_word(target) if finding.code == TOML_SYNTAX.name else ()
        yield from tokens.retype(target) if finding.code == WRONG_TYPE.name else ()
        for remedy in _remedies(target, finding):
            yield from _fixes(target, finding, remedy, beside)


def _remedies(target: FixTarget, finding: Finding) -> Sequence[Remedy]:
    """Returns the finding's remedies, plus the removal of an optional key that is wrong or holds only a `TODO`."""
    is_wrong = finding.code not in _NOT_OF_THE_KEY and CODES[finding.code].severity == "error"
    typed = target.keyed_at(target.inside) if is_wrong else None
    if finding.code == TODO_LEFT.name:
        typed = next((each for each in target.values_at(target.inside) if each.holder), None)
    if typed is None or is_headed(typed.node) or any(isinstance(remedy, DropKey) for remedy in finding.remedies):
        return finding.remedies
    holder = typed.described.holder
    is_needed = isinstance(holder, TableShape) and typed.name in holder.required
    return finding.remedies if is_needed else (*finding.remedies, DropKey(typed.name))


def _fixes(target: FixTarget, finding: Finding, remedy: Remedy, beside: Sequence[Finding]) -> Iterator[Fix]:
    match remedy:
        case Replace():
            return tokens.replace_token(target, remedy)
        case SwapRange():
            return tokens.swap_range(target, remedy)
        case DropKey():
            return tokens.drop(target, remedy)
        case AddKeys():
            asked = (other for each in beside for other in each.remedies if isinstance(other, AddKeys))
            return missing.add_keys(
                target, finding.place, remedy, list(dict.fromkeys(name for each in asked for name in each.names))
            )
        case ListKernel():
            return other_files.list_kernel(target, remedy)
        case AddExemption():
            return other_files.add_exemption(target, remedy)
        case SetValue():
            return tokens.set_value(target, remedy)
        case SetKey():
            return missing.set_key(target, remedy)
        case DropItem():
            return tokens.remove_item(target, remedy)
        case AddHeader():
            return missing.add_header(target, remedy)
        case Rewrite():
            return iter(())


def _keeps_the_syntax(project: Project, finding: Finding, fix: Fix) -> bool:
    """Returns true if the fix adds no syntax error, as it would if a corrected key were already defined.

    A fix in another file only adds text, so that file is parsed again only if it already has syntax errors.
    """
    for path, edits in fix.changes.items():
        document = project.document(path)
        is_in_doubt = document and (path == finding.place.path or not document.is_well_formed)
        if not edits or (is_in_doubt and not keeps_the_syntax(project, path, edits)):
            return False
    return True
