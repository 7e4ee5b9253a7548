"""This module finds a project's root, which is the folder that holds `kernels/`."""

import os
from contextlib import suppress
from pathlib import Path

import circuit_ls
from circuit_ls.errors import UserError
from circuit_ls.formats.layout import DEVICES_PATH
from circuit_ls.project.files import NEVER_WALKED

INITIALISE_SUBMODULES = "run `git submodule update --init --recursive`"


def find_root(start: Path) -> Path | None:
    """Returns the nearest folder at or above `start` that has `kernels/DEVICES.toml`."""
    return next((folder for folder in (start, *start.parents) if os.path.lexists(folder / DEVICES_PATH)), None)


def refuse_empty_submodule(start: Path) -> None:
    """Raises an error that says so if no project is found only because `kernels/` has not been checked out."""
    for folder in (start, *start.parents):
        with suppress(OSError):
            if os.path.lexists(folder / ".gitmodules") and not any((folder / "kernels").iterdir()):
                raise UserError(f"{folder / 'kernels'} is a submodule that is not initialised; {INITIALISE_SUBMODULES}")


def named_path(file: Path) -> Path:
    """Returns a file's real path. A link with a different name is kept, since the engine knows the file by it."""
    real = Path(os.path.realpath(file))
    return real if real.name == file.name else Path(os.path.realpath(file.parent)) / file.name


def roots_below(folder: Path, depth: int) -> list[Path]:
    """Returns the projects at most `depth` folders down, skipping hidden folders, build output and links."""
    if os.path.lexists(folder / DEVICES_PATH):
        return [folder]
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if depth and entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    wanted = sorted(name for name in names if not name.startswith(".") and name not in NEVER_WALKED)
    return [root for name in wanted for root in roots_below(folder / name, depth - 1)]


def example_root() -> Path:
    """Returns the built-in example's root, which is inside the package when installed and beside it in a clone."""
    package = Path(circuit_ls.__file__).parent
    shipped = package / "example"
    return shipped if (shipped / DEVICES_PATH).exists() else package.parent
