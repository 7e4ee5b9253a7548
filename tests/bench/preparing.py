"""The checkout that the benchmarks run on, and the release that they compare with."""

import shutil
import subprocess
import sys
import venv

from tests.bench.measuring import say
from tests.history import committed
from tests.needs import REPOSITORY, SHARED, newest_copy, writable_copy

RELEASE = "a67a2b9"


def checkout(root, source):
    """A git repository at `root`: a copy of `source`, or else the engine's newest checkout at its full size."""
    tool = SHARED / "tools" / "full_checkout.py"
    if source is None and not tool.is_file():
        sys.exit(f"{tool} is missing; name a checkout of the engine with ROOT=DIR")
    say("making the checkout")
    if source is None:
        subprocess.run(
            [sys.executable, tool, newest_copy(root.with_name("newest")), root], check=True, stdout=subprocess.DEVNULL
        )
    else:
        for name in ("kernels", "crates", "docs"):
            if (source / name).is_dir():
                writable_copy(source / name, root / name)
    (root / ".gitignore").write_text("/target/\n")
    (root / "tombi.toml").write_text("[schema]\nenabled = false\n")
    return committed(root)


def installed_release():
    """Its command. It is installed once, from this repository's history, into an environment of its own."""
    folder = REPOSITORY / ".tools" / f"release-{RELEASE}"
    python, source = folder / "bin" / "python", folder / "source.tar"
    if not (folder / "bin" / "circuit-ls").exists():
        say(f"installing the release {RELEASE}")
        shutil.rmtree(folder, ignore_errors=True)
        venv.create(folder, with_pip=True)
        if subprocess.run(["git", "archive", "--output", source, RELEASE], cwd=REPOSITORY).returncode:
            sys.exit(f"the release {RELEASE} is not in this clone; in a shallow one, run `git fetch --unshallow`")
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", source], check=True)
    # Isolated, or it would import this repository's package from the working folder or PYTHONPATH.
    return [str(python), "-I", "-m", "circuit_ls"]
