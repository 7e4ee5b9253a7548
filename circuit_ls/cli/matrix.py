"""This module implements `circuit-ls plan --matrix`, which writes every model's report on every device."""

import argparse
from collections.abc import Collection, Mapping
from pathlib import Path

from circuit_ls.background.pool import run_all
from circuit_ls.background.tasks import ReportModel, Subject
from circuit_ls.cli.output import deliver
from circuit_ls.cli.progress import progress
from circuit_ls.cli.root_flag import project_root
from circuit_ls.cli.streams import tell
from circuit_ls.control_characters import on_one_line
from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.schema.wording import counted
from circuit_ls.model.catalog import list_models
from circuit_ls.planner.preflight import require_no_errors
from circuit_ls.project.blocking import registry_errors
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.places import described
from circuit_ls.project.snapshot import Project
from circuit_ls.report.matrix import SUMMARY_NAME, Cell, failures, file_names, summary_markdown

_OUR_MARK = b"Written by `circuit-ls plan"


def run(arguments: argparse.Namespace) -> int:
    """Writes the matrix. With --check, the status says only whether the registries are valid and the files current."""
    folder: Path = arguments.matrix
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--matrix {folder} is not a folder")
    root = project_root(arguments.root)
    project = Project(DiskFiles(root))
    cells = _plan(root, project)
    texts = {name: cell.text for name, cell in zip(file_names(cells), cells, strict=True) if cell.row}
    reports = [cell for cell in cells if cell.row]
    status = _deliver({**texts, SUMMARY_NAME: summary_markdown(cells)}, folder, arguments.check)
    told = [
        *dict.fromkeys(on_one_line(note) for report in reports for note in (*report.missing_settings, *report.notes))
    ]
    told += [f"not planned: {line}" for line in failures(cells)]
    errors = [described(project, error) for error in registry_errors(project)]
    told += [error for error in errors if not any(error in line for line in told)]
    if violating := sum(bool(report.violations) for report in reports):
        told.append(f"tensor-core violations in {counted(violating, 'report')}; {SUMMARY_NAME} lists them")
    for line in told:
        tell(line)
    _name_leftovers(folder, {*file_names(cells)} if errors else texts)
    if not status:
        tell(f"{counted(len(reports), 'report')} and {SUMMARY_NAME} in {folder} are current")
    has_errors = bool(errors) or any(cell.has_unknown_keys for cell in cells)
    is_refused = violating > 0 or any(report.missing_settings for report in reports)
    return status or int(has_errors or (not arguments.check and (is_refused or len(reports) < len(cells))))


def _plan(root: Path, project: Project) -> list[Cell]:
    models = list_models(project)
    with progress("planning models", len(models)) as advance:
        cells = [
            cell for row in run_all([ReportModel(Subject(root), model) for model in models], advance) for cell in row
        ]
    if not any(cell.row for cell in cells):
        require_no_errors(project)  # The summary page of an earlier run is worth more than an empty one.
    if not cells:
        raise RefusedError(f"the project has no {'device' if models else 'model'}, so the matrix is empty")
    return cells


def _deliver(texts: Mapping[str, str], folder: Path, check: bool) -> int:
    """Writes or compares each file, and returns the exit status. One that fails does not stop the others."""
    status = 0
    for name, text in texts.items():
        try:
            status = max(status, deliver(text, folder / name, check))
        except UserError as error:
            tell(str(error))
            status = error.exit_status
            if not folder.is_dir():
                break
    return status


def _name_leftovers(folder: Path, current: Collection[str]) -> None:
    for path in sorted(folder.glob("*--*.md")):
        if path.name not in current and path.is_file() and _OUR_MARK in path.read_bytes():
            tell(f"{path} is no report of this matrix; delete it if it is left from an earlier one")
