"""The HTML report, as a browser shows it."""

import re

import pytest

from circuit_ls.cli.root_flag import open_project
from circuit_ls.planner.runs import Run
from circuit_ls.report.pages import report_pages
from circuit_ls.report.summary import report_summary, run_summary
from tests import needs
from tests.planner.deployments import chosen

QWEN, GLM = "qwen3.8/qwen3.8-27b-nvfp4-unsloth", "glm-5.3/glm-5.3-flash-nvfp4-tp3-512k"
DEVICES = "kernels/DEVICES.toml"
POLICY = "kernels/hopper/HARDWARE.toml"
MARKUP = "</title></style><script>document.title='ran'</script><img src=x>\"'&amp; | `a` [b](command:c)"

# The labels of the visible charts that cross another, or leave their chart.
UNREADABLE_LABELS = """() => [...document.querySelectorAll("figure svg")].flatMap(svg => {
    if (!svg.checkVisibility()) return [];
    const box = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
    const depth = (a, b) => Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top);
    const overhang = a => Math.max(box.left - a.left, a.right - box.right, box.top - a.top, a.bottom - box.bottom);
    return labels
        .filter(([, a]) => overhang(a) > 8 || labels.some(([, b]) => a !== b && depth(a, b) > 2))
        .map(([text]) => text);
})"""


def pages_of(root, checkpoint=None, hardware=None, **load):
    project = open_project(root)
    return report_pages(chosen(project, checkpoint, hardware), html=True, **load)


def edit(file, old, new):
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), encoding="utf-8")


def assert_readable(page, pages):
    page.set_content(pages.html)
    for width in (360, 1400):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator("#ceiling summary").click()
    assert page.evaluate(UNREADABLE_LABELS) == []


def test_expected_figures_lead_and_the_engine_s_sections_are_folded(page):
    pages = pages_of(needs.REPOSITORY)
    page.set_content(pages.html)
    at_16 = pages.report.overview.assessments[1]
    assert page.locator(".card").first.inner_text().splitlines() == [
        "expected speed",
        f"{at_16.tokens_per_second:.1f} tok/s",
        f"ceiling {at_16.roofline_tokens_per_second:.1f}",
    ]
    assert page.locator("figcaption:visible").all_inner_texts() == [
        "Where the expected time goes at C=16",
        "Memory against concurrency",
        "The slowest sites, in ms a step",
        "Expected throughput against speed for one user",
    ]
    shares = [float(share[:-1]) for share in page.locator("#charts .bar > text.quiet").all_text_contents()]
    assert sum(shares) == pytest.approx(100, abs=0.5)
    assert page.locator("#full-report details").count() == len(pages.document.sections) + 1
    assert page.locator("#full-report details[open]").count() == 0


@pytest.mark.parametrize(
    ("model", "load", "verdict", "weight"),
    [
        (None, {}, "The engine serves this load.", "600"),
        (None, {"concurrency": 40, "context": 16384}, "The engine refuses this load: memory holds only", "400"),
        (
            "example/dense-70b-fp8",
            {"concurrency": 1},
            "The engine refuses this load: no rule covers attn.attend",
            "400",
        ),
    ],
)
def test_only_a_load_that_is_served_has_a_bold_speed(page, model, load, verdict, weight):
    page.set_content(pages_of(needs.REPOSITORY, model, **load).html)
    assert page.locator(".verdict p").first.inner_text().startswith(verdict)
    assert page.locator(".card .value").first.evaluate("value => getComputedStyle(value).fontWeight") == weight


@pytest.mark.parametrize(("checkpoint", "hardware"), [(QWEN, "b200"), (GLM, "gb10")])
def test_the_answers_fit_half_a_screen_and_are_those_of_the_summary(page, newest, checkpoint, hardware):
    pages = pages_of(newest, checkpoint, hardware)
    page.set_viewport_size({"width": 540, "height": 770})
    page.set_content(pages.html)
    assert page.locator("#answers").evaluate("answers => answers.getBoundingClientRect().bottom") < 770
    summaries = run_summary(pages.report.deployment, Run.of_sequences(16)) + report_summary(pages.report)
    shown = page.locator(".verdict p:is(:first-child, :last-child), #work li p, #speed [data-figure]").all_inner_texts()
    del shown[3]  # The summary gives the ceiling as a time.
    assert len(shown) >= 8
    assert [text for text in shown if "".join(text.split()) not in "".join(summaries.split())] == []
    assert page.locator("#work li:not(:has(a[data-kind=position], [data-gap]))").count() == 0


def test_measured_rates_are_said_to_win_over_the_device_s_bandwidth(newest):
    note = "bandwidth or tensor-core peaks moves nothing"
    assert [note in pages_of(newest, QWEN, device).html for device in ("gb10", "b200")] == [True, False]


def test_the_chart_of_devices_marks_those_that_refuse_the_load(page):
    page.set_content(pages_of(needs.REPOSITORY, concurrency=40, context=16384).html)
    assert page.locator("main").evaluate("main => [main.dataset.concurrency, main.dataset.context]") == ["40", "16384"]
    assert page.locator("#devices h2").inner_text() == "Every device at C=40, 16k context"
    assert [page.locator(f"#devices {part}").count() for part in ("tbody", ".curve", "circle")] == [5, 5, 5 * 4]
    tips = page.locator("#devices circle.hollow title").all_text_contents()
    assert any(tip.startswith("h100-sxm at C=40") and tip.endswith("does not fit") for tip in tips)
    assert page.locator("#devices .legend li:has(.bad)").all_inner_texts() == ["h100-sxm (refused: does not fit)"]


def test_a_device_of_the_same_speed_as_another_stays_in_view(page, example_copy):
    edit(example_copy / DEVICES, "memory_bandwidth_gbps = 4800", "memory_bandwidth_gbps = 3350")
    page.set_content(pages_of(example_copy).html)
    below, above = (page.locator("#devices circle", has_text=f"{name} at C=1:") for name in ("h200-sxm", "h100-sxm"))
    assert below.get_attribute("cx") == above.get_attribute("cx")
    assert float(below.get_attribute("r")) >= float(above.get_attribute("r")) + 2


def test_a_format_that_the_device_lacks_has_no_roof():
    def roofs(device):
        return set(re.findall(r">(BF16|FP8|NVFP4) [\d.]+</text>", pages_of(needs.REPOSITORY, None, device).html))

    assert (roofs("h100-sxm"), roofs("b200")) == ({"BF16", "FP8"}, {"BF16", "FP8", "NVFP4"})


def test_it_follows_the_theme(page):
    page.set_content(pages_of(needs.REPOSITORY).html)

    def ink_and_paper(scheme):
        page.emulate_media(color_scheme=scheme)
        ink = page.evaluate("getComputedStyle(document.querySelector('h1')).color")
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return ["light" if int(re.search(r"\d+", colour)[0]) > 128 else "dark" for colour in (ink, paper)]

    assert (ink_and_paper("light"), ink_and_paper("dark")) == (["dark", "light"], ["light", "dark"])


def test_registry_text_stays_text_and_nothing_is_loaded(page, example_copy, tmp_path):
    quoted = f"'''{MARKUP}'''"
    edit(example_copy / DEVICES, '"NVIDIA H100 SXM"', quoted)
    edit(example_copy / DEVICES, '"an illustrative margin for activations and the driver"', quoted)
    edit(example_copy / POLICY, '"One row fills a sixteenth of an MMA tile."', quoted)
    edit(example_copy / "kernels/hopper/common/FUSIONS.toml", '"add_norm_fused"', quoted)
    file = tmp_path / "report.html"
    file.write_text(pages_of(example_copy).html, encoding="utf-8")
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    page.goto(file.as_uri())

    assert (requests, complaints) == ([file.as_uri()], [])
    assert page.locator("script, link, [src], [href]:not([href^='#'])").count() == 0
    assert MARKUP in page.title()
    for place in ("h1", "#inputs", "#memory", "#policy", "#plan"):
        assert MARKUP in page.locator(place).text_content(), place
    assert MARKUP in page.locator("[data-kind=rule]").evaluate_all("links => links.map(link => link.dataset.name)")
    assert page.locator("meta[http-equiv]").get_attribute("content").startswith("default-src 'none';")


def test_violations_are_announced_above_the_figures(page, example_copy):
    edit(example_copy / POLICY, 'ops = ["linear", "lm_head"]\nmodes', 'ops = ["linear"]\nmodes')
    page.set_content(pages_of(example_copy, concurrency=1).html)
    assert "head.lm_head is off tensor cores" in page.locator(".verdict").inner_text()
    assert page.locator(".verdict a").count() == 1
    assert "head.lm_head" in page.locator("#violations").text_content()


def test_each_figure_has_a_key_of_its_own():
    keys = re.findall(r'data-figure="([^"]*)"', pages_of(needs.REPOSITORY).html)
    assert len(keys) == len(set(keys)) > 100


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("memory_bandwidth_gbps", "3350", "3350"),
        ("memory_bandwidth_gbps", "3350", "0.001"),
        ("memory_bandwidth_gbps", "3350", "1e12"),
        ("memory_gb_datasheet", "80", "0.001"),
        ("memory_gb_datasheet", "80", "18"),
        ("memory_gb_datasheet", "80", "8000000"),
        ("bf16", "989.5", "0.01"),
        ("bf16", "989.5", "1978"),
    ],
)
def test_the_charts_stay_readable_on_a_half_typed_number(page, example_copy, key, old, new):
    edit(example_copy / DEVICES, f"{key} = {old}", f"{key} = {new}")
    assert_readable(page, pages_of(example_copy))


@pytest.mark.parametrize(
    ("checkpoint", "hardware"),
    [
        ("qwen3.8/qwen3.8-27b-nvfp4-unsloth", "gb10"),
        ("qwen3.6/qwen3.6-35b-a3b-fp8-bf16head", "h100-sxm"),
        ("nemotron-3.5/nemotron-3.5-lightning-30b-a3b-nvfp4", "gb300"),
    ],
)
def test_the_charts_of_real_models_are_readable(page, corpus, checkpoint, hardware):
    assert_readable(page, pages_of(corpus, checkpoint, hardware))
