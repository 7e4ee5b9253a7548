"""Runs atheris on each target: `make fuzz`, or `python -m tests.fuzz [SECONDS_EACH] [TARGET...]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["circuit_ls"]):
    from tests.fuzz.targets import TARGETS


def fuzz(name, seconds):
    check, seeds = TARGETS[name]
    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(seeds):
            Path(folder, str(number)).write_text(seed, "utf-8")
        options = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=2048", "-verbosity=0", "-print_final_stats=1"]
        atheris.Setup([name, folder, *options], lambda data: check(data.decode(errors="replace")))
        atheris.Fuzz()


seconds, names = sys.argv[1] if sys.argv[1:] else "180", sys.argv[2:] or list(TARGETS)
if len(names) == 1:
    print(f"fuzzing {names[0]}", flush=True)
    fuzz(names[0], seconds)
# libFuzzer ends the process that it runs in.
sys.exit(max(subprocess.run([sys.executable, "-m", "tests.fuzz", seconds, name]).returncode for name in names))
