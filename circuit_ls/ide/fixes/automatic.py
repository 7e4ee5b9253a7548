"""This module chooses the fixes that cannot change what a file means, and applies them until none is left."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, get_args

from circuit_ls.formats.schema.findings import CODES, Finding, Severity
from circuit_ls.ide.diagnostics import findings_in
from circuit_ls.ide.edits import Changes, changed_texts, keeps_the_syntax, merged
from circuit_ls.ide.fixes.fixes import fixes_for
from circuit_ls.ide.fixes.target import Fix
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit

# One fix can uncover another, so fixing runs in rounds. No real chain of fixes is this long.
_MOST_ROUNDS = 200


class Fixed(NamedTuple):
    project: Project  # This project has the fixes applied.
    texts: Mapping[str, str]  # These are the new texts of the changed files.
    fix_count: int


def fix_all(project: Project, paths: Sequence[str]) -> Fixed:
    """Fixes the findings of these files in memory, and writes nothing."""
    fixed, seen = Fixed(project, {}, 0), set[int]()
    for _ in range(_MOST_ROUNDS):
        current = fixed.project
        findings = [each for path in paths for each in findings_in(current, path)]
        fixes = automatic_fixes(current, fixes_for(current, findings))
        texts = {**fixed.texts, **changed_texts(current, _together(fixes))}
        state = hash(frozenset(texts.items()))
        if not fixes or state in seen:
            break
        seen.add(state)
        fixed = Fixed(
            Project(MemoryFiles(texts, project.seen), current, project.severities), texts, fixed.fix_count + len(fixes)
        )
    return fixed


def automatic_fixes(project: Project, offered: Sequence[tuple[Fix, list[Finding]]]) -> list[Fix]:
    """Returns those of the offered fixes that can be applied together without asking."""
    certain = [(fix, findings) for fix, findings in offered if fix.is_certain and not any(map(_is_lowered, findings))]
    # A finding with two certain fixes still needs the user to choose, so neither is applied.
    counts = Counter(id(each) for _, findings in certain for each in findings)
    fixes = _apart(fix for fix, findings in certain if all(counts[id(each)] == 1 for each in findings))
    return _without_clashes(project, fixes)


def _is_lowered(finding: Finding) -> bool:
    """Returns true if the user has lowered the code's severity, which says that such text may be right as it is."""
    severities = get_args(Severity)
    return severities.index(finding.severity) > severities.index(CODES[finding.code].severity)


def _apart(fixes: Iterable[Fix]) -> list[Fix]:
    """Leaves out each fix that touches an earlier one, so that it waits for the next round."""
    kept, taken = [], dict[str, list[Edit]]()
    for fix in fixes:
        pairs = ((new, old) for path, edits in fix.changes.items() for new in edits for old in taken.get(path, ()))
        if not any(_touch(*pair) for pair in pairs):
            kept.append(fix)
            for path, edits in fix.changes.items():
                taken.setdefault(path, []).extend(edits)
    return kept


def _without_clashes(project: Project, fixes: list[Fix]) -> list[Fix]:
    """Leaves out fixes that add a syntax error together, such as two that give one table the same key.

    All of them go, because to keep one would choose between their values.
    """

    def clash(some: Sequence[Fix]) -> bool:
        changes = _together(some)
        return not all(keeps_the_syntax(project, path, changes[path]) for path in changes if project.document(path))

    while clash(fixes):
        culprit = fixes[bisect_left(range(len(fixes)), True, key=lambda last: clash(fixes[: last + 1]))]
        fixes = [fix for fix in fixes if fix is not culprit and not clash([fix, culprit])]
    return fixes


def _together(fixes: Iterable[Fix]) -> Changes:
    return merged(*(fix.changes for fix in fixes))


def _touch(first: Edit, second: Edit) -> bool:
    are_insertions = first.start == first.end and second.start == second.end
    return first.start <= second.end and second.start <= first.end and not are_insertions
