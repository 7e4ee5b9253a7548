from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from circuit_ls.report.document import CodeSpan, paragraph, table
from circuit_ls.report.figures import percent, shortest
from circuit_ls.report.markdown import inline, render_blocks

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TEXTS = st.lists(st.sampled_from([*"ab1 .`*_~|\\<>[]()!&#;-+", "<b>", "&amp;"]), min_size=1).map(
    lambda parts: f"{''.join(parts).strip()}z"
)


def read_back(block):
    """The kind and text of each span of the last cell or paragraph."""
    spans = [token for token in READER.parse(render_blocks([block])) if token.type == "inline"][-1].children
    return [(span.type, span.content) for span in spans]


@given(TEXTS)
def test_text_from_a_registry_never_becomes_markup(text):
    assert read_back(paragraph(text)) == read_back(table("title", [[text]])) == [("text", text)]
    assert read_back(paragraph(CodeSpan(text))) == [("code_inline", text)]


def test_ordinary_cells_are_left_as_they_are():
    text = "norm::rms_norm + a_b [add,post_norm] x->y N >= 96 2 * n"
    assert inline([text]) == text


def test_a_line_break_cannot_end_a_row():
    assert render_blocks([table("a | b:", [["x\ny", "1|2"]])]) == "| a | b |\n|---|---:|\n| x y | 1\\|2 |"


def test_figures():
    assert [shortest(number) for number in (7700.0, 989.5, 1e-7, 1e21)] == [
        "7700",
        "989.5",
        "0.0000001",
        "1" + "0" * 21,
    ]
    assert percent(-0.0) == "0.0%"
