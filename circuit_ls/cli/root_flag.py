"""This module defines `--root`, and opens the project that it names."""

import argparse
from pathlib import Path

from circuit_ls.cli.streams import tell
from circuit_ls.errors import UserError
from circuit_ls.formats.layout import DEVICES_PATH
from circuit_ls.project.files import DiskFiles
from circuit_ls.project.roots import example_root, find_root, refuse_empty_submodule
from circuit_ls.project.snapshot import Project


def add_root_argument(parser: argparse.ArgumentParser) -> None:
    text = f"the project (default: the nearest folder up with {DEVICES_PATH})"
    parser.add_argument("--root", type=Path, metavar="DIR", help=text)


def project_root(root: Path | None, or_example: bool = True) -> Path:
    if root is not None and not root.is_dir():
        raise UserError(f"--root {root} is not a folder")
    start = (root or Path.cwd()).resolve()
    if found := find_root(start):
        return found
    refuse_empty_submodule(start)
    missing = f"there is no {DEVICES_PATH} in or above {root or 'this folder'}"
    if root is not None or not or_example:
        raise UserError(missing)
    tell(f"{missing}, so the built-in example is used")
    return example_root()


def open_project(root: Path | None) -> Project:
    return Project(DiskFiles(project_root(root)))
