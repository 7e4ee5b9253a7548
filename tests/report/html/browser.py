from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests import needs


@contextmanager
def chromium():
    """A browser that reaches loopback only. It holds the thread's event loop, so keep it no longer than a module."""
    program = needs.program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )
