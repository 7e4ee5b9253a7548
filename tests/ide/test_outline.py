import pytest

from circuit_ls.ide.folds import folds_of
from circuit_ls.ide.hints import hints_in
from circuit_ls.ide.outline import outline_of, symbols_in
from circuit_ls.syntax.editing import Edit, apply
from circuit_ls.syntax.nodes import Span
from tests.checking import CHILD_FUSIONS, DEVICES, FAMILIES, FUSIONS, HARDWARE, pristine, replaced, text_of, with_texts


def details(path, texts=None):
    return {heading.name: heading.detail for heading in outline_of(with_texts(texts or {}), path)}


def hinted(path, texts=None, span=None):
    project = with_texts(texts or {})
    text = project.files.read(path)
    hints = hints_in(project, path, span or Span(0, len(text)))
    marked = apply(text, (Edit(offset, offset, f"«{label}»") for offset, label in hints))
    return [line for line in marked.split("\n") if "«" in line]


def test_entries_are_listed_by_id_with_a_detail():
    assert list(details(FUSIONS)) == [
        "embed",
        "norm",
        "norm_quant",
        "query",
        "scan",
        "reduce",
        "fragmented",
        "restored",
    ]
    assert details(FUSIONS)["query"] == "cuda_core · rows 1–4 · decode"
    assert details(FAMILIES)["gemm"] == "tensor_core · rows 1–4096"
    assert details(DEVICES)["small"] == "Small · base · 1000 GB/s"
    assert details(CHILD_FUSIONS, {CHILD_FUSIONS: 'inherits = "base"\n[[rule]]\nid = "norm"'}) == {
        "norm": "overrides base"
    }


def test_an_entry_without_a_usable_id_still_has_a_name():
    assert list(details(FUSIONS, {FUSIONS: '[[rule]]\nid = ""\n[[rule]]\nid = "a'})) == ["rule"]


@pytest.mark.parametrize(
    ("path", "header"),
    [(FUSIONS, "[[tensor_core_policy.exempt]]"), (FUSIONS, "[rule]"), (HARDWARE, "[[rule]]"), (FUSIONS, '[" "]')],
)
def test_a_table_out_of_place_is_listed_without_reading_its_values(path, header):
    [(name, detail)] = details(path, {path: f"{header}\nrows = [1128]\nmodes = [1]"}).items()
    assert name.strip() and not detail


def test_exemptions_are_under_the_policy():
    policy = outline_of(pristine(), HARDWARE)[-1]
    assert [(child.name, child.detail) for child in policy.children] == [
        ("require linear", ""),
        ("exempt linear:q", "shape · rows 1–4 · decode"),
    ]


def test_an_entry_spans_its_sub_tables_and_not_the_next_ones_comment():
    first = '[[rule]]\nid = "a"\n[[rule.run]]\nk = [\n  1,\n  2,\n]'
    text = f'{first}\n\n# next\n[[rule]]\nid = "b"\n[[runtime]]\nid = "c"\n[[rule.run]]\nk = [1, 1]\n'
    project = with_texts({FUSIONS: text})
    assert [text[slice(*heading.span)] for heading in outline_of(project, FUSIONS)] == [
        first,
        '[[rule]]\nid = "b"',
        '[[runtime]]\nid = "c"',
    ]
    assert [(text[slice(*fold.span)], fold.label) for fold in folds_of(project, FUSIONS)[:3]] == [
        (first, "a"),
        (first[first.index("[[rule.run") :], None),
        ("[\n  1,\n  2,\n]", None),
    ]


def test_workspace_symbols_match_letters_in_order():
    assert [found[:3] for found in symbols_in(pristine(), "GmVec")] == [
        ("gemm::vector", "kernel", "kernel · base · gemm")
    ]
    assert [found.container for found in symbols_in(pristine(), "query")] == [
        "rule · base · cuda_core · rows 1–4 · decode"
    ]


def test_hints():
    assert hinted(FUSIONS)[:2] == ["kernels = []«memory»", 'kernels = [{ module = "norm", func = "rms" }]«cuda_core»']
    assert hinted(DEVICES)[0] == (
        "peak_tflops = { bf16 = 100.0«ridge 100.0 FLOP/byte», fp8 = 200.0«ridge 200.0 FLOP/byte», fp4_nvfp4 = 0.0 }"
    )
    assert hinted(FAMILIES)[0] == "bf16_tflops = 80.0«ridge 88.9 FLOP/byte»"
    assert len(hinted(FUSIONS, span=Span(0, text_of(FUSIONS).index('id = "norm_quant"')))) == 2


def test_there_is_no_hint_where_it_could_be_wrong():
    assert hinted(FAMILIES, replaced(FAMILIES, "900.0", "0")) == []
    assert len(hinted(FUSIONS, replaced(FUSIONS, '"vector"', '"unlisted"'))) == len(hinted(FUSIONS)) - 1
