"""No text of a user's file steers a terminal or a CI log, and the output is UTF-8 with LF on every platform."""

import io
import json
import re
import subprocess
import sys

import pytest

from circuit_ls.cli.main import main
from tests.cli.running import edit, run
from tests.needs import REPOSITORY, program, writable_copy

ODD = "\x1b[31m\x9b\u202e\r\nFORGED\n::error::forged ##[error]forged"
WRITTEN = json.dumps(ODD)[1:-1]
RULES = "kernels/hopper/common/FUSIONS.toml"
RECIPE, DEVICE, RULE = (name + ODD for name in ("example/dense-8b-speculative", "h100-sxm", "argmax"))
ONE = ("--checkpoint", RECIPE, "--hardware", DEVICE)


@pytest.fixture(scope="module")
def odd_names(tmp_path_factory):
    root = writable_copy(REPOSITORY / "kernels", tmp_path_factory.mktemp("odd") / "kernels").parent
    for path, key, name in (
        ("kernels/circuits/INSTANCES.toml", "recipe", RECIPE),
        ("kernels/DEVICES.toml", "id", DEVICE),
        (RULES, "id", RULE),
    ):
        edit(root / path, f'{key} = "{name.removesuffix(ODD)}"', f"{key} = {json.dumps(name)}")
    return root


def assert_inert(text):
    assert not re.search(r"(?m)[\x1b\x9b\u202e\r]|^\s*FORGED|^\s*::|##\[", text)


@pytest.mark.parametrize(
    "command",
    [
        ("plan", "--hardware", "nope"),
        ("plan", "--checkpoint", "nope"),
        *(("plan", *ONE, "--format", format) for format in ("plan", "summary", "report", "html")),
        ("estimate", *ONE),
        ("gaps", *ONE),
        ("why", RULE, *ONE),
        ("list", "rules"),
        *(("show", name, "--no-plans") for name in (RECIPE, DEVICE, RULE)),
        ("draft", "rule", "--site", "attn.attend", "--kernel", "a::b", "--hardware", DEVICE),
    ],
    ids=lambda command: " ".join(word.removesuffix(ODD) for word in command if word not in ONE),
)
def test_an_id_stays_text(odd_names, command):
    ran = run(*command, "--root", odd_names)
    assert "FORGED" in ran.out + ran.err
    assert_inert(ran.out + ran.err)


def test_json_keeps_the_id(odd_names):
    ran = run("list", "devices", "--format", "json", "--root", odd_names)
    assert json.loads(ran.out)[0]["name"] == DEVICE
    assert_inert(ran.out)


def test_a_line_of_a_file_is_no_command(example_copy):
    edit(example_copy / RULES, 'id = "argmax"', 'id = "argmax"\nwhen = { a = """\n  ::error::forged\n""" }')
    ran = run("show", "argmax", "--no-plans", "--root", example_copy)
    assert "error::forged" in ran.out
    assert_inert(ran.out)


def test_a_finding_is_one_annotation(example_copy):
    edit(example_copy / "kernels/circuits/INSTANCES.toml", '= "adaptive"', f'= "adaptive{WRITTEN}"')
    annotations = run("check", "--format", "github", "--root", example_copy).out
    assert re.fullmatch(r"(::(error|warning) file=[^\n\r\x1b\x9b\u202e]*\n)+", annotations)
    assert "FORGED" in annotations
    assert_inert(run("plan", "--checkpoint", "example/dense-8b-speculative", "--root", example_copy).err)


def test_a_list_of_errors_keeps_its_lines(example_copy):
    edit(example_copy / RULES, '"once"', '"onse"')
    for command in ("plan", "estimate", "gaps"):
        assert f"an error:\n{RULES}:" in run(command, "--root", example_copy).err


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("line", ["# \x9b\u2028", 'when = { a = """\n::error::forged""" }'])
def test_a_patch_is_exact_in_a_pipe_and_escaped_on_a_terminal(example_copy, monkeypatch, line):
    edit(example_copy / RULES, 'id = "argmax"', f'id = "argmax"\n{line}')
    command, before = (
        ["rename", "rule:argmax", "argmax_", "--root", str(example_copy), "--diff"],
        (example_copy / RULES).read_bytes(),
    )
    patch = run(*command).out
    assert bool(re.fullmatch(r"(?s)::stop-commands::(\w+)\n.*\n::\1::\n", patch)) == ("::error" in line)
    monkeypatch.setattr(sys, "stdout", Terminal())
    main(command)
    assert '+id = "argmax_"' in sys.stdout.getvalue()
    assert_inert(sys.stdout.getvalue())
    subprocess.run([program("git"), "apply"], input=patch.encode(), cwd=example_copy, check=True)
    assert (example_copy / RULES).read_bytes() == before.replace(b'id = "argmax"', b'id = "argmax_"')


def test_redirected_output_is_utf8_with_lf_where_the_platform_has_other_defaults(monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\r\n"))
    assert main(["plan", "--root", str(REPOSITORY), "--format", "html"]) == 0
    assert main(["plan", "--root", str(REPOSITORY), "--hardware", "é→"]) == 2
    sys.stderr.flush()
    page, said = sys.stdout.buffer.getvalue(), sys.stderr.buffer.getvalue()
    assert ("é→".encode() in said, b"\r" in page + said) == (True, False)
    assert page == run("plan", "--root", REPOSITORY, "--format", "html").out.encode()
