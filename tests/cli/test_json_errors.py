"""A command that was asked for JSON prints one JSON value, whether or not it fails."""

import json

import pytest

from circuit_ls.cli.main import main
from tests.cli.running import edit, run

COMMANDS = [
    ["check"],
    ["plan"],
    ["estimate"],
    ["diff"],
    ["list", "rules"],
    ["show", "argmax"],
    ["refs", "argmax"],
    ["why", "argmax"],
    ["gaps"],
    ["draft", "rule", "--site", "attn.attend", "--kernel", "a::b"],
    ["draft", "recipe", "--checkpoint", "example/dense-70b-fp8"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_an_error_is_given_on_both_streams(command, tmp_path):
    status, out, err = run(*command, "--format", "json", "--root", tmp_path)
    assert (status, err) == (2, f"circuit-ls: {json.loads(out)['error']['message']}\n")
    assert run(*command, "--root", tmp_path) == (status, "", err)


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_a_project_with_errors_gives_its_data_or_an_error(command, example_copy):
    edit(example_copy / "kernels/hopper/common/FUSIONS.toml", 'repeat = "once"', 'repeat = "onse"')
    edit(example_copy / "kernels/circuits/INSTANCES.toml", "[[instance]]", "[[instance]")
    assert isinstance(json.loads(run(*command, "--format", "json", "--root", example_copy).out), dict | list)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        *(([*command, "--nope", "--format", "json"], "--nope") for command in COMMANDS),
        (["plan", "--rows", "x", "--format=json"], "--rows"),
        (["show", "--form", "json"], "NAME"),
        (["draft", "--format", "json"], "rule"),
        (["nope", "--format", "json"], "nope"),
    ],
)
def test_a_bad_flag(flags, words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(flags)
    out, err = capsys.readouterr()
    message = json.loads(out)["error"]["message"]
    assert words in message and message in err


@pytest.mark.parametrize("flags", [["--format"], ["--format", "json", "--format", "text", "--nope"]])
def test_no_json_is_printed_unless_it_was_asked_for(flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["check", *flags])
    assert capsys.readouterr().out == ""
