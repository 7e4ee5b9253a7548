"""`make bench [ROOT=DIR]`: prints the tables of docs/performance.md."""

import sys
import tempfile
from pathlib import Path

from tests import needs
from tests.bench import cold, editing, growth, plans

source = Path(sys.argv[1]) if sys.argv[1:] else needs.CORPUS if needs.CORPUS.is_dir() else needs.REPOSITORY
for benchmark in (editing, cold, growth, plans):
    with tempfile.TemporaryDirectory() as folder:
        print(benchmark.table(needs.project_copy(source, Path(folder).resolve())), flush=True)
