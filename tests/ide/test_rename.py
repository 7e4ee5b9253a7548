import tomllib

import pytest

from circuit_ls.formats.layout import MEASUREMENTS_PATH
from circuit_ls.ide.cursor_context import context_at
from circuit_ls.ide.rename import RenameError, rename, renamed_at
from tests.checking import (
    CHILD_FUSIONS,
    DEVICES,
    FAMILIES,
    FUSIONS,
    HARDWARE,
    added,
    check,
    pristine,
    replaced,
    text_of,
    with_texts,
)
from tests.ide.marks import at, changed

PLAIN_FUSIONS = "kernels/plain/common/FUSIONS.toml"


def renamed(path, marked, name, texts=None):
    context = at(path, marked, texts=texts)
    return changed(context.project, rename(context, name))


def there_and_back(context, name):
    old_name, changes = context.mention.symbol.name, rename(context, name)
    texts = changed(context.project, changes)
    start = renamed_at(context)[0].start
    shift = sum(len(new) - (end - begin) for begin, end, new in changes[context.document.path] if end <= start)
    return texts, old_name, start + shift


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("path", "marked", "name", "paths"),
    [
        (FUSIONS, '"vec‸tor"', "matvec::narrow", {FUSIONS, FAMILIES, HARDWARE}),
        (FAMILIES, '["gemm::‸tile"', "gemm::wide", {FAMILIES, MEASUREMENTS_PATH}),
        (FAMILIES, '["scan::‸step"]', "scan::é", {FUSIONS, FAMILIES}),
        (FAMILIES, '{ "norm::‸rms"', "n::r", {FUSIONS, FAMILIES}),
        (CHILD_FUSIONS, '"red‸uce"', "sum_ranks", {FUSIONS, CHILD_FUSIONS}),
        (FAMILIES, "{ti‸le}", "shape", {FAMILIES}),
        (FAMILIES, 'id = "ti‸le16"', "t16", {FAMILIES}),
        (DEVICES, "sh‸eet =", "data-sheet", {DEVICES}),
    ],
)
def test_a_rename_breaks_nothing_and_can_be_undone(path, marked, name, paths, newline):
    before = {each: text_of(each).replace("\n", newline) for each in paths}
    after, old_name, offset = there_and_back(at(path, marked, texts=before), name)
    assert set(after) == paths
    assert [each.code for each in check(after)] == []
    project = with_texts(after)
    assert changed(project, rename(context_at(project, path, offset), old_name)) == before


def test_every_name_of_the_real_files_goes_there_and_back(corpus):
    original, seen = pristine(corpus), set()
    for path in original.registry_paths:
        for part in original.document(path).parts:
            for symbol in part.checked.definitions:
                seen.add(symbol[:2])
                if symbol.kind not in ("kernel", "rule", "param", "source") or len(seen) % 7:
                    continue
                context = context_at(original, path, part.place(symbol.spelling[0]).start)
                # A rule keeps its place among its rivals.
                name = {"kernel": "m::f", "rule": f"{symbol.name}-"}.get(symbol.kind, "fresh")
                after, old_name, offset = there_and_back(context, name)
                project = with_texts(after, corpus)
                assert not any(each.checked.has_errors for file in project.documents(after) for each in file.parts)
                back = changed(project, rename(context_at(project, path, offset), old_name))
                # An entry that has moved to another table of a MODEL.toml comes back at the end of its own.
                assert all(
                    tomllib.loads(back[name]) == tomllib.loads(text_of(name, corpus))
                    for name in after
                    if "MODEL" in name
                )
                assert all(back[name] == text_of(name, corpus) for name in after if "MODEL" not in name)
    assert len(seen) > 500


def test_a_name_without_a_module_replaces_the_half_under_the_cursor():
    assert '"gemm::narrow"' in renamed(FUSIONS, '"vec‸tor"', "narrow")[HARDWARE]
    assert '"gemv::vector"' in renamed(FUSIONS, '"ge‸mm"', "gemv")[HARDWARE]
    context = at(FUSIONS, '"vec‸tor"')
    assert [edit.text for edit in rename(context, "gemm::narrow")[FUSIONS]] == ["narrow"]
    assert renamed_at(context) == ((context.offset - 3, context.offset + 3), "gemm::vector")


def test_only_the_symbol_is_renamed():
    assert renamed(FUSIONS, 'id = "no‸rm"', "rms") == replaced(FUSIONS, 'id = "norm"', 'id = "rms"')


def test_unrelated_classes_and_sibling_overlays_keep_their_own_names():
    own = 'schema = 1\ninherits = "base"\n[[rule]]\nid = "own"\n'
    assert set(renamed(CHILD_FUSIONS, '"o‸wn"', "x", {CHILD_FUSIONS: own, PLAIN_FUSIONS: own})) == {CHILD_FUSIONS}
    other = {path.replace("base", "other"): text_of(path) for path in (HARDWARE, FUSIONS, FAMILIES)}
    assert set(renamed(FUSIONS, '"vec‸tor"', "x", other)) == {FUSIONS, FAMILIES, HARDWARE}


@pytest.mark.parametrize(
    ("path", "marked", "name", "why"),
    [
        (FUSIONS, '"vec‸tor"', "gemm::tile", f"taken: it names a kernel at {FAMILIES}:"),
        (FUSIONS, '"qu‸ery"', "scan", "taken: it names a rule"),
        (FUSIONS, '"qu‸ery"', "restored", "taken: it names a route"),
        (FUSIONS, '"qu‸ery"', "own", f"taken: it names a rule at {PLAIN_FUSIONS}"),
        (PLAIN_FUSIONS, '"o‸wn"', "query", "taken"),
        (FAMILIES, "{ti‸le}", "width", "taken: it names a param"),
        (FAMILIES, "{ti‸le}", "a.b", "only letters"),
        (DEVICES, '["sh‸eet"]', "a.b", "only letters"),
        (FUSIONS, '"vec‸tor"', "gemm::", "not a kernel"),
        (FUSIONS, '"qu‸ery"', "a b#c", "cannot be a name"),
        (FUSIONS, '"qu‸ery"', "a|b", "cannot be a name"),
        (FUSIONS, '"vec‸tor"', "a#c", "not a kernel"),
        (FUSIONS, '"vec‸tor"', "a::b::c", "not a kernel"),
        (FUSIONS, '"qu‸ery"', "", "cannot be a name"),
        (FUSIONS, '"qu‸ery"', 'a"b', "cannot be a name"),
        (FUSIONS, '"qu‸ery"', "a\nb", "cannot be a name"),
        (FUSIONS, '"dec‸ode"', "x", "cannot be renamed"),
        (DEVICES, '"ch‸ild"', "x", "cannot be renamed"),
    ],
)
def test_refusals(path, marked, name, why):
    with pytest.raises(RenameError, match=why):
        renamed(path, marked, name, {PLAIN_FUSIONS: 'schema = 1\ninherits = "base"\n[[rule]]\nid = "own"\n'})


def test_a_parameter_may_take_a_name_of_another_family():
    assert "{order}->bf16" in renamed(FAMILIES, "{ti‸le}", "order")[FAMILIES]


@pytest.mark.parametrize(
    "broken", ['kernels = ["gemm::vector"', 'launches = ["gemm::vector"]', 'kernels = "gemm::vector"']
)
def test_an_error_that_hides_a_mention_stops_the_rename(broken):
    with pytest.raises(RenameError, match=f"fix the error at {HARDWARE}:"):
        renamed(FUSIONS, '"vec‸tor"', "x", replaced(HARDWARE, 'kernels = ["gemm::vector"]', broken))


def test_an_error_that_hides_none_does_not():
    texts = replaced(HARDWARE, 'kind = "shape"', "kind = # vector")
    assert added(check(texts), check(renamed(FUSIONS, '"vec‸tor"', "x", texts))) == []
