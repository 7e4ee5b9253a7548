"""This module gives the findings that a user sees, the same in the editor and in `check`, and lists their codes."""

from collections.abc import Iterable, Mapping
from operator import attrgetter

from circuit_ls.formats.catalog import REGISTRIES, format_of
from circuit_ls.formats.circuits.files import CIRCUIT_FORMATS
from circuit_ls.formats.config import leveled
from circuit_ls.formats.layout import CONFIG_PATH
from circuit_ls.formats.schema.codes import TOO_MANY_FINDINGS
from circuit_ls.formats.schema.findings import CODES, Code, Finding, Place, finding
from circuit_ls.limits import MAX_FINDINGS_PER_FILE
from circuit_ls.project.findings import file_findings, import_checks
from circuit_ls.project.snapshot import Project

_SEVERITY_ORDER = ("error", "warning", "info", "hint")


def is_registry(path: str) -> bool:
    return path.rpartition("/")[2] in REGISTRIES


def all_findings(project: Project, path: str, errors_only: bool = False, quick: bool = False) -> list[Finding]:
    """Returns `file_findings`, including those of the checks that build models, which `project` cannot import."""
    if format_of(path) in CIRCUIT_FORMATS:
        import circuit_ls.model.checks  # noqa: F401 (It registers its checks, and is too slow to import for a registry.)
    return file_findings(project, path, errors_only, quick)


def findings_in(project: Project, path: str, planned: Iterable[Finding] = (), quick: bool = False) -> list[Finding]:
    """Returns a file's findings, with the `planned` ones, in text order and at the severities that the user set."""
    if path == CONFIG_PATH:
        all_codes()
    shown = leveled((*all_findings(project, path, quick=quick), *planned), project.levels)
    if len(shown) > MAX_FINDINGS_PER_FILE:
        message = f"this file has more findings than the limit; the first {MAX_FINDINGS_PER_FILE} are shown"
        shown.sort(key=lambda each: (_SEVERITY_ORDER.index(each.severity), each.place))
        notice = finding(TOO_MANY_FINDINGS, Place(path, 0, 0), message)
        shown[MAX_FINDINGS_PER_FILE:] = leveled([notice], project.levels)
    return sorted(shown, key=attrgetter("place"))


def all_codes() -> Mapping[str, Code]:
    import circuit_ls.ide.plans.codes
    import circuit_ls.model.checks  # noqa: F401

    import_checks()
    return CODES
