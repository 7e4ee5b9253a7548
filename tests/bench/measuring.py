"""What the benchmarks share."""

import re
import resource
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.needs import REPOSITORY

OURS = [sys.executable, "-m", "circuit_ls"]
ROUNDS = 3
# A fusion that most of the engine's plans use, so that its edit reaches them all.
BUSY_RULE = "residual_add_post_norm"


def say(doing):
    print(f"{doing}...", file=sys.stderr, flush=True)


def medians(*measures):
    """Returns the median of each measure. They take turns, since a shared machine's speed drifts."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def cpu_seconds(command):
    """Of the process and of the workers that it waits for."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([str(each) for each in command], cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode in (0, 1) and done.stdout, done.stderr
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


@contextmanager
def rewritten(file, rewrite):
    text = file.read_text("utf-8")
    file.write_text(rewrite(text), "utf-8")
    try:
        yield
    finally:
        file.write_text(text, "utf-8")


def priority_span(text):
    """Of the busy rule's priority, or else of the first rule's."""
    return re.compile(r"(?m)^priority = (\d+)").search(text, text.find(f'id = "{BUSY_RULE}"')).span(1)


def demoted(text):
    start, end = priority_span(text)
    return f"{text[:start]}1{text[end:]}"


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
