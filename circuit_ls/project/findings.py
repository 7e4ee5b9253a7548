"""This module gathers the findings of a file: its own, and those that come from reading other files."""

import importlib
import pkgutil
from collections.abc import Sequence
from functools import cache, partial

from circuit_ls.formats.build_codes import BUILD_CODES
from circuit_ls.formats.catalog import FORMATS, TEXT_PATHS, format_of
from circuit_ls.formats.manifests import MANIFESTS
from circuit_ls.formats.schema.codes import UNREADABLE_FILE
from circuit_ls.formats.schema.file_checks import findings_of, guarded
from circuit_ls.formats.schema.findings import Finding, Place, finding
from circuit_ls.project import checks
from circuit_ls.project.files import UnreadableFileError
from circuit_ls.project.memo import memoized
from circuit_ls.project.newer import as_newer
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import has_sources
from circuit_ls.project.sources.manifests import manifest_paths


def is_checked(path: str) -> bool:
    return path in TEXT_PATHS or format_of(path) is not None


@memoized
def checked_paths(project: Project) -> tuple[str, ...]:
    """Returns the files of a project that can have findings, with the registries first."""
    described = (path for format_ in FORMATS if format_ not in MANIFESTS for path in project.paths_of(format_))
    paths = (*project.registry_paths, *described, *manifest_paths(project), *filter(project.exists, TEXT_PATHS))
    return tuple(dict.fromkeys(paths))


def file_findings(project: Project, path: str, errors_only: bool = False, quick: bool = False) -> list[Finding]:
    """Returns a file's findings, before the user's severities are applied.

    `errors_only` skips the checks that cannot give an error, and `quick` skips the slow ones.
    """
    found = [*own_findings(project, path)]
    for check in _checks_of(path):
        if (check.gives_errors or not errors_only) and not (quick and check.is_slow):
            found += _found_by(project, check, path)
    if any(each.code in BUILD_CODES for each in found) and has_sources(project):
        return [each._replace(severity="error") if each.code in BUILD_CODES else each for each in found]
    return found


@memoized
def own_findings(project: Project, path: str) -> tuple[Finding, ...]:
    """Returns the findings that need no other file, after allowing for the keys and words of a newer engine."""
    if isinstance(error := project.unreadable(path), UnreadableFileError):
        return (finding(UNREADABLE_FILE, Place(path, 0, 0), error.reason),)
    document = project.document(path)
    if document is None:
        return ()
    return guarded(lambda: (as_newer(project, each) or each for each in findings_of(document)), path)


@memoized
def _found_by(project: Project, check: checks.Check, path: str) -> tuple[Finding, ...]:
    return guarded(partial(check.run, project, path), path)


def _checks_of(path: str) -> Sequence[checks.Check]:
    """Returns a file's checks. A registry has none if it is where the engine would not look for it."""
    format_ = format_of(path)
    import_checks()
    return checks.CHECKS.get(format_ if format_ and format_.claims(path) else path, ())


@cache
def import_checks() -> None:
    """Registers the checks of `project.checks`, and with them their codes."""
    for module in pkgutil.iter_modules(checks.__path__, f"{checks.__name__}."):
        importlib.import_module(module.name)
