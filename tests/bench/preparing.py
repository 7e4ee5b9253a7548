"""This module makes the checkout that the benchmarks run on."""

import subprocess
import sys

from tests.bench.measuring import say
from tests.history import committed
from tests.needs import SHARED, newest_copy, writable_copy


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
