"""Finds a project's root: the folder that holds `kernels/`."""

from pathlib import Path

import circuit_ls
from circuit_ls.project.layout import DEVICES_PATH


def find_root(start: Path) -> Path | None:
    """The nearest folder at or above `start` that has `kernels/DEVICES.toml`."""
    for folder in (start, *start.parents):
        try:
            (folder / DEVICES_PATH).lstat()
        except (OSError, ValueError):
            continue
        return folder
    return None


def example_root() -> Path:
    """The built-in example: inside the package when installed, beside it in a clone."""
    package = Path(circuit_ls.__file__).parent
    shipped = package / "example"
    return shipped if (shipped / DEVICES_PATH).exists() else package.parent
