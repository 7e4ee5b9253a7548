"""The packaged extension in one window on the example project, with circuit-ls on PATH and no TOML extension."""

import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests import needs
from tests.editors.vscode.code_server import wait_until
from tests.editors.vscode.window import open_window, place_of

pytestmark = pytest.mark.timeout(600)

MODEL = "example/dense-8b-speculative"
DEVICES = "kernels/DEVICES.toml"
RULES = "kernels/hopper/common/FUSIONS.toml"
FAMILIES = "kernels/hopper/common/KERNEL_FAMILIES.toml"
STEP_TIME = "expected step"
HOSTILE = "<img src=x> [go](command:workbench.action.closeWindow) | `"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("window") / "example"
    needs.writable_copy(needs.REPOSITORY / "kernels", root / "kernels")
    (root / "circuit-ls.toml").write_text("severity = {}\n")
    git = [needs.program("git"), "-C", root, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Example"]):
        subprocess.run([*git, *arguments], check=True)
    return root


@pytest.fixture(scope="module")
def shared_window(browser, installed, server_program, root):
    shutil.copy(server_program, installed.programs)
    with installed.running("--disable-workspace-trust"), open_window(browser, installed, folder=root) as window:
        yield window


@pytest.fixture
def window(shared_window):
    expect(shared_window.target).to_contain_text("dense-8b-speculative (recipe) on h100-sxm")
    yield shared_window
    shared_window.discard_everything()


@pytest.fixture
def other_target(window):
    """For a test that changes the model or device."""
    yield
    window.choose(MODEL, "h100-sxm")


@pytest.fixture
def configure(window, root):
    """Writes the workspace's settings, as their editor does."""
    file = root / ".vscode" / "settings.json"
    file.parent.mkdir(exist_ok=True)

    def write(text):
        file.write_text("{}")
        window.go_to(file, "{}")
        window.type_over("{}", text)
        window.run("File: Save")
        expect(window.unsaved_tabs).to_have_count(0)

    yield write
    file.write_text("{}")


def test_a_typo_is_underlined_and_clears(window, root):
    window.go_to(root / RULES, 'once"')
    window.type_over("once", "onse")
    window.expect_underlined('"onse"')
    window.hover_with("did you mean `once`")
    window.keyboard.press("Escape")
    window.type_over("onse", "once")
    expect(window.errors).to_have_count(0)


def test_circuits_and_the_configuration_are_checked(window, root):
    window.go_to(root / "kernels/circuits/blocks/decoder.toml", 'rms_norm"')
    window.type_over("rms_norm", "rms_nrom")
    window.expect_underlined('"rms_nrom"')
    window.go_to(root / "circuit-ls.toml", "{}")
    window.type_over("{}", "true")
    window.expect_underlined("true")


def test_the_roofline_hover(window, root):
    window.go_to(root / DEVICES, "100-sxm")
    expect(window.hover_with("3350 GB/s")).to_contain_text("FLOP/byte")


def test_the_compute_unit_hover(window, root):
    window.go_to(root / RULES, "inear_gemm")
    expect(window.hover_with("tensor_core")).to_contain_text("mma.sync.m16n8k16.bf16")


def test_a_closed_registry_rewritten_on_disk_changes_the_diagnostics(window, root):
    window.go_to(root / RULES, "argmax_rows")
    families = (root / FAMILIES).read_text()
    try:
        (root / FAMILIES).write_text(families.replace("sample::argmax_rows", "sample::argmax_all"))
        expect(window.errors.or_(window.warnings).first).to_be_visible()
        window.hover_with("no family lists the kernel")
    finally:
        (root / FAMILIES).write_text(families)
    expect(window.errors.or_(window.warnings)).to_have_count(0)


def test_the_title_button_opens_the_report_beside_the_cursor(window, root):
    window.go_to(root / DEVICES, "3350")
    window.page.get_by_role("button", name="Open Report").click()
    expect(window.preview.locator("h1")).to_contain_text(f"{MODEL} on NVIDIA H100 SXM")
    expect(window.preview.locator("figure:visible")).to_have_count(3)
    expect(window.active_tab).to_contain_text("DEVICES.toml")


def test_an_unsaved_bandwidth_edit_changes_and_marks_the_figures(window, root):
    window.go_to(root / DEVICES, "3350")
    window.open_report()
    before = window.figure(STEP_TIME).inner_text()
    expect(window.preview.locator(".changed")).to_have_count(0)

    window.type_over("3350", "1675")

    expect(window.figure(STEP_TIME)).to_have_attribute("title", f"was {before}")
    assert 1.5 < float(window.figure(STEP_TIME).inner_text()) / float(before) < 2
    expect(window.figure("sequences that fit")).not_to_contain_class("changed")
    expect(window.unsaved_tabs).to_have_count(1)
    window.preview.get_by_role("button", name="Clear marks").click()
    expect(window.preview.locator(".changed")).to_have_count(0)


def test_the_preview_keeps_its_place_and_its_last_good_report(window, root):
    window.go_to(root / DEVICES, "3350")
    window.open_report()
    before = window.figure(STEP_TIME).inner_text()
    section = window.preview.locator("#memory")
    section.locator("summary").click()
    expect(section).to_be_in_viewport()
    top = section.bounding_box()["y"]

    window.go_to(root / DEVICES, "3350")
    window.type_over("3350", "true")
    expect(window.banner).to_contain_text("The registries have 1 error. This is the last good report.")
    expect(window.banner).to_contain_text(f"DEVICES.toml:{place_of(root / DEVICES, '3350')[0]}")
    expect(window.figure(STEP_TIME)).to_have_text(before)

    window.type_over("true", "1675")
    expect(window.banner).to_be_hidden()
    expect(window.figure(STEP_TIME)).not_to_have_text(before)
    expect(section).to_have_attribute("open", "")
    assert section.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_preview_on_demand_waits_to_be_asked(window, root, configure):
    configure('{"circuit.preview.refresh": "onDemand"}')
    window.go_to(root / DEVICES, "3350")
    window.open_report()
    before = window.figure(STEP_TIME).inner_text()
    window.type_over("3350", "1675")
    expect(window.banner).to_contain_text("The project has changed")
    expect(window.figure(STEP_TIME)).to_have_text(before)
    window.preview.get_by_role("button", name="Refresh").click()
    expect(window.figure(STEP_TIME)).not_to_have_text(before)

    window.go_to(root / DEVICES, "3350")
    window.type_over("1675", "3350")
    expect(window.banner).to_contain_text("The project has changed")
    (root / ".vscode" / "settings.json").write_text('{"circuit.preview.refresh": "live"}')
    expect(window.figure(STEP_TIME)).to_have_text(before)
    expect(window.banner).to_be_hidden()


def test_a_severity_setting_applies_without_a_restart(window, root, configure):
    configure('{"circuit.severity": {"toml-syntax": "warning"}}')
    window.go_to(root / DEVICES, "3350")
    window.type_over("3350", "33x0")
    expect(window.warnings).to_have_count(1)
    expect(window.errors).to_have_count(0)


def test_a_cause_is_a_link_to_its_place(window):
    window.open_report()
    cause = window.preview.locator('#work a[data-kind="position"]').first
    path, line, column = cause.inner_text().split(":")
    cause.click()
    expect(window.active_tab).to_contain_text(path.rpartition("/")[2])
    expect(window.position).to_have_text(f"Ln {line}, Col {column}")


def test_a_click_goes_to_the_definition(window, root):
    window.open_report()
    window.preview.locator("details").evaluate_all("all => all.forEach(fold => fold.open = true)")
    for kind, name, file in [("rule", "argmax", RULES), ("family", "norm", FAMILIES), ("device", "h100-sxm", DEVICES)]:
        window.preview.locator(f'a[data-kind="{kind}"][data-name="{name}"]:visible').last.click()
        expect(window.active_tab).to_contain_text((root / file).name)
        line, _ = place_of(root / file, f'id = "{name}"')
        expect(window.position).to_contain_text(f"Ln {line},")
        expect(window.preview.locator("h1")).to_be_attached()


def test_text_from_a_registry_stays_text(window, root):
    window.go_to(root / DEVICES, 'NVIDIA H100 SXM"')
    window.open_report()
    window.type_over("NVIDIA", HOSTILE)
    expect(window.preview.locator("h1")).to_contain_text(HOSTILE)
    expect(window.preview.locator("img, a[href^=command]")).to_have_count(0)
    window.go_to(root / DEVICES, "100-sxm")
    expect(window.hover_with(HOSTILE).locator("img, a[data-href^=command]")).to_have_count(0)


@pytest.mark.usefixtures("other_target")
def test_the_choice_outlives_the_server_and_the_window(window):
    window.open_report()
    window.choose("example/dense-70b-fp8", "b200")
    expect(window.preview.locator("h1")).to_contain_text("example/dense-70b-fp8 on NVIDIA B200")

    window.run("Circuit: Restart Server")
    window.run("Circuit: Show Log")
    starts = window.page.locator(".output-view .view-line").filter(has_text="Starting")
    wait_until(lambda: starts.count() >= 2, "the second start")
    window.run("View: Toggle Panel Visibility")
    window.reload()

    expect(window.target).to_contain_text("dense-70b-fp8 (declared formats) on b200")
    expect(window.preview.locator("h1")).to_contain_text("example/dense-70b-fp8 on NVIDIA B200")


@pytest.mark.usefixtures("other_target")
def test_a_device_lens_opens_its_report_in_the_panel(window, root):
    window.go_to(root / DEVICES, "141")
    window.lenses.filter(has_text="tok/s").last.click()
    expect(window.preview.locator("h1")).to_contain_text("h200-sxm")
    expect(window.target).to_contain_text("on h200-sxm")


def test_a_rule_s_lens_follows_an_unsaved_edit(window, root):
    window.go_to(root / RULES, "50\ncite")
    unused = window.lenses.filter(has_text="no plan uses it")
    expect(window.lenses.first).to_contain_text("plans")
    expect(unused).to_have_count(0)
    window.type_over("50", "0")
    expect(unused).to_have_count(1)


def test_impact_is_one_page_that_follows_unsaved_edits(window, root):
    page = window.preview.locator(".markdown-body").first
    window.go_to(root / RULES, "50\ncite")
    window.run("Circuit: Show Impact of Edits")
    expect(page).to_contain_text("No plan changes against HEAD")
    expect(page).not_to_contain_text("add_norm_fused")
    window.go_to(root / RULES, "50\ncite")
    window.type_over("50", "1")
    expect(page).to_contain_text("add_norm_fused")
    page.get_by_role("link", name="add_norm_fused").first.click()
    line, _ = place_of(root / RULES, 'id = "add_norm_fused"')
    expect(window.position).to_contain_text(f"Ln {line},")

    window.page.locator(".tab", has_text="Impact").click()
    window.run("Circuit: Show Impact Since Revision...")
    window.answer("no-such-branch")
    expect(page).to_contain_text("no-such-branch")
    expect(page).not_to_contain_text("add_norm_fused")
    expect(window.page.locator(".tab", has_text="Impact")).to_have_count(1)
    expect(window.page.locator(".editor-group-container")).to_have_count(2)


@pytest.mark.usefixtures("other_target")
def test_the_status_bar_and_the_report_keep_a_device_whose_id_is_misspelt(window, root):
    window.go_to(root / DEVICES, 'h200-sxm"')
    window.open_report()
    window.choose(MODEL, "h200-sxm")
    window.go_to(root / DEVICES, 'h200-sxm"')
    window.type_over("h200", "h201")
    expect(window.banner).to_contain_text("there is no device h200-sxm")
    expect(window.preview.locator("h1")).to_contain_text("h200-sxm")
    expect(window.target.locator(".codicon-warning")).to_be_visible()
    expect(window.target).to_contain_text("on h200-sxm")

    window.banner.get_by_role("button", name="Choose Model and Device").click()
    window.pick(MODEL)
    window.pick("h201-sxm")
    expect(window.preview.locator("h1")).to_contain_text("h201-sxm")
    expect(window.target).to_contain_text("on h201-sxm")
    expect(window.banner).to_be_hidden()


def test_a_report_that_an_error_does_not_stop_is_fresh_and_names_it(window, root):
    window.go_to(root / RULES, "priority = ")
    window.open_report()
    window.keyboard.insert_text("colour = 1\n")
    expect(window.banner).to_contain_text("The registries have 1 error, which did not stop this report.")
    window.go_to(root / DEVICES, "3350")
    window.type_over("3350", "1675")
    expect(window.preview.locator("main")).to_contain_text("1675 GB/s")


@pytest.mark.usefixtures("other_target")
def test_a_place_in_a_failure_is_a_link(window, root):
    config = root / "kernels/circuits/configs/example--dense-70b-fp8/config.json"
    window.go_to(config, '"hidden_size"')
    window.open_report()
    window.choose("example/dense-70b-fp8", "h100-sxm")
    window.go_to(config, '"hidden_size"')
    window.keyboard.insert_text(",")
    expect(window.banner).to_contain_text("Planning failed.")
    window.go_to(root / DEVICES, "3350")
    window.banner.get_by_role("button", name="config.json:").click()
    expect(window.active_tab).to_contain_text("config.json")


def test_the_controls_set_a_load_that_outlives_the_tab(window):
    window.open_report()
    window.set_load("24", "16,384")
    expect(window.preview.locator('main[data-concurrency="24"][data-context="16384"]')).to_be_attached()
    expect(window.preview.locator(".changed")).to_have_count(0)
    window.set_load("24", "many")
    expect(window.banner).to_contain_text("many is no number of tokens")
    window.set_load("24", "1.5k")
    expect(window.banner).to_be_hidden()

    window.discard_everything()
    window.open_report()

    expect(window.preview.locator('main[data-concurrency="24"][data-context="1536"]')).to_be_attached()
    expect(window.preview.get_by_label("Context", exact=True)).to_have_value("1.5k")
    window.set_load("", "")
    expect(window.preview.locator('main[data-concurrency="16"]')).to_be_attached()


def test_an_unsaved_fusion_joins_two_boxes_of_the_drawing(window, root):
    window.go_to(root / RULES, "50\ncite")
    window.open_report()
    window.preview.locator("#layer-head-1 summary").click()
    frames = window.preview.locator("#layers details[open] .group")
    fused = frames.filter(has_text="add_norm_fused")
    before, joined = frames.count(), fused.count()

    window.go_to(root / RULES, "50\ncite")
    window.type_over("50", "0")
    expect(fused).to_have_count(0)
    assert frames.count() > before
    window.type_over("0", "50")
    expect(fused).to_have_count(joined)
    expect(frames).to_have_count(before)

    fused.first.get_by_role("link").click()
    line, _ = place_of(root / RULES, 'id = "add_norm_fused"')
    expect(window.position).to_contain_text(f"Ln {line},")


@pytest.mark.usefixtures("other_target")
def test_a_gap_offers_to_draft_its_rule(window):
    window.open_report()
    window.choose("example/dense-70b-fp8", "h100-sxm")
    draft = window.preview.get_by_role("button", name="Draft rule for attn.attend")
    window.preview.locator(".group.red:visible meter").click()
    expect(window.choices.first).to_contain_text("which runs this op")
    window.answer("attention:paged_decode_fp8")
    expect(window.notifications).to_contain_text("is not a kernel")
    expect(window.typed).to_have_value("attention:paged_decode_fp8")
    window.answer("attention::paged_decode_fp8")
    expect(window.active_tab).to_contain_text("FUSIONS.toml")
    expect(draft).to_have_count(0)
    expect(window.banner).to_be_hidden()


def test_a_drafted_recipe_is_unsaved_and_one_undo_removes_it_with_its_table(window, root):
    table = root / "kernels/circuits/precision/dense-70b-fp8.toml"
    window.go_to(root / "kernels/circuits/INSTANCES.toml", "[[instance]]")
    start = window.position.inner_text()
    window.page.get_by_role("button", name="Draft Recipe").click()
    window.pick("example/dense-70b-fp8")
    expect(window.position).not_to_have_text(start)
    expect(window.active_tab).to_contain_class("dirty")
    expect(window.tab(table.name)).to_contain_class("dirty")
    expect(window.unsaved_badge).to_have_text("2")
    expect(window.lines.filter(has_text="example/dense-70b-fp8").first).to_be_visible()
    expect(window.errors).to_have_count(0)
    assert table.read_text() == ""

    window.run("Undo")
    wait_until(lambda: not table.exists(), "the table to go")
    expect(window.unsaved_badge).to_have_count(0)


def test_a_node_is_written_with_completion_alone(window, root):
    circuit = root / "kernels/circuits/dense.toml"
    window.go_to(circuit, '\n[[block.head.node]]\nid = "lm_head"')
    window.keyboard.type("node")
    window.complete("[[block.head.node]]")
    expect(window.errors.or_(window.warnings)).to_have_count(1)
    window.keyboard.press("Escape")
    window.lines.filter(has_text="params_when").click()
    window.keyboard.press("ArrowDown")
    for key in ("End", "ArrowLeft", "ArrowLeft", "Control+Backspace"):
        window.keyboard.press(key)
    window.complete("new_edge")
    expect(window.lines.filter(has_text='["new_edge"]')).to_have_count(1)
    expect(window.errors.or_(window.warnings)).to_have_count(0)


def test_a_placeholder_offers_every_candidate_until_a_key_is_typed(window, root):
    window.go_to(root / "kernels/circuits/dense.toml", '\n[[block.head.node]]\nid = "lm_head"')
    window.keyboard.type("node")
    window.complete("[[block.head.node]]")
    window.keyboard.press("Tab")
    window.keyboard.press("Control+Space")
    expect(window.suggestions.first).to_contain_text("rms_norm")
    expect(window.suggestions.filter(has_text="embed")).to_have_count(1)
    window.keyboard.press("Escape")
    window.keyboard.type("silu_m")
    window.keyboard.press("Control+Space")
    expect(window.suggestions.first).to_contain_text("silu_mul")
    expect(window.suggestions.filter(has_text="embed")).to_have_count(0)


def test_a_registry_has_colours_and_comments_without_a_toml_extension(window, root):
    window.go_to(root / RULES, "priority = 50")
    expect(window.language).to_have_text("TOML (Circuit)")
    pieces = ("[[rule]]", "rule"), ("priority = 50", "priority"), ("priority = 50", "50"), ("repeat =", '"once"')
    tokens = [window.lines.filter(has_text=line).get_by_text(text, exact=True).first for line, text in pieces]
    wait_until(lambda: len({each.get_attribute("class") for each in tokens}) == len(pieces), "four colours")
    window.keyboard.press("Control+/")
    expect(window.lines.filter(has_text="# priority = 50")).to_have_count(1)
    expect(window.errors.first).to_be_visible()


def test_a_rename_reaches_the_unsaved_audit_table(window, root):
    audit = root / "kernels/circuits/ROUTING-AUDIT.md"
    audit.write_text("| Rule | Numerics | Citation |\n|---|---|---|\n| `argmax` | reference | none |\n")
    try:
        window.go_to(audit, "| Rule")
        window.keyboard.insert_text("# Audit\n\n")
        window.go_to(root / RULES, 'argmax"\npattern')
        window.run("Rename Symbol")
        window.page.locator(".rename-input:visible").fill("greedy")
        window.keyboard.press("Enter")
        expect(window.lines.filter(has_text='"greedy"').first).to_be_visible()
        window.go_to(audit, "| Rule")
        expect(window.lines.nth(4)).to_have_text("| `greedy` | reference | none |")
        window.discard_everything()
    finally:
        audit.unlink()
