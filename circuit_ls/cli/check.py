"""This module implements `circuit-ls check`, which prints the findings of files and folders."""

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from circuit_ls.cli.findings_output import WRITERS, Shown, shown
from circuit_ls.cli.root_flag import add_root_argument, project_root
from circuit_ls.cli.streams import tell
from circuit_ls.errors import UserError
from circuit_ls.formats.catalog import REGISTRIES
from circuit_ls.formats.layout import DEVICES_PATH
from circuit_ls.formats.schema.codes import CHECK_CRASHED, UNREADABLE_FILE
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.formats.schema.wording import counted
from circuit_ls.ide.diagnostics import findings_in
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.findings import checked_paths, is_checked
from circuit_ls.project.roots import find_root, named_path, refuse_empty_submodule, roots_below
from circuit_ls.project.snapshot import Project

_SEARCH_DEPTH = 5
_FAILING = {"error": ("error",), "warning": ("error", "warning")}
_NOT_CHECKED = (UNREADABLE_FILE.name, CHECK_CRASHED.name)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="a file, or a folder in or above kernels/ (default: here)")
    add_root_argument(parser)
    add("--format", choices=list(WRITERS), default="text", help="how to print the findings (default: text)")
    add("--plans", action="store_true", help="also plan every model on every device, and report what that shows")
    add("--fix", action="store_true", help="apply the fixes that cannot change meaning, and report what remains")
    add("--diff", action="store_true", help="with --fix: print the changes, and write nothing")
    add("--base", metavar="REV", help="report only findings that this git revision lacks; `REV...` is the merge base")
    add("--fail-on", choices=list(_FAILING), default="error", help="the least severity that fails (default: error)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.diff and not (arguments.fix and arguments.format == "text"):
        raise UserError("--diff prints the changes of --fix as a patch, so it needs --fix and takes no --format")
    selection = _Selection()
    if arguments.root is not None:
        root = project_root(arguments.root)
        for path in arguments.paths or [root]:
            selection.add(path if os.path.lexists(path) else root / path)
    else:
        for path in arguments.paths or [find_root(Path.cwd()) or Path.cwd()]:
            selection.add(path)
    if arguments.fix:
        _fix(selection, arguments.diff)
    findings = [each for root in selection.paths for each in _shown(selection, root, arguments)]
    scope = f"in {counted(sum(map(len, selection.paths.values())), 'file')}"
    with redirect_stdout(sys.stderr if arguments.diff else sys.stdout):
        WRITERS[arguments.format](findings, scope if arguments.base is None else f"{scope} since {arguments.base}")
    if any(each.severity == "error" and each.code in _NOT_CHECKED for each in findings):
        return 2
    return int(any(each.severity in _FAILING[arguments.fail_on] for each in findings))


class _Selection:
    """This class collects the files to check, by project. A registry outside any project has its folder as root."""

    def __init__(self) -> None:
        self.projects: dict[Path, Project] = {}
        self.paths: dict[Path, dict[str, None]] = {}

    def add(self, given: Path) -> None:
        if not os.path.lexists(given):
            raise UserError(f"{given}: there is no such file or folder")
        if os.path.isdir(given):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
            self._add_folder(Path(os.path.realpath(given)), given)
            return
        file = named_path(given)
        root = find_root(file.parent) or file.parent
        path = file.relative_to(root).as_posix()
        if not is_checked(path):
            tell(f"{given} is not a file that circuit-ls checks, and is passed over")
        elif not self._project(root).exists(path):
            raise UserError(f"{given} is not a regular file")
        else:
            self.paths.setdefault(root, {})[path] = None

    def _add_folder(self, folder: Path, given: Path) -> None:
        above = find_root(folder)
        roots = [above] if above and folder.is_relative_to(above / "kernels") else roots_below(folder, _SEARCH_DEPTH)
        files = [root / path for root in roots for path in checked_paths(self._project(root))]
        found = [file for file in files if file.is_relative_to(folder)] or [
            file for name in REGISTRIES if os.path.lexists(file := folder / name)
        ]
        if not (found or roots):
            refuse_empty_submodule(folder)
            raise UserError(f"{given} holds no registry: there is no {DEVICES_PATH} in it or below it")
        for file in found:
            root = next((root for root in roots if file.is_relative_to(root)), above or folder)
            self._project(root)
            self.paths.setdefault(root, {})[file.relative_to(root).as_posix()] = None

    def _project(self, root: Path) -> Project:
        if root not in self.projects:
            self.projects[root] = Project(DiskFiles(root))
        return self.projects[root]


def _fix(selection: _Selection, only_print: bool) -> None:
    from circuit_ls.cli.fix import apply_fixes

    for root, paths in selection.paths.items():
        fixed = apply_fixes(selection.projects[root], root, list(paths), only_print)
        if not only_print:
            selection.projects[root] = fixed


def _shown(selection: _Selection, root: Path, arguments: argparse.Namespace) -> list[Shown]:
    project, paths = selection.projects[root], list(selection.paths[root])
    if arguments.base is None:
        return _in_format(project, root, _findings(project, paths, arguments.plans), arguments.format)
    from circuit_ls.ide.baseline import new_findings
    from circuit_ls.project.git import GitFiles, WorkingTree

    with GitFiles(root, arguments.base) as base_files, WorkingTree(root, paths) as files:
        project = Project(files, project)
        found = _findings(project, paths, arguments.plans)
        base = Project(base_files, project.branch())
        # A finding may have moved here from a file that has since been deleted.
        base_paths = [path for path in checked_paths(base) if not project.exists(path)] + paths
        new = new_findings(project, found, base, _findings(base, base_paths, arguments.plans, lambda _: None))
        # A file that could not be checked may hide new findings, whatever the base was like.
        unchecked = [each for each in found if each.code in _NOT_CHECKED and each not in new]
        return _in_format(project, root, [*new, *unchecked], arguments.format)


def _in_format(project: Project, root: Path, findings: list[Finding], format_: str) -> list[Shown]:
    if format_ == "json" and findings:
        from circuit_ls.cli.fix import fixes_as_json

        return list(shown(project, root, findings, fixes=fixes_as_json(project, root, findings)))
    return list(shown(project, root, findings, _repository_of(root) if format_ == "github" else None))


def _findings(
    project: Project, paths: list[str], with_plans: bool, remark: Callable[[str], None] = tell
) -> list[Finding]:
    planned: list[Finding] = []
    if with_plans and project.exists(DEVICES_PATH):
        from circuit_ls.cli.plan_findings import plan_findings

        planned = plan_findings(project, remark)
    return [
        each
        for path in paths
        for each in findings_in(project, path, (one for one in planned if one.place.path == path))
    ]


def _repository_of(root: Path) -> Path | None:
    return next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)
