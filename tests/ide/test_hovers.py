import re

import pytest
from markdown_it import MarkdownIt

from circuit_ls.ide.hovers.hover import hover_at
from tests.checking import CHILD_FUSIONS, DEVICES, FAMILIES, FUSIONS, HARDWARE, replaced, text_of
from tests.ide.marks import at

OVERRIDE = {CHILD_FUSIONS: text_of(CHILD_FUSIONS) + '\n[[rule]]\nid = "norm"\n'}


def hover(*where, **options):
    found = hover_at(at(*where, **options))
    return found and re.sub(" +", " ", found.markdown)


@pytest.mark.parametrize(
    "marked",
    [
        "‸[[device]]",
        "[[dev‸ice]]",
        'i‸d = "small"',
        '"sm‸all"',
        '"Sm‸all"',
        "_gbps‸ =",
        "gbps = 10‸00",
        "{ bf‸16 = 100",
        "fp8 = 2‸00",
    ],
)
def test_a_device_shows_its_roofline(marked):
    text = hover(DEVICES, marked)
    for part in [
        "**Device** `small` · Small",
        "**Datasheet:** bandwidth 1000 GB/s (roofline projection, unmeasured)",
        "bf16 100 TFLOPS 100.0 FLOP/byte\nfp8 200 TFLOPS 200.0 FLOP/byte",
        "fp4_nvfp4 none –",
        "`wgmma.bf16`, `wgmma.fp8`",
        "14.0 GiB, 90% of the 15.5 GiB",
        "`sheet`: Illustrative figures.",
    ]:
        assert part in text


def test_peaks_that_no_plan_uses_follow_on_one_line():
    texts = replaced(DEVICES, "fp8 = 200.0", "fp8 = 200.0, fp6 = 0, tf32 = 50")
    assert "- Other peaks: tf32 50 TFLOPS (ridge 50.0)\n" in hover(DEVICES, '"sm‸all"', texts=texts)


def test_a_peak_under_its_own_header_belongs_to_its_device():
    assert "fp4_nvfp4 800 TFLOPS 400.0 FLOP/byte" in hover(DEVICES, "fp4_nvfp4 = 8‸00.0")


@pytest.mark.parametrize("figure", ["0", "-1", "nan", "inf", '"1000"', "1,000", "1 000", "", "1e-320"])
def test_no_ridge_follows_from_an_unusable_bandwidth(figure):
    text = hover(DEVICES, '"sm‸all"', texts=replaced(DEVICES, "gbps = 1000", f"gbps = {figure}"))
    assert "bf16 100 TFLOPS unknown" in text
    assert not re.search(r"\b(nan|inf)\b|bandwidth (0|1|-1) ", text)


@pytest.mark.parametrize(("old", "new"), [("= 0.9", "= 90"), ("= 15.5", "= nan"), ("visible = 15.5", "visible 15.5")])
def test_usable_memory_is_not_guessed(old, new):
    assert "Usable memory: unknown" in hover(DEVICES, '"sm‸all"', texts=replaced(DEVICES, old, new))


def test_a_syntax_error_elsewhere_in_the_device_leaves_its_figures():
    assert "fp8 200 TFLOPS 200.0 FLOP/byte" in hover(DEVICES, '"sm‸all"', texts=replaced(DEVICES, '"HBM"', '"HBM'))


def test_under_a_faulty_header_the_device_above_is_not_shown():
    text = hover(
        DEVICES, "gbps = 2‸000", texts=replaced(DEVICES, '[[device]]\nid = "large"', '[[device]\nid = "large"')
    )
    assert text.startswith("**Key** `memory_bandwidth_gbps`")


def test_measured_figures_are_told_from_the_datasheets():
    texts = replaced(DEVICES, "max_cluster", 'measured = "the lab"\nmax_cluster')
    device = hover(DEVICES, '"sm‸all"', texts=texts)
    assert (
        device.index("**Measured:** bandwidth 900 GB/s")
        < device.index("88.9 FLOP/byte")
        < device.index("**Datasheet:**")
    )
    for marked in ("[roof‸line]", "dram‸_gbps", "fp8_tflops = 1‸60"):
        roofline = hover(FAMILIES, marked, texts=texts)
        assert all(
            part in roofline for part in ("**Measured:**", "fp8 160 TFLOPS 177.8 FLOP/byte", "the lab", "14.0 GiB")
        )
    assert "plans use datasheet figures" in hover(FAMILIES, "[roof‸line]")


def test_measured_counts_only_on_the_class_that_was_measured():
    text = hover(DEVICES, '"la‸rge"', texts=replaced(DEVICES, 'name = "Large"', 'name = "Large"\nmeasured = "x"'))
    assert "unmeasured" in text and "`measured` has no effect" in text


@pytest.mark.parametrize(
    ("path", "marked"),
    [
        (FUSIONS, '‸{ module = "gemm"'),
        (FUSIONS, 'module = "ge‸mm"'),
        (FUSIONS, 'fu‸nc = "vector"'),
        (FAMILIES, '"gemm::ve‸ctor"]'),
        (FAMILIES, '."gemm::ve‸ctor"'),
        (HARDWARE, '"gemm::ve‸ctor"'),
    ],
)
def test_a_kernel_shows_its_unit_wherever_it_is_named(path, marked):
    line = text_of(FAMILIES).count("\n", 0, text_of(FAMILIES).index("kernel_compute")) + 1
    assert hover(path, marked).startswith(
        "**Kernel** `gemm::vector`\n\n- Unit: `cuda_core`\n"
        f"- Declared by `kernel_compute` at `{FAMILIES}:{line}`\n- Family: `gemm` · Projections."
    )


def test_a_launch_names_a_kernel_and_a_count():
    assert "`cuda_core`" in hover(FUSIONS, '"st‸ep", times')
    assert "each of the n sequences" in hover(FUSIONS, '"per_‸seq"')


def test_a_kernel_keeps_its_unit_unless_an_error_may_hide_an_override():
    assert "MMA atom `mma.sync.m16n8k16`" in hover(FUSIONS, 'func = "ti‸le" }, {', 'func = "vector" }]')
    assert "`cuda_core`" in hover(FUSIONS, '"rm‸s"', texts=replaced(FAMILIES, '"RMS norm."', "7"))
    assert "the family has an error" in hover(FUSIONS, '"rm‸s"', texts=replaced(FAMILIES, '"RMS norm."', '"RMS'))


@pytest.mark.parametrize(
    ("old", "new"),
    [('{ compute = "cuda_core" }', "{ compute = "), ("kernel_compute", "kernel_compte"), ('vector" =', 'vectr" =')],
)
def test_a_faulty_override_does_not_give_the_familys_unit(old, new):
    text = hover(FUSIONS, '"vec‸tor"', texts=replaced(FAMILIES, old, new))
    assert "Unit: unknown" in text and "tensor_core" not in text


@pytest.mark.parametrize(
    ("kernels", "unit"),
    [
        (["norm::rms", "gemm::tile"], "`tensor_core`, MMA atom `mma.sync.m16n8k16`"),
        (["gemm::vector"], "`cuda_core`"),
        (["gemm::vector", "no::family"], "unknown"),
        (["gemm::tile", "no::family"], "`tensor_core`"),
    ],
)
def test_a_rule_has_the_highest_unit_of_its_kernels(kernels, unit):
    tables = ", ".join('{{ module = "{}", func = "{}" }}'.format(*name.split("::")) for name in kernels)
    found = hover_at(at(FUSIONS, '"qu‸ery"', texts=replaced(FUSIONS, '{ module = "gemm", func = "vector" }', tables)))
    assert f"- Unit: {unit}" in found.markdown and found.planned == ("rule", "query")


@pytest.mark.parametrize(
    ("path", "marked", "parts"),
    [
        (FUSIONS, "[[ru‸le]]", ["**Rule** `embed`", "Unit: `memory`", "rows 1–128 · decode", "emitter `embed_rows`"]),
        (FAMILIES, 'id = "ge‸mm"', ["**Family** `gemm`", "`tensor_core`", "`gemm::vector`: `cuda_core`"]),
        (FUSIONS, '"frag‸mented"', ["**Runtime route**", "not consecutive"]),
        (FUSIONS, "num‸erics", ["required", "Takes one of:", "- `differs`: It changes the results"]),
        (FUSIONS, "ro‸le =", ["optional", "`mamba_in`", "`engram_kv`"]),
        (FUSIONS, "priority = 1‸0", ["highest priority down", "an integer"]),
        (FUSIONS, "m‸od = 128", ["divided by this"]),
        (FUSIONS, '"verify_‸batch"', ["drafted tokens of several sequences"]),
        (FUSIONS, '"fp8/‸token"', ["one scale per row"]),
        (FUSIONS, "kv_cache‸_dtype", ["**Setting**", "`bf16` or `fp8`"]),
        (FUSIONS, '"part‸ials"', ["**Workspace**", "One sum a block."]),
        (FAMILIES, "{ti‸le}", ["**Parameter** `tile`", "compile"]),
        (FAMILIES, "pipeline.em‸bed", ["a table of `in`, `gather` and `out`"]),
        (DEVICES, '["sh‸eet"]', ["Illustrative figures."]),
        (DEVICES, '"ch‸ild"', ["`sm_120`", "Inherits `base`"]),
        (DEVICES, "usable_fr‸action", ["above 0 and at most 1"]),
        (CHILD_FUSIONS, '"red‸uce"', ["**Rule** `reduce`"]),
        (FUSIONS, "norm.rs:‸2", ["Line 2:\n\n```rust\nlaunch(rms);\n```"]),
        (FAMILIES, "norm.rs:‸3", ["```rust\nfor row in rows"]),
        ("circuit-ls.toml", "[sev‸erity]", ["The severity of each code"]),
    ],
)
def test_what_else_has_a_hover(path, marked, parts):
    text = hover(path, marked)
    assert [part for part in parts if part not in text] == []


def test_an_overlays_rule_says_what_it_overrides():
    assert f"Overrides the rule of class `base` at `{FUSIONS}:16`" in hover(CHILD_FUSIONS, '"no‸rm"', texts=OVERRIDE)


def test_citations_that_lead_nowhere_say_why():
    assert "past the end of the file, which has 3" in hover(FUSIONS, "norm.rs:9‸0", "norm.rs:2")
    assert "`crates/model-layers/src/layers/a.rs`\n\nIt is not in" in hover(FUSIONS, "ml/‸a.rs:1", "the scheduler")


def test_comments_and_unknown_words_have_no_hover():
    assert [hover(FUSIONS, marked, "") for marked in ("# ru‸le", "‸", "prio‸ = 1")] == [None] * 3


@pytest.mark.parametrize(
    "hostile", ["a | b", "`x", "<script>x</script>", "[x](command:go)", "**a** ![i](u)", "``` _a_ #"]
)
def test_registry_text_stays_text(hostile):
    cases = [
        (DEVICES, "‸[[device]]", DEVICES, '"Small"'),
        (DEVICES, "‸[[device]]", DEVICES, '"small"'),
        (DEVICES, "‸[[device]]", DEVICES, '"Illustrative figures."'),
        (FUSIONS, '"rm‸s"', FAMILIES, '"RMS norm."'),
        (FAMILIES, '"gemm::ti‸le"', FAMILIES, '"mma.sync.m16n8k16"'),
        (FUSIONS, '"frag‸mented"', FUSIONS, '"The state slots are not consecutive."'),
    ]
    cases = [(path, marked, replaced(edited, old, f'"{hostile}"')) for path, marked, edited, old in cases]
    cases.append((DEVICES, "‸[[device]]", replaced(DEVICES, "fp8 = 200.0", f'fp8 = 200.0, "{hostile}" = 1')))
    cases.append((FUSIONS, "norm.rs:‸2", {"crates/layers/norm.rs": f"\n{hostile}\n"}))
    for path, marked, texts in cases:
        blocks = MarkdownIt("commonmark").enable("table").parse(hover(path, marked, texts=texts))
        tokens = [token for block in blocks for token in block.children or [block]]
        assert any(hostile in token.content for token in tokens if token.type in ("text", "code_inline", "fence"))
        assert not {"html_inline", "html_block", "link_open", "image", "em_open"} & {token.type for token in tokens}


def test_a_hover_builds_no_index_of_its_file():
    context = at(FUSIONS, '"que‸ry2"', '"query"')
    assert hover_at(context).planned == ("rule", "query2")
    assert not {"parts", "definitions", "lines"} & set(vars(context.document))
