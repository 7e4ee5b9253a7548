"""What some tests need from outside the checkout. Without it they skip, or fail in CI."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
SHARED = REPOSITORY.parent / "shared"
CORPUS = SHARED / "corpus" / "metrale"
NEWEST = SHARED / "corpus" / "newest"


def missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def program(name):
    return shutil.which(name) or missing(f"the program `{name}`")


def writable_copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder, _, _ in os.walk(target):
        Path(folder).chmod(0o755)
    return target


def newest_copy(target):
    """The engine's newest checkout, which is the corpus with newer files laid over it."""
    writable_copy(CORPUS, target)
    return writable_copy(NEWEST / "checkout", target)


def project_copy(root, target):
    """The folders of a project that circuit-ls reads."""
    for name in ("kernels", "crates"):
        if (root / name).is_dir():
            writable_copy(root / name, target / name)
    return target
