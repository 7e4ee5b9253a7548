"""This module implements `circuit-ls example`, which copies the example project to a new folder."""

import argparse
import shlex
from pathlib import Path

from circuit_ls.errors import UserError
from circuit_ls.formats.layout import TRACES_FOLDER
from circuit_ls.project.files import DiskFiles, walk
from circuit_ls.project.roots import example_root
from circuit_ls.project.writing import FileChange, write_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder that is new or empty")


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists and is not an empty folder; name a new one")
    source = example_root()
    paths = [path for top in ("kernels", TRACES_FOLDER) for path in walk(DiskFiles(source), top)]
    write_files(FileChange(str(folder / path), folder / path, None, (source / path).read_bytes()) for path in paths)
    print(f"Wrote {len(paths)} files. Try: cd {shlex.quote(str(folder))} && circuit-ls check && circuit-ls plan")
    return 0
