"""This module applies and lists fixes for `circuit-ls check`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from circuit_ls.cli.findings_output import Where, locator
from circuit_ls.cli.streams import tell
from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.formats.schema.wording import counted
from circuit_ls.ide.fixes.automatic import automatic_fixes, fix_all
from circuit_ls.ide.fixes.fixes import fixes_for
from circuit_ls.ide.fixes.target import Fix
from circuit_ls.project.snapshot import Project


def apply_fixes(project: Project, root: Path, paths: Sequence[str], diff: bool) -> Project:
    """Applies the automatic fixes, and returns the fixed project. With `diff` they are printed, not written."""
    from circuit_ls.cli.writing import write_texts

    fixed = fix_all(project, paths)
    write_texts(project, root, fixed.texts, diff)
    if not fixed.fix_count:
        tell("no finding has a fix that is safe to apply unasked")
    else:
        fixes = "1 fix" if fixed.fix_count == 1 else f"{fixed.fix_count} fixes"
        tell(f"{'would apply' if diff else 'applied'} {fixes} in {counted(len(fixed.texts), 'file')}")
    return fixed.project


def fixes_as_json(project: Project, root: Path, findings: Sequence[Finding]) -> list[list[dict[str, object]]]:
    """Returns the JSON `fixes` of each finding, in the order of the findings."""
    by_finding: dict[int, list[dict[str, object]]] = {id(finding): [] for finding in findings}
    locate, offered = locator(project, root), fixes_for(project, findings)
    automatic = set(map(id, automatic_fixes(project, offered)))
    for fix, fixed_findings in offered:
        for finding in fixed_findings:
            by_finding[id(finding)].append(_as_json(fix, id(fix) in automatic, locate))
    return [by_finding[id(finding)] for finding in findings]


def _as_json(fix: Fix, is_automatic: bool, locate: Callable[[Place], tuple[Where, str]]) -> dict[str, object]:
    edits = [
        locate(Place(path, start, end))[0]._asdict() | {"text": text}
        for path, own in fix.changes.items()
        for start, end, text in own
    ]
    return {"title": fix.title, "automatic": is_automatic, "edits": edits}
