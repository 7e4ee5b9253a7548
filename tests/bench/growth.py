"""Time and memory at ten times the rules, the families and the layers."""

import json
import subprocess
import sys

from tests.bench.measuring import cold_ms, largest, markdown, multiplied, peak_mb
from tests.needs import REPOSITORY

_WITH_STATUS = """
import sys
from circuit_ls.cli.main import main
status = main()
print(open("/proc/self/status").read(), file=sys.stderr)
sys.exit(status)
"""


def table(root):
    source = min(root.glob("**/config.json"), key=lambda file: file.stat().st_size)
    config = root / "model" / "config.json"
    config.parent.mkdir()
    config.write_text(source.read_text())
    check, plan = ["check", root], ["plan", "--root", root, "--checkpoint", config]
    cases = [
        ("rules", largest(root, "FUSIONS.toml"), lambda text: multiplied(text, 10), [check, plan]),
        ("families", largest(root, "KERNEL_FAMILIES.toml"), lambda text: multiplied(text, 10), [check, plan]),
        ("layers", config, _ten_times_the_layers, [plan]),
    ]
    rows = []
    for what, file, grow, commands in cases:
        text = file.read_text("utf-8")
        for command in commands:
            before = _cost(command)
            file.write_text(grow(text), "utf-8")
            after = _cost(command)
            file.write_text(text, "utf-8")
            rows.append(
                [what, f"`{command[0]}`", *(f"{old:.0f} to {new:.0f}" for old, new in zip(before, after, strict=True))]
            )
    return markdown(["ten times the", "command", "ms", "peak MB"], rows)


def _ten_times_the_layers(text):
    config = json.loads(text)
    return json.dumps(config | {"num_hidden_layers": config["num_hidden_layers"] * 10})


def _cost(command):
    command = [sys.executable, "-c", _WITH_STATUS, *map(str, command)]
    status = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True).stderr
    return cold_ms(command, runs=3), peak_mb(status)
