"""The preview in a window on the engine's newest checkout."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.editors.vscode.window import open_window

pytestmark = pytest.mark.timeout(600)

GLM, DEEPSEEK = "glm-5.3/glm-5.3-flash-nvfp4-tp3-512k", "deepseek-v4.1/deepseek-v4.1-flash-mxfp4"


@pytest.fixture(scope="module")
def window(browser, installed, server_program, newest):
    shutil.copy(server_program, installed.programs)
    with installed.running("--disable-workspace-trust"), open_window(browser, installed, folder=newest) as window:
        expect(window.target).to_contain_text("qwen3.8", timeout=60_000)
        window.open_report()
        yield window


def test_the_preview_of_glm(window):
    window.choose(GLM, "gb10")
    expect(window.preview.locator("h1")).to_contain_text(f"{GLM} on NVIDIA GB10")
    expect(window.preview.locator("main")).to_contain_text("1177 launches")
    expect(window.preview.locator(".served .verdict")).to_contain_text("Runs up to 16 sequences")
    expect(window.preview.locator("#answers")).to_be_in_viewport(ratio=1)


def test_the_preview_of_deepseek_opens_with_the_missing_setting(window):
    window.choose(DEEPSEEK, "gb10")
    expect(window.preview.locator("h1")).to_contain_text(f"{DEEPSEEK} on NVIDIA GB10")
    expect(window.preview.locator(".refused .verdict")).to_contain_text("glm_moe_combine_split")
