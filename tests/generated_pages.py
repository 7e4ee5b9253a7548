"""Writes the pages of the manual that are made from the source."""

from circuit_ls.ide.manual import diagnostics_page, keys_page
from tests.needs import REPOSITORY

PAGES = {REPOSITORY / "docs/diagnostics.md": diagnostics_page, REPOSITORY / "docs/keys.md": keys_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), "utf-8")
