"""`make bench [ROOT=DIR]` prints the tables of docs/performance.md, each under its heading."""

import compileall
import sys
import tempfile
from pathlib import Path

from tests.bench import commands, editing, growth, server
from tests.bench.preparing import checkout
from tests.needs import REPOSITORY

SECTIONS = {"Beside tombi": editing, "Planning in the editor": server, "Commands": commands, "Growth": growth}

with tempfile.TemporaryDirectory() as folder:
    root = checkout(Path(folder).resolve() / "checkout", Path(sys.argv[1]) if sys.argv[1:] else None)
    compileall.compile_dir(REPOSITORY / "circuit_ls", quiet=1)  # An installer does this too.
    for heading, module in SECTIONS.items():
        print(f"## {heading}\n\n{module.table(root)}", flush=True)
