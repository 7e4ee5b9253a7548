"""This module checks that circuit-ls.toml names only codes and devices that exist."""

from collections.abc import Iterator

from circuit_ls.formats.config import CONFIG, UNKNOWN_CODE
from circuit_ls.formats.layout import CONFIG_PATH, DEVICES_PATH
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.findings import CODES, Code, Finding
from circuit_ls.formats.schema.wording import closest, quote
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import misspelt
from circuit_ls.project.snapshot import Project

UNKNOWN_DEVICE = Code(
    "config-unknown-device",
    "`[expected_time]` names a device that DEVICES.toml does not have, so the table has no effect.",
    "[expected_time.smal]",
    "[expected_time.small]",
    file=CONFIG_PATH,
    severity="warning",
)


@check(CONFIG)
def codes_exist(_: Project, document: Document) -> Iterator[Finding]:
    """Reports unknown codes. The caller must already have imported the codes of the higher layers."""
    for part, item in document.items("severity"):
        for name, token in item.view.table.keys.items():
            if name not in CODES:
                reason = f"there is no code {quote(name)}"
                yield part.finding(misspelt(UNKNOWN_CODE, token, reason, closest(name, CODES)))


@check(CONFIG)
def devices_exist(project: Project, document: Document) -> Iterator[Finding]:
    uses = document.uses("device")
    if uses and (devices := project.document(DEVICES_PATH)) and devices.knows_all("device"):
        known = devices.names("device")
        for part, use in uses:
            if use.name not in known:
                reason = f"there is no device {quote(use.name)}"
                yield part.finding(misspelt(UNKNOWN_DEVICE, use.token, reason, closest(use.name, known)))
