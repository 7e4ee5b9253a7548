"""`list`, `show`, `refs` and `rename`, on the example project."""

import json
import re

import pytest

from tests.cli.running import edit, run

RULES = "kernels/hopper/common/FUSIONS.toml"
AUDIT = "kernels/circuits/ROUTING-AUDIT.md"
IDLE_RULE = """
[[rule]]  # never chosen
id = "idle"
pattern = [{ op = "embed" }]
kernels = [{ module = "idle", func = "wait" }]
repeat = "once"
emitter = "idle"
rows = [1, 1]
modes = ["decode"]
numerics = "reference"
priority = -5
cite = "none"
"""


@pytest.fixture
def root(example_copy, monkeypatch):
    monkeypatch.chdir(example_copy)
    with (example_copy / RULES).open("a") as rules:
        rules.write(IDLE_RULE)
    return example_copy


def data(*arguments):
    ran = run(*arguments, "--format", "json")
    assert ran.status == 0
    return json.loads(ran.out)


def text_at(root, place):
    return (root / place["file"]).read_text().split("\n")[place["line"] - 1][place.get("column", 1) - 1 :]


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("what", ["devices", "rules", "families", "kernels"])
def test_each_line_of_a_list_leads_to_its_name(root, what):
    rows = data("list", what)
    assert len(rows) == len(run("list", what).out.splitlines()) > 1
    assert all(row["name"].rpartition("::")[2] in text_at(root, row) for row in rows)


def test_models_are_recipes_and_checkpoints(root):
    precisions = {row["name"]: row["precision"] for row in data("list", "models")}
    assert (precisions["example/dense-8b-speculative"], precisions["example/dense-8b"]) == ("recipe", "declared")


def test_unused_is_what_no_plan_chooses(root):
    unused, every = ({row["name"] for row in data("list", "rules", *flags)} for flags in (["--unused"], []))
    assert "idle" in unused and len(unused) < len(every) / 2
    assert "idle::wait" in [row["name"] for row in data("list", "kernels", "--unused")]
    assert run("list", "devices", "--unused").status == 2


def test_show_gives_the_text_the_hover_and_the_lens(root):
    shown = data("show", "idle")
    assert (shown["kind"], shown["text"], text_at(root, shown)) == ("rule", IDLE_RULE.strip(), 'idle"')
    assert shown["hover"].startswith("Rule idle · rows 1 · decode") and "no plan uses it" in shown["lens"]
    assert data("show", "idle", "--no-plans")["lens"] is None


def test_a_shared_name_needs_its_kind(root):
    device = data("list", "devices")[0]["name"]
    edit(root / RULES, '"idle"', f'"{device}"')
    refused = run("refs", device)
    assert refused.status == 2 and f"`rule:{device}` or `device:{device}`" in refused.err
    assert [place["file"] for place in data("refs", f"rule:{device}")] == [RULES]


@pytest.mark.parametrize(("name", "advice"), [("idel", "did you mean `idle`"), ("rul:idle", "did you mean `rule`")])
def test_an_unknown_name_gets_a_suggestion(root, name, advice):
    refused = run("show", name)
    assert refused.status == 2 and advice in refused.err


def test_refs_start_with_the_definition(root):
    listed = data("list", "kernels")[0]
    first, *uses = data("refs", listed["name"])
    assert (first["file"], first["line"]) == (listed["file"], listed["line"]) and RULES in [use["file"] for use in uses]


def test_rename_reaches_the_companion_files_and_keeps_every_other_byte(root):
    (root / AUDIT).write_bytes("\ufeff| Rule | Numerics |\r\n|-|-|\r\n| `idle` | reference | idle |".encode())
    pairs = root / "kernels/circuits/CRITICAL_PAIRS.toml"
    pairs.write_text('[[pair]]\nrules = ["idle", "other"] # idle\nwhy = "idle"\n')
    before = files(root)
    assert '+id = "busy"' in run("rename", "idle", "busy", "--diff").out and files(root) == before
    assert run("rename", "idle", "busy").status == 0
    named = re.compile(rb'(?<=id = ")idle|(?<=`)idle|(?<=\[")idle')
    assert files(root) == {path: named.sub(b"busy", text) for path, text in before.items()} != before


def test_a_refused_rename_writes_nothing(root):
    before = files(root)
    assert run("rename", "idle", "a b#c").status == 2
    (root / AUDIT).write_bytes(b"\xff")
    assert "cannot be read" in run("rename", "idle", "busy").err
    assert files(root) == {**before, root / AUDIT: b"\xff"}


def test_a_kernel_in_the_wrong_module_gets_the_right_one(root):
    kernel = data("list", "kernels")[0]["name"]
    assert f"did you mean `{kernel}`" in run("refs", "somewhere_else::" + kernel.partition("::")[2]).err


@pytest.mark.parametrize(("what", "word", "meaning"), [("ops", "rms_norm", "mean square"), ("roles", "q", "query")])
def test_the_words_are_listed_with_their_meanings_without_a_project(tmp_path, monkeypatch, what, word, meaning):
    monkeypatch.chdir(tmp_path)
    status, out, err = run("list", what, "--format", "json")
    meanings = {each["name"]: each["meaning"] for each in json.loads(out)}
    assert (status, err, meaning in meanings[word].lower()) == (0, "", True)
    assert dict(line.split(None, 1) for line in run("list", what).out.splitlines()) == meanings
    assert run("list", what, "--unused").status == 2
