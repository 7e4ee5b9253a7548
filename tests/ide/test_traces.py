"""A trace's kernels and sites lead to their definitions."""

import pytest

from circuit_ls.ide.hovers.hover import hover_at
from circuit_ls.ide.navigation import definitions_at
from tests.checking import text_of, with_texts
from tests.ide.asking import ask_everything
from tests.ide.marks import at, shown
from tests.needs import REPOSITORY

TRACE = "docs/kernel-perf/traces/dense-8b-speculative--h100-sxm--illustrative.toml"
MEASURED = "docs/kernel-perf/traces/glm-5.3-flash-nvfp4-tp3--gb10--t4c-p1k.toml"


def definitions(context):
    return [shown(context.project, place) for place in definitions_at(context)]


def test_a_kernel_leads_to_its_family():
    context = at(TRACE, '"silu‸_mul"', root=REPOSITORY)
    [place] = definitions(context)
    assert "«elementwise::silu_mul»" in place
    assert "**Kernel** `elementwise::silu_mul`" in hover_at(context).markdown


def test_a_site_leads_to_the_node_of_its_block():
    context = at(TRACE, '"ffn.‸down"', root=REPOSITORY)
    [place] = definitions_at(context)
    assert place.path == "kernels/circuits/blocks/decoder.toml" and "«down»" in definitions(context)[0]
    assert "**Node** `down`" in hover_at(context).markdown


def test_an_unknown_name_has_only_the_card_of_its_key():
    context = at(TRACE, '"copy_‸token_to_host"', root=REPOSITORY)
    assert definitions(context) == []
    assert "A rule's `func`" in hover_at(context).markdown


@pytest.mark.parametrize(
    ("marked", "expected"),
    [('"nccl‸DevKernel_SendRecv"', 'kernel = "«»ncclDevKernel_SendRecv"'), ('"moe.‸xn_quant"', "«post_norm»")],
)
def test_names_that_no_file_defines(newest, marked, expected):
    assert expected in definitions(at(MEASURED, marked, root=newest))[0]


def test_every_feature_answers_in_a_trace():
    ask_everything(with_texts({}, REPOSITORY), TRACE, range(0, len(text_of(TRACE, REPOSITORY)) // 2, 13))
