"""What the benchmarks share."""

import re
import statistics
import subprocess
import sys
import time

from tests.needs import REPOSITORY

CIRCUIT_LS = [sys.executable, "-m", "circuit_ls"]


def milliseconds(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1e3


def cold_ms(command, runs=5):
    def once():
        done = subprocess.run([str(each) for each in command], cwd=REPOSITORY, capture_output=True)
        assert done.returncode in (0, 1), done.stderr

    return statistics.median(milliseconds(once) for _ in range(runs))


def peak_mb(status):
    """From the text of a process's status file in /proc."""
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def largest(root, name):
    return max(root.glob(f"kernels/**/{name}"), key=lambda file: file.stat().st_size)


def multiplied(text, times):
    """With each rule or family so many times, under new ids. The copies of a family get kernels of their own."""
    entries = [
        each for each in re.split(r"(?m)^(?=\[\[?\w+\]\]?$)", text) if each.startswith(("[[rule]]", "[[family]]"))
    ]
    for copy in range(1, times):
        for entry in entries:
            entry = re.sub(r'(?m)^id = "', f'id = "x{copy}_', entry)
            if entry.startswith("[[family]]"):
                entry = re.sub(r'"(?=\w+::\w+")', f'"x{copy}_', entry)
                entry = re.sub(
                    r"(?m)^emitters = .*", lambda line, n=copy: re.sub(r'"(?=\w)', f'"x{n}_', line[0]), entry
                )
            text += f"\n{entry}"
    return text


def markdown(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
