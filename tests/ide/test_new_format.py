"""A new kind of file gets every editor feature from its description alone."""

import pytest

from circuit_ls.formats import catalog
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.file_checks import findings_of
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import UINT, ListOf, Text
from circuit_ls.ide import file_links, index, manual
from circuit_ls.ide.completion.completion import suggestions_at
from circuit_ls.ide.cursor_context import context_at
from circuit_ls.ide.fixes.fixes import fixes_for
from circuit_ls.ide.hovers.hover import hover_at
from circuit_ls.ide.navigation import definitions_at, references_at
from circuit_ls.ide.outline import outline_of, symbols_in
from circuit_ls.ide.rename import rename
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from tests.checking import FUSIONS, pristine
from tests.ide.marks import CURSOR, changed

PATH = "kernels/BENCHES.toml"
BENCH = TableShape(
    "a benchmark",
    [
        Key("title", Text(names="bench", defines=True), "Its name."),
        Key("rule", Text(names="rule"), "The rule that it times."),
        Key("repeats", UINT, "How often it runs.", example=5),
        optional("after", Text(names="bench"), "The benchmark that warms it up."),
    ],
)
BENCHES = Format(PATH, TableShape("BENCHES.toml", [Key("bench", ListOf(BENCH), "A benchmark.")]), {"bench": dict})
TEXT = """[[bench]]
title = "cold"
rule = "norm"
repeats = 3

[[bench]]
title = "warm"
rule = "embed"
repeats = 9
after = "cold"
"""


@pytest.fixture(autouse=True)
def _listed(monkeypatch):
    """As a line in the catalog would."""
    formats = (*catalog.FORMATS, BENCHES)
    for module in (catalog, file_links, index, manual):
        monkeypatch.setattr(module, "FORMATS", formats)


def at(marked, old=None):
    text = TEXT.replace(marked.replace(CURSOR, "") if old is None else old, marked, 1)
    project = Project(MemoryFiles({PATH: text.replace(CURSOR, "")}, pristine().files))
    return context_at(project, PATH, text.index(CURSOR))


def test_hover():
    assert "How often it runs." in hover_at(at("rep‸eats")).markdown
    assert "`repeats`: 3" in hover_at(at('after = "co‸ld"')).markdown
    assert "**Rule** `norm`" in hover_at(at('"no‸rm"')).markdown


def test_completion():
    assert [each.label for each in suggestions_at(at('after = "‸cold"'))] == ["cold", "warm"]
    assert "query" in [each.label for each in suggestions_at(at('"‸norm"'))]
    [entry] = [each.text for each in suggestions_at(at("repeats = 3\n‸")) if each.label == "[[bench]]"]
    assert entry == '[[bench]]\ntitle = "new_bench"\nrule = "TODO"\nrepeats = 5'


def test_outline_and_navigation():
    context = at('after = "co‸ld"')
    assert [each.name for each in outline_of(context.project, PATH)] == ["cold", "warm"]
    assert ("warm", "bench") in [each[:2] for each in symbols_in(context.project, "warm")]
    assert [each.start for each in definitions_at(context)] == [TEXT.index("cold")]
    assert [each.start for each in references_at(context)] == [TEXT.index("cold"), TEXT.rindex("cold")]
    assert [each.path for each in definitions_at(at('"no‸rm"'))] == [FUSIONS]


def test_rename_reaches_it_and_starts_from_it():
    context = at('title = "co‸ld"')
    assert changed(context.project, rename(context, "first")) == {PATH: TEXT.replace("cold", "first")}
    project = context.project
    rule = context_at(project, FUSIONS, project.files.read(FUSIONS).index('id = "norm"') + 7)
    assert changed(project, rename(rule, "rms"))[PATH] == TEXT.replace("norm", "rms")
    assert rename(at('"no‸rm"'), "rms") == rename(rule, "rms")


def test_a_missing_key_is_added():
    context = at("‸", "repeats = 3\n")
    [(fix, _)] = fixes_for(context.project, findings_of(context.document))
    assert changed(context.project, fix.changes) == {PATH: TEXT.replace("= 3", "= 5")}


def test_the_keys_page():
    assert "| `repeats` | yes | an integer from 0 | How often it runs. |" in manual.keys_page()
