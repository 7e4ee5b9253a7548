"""Drives one VS Code window by keyboard and mouse."""

import re
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from tests.editors.vscode.code_server import PATIENCE_SECONDS, wait_until

expect.set_options(timeout=PATIENCE_SECONDS * 1000)
ATTEMPT_MS = 5000


@contextmanager
def open_window(browser, editor, **place):
    """`place` is a `folder` or a `workspace` file."""
    context = browser.new_context(viewport={"width": 1500, "height": 950})
    context.set_default_timeout(PATIENCE_SECONDS * 1000)
    try:
        page = context.new_page()
        page.goto(f"{editor.url}/?{urlencode(place)}")
        page.locator(".explorer-folders-view .monaco-list-row").first.wait_for()
        yield Window(page)
    finally:
        context.close()


class Window:
    def __init__(self, page):
        self.page = page
        self.keyboard = page.keyboard
        self.errors = page.locator(".monaco-editor .squiggly-error")
        self.warnings = page.locator(".monaco-editor .squiggly-warning")
        self.lines = page.locator(".editor-group-container.active .view-lines .view-line")
        self.lenses = page.locator(".codelens-decoration a:visible")
        self.notifications = page.locator(".notifications-toasts")
        self.target = page.locator('[id="circuit-ls.circuit-ls.circuit.target"]')
        self.server_off = page.locator('[id="circuit-ls.circuit-ls.circuit.off"]')
        self.language = page.locator('[id="status.editor.mode"]')
        self.suggestions = page.locator(".suggest-widget .monaco-list-row")
        self.active_tab = page.locator(".editor-group-container.active .tab.active")
        self.position = page.locator('[id="status.editor.selection"]')
        self.unsaved_tabs = page.locator(".tab.dirty")
        self.unsaved_badge = page.locator('.activitybar .badge[aria-label*="unsaved file"]')
        self.preview = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        self.banner = self.preview.locator("#banner")
        self._picker = page.locator(".quick-input-widget")
        self.typed = self._picker.locator("input[type=text]")
        self.choices = self._picker.locator(".monaco-list-row")

    def run(self, command):
        self._ask(f">{command}", command)

    def reload(self):
        with self.page.expect_event("load"):
            self.run("Developer: Reload Window")

    def trust_workspace(self):
        self.run("Workspaces: Manage Workspace Trust")
        self.page.get_by_role("button", name="Trust").filter(has_text="Trust").first.click()
        self.page.get_by_role("button", name="Close Modal Editor").click()

    def click_in_notification(self, label):
        self.notifications.get_by_role("button", name=label, exact=True).click()

    def answer(self, text):
        """Fills in the box that is open. If that has a list, it waits until the text is in it."""
        self.typed.fill(text)
        if self._picker.locator(".quick-input-list").is_visible():
            self._row(text).wait_for()
        self.typed.press("Enter")

    def pick(self, label):
        self._row(label).click()

    def complete(self, label):
        self.keyboard.press("Control+Space")
        self.suggestions.filter(has_text=label).first.click()

    def go_to(self, file, text):
        """Puts the cursor before the first `text` of the file as it is on disk."""
        line, column = place_of(file, text)
        self._ask(f"{file}:{line}:{column}", file.name)
        expect(self.active_tab).to_contain_text(file.name)
        expect(self.position).to_have_text(f"Ln {line}, Col {column}")
        # A registry gets its language a moment after it opens, and that change closes any list of suggestions.
        expect(self.language).not_to_have_text("Plain Text")

    def type_over(self, old, new):
        """Replaces `old`, which follows the cursor, and leaves the cursor before `new`."""
        for _ in old:
            self.keyboard.press("Shift+ArrowRight")
        self.keyboard.insert_text(new)
        for _ in new:
            self.keyboard.press("ArrowLeft")

    def hover_with(self, text):
        """Asks again until the hover holds `text`: one that is showing is never brought up to date."""
        hover = self.page.locator(".monaco-editor .monaco-hover:visible").filter(has_text=text)

        def show():
            self.keyboard.press("Escape")
            self.run("Show or Focus Hover")
            hover.wait_for(timeout=ATTEMPT_MS)

        _persist(show, f"a hover with {text}")
        return hover

    def expect_underlined(self, text):
        """Exactly this text is above the only error's squiggle. That of a half-typed word may show first."""
        expect(self.errors).to_have_count(1)
        wait_until(lambda: self.errors.evaluate(_TEXT_UNDER) == text, f"the squiggle under {text}")

    def tab(self, name):
        return self.page.locator(f'.tabs-container .tab[data-resource-name="{name}"]')

    def figure(self, key):
        return self.preview.locator(f'[data-figure="{key}"]')

    def open_report(self):
        self.run("Circuit: Open Report")
        expect(self.preview.locator("h1")).to_be_visible()

    def set_load(self, concurrency, context):
        self.preview.get_by_label("Concurrency", exact=True).fill(concurrency)
        self.preview.get_by_label("Context", exact=True).fill(context)
        self.keyboard.press("Enter")

    def choose(self, model, device):
        self.target.click()
        self.pick(model)
        self.pick(device)
        expect(self.target).to_contain_text(f"{model.rpartition('/')[2]} (")
        expect(self.target).to_contain_text(f") on {device}")

    def discard_everything(self):
        """A closed file that an edit changes gets its tab most of a second later. Only the badge counts it at once."""
        self.keyboard.press("Escape")
        tabs = self.page.locator(".tabs-container .tab")
        while tabs.or_(self.unsaved_badge).count():
            wait_until(lambda: tabs.count() or not self.unsaved_badge.count(), "the tab of an unsaved file")
            if tabs.count():
                self._discard(self.tab(tabs.first.get_attribute("data-resource-name")))

    def _discard(self, tabs):
        """`tabs` are those of one name, so that another file's, coming late, is not counted."""
        count = tabs.count()
        tabs.first.click()
        self.run("View: Revert and Close Editor")
        expect(tabs).to_have_count(count - 1)

    def _ask(self, text, label):
        """Asks again if need be: the list closes when anything takes the focus, and lacks commands that come late."""

        def ask():
            if self._picker.is_visible():
                self.keyboard.press("Escape")
            # A click, because a key would go to the preview when that has the focus.
            self.page.locator(".command-center-center").click(timeout=ATTEMPT_MS)
            self._picker.locator("input[type=text]").fill(text, timeout=ATTEMPT_MS)
            self._row(label).wait_for(timeout=ATTEMPT_MS)

        _persist(ask, f"{label} in the list")
        self._row(label).click()

    def _row(self, label):
        name = self.page.locator(".label-name").filter(has_text=re.compile(f"^{re.escape(label)}$"))
        return self._picker.locator(".monaco-list-row").filter(has=name).first


def _persist(attempt, what):
    def succeeds():
        try:
            attempt()
        except PlaywrightTimeoutError:
            return False
        return True

    wait_until(succeeds, what)


def place_of(file, text):
    before, found, _ = file.read_text().partition(text)
    assert found, f"{file} has no {text}"
    return before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1


_TEXT_UNDER = """squiggle => {
    const { left, right, top, height } = squiggle.getBoundingClientRect();
    const start = document.caretRangeFromPoint(left + 1, top + height / 2);
    const end = document.caretRangeFromPoint(right - 1, top + height / 2);
    if (!start || !end) return null;
    start.setEnd(end.startContainer, end.startOffset);
    return start.toString();
}"""
