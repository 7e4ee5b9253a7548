"""This package has the checks that read several files. All its modules are imported, so a check needs no listing."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from circuit_ls.formats.schema.document import Document, Format
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.project.snapshot import Project

DocumentCheck = TypeVar("DocumentCheck", bound=Callable[[Project, Document], Iterable[Finding]])
TextCheck = TypeVar("TextCheck", bound=Callable[[Project], Iterable[Finding]])


class Check(NamedTuple):
    run: Callable[[Project, str], Iterable[Finding]]
    gives_errors: bool = False
    is_slow: bool = False


# The key is a format, or the path of a file that is not TOML.
CHECKS: dict[Format | str, list[Check]] = defaultdict(list)


def check(
    *formats: Format, gives_errors: bool = False, is_slow: bool = False
) -> Callable[[DocumentCheck], DocumentCheck]:
    """Registers a check that reports in the files of these formats. Its result is memoized for each file.

    Planning waits only for the checks that can give an error, so they must say so. The editor's first findings of a
    file do not wait for a check that `is_slow` when nothing is memoized yet.
    """

    def register(function: DocumentCheck) -> DocumentCheck:
        def run(project: Project, path: str) -> Iterable[Finding]:
            document = project.document(path)
            return function(project, document) if document else ()

        for format_ in formats:
            CHECKS[format_].append(Check(run, gives_errors, is_slow))
        return function

    return register


def text_check(path: str) -> Callable[[TextCheck], TextCheck]:
    """Registers a check, as `check` does, for one of the catalog's `TEXT_PATHS`."""

    def register(function: TextCheck) -> TextCheck:
        CHECKS[path].append(Check(lambda project, _: function(project)))
        return function

    return register
