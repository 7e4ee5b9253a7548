"""This module measures the CPU time of commands, each in a new process."""

import re
from functools import partial

from tests.bench.measuring import BUSY_RULE, OURS, cpu_seconds, demoted, largest, markdown, medians, rewritten, say


def table(root):
    def row(case, *arguments):
        say(case)
        [taken] = medians(partial(cpu_seconds, [*OURS, *arguments]))
        return [case, f"{taken:.2f} s"]

    fusions = largest(root, "FUSIONS.toml")
    ids = re.findall(r'(?m)^id = "(.*)"', fusions.read_text("utf-8"))
    rows = [
        row("`check`", "check", root),
        row("`check --plans`", "check", "--plans", root),
        row("`refs` of a rule", "refs", BUSY_RULE if BUSY_RULE in ids else ids[0], "--root", root),
        row("`plan`", "plan", "--root", root),
        row("`estimate`, every device at 4 concurrencies", "estimate", "--concurrency", "1,8,32,128", "--root", root),
        row("`diff`, nothing changed", "diff", "--root", root),
    ]
    with rewritten(fusions, demoted):
        rows.append(row("`diff` after the priority edit", "diff", "--root", root))
    return markdown(["command", "CPU time"], rows)
