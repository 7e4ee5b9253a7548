"""The HTML report, as a browser shows it."""

import re

import pytest

from circuit_ls.cli.root_flag import open_project
from circuit_ls.report.pages import report_pages
from tests import needs
from tests.planner.deployments import chosen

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
    for tab in page.locator(".tabs label").all():
        tab.dispatch_event("click")
        assert page.evaluate(UNREADABLE_LABELS) == []


def test_it_opens_with_the_report_s_figures_and_charts(page):
    report, _, html = pages_of(needs.REPOSITORY)
    page.set_content(html)
    rates = [f"{step.tokens_per_second:.1f} tok/s" for _, step in report.steps]
    assert page.locator(".card .value").all_inner_texts()[:3] == rates
    titles = [
        "Throughput against speed for one user",
        "Roofline",
        "Where the step's time goes",
        "Memory against concurrency",
        "The slowest sites, in ms a step",
    ]
    assert page.locator("figcaption:visible").all_inner_texts() == titles
    page.locator(".tabs").get_by_text("decode C=128").click()
    slowest = report.steps[-1][1].gaps[0]
    assert page.locator(".bar:visible text").all_text_contents()[:2] == [slowest.site, f"{slowest.share:.1%}"]


def test_coverage_stands_first_and_each_gap_is_marked(page):
    page.set_content(pages_of(needs.REPOSITORY, "example/dense-70b-fp8").html)
    assert "The engine cannot run these plans" in page.locator("h1 + .coverage.alert").inner_text()
    assert page.locator("#coverage [data-gap]").evaluate_all("all => all.map(one => one.dataset.gap)") == [
        "attn.attend"
    ]


def test_the_chosen_load_is_shown_for_every_device(page):
    _, document, html = pages_of(needs.REPOSITORY, concurrency=40, context=16384)
    page.set_content(html)
    assert page.locator("main").evaluate("main => [main.dataset.concurrency, main.dataset.context]") == ["40", "16384"]
    assert page.locator("#devices h2").inner_text() == document.sections[0].title == "Every device at C=40, 16k context"
    assert [page.locator(f"#devices {part}").count() for part in ("tbody", ".curve", "circle")] == [5, 5, 5 * 4]
    tips = page.locator("#devices circle.overflows title").all_text_contents()
    assert any(tip.startswith("h100-sxm at C=40") and tip.endswith("does not fit") for tip in tips)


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
    page.set_content(pages_of(example_copy).html)
    assert page.locator(".coverage + .alert a[href='#violations']").inner_text() == "1 violation"
    assert "head.lm_head" in page.locator("#violations").inner_text()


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
